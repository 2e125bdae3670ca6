//! The order of methods: which build to trust, and what to fall back on.

mod inquire;
mod reopen;

pub use reopen::{Reopened, Unopened};

use crate::analysis::{Analysis, Shared, Untraced};
use crate::crash::Crash;
use crate::observation::{Observation, Purpose};
use crate::panics::catch_panic;
use crate::reproduce::{MOST_RUNS, Reproduced, Reproduction, Trials, glimpse_time, with_time};
use crate::traced::Traced;
use crate::{
    Engine, Error, Examiner, Job, const_input, fallback, hooks, plainer, severity, sighting, stuck,
};
use rootward_finding::{
    Attempts, Cause, Finding, Hindrance, NO_ENGINE, Obstacle, Outcome, Place, Setback, Step,
};
use rootward_runner::Launch;
use rootward_sanitizer::{Report, Tool};
use rootward_symbols::Symbols;
use std::cell::Cell;
use std::time::{Duration, Instant};

/// A longer budget is as good as none, and could overflow the clock.
const LONGEST_BUDGET: Duration = Duration::from_secs(365 * 24 * 3600);

/// The runs spent on catching the stack of a crash that has neither a recording nor a report.
const WATCHED_RUNS: usize = 3;

pub(crate) struct Examination<'a> {
    pub symbols: &'a Symbols,
    pub job: &'a Job<'a>,
    pub engine: Engine,
    pub purpose: Purpose,
    pub shared: &'a Shared,
    pub trace: fn(&Analysis<'_>, &mut Crash<'_>) -> Result<Traced, Untraced>,
    /// Why the engine must not be used.
    pub obstacle: Option<Obstacle>,
    /// Whether a crash went untraced that another engine might trace.
    pub has_engine_failed: Cell<bool>,
}

/// What holds for an input whichever of its crashes is explained.
struct Circumstances {
    attempts: Attempts,
    sanitizer_report: Option<String>,
    needs_asan: bool,
}

impl<'a> Examination<'a> {
    /// Under the native engine, with no obstacle.
    pub(crate) fn new(examiner: &'a Examiner, job: &'a Job<'a>, purpose: Purpose) -> Self {
        Self {
            symbols: &examiner.symbols,
            job,
            engine: Engine::Native,
            purpose,
            shared: &examiner.shared,
            trace: |analysis, crash| analysis.trace(crash),
            obstacle: None,
            has_engine_failed: Cell::default(),
        }
    }

    pub(crate) fn outcome(&self) -> Result<Outcome, Error> {
        let target = match self.reproduce(self.job.launch, MOST_RUNS)? {
            Reproduction::Crashed(target) => *target,
            Reproduction::Never(reason, hindrance) => {
                return Ok(self.ask_asan_alone(reason, hindrance));
            }
        };
        let witness = self.witness(&target);
        let attempts = target.attempts;
        let target = self.crash(self.job.launch, target);
        let witness_text = witness.as_ref().and_then(Crash::sanitizer_text);
        let circumstances = Circumstances {
            attempts,
            sanitizer_report: witness_text.or_else(|| target.sanitizer_text()),
            needs_asan: false,
        };
        let crashes = match witness {
            // ASan stops at the first bad access. The target ran on, and fell over the damage.
            Some(witness) if witness.observation.caught_memory_error() => vec![witness, target],
            Some(witness) if is_same_end(&target, &witness) => vec![target, witness],
            _ => vec![target],
        };
        Ok(self.explain(crashes, circumstances))
    }

    fn reproduce(&self, launch: &Launch, runs: u32) -> Result<Reproduction, Error> {
        Ok(Trials::new(
            (self.engine, self.purpose),
            self.symbols,
            launch,
            self.job.input,
            self.obstacle.clone(),
        )
        .reproduce(runs)?)
    }

