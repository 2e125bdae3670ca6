//! What a list says of each bug's cause. That takes a report, so a search remembers it.

use super::text::clip;
use crate::problem::Problem;
use rootward_finding::Place;
use rootward_service::{BugId, Digest, Service, Sketch, TargetName};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

/// Beyond this many, all are forgotten and read again as they are needed.
const MOST_KEPT: usize = 50_000;
/// A summary names functions, and those of C++ can fill a screen.
const LONGEST_SUMMARY: usize = 300;

pub struct Headline {
    pub summary: String,
    pub place: Place,
    /// All that a search looks in, in lower case.
    pub words: String,
}

/// Changes when a bug may have another crash to speak for it.
type Version = Option<(Digest, u64)>;

#[derive(Default)]
pub struct Headlines(Mutex<HashMap<BugId, (Version, Arc<Headline>)>>);

impl Headlines {
    /// As it was last read, unless the bug's crashes have changed since.
    pub fn recall(
        &self,
        service: &Service,
        target: &TargetName,
        bug: &Sketch,
    ) -> Result<Option<Arc<Headline>>, Problem> {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let current = known.get(&bug.id).filter(|(then, _)| *then == version(bug));
        if let Some((_, headline)) = current {
            return Ok(Some(Arc::clone(headline)));
        }
        drop(known);
        self.read(service, target, bug)
    }

    /// As it is now. `None` if the bug has gone since it was listed.
    pub fn read(
        &self,
        service: &Service,
        target: &TargetName,
        bug: &Sketch,
    ) -> Result<Option<Arc<Headline>>, Problem> {
        let Some((title, finding)) = service.headline(target, bug)? else {
            return Ok(None);
        };
        let summary = rootward_report::summary(finding.kind, &finding.cause);
        let (place, variables) = (finding.cause.place, finding.cause.variables.join(" "));
        let headline = Arc::new(Headline {
            words: format!("{} {title} {place} {variables}", bug.id).to_lowercase(),
            summary: clip(&summary, LONGEST_SUMMARY),
            place,
        });
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= MOST_KEPT {
            known.clear();
        }
        known.insert(bug.id, (version(bug), Arc::clone(&headline)));
        Ok(Some(headline))
    }

    /// Reads every bug's, so that the first search need not.
    pub fn warm_up(&self, service: &Service) -> Result<(), Problem> {
        for target in service.target_names()? {
            for bug in service.survey(&target)? {
                self.recall(service, &target, &bug)?;
            }
        }
        Ok(())
    }
}

fn version(bug: &Sketch) -> Version {
    bug.groups.first().map(|(group, _)| (group.id, group.count))
}
