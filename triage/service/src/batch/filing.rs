//! Stores each report, and moves its crash to the group that it belongs in.

use super::examination::Examined;
use crate::grouping::Before;
use crate::sources::Shelf;
use crate::{Error, identity, life};
use rootward_finding::{Conduct, Outcome};
use rootward_store::{Crash, Digest, Group, Report, Standing, Store, TargetName};

pub struct Filed {
    pub crash: Crash,
    pub group: Option<Group>,
    pub reused: bool,
    /// None if it crashed.
    pub conduct: Option<Conduct>,
}

pub struct Filer<'a> {
    store: &'a Store,
    shelf: Shelf<'a>,
    conditions: Digest,
    before: Option<Before<'a>>,
}

impl<'a> Filer<'a> {
    /// A filer of crashes that have not been run before.
    pub fn new(store: &'a Store, conditions: Digest) -> Self {
        Self {
            store,
            shelf: Shelf::new(store),
            conditions,
            before: None,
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

    pub fn file(&self, examined: Examined) -> Result<Filed, Error> {
        let Examined {
            mut crash,
            report,
            earlier,
        } = examined;
        let digest = earlier.map_or_else(|| self.store.put_report(&report), Ok)?;
        let setup = report.setup;
        let (standing, group) = self.judge(&crash, &report, digest)?;
        if let Some(group) = &group {
            life::notice_crash(self.store, &crash, group, setup)?;
        }
        let reused = earlier.is_some();
        if !reused || crash.standing != standing {
            crash.standing = standing;
            self.store.settle(&crash, self.conditions, group.as_ref())?;
        }
        Ok(Filed {
            crash,
            group,
            reused,
            conduct: match report.outcome {
                Outcome::Unreproduced { conduct, .. } => Some(conduct),
                Outcome::Crashed(_) => None,
            },
        })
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
                let mut traits =
                    identity::traits(&crash.target, finding, &report.sources, &self.shelf)?;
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