    fn crash(&self, launch: &'a Launch, mut reproduced: Reproduced) -> Crash<'a> {
        if reproduced.observation.lacks_stack() {
            let watch = |_| sighting::watch(self.symbols, launch, self.job.input);
            if let Some(watched) = (0..WATCHED_RUNS).find_map(watch) {
                reproduced.observation = watched;
            }
        }
        let plainer = self.plainer(launch, &mut reproduced.observation);
        Crash {
            plainer,
            ..Crash::new(self.symbols, launch, self.job.ignore, reproduced)
        }
    }

    /// Puts a run that is easier to follow in an observation's place, and says how that was run.
    fn plainer(&self, launch: &Launch, observation: &mut Observation) -> Option<Launch> {
        let changed = (self.shared.simplifier).launch_for(launch, observation, self.symbols)?;
        let mut again = match observation.recording.is_some() {
            true => {
                Observation::recorded((self.engine, self.purpose), &changed, self.job.input).ok()?
            }
            false => Observation::plain(&changed, self.job.input).ok()?,
        };
        hooks::see_through(self.symbols, &mut again);
        plainer::end_alike(observation, &again).then(|| {
            *observation = again;
            changed
        })
    }

    /// Runs the ASan build on an input that has crashed the target.
    fn witness(&self, target: &Reproduced) -> Option<Crash<'a>> {
        let asan = self.job.asan?;
        // A memory error that leads to a hang comes before the hang.
        let time = match target.observation.hit_limit() {
            true => glimpse_time(asan),
            false => asan.limits.time,
        };
        match self.reproduce(&with_time(asan, time), 1) {
            Ok(Reproduction::Crashed(witness)) if !witness.observation.hit_limit() => {
                Some(self.crash(asan, *witness))
            }
            _ => None,
        }
    }

    /// Runs the ASan build on an input that the target survives.
    fn ask_asan_alone(&self, reason: String, hindrance: Option<Hindrance>) -> Outcome {
        let Some(asan) = self.job.asan else {
            return Outcome::unreproduced(reason, hindrance);
        };
        let reason = match self.reproduce(asan, MOST_RUNS) {
            // ASan needs several times the time and memory, so its hitting a limit proves nothing.
            Ok(Reproduction::Crashed(witness)) if witness.observation.hit_limit() => {
                format!("{reason}; the ASan build ran out of time or memory")
            }
            Ok(Reproduction::Crashed(witness)) => {
                let attempts = witness.attempts;
                let crash = self.crash(asan, *witness);
                let circumstances = Circumstances {
                    attempts,
                    sanitizer_report: crash.sanitizer_text(),
                    needs_asan: true,
                };
                return self.explain(vec![crash], circumstances);
            }
            Ok(Reproduction::Never(second, _)) if second == reason => reason,
            Ok(Reproduction::Never(second, _)) => format!("{reason}; the ASan build {second}"),
            Err(error) => format!("{reason}; the ASan build did not start: {error}"),
        };
        Outcome::unreproduced(reason, hindrance)
    }

    /// Traces each crash in turn, and falls back on the first that has a stack.
    fn explain(&self, mut crashes: Vec<Crash<'a>>, known: Circumstances) -> Outcome {
        let (started, budget) = (Instant::now(), self.job.budget.min(LONGEST_BUDGET));
        let count = crashes.len();
        let mut setbacks: Vec<Setback> = Vec::new();
        for (index, crash) in crashes.iter_mut().enumerate() {
            // The first leaves a third of the budget for the second.
            let share = if index + 1 < count {
                budget / 3 * 2
            } else {
                budget
            };
            match self.trace(crash, started + share) {
                Ok(traced) => return Outcome::Crashed(Box::new(known.traced(crash, traced))),
                Err(obstacle) => setbacks.push(obstacle.into()),
            }
        }
        setbacks.dedup();
        if setbacks.len() > 1 {
            let is_asan_first = crashes[0].observation.caught_memory_error()
                && !std::ptr::eq(crashes[0].launch, self.job.launch);
            setbacks[usize::from(!is_asan_first)].on_asan_build = true;
        }
        let best = crashes.iter().position(|it| !it.observation.lacks_stack());
        let crash = &mut crashes[best.unwrap_or(0)];
        let finding = Finding {
            setbacks,
            ..known.untraced(crash, self.job.input)
        };
        Outcome::Crashed(Box::new(finding))
    }

