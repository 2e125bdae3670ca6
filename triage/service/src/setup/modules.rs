//! Which of a process's modules a setup knows of. Plugins and child programs are not among them.

use rootward_finding::Place;
use rootward_store::{Build, OsText, Setup};
use std::collections::HashSet;

#[derive(Clone)]
pub struct Modules {
    kept: HashSet<String>,
}

impl Modules {
    pub fn of(setup: &Setup) -> Self {
        let kept = setup.builds().flat_map(Build::files);
        Self {
            kept: names(kept.flat_map(|file| [&file.path, &file.name])),
        }
    }

    /// Whether the store has a copy of the code at this place.
    pub fn is_kept(&self, place: &Place) -> bool {
        self.kept.contains(&place.module)
    }
}

/// A process knows a module by the name that any links lead to.
pub fn names<'a>(paths: impl Iterator<Item = &'a OsText>) -> HashSet<String> {
    paths
        .flat_map(|path| [Ok(path.path().to_owned()), path.path().canonicalize()])
        .filter_map(|path| Some(path.ok()?.file_name()?.to_string_lossy().into_owned()))
        .collect()
}
