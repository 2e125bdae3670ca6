//! Runs one input and says what it found, by the best method that works.
//!
//! `reproduce` decides whether the input crashes, `crash` reads how it ended, and `examination`
//! tries the methods in order. `docs/methods.md` describes the result for users.

mod analysis;
mod build;
mod clean;
mod const_input;
mod crash;
mod engine;
mod examination;
mod fallback;
mod fault;
mod hooks;
mod live;
mod named_line;
mod observation;
mod packed;
mod panics;
mod plainer;
mod printed;
mod recursion;
mod reproduce;
mod screen;
mod severity;
mod sighting;
mod stack;
mod stuck;
mod symptom;
mod traced;
mod trials;
mod user_code;
mod wrappers;

pub use engine::Engine;
pub use examination::{Reopened, Unopened};
pub use packed::packed_crash;
pub use rootward_experiment::Patch;
pub use rootward_runner::Job;
pub use screen::{Beyond, FuzzerGuard, Screen};
pub use traced::Traced;
pub use user_code::check_ignore_pattern;

use examination::Examination;
use panics::catch_panic;
use rootward_finding::{Hindrance, Obstacle, Outcome, Setback};
use rootward_runner::Launch;
use rootward_symbols::Symbols;

/// Examines inputs, on any number of threads. It loads each build's symbols once.
#[derive(Default)]
pub struct Examiner {
    symbols: Symbols,
    shared: analysis::Shared,
    first: Engine,
    second: Option<Engine>,
}

/// The target cannot be started.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] rootward_runner::Error);

impl Examiner {
    /// An examiner that uses the native engine alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// An examiner that turns to the second engine for a crash on which the first one fails.
    pub fn with_engines(first: Engine, second: Option<Engine>) -> Self {
        Self {
            first,
            second,
            ..Self::default()
        }
    }

    /// An examiner with the same first engine, and no second.
    pub fn without_second(&self) -> Self {
        Self::with_engines(self.first, None)
    }

    /// Runs the input, and explains the crash if there is one.
    pub fn examine(&self, job: &Job<'_>) -> Result<Outcome, Error> {
        let (mut outcome, has_failed) = self.examine_with(self.first, job)?;
        if let Outcome::Crashed(finding) = &mut outcome
            && has_failed
            && !finding.setbacks.is_empty()
            && let Some(second) = self.second.filter(|engine| engine.is_at_hand())
            && let Ok((Outcome::Crashed(mut other), _)) = self.examine_with(second, job)
        {
            let under = |engine: Engine, setbacks: &[Setback]| {
                let named = |setback: &Setback| Setback {
                    engine: Some(engine.name().to_owned()),
                    ..setback.clone()
                };
                Vec::from_iter(setbacks.iter().map(named))
            };
            if other.setbacks.is_empty() {
                other.engine_setbacks = under(self.first, &finding.setbacks);
                *finding = other;
            } else if other.setbacks != finding.setbacks {
                finding.setbacks.extend(under(second, &other.setbacks));
            }
        }
        Ok(outcome)
    }

    /// A way to hold crashes of a target against known bugs, on the calling thread.
    pub fn screen(&self, launch: &Launch, asan: Option<&Launch>, ignore: &[String]) -> Screen<'_> {
        Screen::new(&self.symbols, launch, asan, ignore)
    }

    /// As [`Self::examine`], under one engine, whichever this examiner would take.
    pub fn examine_by(&self, engine: Engine, job: &Job<'_>) -> Result<Outcome, Error> {
        Ok(self.examine_with(engine, job)?.0)
    }

    /// Also says whether the engine stood in the way of tracing a crash.
    fn examine_with(&self, engine: Engine, job: &Job<'_>) -> Result<(Outcome, bool), Error> {
        let examine = |obstacle| {
            let examination = Examination {
                engine,
                obstacle,
                ..Examination::new(self, job, observation::Purpose::Triage)
            };
            catch_panic(|| Ok((examination.outcome()?, examination.has_engine_failed.get())))
        };
        // After a panic, plain runs may still say something.
        examine(None)
            .or_else(|fault| examine(Some(Obstacle::OwnFault(fault))))
            .unwrap_or_else(|fault| {
                let reason = format!("could not be run, through a fault in Rootward: {fault}");
                let hindrance = Some(Hindrance::SetAside);
                Ok((Outcome::unreproduced(reason, hindrance), false))
            })
    }
}
