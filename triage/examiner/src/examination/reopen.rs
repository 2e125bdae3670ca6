//! Records a known crash again, for a person to look into.

use super::{Examination, LONGEST_BUDGET};
use crate::crash::Crash;
use crate::hooks::last_throw;
use crate::observation::{Observation, Purpose};
use crate::printed::Symboliser;
use crate::reproduce::{MOST_RUNS, Reproduction, glimpse_time, with_time};
use crate::stack::Snapshot;
use crate::user_code::UserCode;
use crate::{Error, Examiner, Job, Traced, hooks, stack};
use rootward_finding::{Finding, Kind, Manner, Method, Obstacle, Place, Setback};
use rootward_native::Recording;
use rootward_runner::Launch;
use rootward_timeline::{End, Moment, Timeline};
use std::any::Any;
use std::time::Instant;

/// A crash that has come again under the native engine.
pub struct Reopened {
    /// The run.
    pub recording: Recording,
    /// When the program failed. That is before the end if the stack was unwound afterwards.
    pub crash: Moment,
    /// The stack then, up to the innermost frame of the user's own. Empty if it has none.
    pub way_in: Vec<Place>,
    /// How the run ended.
    pub manner: Manner,
    /// Its cause with the moments of the steps, or why there is none.
    pub traced: Result<Traced, Vec<Setback>>,
    /// Whether the run is of the ASan build.
    pub is_asan: bool,
}

/// Why a crash did not come again under the native engine.
#[derive(Debug)]
pub enum Unopened {
    /// The target cannot be started.
    Unstarted(Error),
    /// What the input does instead.
    Unreproduced(String),
    /// It crashes, but there is no recording.
    Unrecorded(Obstacle),
}

impl Examiner {
    /// Repeats the crash of a finding, on the build that shows its cause.
    pub fn reopen(&self, job: &Job<'_>, finding: &Finding) -> Result<Reopened, Unopened> {
        let examination = Examination::new(self, job, Purpose::Debugging);
        let on = |launch| examination.reopen(launch, finding);
        let is_settled = |reopened: &Reopened| match &reopened.traced {
            Ok(traced) => {
                traced.explanation.cause.place.to_string() == finding.cause.place.to_string()
            }
            Err(_) => finding.cause.method != Method::ReverseExecution,
        };
        match job.asan {
            Some(asan) if finding.needs_asan => on(asan),
            None => on(job.launch),
            Some(asan) => match on(job.launch) {
                Ok(plain) if is_settled(&plain) => Ok(plain),
                plain => on(asan).ok().filter(is_settled).map_or(plain, Ok),
            },
        }
    }
}

impl<'a> Examination<'a> {
    pub(super) fn crash_again(&self, launch: &'a Launch) -> Result<Crash<'a>, Unopened> {
        match self
            .reproduce(launch, MOST_RUNS)
            .map_err(Unopened::Unstarted)?
        {
            Reproduction::Crashed(it) => Ok(self.crash(launch, *it)),
            Reproduction::Never(reason, _) => Err(Unopened::Unreproduced(reason)),
        }
    }

    fn reopen(&self, launch: &'a Launch, finding: &Finding) -> Result<Reopened, Unopened> {
        let is_asan = !std::ptr::eq(launch, self.job.launch);
        if let Some(mut recording) = self.record_hang(launch, finding) {
            return Ok(Reopened {
                crash: recording.end().0,
                way_in: self.way_in(launch, recording.end().0, &mut recording),
                recording,
                manner: finding.ending.manner.clone(),
                traced: Err(vec![Obstacle::HitLimit.into()]),
                is_asan,
            });
        }
        let mut crash = self.crash_again(launch)?;
        let deadline = || Instant::now() + self.job.budget.min(LONGEST_BUDGET);
        let traced = match finding.setbacks.is_empty() {
            true => (self.trace(&mut crash, deadline())).map_err(|obstacle| vec![obstacle.into()]),
            false => Err(finding.setbacks.clone()),
        };
        let mut recording =
            native(crash.observation).ok_or(Unopened::Unrecorded(crash.unrecorded))?;
        recording.set_deadline(deadline());
        let earlier = match (&traced, recording.end().1, crash.symptom.kind) {
            (
                Ok(Traced {
                    crash: Some(moment),
                    ..
                }),
                ..,
            ) => Some(*moment),
            (_, End::Exit(_), Kind::Panic) => last_throw(
                &stack::address_space(self.symbols, &recording),
                &mut recording,
            ),
            _ => None,
        };
        let moment = earlier.unwrap_or(recording.end().0);
        Ok(Reopened {
            crash: moment,
            way_in: self.way_in(launch, moment, &mut recording),
            recording,
            manner: crash.symptom.manner,
            traced,
            is_asan,
        })
    }

    fn way_in(&self, launch: &Launch, at: Moment, recording: &mut Recording) -> Vec<Place> {
        let symboliser = Symboliser::new(self.symbols, &launch.program);
        let mut user_code = UserCode::new(self.job.ignore, symboliser);
        user_code.add_modules(recording);
        let mut stack = Snapshot::take(self.symbols, recording, at).stack;
        hooks::trim(&mut stack, &|place| user_code.contains(place));
        let site = stack.iter().position(|place| user_code.contains(place));
        stack.truncate(site.map_or(0, |depth| depth + 1));
        stack
    }

    /// Triage keeps no recording of a hang.
    pub(super) fn record_hang(&self, launch: &Launch, finding: &Finding) -> Option<Recording> {
        let brief =
            (finding.kind == Kind::Timeout).then(|| with_time(launch, glimpse_time(launch)))?;
        let recording = rootward_native::record(&brief, self.job.input).ok()?;
        (recording.end().1 == End::Timeout).then_some(recording)
    }
}

pub(super) fn native(observation: Observation) -> Option<Recording> {
    let recording: Box<dyn Any> = observation.recording?;
    recording.downcast().ok().map(|recording| *recording)
}
