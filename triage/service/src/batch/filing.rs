//! Stores each report, and moves its crash to the group that it belongs in.

use super::examination::Examined;
use crate::grouping::Before;
use crate::sources::Collection;
use crate::{Error, identity, life};
use parking_lot::Mutex;
use rootward_finding::{Conduct, Finding, Outcome};
use rootward_store::{Crash, Digest, Group, Report, Standing, Store, TargetName, Traits};
use std::collections::HashMap;
use std::sync::Arc;

pub struct Filed {
    pub crash: Crash,
    pub group: Option<Arc<Group>>,
    pub reused: bool,
    /// None if it crashed.
    pub conduct: Option<Conduct>,
}

pub struct Filer<'a> {
    store: &'a Store,
    collection: Collection<'a>,
    conditions: Digest,
    before: Option<Before<'a>>,
    /// By the reports that repeats share.
    traits: Mutex<HashMap<Digest, Traits>>,
    groups: Mutex<HashMap<Digest, Arc<Group>>>,
}

impl<'a> Filer<'a> {
    /// A filer of crashes that have not been run before.
    pub fn new(store: &'a Store, conditions: Digest) -> Self {
        Self {
            store,
            collection: Collection::new(store),
            conditions,
            before: None,
            traits: Mutex::default(),
            groups: Mutex::default(),
        }
    }

    /// One that may also move crashes which are in bugs already.
    pub fn refiling(
        store: &'a Store,
        conditions: Digest,
        target: &TargetName,
    ) -> Result<Self, Error> {
        Ok(Self {
            before: Some(Before::take(store, target)?),
            ..Self::new(store, conditions)
        })
    }

    /// Files them with one flush. Each is held against the bugs as they were before any of them.
    pub fn file(&self, all: impl Iterator<Item = Examined>) -> Result<Vec<Filed>, Error> {
        let all: Vec<_> = all.map(|it| self.prepare(it)).collect::<Result<_, _>>()?;
        let moved = all.iter().filter(|(_, has_moved)| *has_moved);
        let moved = Vec::from_iter(moved.map(|(it, _)| (&it.crash, it.group.as_deref())));
        if !moved.is_empty() {
            self.store.settle_all(&moved, self.conditions)?;
        }
        Ok(all.into_iter().map(|(filed, _)| filed).collect())
    }

    /// With whether the store has yet to hear of it.
    fn prepare(&self, examined: Examined) -> Result<(Filed, bool), Error> {
        let Examined {
            mut crash,
            report,
            stored,
            is_reused,
        } = examined;
        let digest = stored.map_or_else(|| self.store.put_report(&report), Ok)?;
        let (standing, group) = self.judge(&crash, &report, digest)?;
        if let Some(group) = &group {
            life::notice_crash(self.store, &crash, group, report.setup)?;
        }
        let has_moved = !is_reused || crash.standing != standing;
        crash.standing = standing;
        let shared = |it: Group| Arc::clone(self.groups.lock().entry(it.id).or_insert(it.into()));
        let filed = Filed {
            crash,
            group: group.map(shared),
            reused: is_reused,
            conduct: match &report.outcome {
                Outcome::Unreproduced { conduct, .. } => Some(conduct.clone()),
                Outcome::Crashed(_) => None,
            },
        };
        Ok((filed, has_moved))
    }

    fn traits(
        &self,
        target: &TargetName,
        finding: &Finding,
        (name, report): (Digest, &Report),
    ) -> Result<Traits, Error> {
        if let Some(known) = self.traits.lock().get(&name) {
            return Ok(known.clone());
        }
        let traits = identity::traits(target, finding, &report.sources, &self.collection)?;
        if finding.precedent.is_some() {
            self.traits.lock().insert(name, traits.clone());
        }
        Ok(traits)
    }

    /// Where the report named `digest` puts a crash.
    pub fn judge(
        &self,
        crash: &Crash,
        report: &Report,
        digest: Digest,
    ) -> Result<(Standing, Option<Group>), Error> {
        Ok(match &report.outcome {
            Outcome::Unreproduced {
                reason, hindrance, ..
            } => (
                Standing::Unreproduced {
                    report: digest,
                    reason: reason.clone(),
                    hindrance: *hindrance,
                },
                None,
            ),
            Outcome::Crashed(finding) => {
                let mut traits = self.traits(&crash.target, finding, (digest, report))?;
                match (self.store.pin(&crash.target, crash.id)?, &self.before) {
                    (Some(pin), _) => traits.cause = pin.bug,
                    (None, Some(before)) => {
                        traits.past = before.past(crash, traits.cause, report, digest)
                    }
                    (None, None) => {}
                }
                let group = Group::new(traits);
                let standing = Standing::Grouped {
                    report: digest,
                    group: group.id,
                    engine: finding.engine.clone(),
                    attempts: finding.attempts,
                };
                (standing, Some(group))
            }
        })
    }
}
