//! The trace that a bug keeps, so that its crash can be debugged whatever changes around it.

use crate::{Bug, Error, Plan, Service};
use rootward_store::{BugId, Crash, CrashId, Report};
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
        let report = self.store.report_of(crash)?;
        let kept = report.and_then(|it| self.store.trace(bug, it.setup));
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
        let Some(Report { setup, .. }) = self.store.report_of(crash)? else {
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
}
