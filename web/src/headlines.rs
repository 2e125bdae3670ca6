//! What a list says of each bug's cause. That takes a report, so a search remembers it.

use parking_lot::Mutex;
use rootward_finding::Place;
use rootward_report::clip;
use rootward_service::{BugId, Digest, Error, Service, Sketch, TargetName};
use std::collections::HashMap;
use std::sync::Arc;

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

pub struct Headlines {
    service: Arc<Service>,
    known: Mutex<HashMap<BugId, (Version, Arc<Headline>)>>,
}

impl Headlines {
    pub fn new(service: Arc<Service>) -> Self {
        let known = Mutex::default();
        Self { service, known }
    }

    /// As it was last read, unless the bug's crashes have changed since.
    pub fn recall(&self, name: &TargetName, bug: &Sketch) -> Result<Option<Arc<Headline>>, Error> {
        let known = self.known.lock().get(&bug.id).cloned();
        match known {
            Some((then, headline)) if then == version(bug) => Ok(Some(headline)),
            _ => self.read(name, bug),
        }
    }

    /// As it is now. `None` if the bug has gone since it was listed.
    pub fn read(&self, name: &TargetName, bug: &Sketch) -> Result<Option<Arc<Headline>>, Error> {
        let Some((title, finding)) = self.service.headline(name, bug)? else {
            return Ok(None);
        };
        let summary = rootward_report::summary(finding.kind, &finding.cause);
        let (place, variables) = (finding.cause.place, finding.cause.variables.join(" "));
        let headline = Arc::new(Headline {
            words: format!("{} {title} {place} {variables}", bug.id).to_lowercase(),
            summary: clip(&summary, LONGEST_SUMMARY),
            place,
        });
        let mut known = self.known.lock();
        if known.len() >= MOST_KEPT {
            known.clear();
        }
        known.insert(bug.id, (version(bug), Arc::clone(&headline)));
        Ok(Some(headline))
    }

    /// Reads every bug's, so that the first search need not.
    pub fn warm_up(&self) -> Result<(), Error> {
        for target in self.service.target_names()? {
            for bug in self.service.survey(&target)? {
                self.recall(&target, &bug)?;
            }
        }
        Ok(())
    }
}

fn version(bug: &Sketch) -> Version {
    bug.groups.first().map(|(group, _)| (group.id, group.count))
}
