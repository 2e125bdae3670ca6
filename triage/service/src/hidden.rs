//! Crashes that show only once a known bug is cured. The build itself never gets that far, and the
//! cure may have caused them, so they are never bugs.

use crate::{BugId, CrashId, Digest, Error, Service, TargetName};
use rootward_finding::Place;
use rootward_store::{Collection, Group, Store};
use serde::{Deserialize, Serialize};

/// A place where an input crashes with a known bug cured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hidden {
    /// The bug that the input hits on the untouched build.
    pub behind: BugId,
    /// The input.
    pub crash: CrashId,
    /// ASan's name for the error, or the signal's.
    pub label: String,
    /// Where it crashes.
    pub site: Place,
}

impl Hidden {
    /// What it is, and how little is known of it.
    pub fn describe(&self) -> String {
        rootward_report::hidden(&self.label, &self.site)
    }

    /// Whether the untouched build has been seen to crash on its line.
    fn is_confirmed(&self, groups: &[Group]) -> bool {
        let line = self.site.to_string();
        groups.iter().any(|it| it.traits.site.to_string() == line)
    }
}

fn collection<'a>(store: &'a Store, target: &TargetName) -> Collection<'a> {
    store.collection(target, "hidden")
}

/// Those that no bug has confirmed since.
pub(crate) fn all(store: &Store, target: &TargetName) -> Result<Vec<Hidden>, Error> {
    let all = collection(store, target).list::<Hidden>("")?;
    let mut all = Vec::from_iter(all.into_iter().map(|it| it.1));
    if !all.is_empty() {
        let groups = store.groups(target)?;
        all.retain(|it| !it.is_confirmed(&groups));
    }
    Ok(all)
}

impl Service {
    /// Keeps the first one on each line, and says whether this is it.
    pub fn note_hidden(&self, target: &TargetName, hidden: &Hidden) -> Result<bool, Error> {
        let collection = collection(&self.store, target);
        let key = Digest::of(hidden.site.to_string().as_bytes()).to_string();
        let is_new = collection.get::<Hidden>(&key)?.is_none()
            && !hidden.is_confirmed(&self.store.groups(target)?);
        if is_new {
            collection.put(&key, hidden)?;
        }
        Ok(is_new)
    }

    /// What lies behind a target's bugs.
    pub fn hidden(&self, target: &TargetName) -> Result<Vec<Hidden>, Error> {
        all(&self.store, target)
    }
}
