//! What it takes to run a crash again as it last ran.

use crate::sources::remap;
use crate::{Error, Plan, Service, read};
use rootward_store::{Crash, SourceMap};
use std::path::{Path, PathBuf};

/// One crash, ready to run again on the build that last ran it.
#[derive(Debug)]
pub struct Repeat {
    /// How to start that build, or the store's copy of it.
    pub plan: Plan,
    /// The input's content.
    pub input: Vec<u8>,
    /// Where its source is now, the longest folder first.
    pub source_maps: Vec<SourceMap>,
    /// Source files that have since been edited or moved, as they were.
    pub former_sources: Vec<(PathBuf, Vec<u8>)>,
}

impl Service {
    /// `None` for an input that has not been run.
    pub fn repeat(&self, crash: &Crash) -> Result<Option<Repeat>, Error> {
        let Some(report) = self.store.report_of(crash)? else {
            return Ok(None);
        };
        let setup = self.store.setup(report.setup)?;
        let mut source_maps = setup.options.source_maps.clone();
        source_maps.sort_by_key(|map| std::cmp::Reverse(map.from.0.len()));
        let mut former_sources = Vec::new();
        for (file, digest) in report.sources {
            if read::digest(&remap(Path::new(&file), &source_maps)) != Some(digest) {
                former_sources.push((file.into(), self.store.read_file(digest)?));
            }
        }
        Ok(Some(Repeat {
            plan: Plan::for_analysis(&self.store, &crash.target, &setup)?,
            input: self.store.read_file(crash.input)?,
            source_maps,
            former_sources,
        }))
    }
}