    fn trace(&self, crash: &mut Crash<'_>, deadline: Instant) -> Result<Traced, Obstacle> {
        let observation = &mut crash.observation;
        if observation.hit_limit() {
            return Err(Obstacle::HitLimit);
        }
        if observation.recording.is_none() {
            self.has_engine_failed.set(!observation.leaked());
            return Err(crash.unrecorded.clone());
        }
        // What these see is in their own records, and in no value of the program's.
        let is_blind = |it: &&Report| {
            matches!(it.tool, Tool::Thread | Tool::Leak | Tool::Memory) && !it.is_signal()
        };
        if let Some(report) = observation.report.as_ref().filter(is_blind) {
            return Err(Obstacle::UntracedTool(report.tool.name().to_owned()));
        }
        if Instant::now() >= deadline {
            return Err(Obstacle::OutOfTime);
        }
        if let Some(traced) = const_input::trace(crash, self.job.input, deadline) {
            return Ok(traced);
        }
        let analysis = Analysis {
            symbols: self.symbols,
            shared: self.shared,
            job: self.job,
            wants_moments: matches!(self.purpose, Purpose::Debugging),
            deadline,
        };
        let traced = catch_panic(|| (self.trace)(&analysis, crash)).map_err(Obstacle::OwnFault)?;
        traced.map_err(|untraced| match untraced {
            Untraced::Slice(rootward_slice::Error::Timeline(error)) => {
                self.has_engine_failed
                    .set(self.has_engine_failed.get() || self.engine.is_to_blame(&error));
                match error {
                    rootward_timeline::Error::OutOfTime => Obstacle::OutOfTime,
                    error => Obstacle::Replay(error.to_string()),
                }
            }
            Untraced::Slice(rootward_slice::Error::TooLong) => Obstacle::TooLong,
            Untraced::Slice(rootward_slice::Error::NoStart) | Untraced::NoOwnCode => {
                Obstacle::NoOwnCode
            }
        })
    }
}

impl Circumstances {
    fn traced(self, crash: &mut Crash<'_>, traced: Traced) -> Finding {
        crash.read_stack(traced.crash);
        let it = traced.explanation;
        Finding {
            kind: it.kind,
            other_causes: it.other_causes,
            guard: it.guard,
            severity: severity::grade(it.kind, it.access.or(crash.symptom.access)),
            input_offsets: it.input_offsets,
            deciding_offsets: it.deciding_offsets,
            partly_replayed: traced.partly_replayed,
            ..self.finding(crash, (it.cause, it.steps), None)
        }
    }

    fn untraced(self, crash: &mut Crash<'_>, input: &[u8]) -> Finding {
        crash.read_stack(None);
        let is_stuck = crash.observation.hit_limit();
        match is_stuck.then(|| stuck::culprit(crash, input)).flatten() {
            Some(culprit) => {
                let explanation = fallback::blame(crash, &culprit);
                self.finding(crash, explanation, Some(&culprit.place))
            }
            None => self.finding(crash, fallback::explain(crash), None),
        }
    }

    fn finding(
        self,
        crash: &Crash<'_>,
        (cause, steps): (Cause, Vec<Step>),
        culprit: Option<&Place>,
    ) -> Finding {
        Finding {
            steps,
            engine: crash.engine.map_or(NO_ENGINE, Engine::name).to_owned(),
            attempts: self.attempts,
            sanitizer_report: self.sanitizer_report,
            needs_asan: self.needs_asan,
            ..Finding::new(
                crash.symptom.kind,
                cause,
                crash.ending(culprit),
                severity::grade(crash.symptom.kind, crash.symptom.access),
            )
        }
    }
}

/// Whether the ASan build's end can stand in for the target's. A leak or a warning that it
/// survived, or a crash where the target hangs, is some other bug.
fn is_same_end(target: &Crash<'_>, witness: &Crash<'_>) -> bool {
    let report = witness.observation.report.as_ref();
    !target.observation.hit_limit() && !report.is_some_and(|report| report.is_survivable())
}

#[cfg(test)]
mod tests {
    use super::*;
    use rootward_finding::Method;

    #[test]
    fn a_panic_in_the_analysis_falls_back_and_says_so() {
        let mut launch = Launch::new("/bin/sh");
        launch.args = vec!["-c".into(), "kill -ABRT $$".into()];
        let examination = Examination {
            symbols: &Symbols::new(),
            job: &Job {
                launch: &launch,
                asan: None,
                input: b"",
                clean: &[],
                ignore: &[],
                budget: Duration::MAX,
            },
            shared: &Shared::default(),
            trace: |_, _| panic!("rule {} broke", 7),
            obstacle: None,
            engine: Engine::Native,
            purpose: Purpose::Triage,
            has_engine_failed: Cell::default(),
        };
        let Ok(Outcome::Crashed(finding)) = examination.outcome() else {
            panic!("the shell should have aborted");
        };
        assert_eq!(finding.cause.method, Method::Stack);
        let fault = Obstacle::OwnFault("rule 7 broke".to_owned());
        assert_eq!(finding.setbacks, [fault.into()]);
    }
}
