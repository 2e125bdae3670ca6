//! The trace that a bug keeps, so that its crash can be debugged whatever changes around it.

use crate::{Bug, Error, Plan, Service};
use rootward_store::{BugId, Crash, CrashId, Digest};
use std::path::{Path, PathBuf};

/// A trace in the store.
#[derive(Clone, Debug)]
pub struct KeptTrace {
    /// The crash that was recorded.
    pub crash: CrashId,
    /// Its folder.
    pub path: PathBuf,
}

impl Service {
    /// A bug's trace, if it has one of the build that last ran this crash of its.
    pub fn kept_trace(&self, bug: BugId, crash: &Crash) -> Result<Option<KeptTrace>, Error> {
        let kept = self
            .setup_of(crash)?
            .and_then(|setup| self.store.trace(bug, setup));
        Ok(kept.map(|(crash, path)| KeptTrace { crash, path }))
    }

    /// Gives a bug a trace of its example, unless it has one. `record` makes it, as a folder of
    /// plain files. Says whether the bug has a trace now.
    pub fn keep_trace<T: AsRef<Path>>(
        &self,
        bug: &Bug,
        record: impl FnOnce(Plan, Vec<u8>) -> Option<T>,
    ) -> Result<bool, Error> {
        let crash = &bug.example.crash;
        let Some(setup) = self.setup_of(crash)? else {
            return Ok(false);
        };
        if self.store.trace(bug.id, setup).is_some() {
            return Ok(true);
        }
        let plan = Plan::new(&self.store, &crash.target, &self.store.setup(setup)?)?;
        match record(plan, self.store.read_file(crash.input)?) {
            Some(trace) => Ok(self
                .store
                .keep_trace(bug.id, setup, crash.id, trace.as_ref())?),
            None => Ok(false),
        }
    }

    fn setup_of(&self, crash: &Crash) -> Result<Option<Digest>, Error> {
        let report = crash
            .standing
            .report()
            .map(|report| self.store.report(report));
        Ok(report.transpose()?.map(|report| report.setup))
    }
}
