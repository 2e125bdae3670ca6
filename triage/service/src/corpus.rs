//! A fuzzer's corpus, which stands in for the clean inputs of a target that was given none.
//!
//! Results depend on the clean inputs, and a live corpus changes all the time. So it is copied
//! again only once it has doubled.

use crate::{Clean, Error, Intake, Service};
use rootward_store::{CleanFile, Collection, Target, TargetName};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const KEY: &str = "copy";

#[derive(Serialize, Deserialize)]
struct Copied {
    version: u32,
    file: CleanFile,
    /// How many entries the corpus had. Seeds count as none, so that any corpus replaces them.
    entries: usize,
}

impl Intake<'_> {
    /// Offers the entries of a corpus that a fuzzer is filling.
    pub fn offer_corpus(&self, target: &TargetName, entries: &[PathBuf]) -> Result<(), Error> {
        self.offer_sample(target, entries, usize::MAX)
    }

    /// The same with no more than `most` of them, since each new copy is run whole.
    pub fn offer_sample(
        &self,
        target: &TargetName,
        entries: &[PathBuf],
        most: usize,
    ) -> Result<(), Error> {
        self.copy_corpus(target, entries, most, |before| entries.len() / 2 >= before)
    }

    /// The same for a corpus that the user named. One that is smaller than the copy is another
    /// campaign's, and `afresh` takes any.
    pub fn use_corpus(
        &self,
        target: &TargetName,
        entries: &[PathBuf],
        afresh: bool,
    ) -> Result<(), Error> {
        let is_due = |before| afresh || !(before..before * 2).contains(&entries.len());
        self.copy_corpus(target, entries, usize::MAX, is_due)
    }

    /// Offers the seeds that come with a build, and says whether they are used.
    pub fn offer_seeds(&self, target: &TargetName, seeds: &Clean) -> Result<bool, Error> {
        match self.service.copied_corpus(target)? {
            Some(old) if old.entries > 0 => Ok(false),
            _ => self.keep_corpus(target, seeds, 0),
        }
    }

    /// Says whether there was anything to keep.
    fn keep_corpus(
        &self,
        target: &TargetName,
        clean: &Clean,
        entries: usize,
    ) -> Result<bool, Error> {
        let Some(file) = clean.keep(&self.service.store)? else {
            return Ok(false);
        };
        let copied = Copied {
            version: 1,
            file,
            entries,
        };
        self.service.corpus_records(target).put(KEY, &copied)?;
        Ok(true)
    }

    fn copy_corpus(
        &self,
        target: &TargetName,
        entries: &[PathBuf],
        most: usize,
        is_due: impl Fn(usize) -> bool,
    ) -> Result<(), Error> {
        let is_fresh = |old: Copied| !is_due(old.entries);
        if entries.is_empty() || self.service.copied_corpus(target)?.is_some_and(is_fresh) {
            return Ok(());
        }
        let mut clean = Clean::default();
        for path in entries.iter().step_by(entries.len().div_ceil(most)) {
            // The fuzzer may just have moved it, and the others do as well.
            let _ = clean.read(path);
        }
        self.keep_corpus(target, &clean, entries.len()).map(drop)
    }

    pub(crate) fn target_to_examine(&self, name: &TargetName) -> Result<Target, Error> {
        self.service.with_corpus(self.service.target(name)?)
    }
}

impl Service {
    /// The target as it is examined: with its corpus, unless it has clean inputs of its own.
    pub(crate) fn with_corpus(&self, mut target: Target) -> Result<Target, Error> {
        if target.setup.options.clean.is_none() {
            target.setup.options.clean = self.copied_corpus(&target.name)?.map(|it| it.file);
        }
        Ok(target)
    }

    pub(crate) fn forget_corpus(&self, target: &TargetName) -> Result<(), Error> {
        Ok(self.corpus_records(target).delete(KEY)?)
    }

    fn copied_corpus(&self, target: &TargetName) -> Result<Option<Copied>, Error> {
        Ok(self.corpus_records(target).get(KEY)?)
    }

    fn corpus_records(&self, target: &TargetName) -> Collection<'_> {
        self.store.collection(target, "corpus")
    }
}
