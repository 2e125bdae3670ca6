//! Lines of source as they were when a build was made. An agent edits files while it asks.

use super::limits::SourceFiles;
use rootward_finding::Place;
use rootward_service::Explanation;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::time::SystemTime;

pub struct Source<'a> {
    /// It has the store's copies of the files on the way from its cause.
    pub crash: &'a Explanation,
    pub files: &'a SourceFiles<'a>,
    pub program: &'a Path,
    /// Any other file is shown only if it has not been written since.
    pub built: SystemTime,
    pub read: RefCell<HashMap<String, Option<String>>>,
}

impl Source<'_> {
    pub fn line(&self, place: &Place) -> Option<String> {
        if let Some(kept) = self.crash.source_at(place) {
            return Some(kept.to_owned());
        }
        let (file, mut read) = (place.file.as_ref()?, self.read.borrow_mut());
        let text = read.entry(file.clone()).or_insert_with(|| self.text(file));
        let index = place.line?.checked_sub(1)?;
        Some(text.as_ref()?.lines().nth(index as usize)?.to_owned())
    }

    fn text(&self, file: &str) -> Option<String> {
        let path = self.files.readable(file, self.program)?;
        let content = rootward_service::read_input(&path).ok()?;
        (modified(&path)? <= self.built).then(|| String::from_utf8_lossy(&content).into_owned())
    }
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}
