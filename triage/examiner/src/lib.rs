//! Runs one input and says what it found, by the best method that works.
//!
//! `reproduce` decides whether the input crashes, `crash` reads how it ended, and `examination`
//! tries the methods in order. `docs/methods.md` describes the result for users.

mod crash;
mod examination;
mod fallback;
mod guard;
mod live;
mod observation;
mod printed;
mod reproduce;
mod severity;
mod sighting;
mod stack;
mod stuck;
mod symptom;
mod user_code;

pub use user_code::check_ignore_pattern;

use examination::Examination;
use guard::guarded;
use rootward_finding::Outcome;
use rootward_runner::Launch;
use rootward_symbols::Symbols;
use std::time::Duration;

/// Examines inputs, on any number of threads. It loads each build's symbols once.
#[derive(Default)]
pub struct Examiner {
    symbols: Symbols,
}

/// One input, and the target to try it on.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    /// The target.
    pub launch: &'a Launch,
    /// The same target, built with AddressSanitizer.
    pub asan: Option<&'a Launch>,
    /// The input's content.
    pub input: &'a [u8],
    /// Patterns for the functions, source paths and modules in which no cause is placed.
    pub ignore: &'a [String],
    /// The time allowed for tracing the cause. The runs themselves have their own limits.
    pub budget: Duration,
}

/// The target cannot be started.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] rootward_runner::Error);

impl Examiner {
    /// An examiner that has loaded nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs the input, and explains the crash if there is one.
    pub fn examine(&self, job: &Job<'_>) -> Result<Outcome, Error> {
        let examine = |obstacle| {
            let examination = Examination {
                symbols: &self.symbols,
                job,
                trace: rootward_cause::trace,
                obstacle,
            };
            guarded(|| examination.outcome())
        };
        // After a panic, plain runs may still say something.
        examine(None)
            .or_else(|fault| examine(Some(fault)))
            .unwrap_or_else(|reason| Ok(Outcome::Unreproduced { reason }))
    }
}
