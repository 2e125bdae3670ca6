//! The one way by which the tools have an input examined.

use super::limits::{SourceFiles, check_plan};
use super::{Setting, send};
use crate::answer::{Refusal, Reply};
use parking_lot::Mutex;
use rootward_examiner::Examiner;
use rootward_finding::Outcome;
use rootward_service::{Plan, Tried};
use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::thread;

/// Examines inputs for the service, within an agent's limits. Every one of the service's jobs
/// examines an input before it runs a build in any other way.
pub struct Gate<'a> {
    setting: &'a Setting,
    sources: &'a SourceFiles<'a>,
    examiner: Examiner,
    /// The service carries only a sentence, so the first refusal waits here.
    refusal: OnceLock<Refusal>,
    examined: Mutex<u32>,
}

impl<'a> Gate<'a> {
    pub fn new(setting: &'a Setting, sources: &'a SourceFiles<'a>, examiner: Examiner) -> Self {
        Self {
            setting,
            sources,
            examiner,
            refusal: OnceLock::new(),
            examined: Mutex::new(0),
        }
    }

    pub fn pass(&self, check: Result<(), Refusal>) -> Result<(), String> {
        check
            .map_err(|it| drop(self.refusal.set(it)))
            .map_err(|()| "refused".to_owned())
    }

    /// `is_trusted` says of a source file whether the user's own build has named it.
    pub fn examine(
        &self,
        plan: &Plan,
        input: &[u8],
        is_trusted: &dyn Fn(&str) -> bool,
    ) -> Result<Tried, String> {
        self.pass(check_plan(&self.setting.folders, plan))?;
        plan.try_input(input, |plan| {
            let outcome = self
                .examiner
                .examine(&plan.job(input))
                .map_err(|it| it.to_string())?;
            if let Outcome::Crashed(finding) = &outcome {
                self.pass(
                    self.sources
                        .check(finding, &plan.launch.program, is_trusted),
                )?;
            }
            Ok(outcome)
        })
    }

    pub fn count(&self, total: Option<usize>) {
        let mut examined = self.examined.lock();
        *examined += 1;
        send(&Reply::Progress(*examined, total.map(|it| it as u32)));
    }

    pub fn conclude<T>(self, outcome: Result<T, rootward_service::Error>) -> Result<T, Refusal> {
        self.refusal
            .into_inner()
            .map_or(Ok(outcome), Err)?
            .map_err(Refusal::from)
    }
}

pub fn processors() -> NonZeroUsize {
    thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}
