//! Stores each report, and moves its crash to the group that it belongs in.

use super::examination::Examined;
use crate::sources::Shelf;
use crate::{Error, identity, life};
use rootward_finding::Outcome;
use rootward_store::{Crash, Digest, Group, Report, Standing, Store};

pub struct Filed {
    pub crash: Crash,
    pub group: Option<Group>,
    pub reused: bool,
}

pub struct Filer<'a> {
    store: &'a Store,
    shelf: Shelf<'a>,
    conditions: Digest,
}

impl<'a> Filer<'a> {
    pub fn new(store: &'a Store, conditions: Digest) -> Self {
        Self {
            store,
            shelf: Shelf::new(store),
            conditions,
        }
    }

    pub fn file(&self, examined: Examined) -> Result<Filed, Error> {
        let Examined {
            mut crash,
            report,
            earlier,
        } = examined;
        let digest = earlier.map_or_else(|| self.store.put_report(&report), Ok)?;
        let setup = report.setup;
        let (standing, group) = self.judge(&crash, report, digest)?;
        if let Some(group) = &group {
            life::notice_regression(self.store, &crash, group, setup)?;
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
        })
    }

    /// Where the report named `digest` puts a crash.
    pub fn judge(
        &self,
        crash: &Crash,
        report: Report,
        digest: Digest,
    ) -> Result<(Standing, Option<Group>), Error> {
        Ok(match report.outcome {
            Outcome::Unreproduced { reason, hindrance } => (
                Standing::Unreproduced {
                    report: digest,
                    reason,
                    hindrance,
                },
                None,
            ),
            Outcome::Crashed(finding) => {
                let file = finding.cause.place.file.as_ref();
                let kept = file.and_then(|file| report.sources.get(file));
                let source = kept.map(|digest| self.shelf.get(*digest)).transpose()?;
                let mut traits = identity::traits(&crash.target, &finding, source.as_deref());
                let pin = self.store.pin(&crash.target, crash.id)?;
                traits.cause = pin.map_or(traits.cause, |pin| pin.bug);
                let group = Group::new(traits);
                let standing = Standing::Grouped {
                    report: digest,
                    group: group.id,
                    engine: finding.engine,
                    attempts: finding.attempts,
                };
                (standing, Some(group))
            }
        })
    }
}
