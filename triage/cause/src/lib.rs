//! Follows a crash backwards to its cause.
//!
//! Each layer uses only those before it: `x86` decodes, `code` knows control flow, `run` takes one
//! step back in time, `names` and `flow` follow a value over many steps, `rules` decide what is to
//! blame, and `story` words the result. `docs/causes.md` describes the rules for users.

mod code;
mod flow;
mod library;
mod names;
mod rules;
mod run;
mod step;
mod story;
mod x86;

pub use rules::{exhausted_stack, faulting_access};

use rootward_finding::{Access, Cause, Kind, Place, Step};
use rootward_sanitizer::Report;
use rootward_symbols::AddressSpace;
use rootward_timeline::{Moment, Timeline};
use std::ops::Range;

/// A crashed run, and what is known about it.
pub struct Case<'a> {
    /// The run.
    pub timeline: &'a mut dyn Timeline,
    /// What its addresses mean.
    pub space: &'a AddressSpace,
    /// Whether a cause may lie at a place.
    pub is_user_code: &'a dyn Fn(&Place) -> bool,
    /// Whether a place is in the function through which a fuzzer enters the user's code.
    pub is_harness: &'a dyn Fn(&Place) -> bool,
    /// What a sanitizer or a language's runtime printed.
    pub report: Option<&'a Report>,
}

/// A cause, and the evidence for it.
#[derive(Clone, Debug)]
pub struct Traced {
    /// What went wrong, judged at the cause.
    pub kind: Kind,
    /// Where it went wrong.
    pub cause: Cause,
    /// The chain from the cause to the crash, oldest first.
    pub steps: Vec<Step>,
    /// Just before each step, where it has a moment. Only [`trace_with_moments`] fills this.
    pub moments: Vec<Option<Moment>>,
    /// The bytes of the input that the bad value came from.
    pub input_offsets: Vec<Range<u64>>,
    /// The most dangerous bad access in the chain.
    pub access: Option<Access>,
    /// Whether the run was too long to be replayed whole.
    pub partly_replayed: bool,
    /// When the program failed. That is before the end if the stack was unwound afterwards.
    pub crash: Moment,
}

/// Why no cause was found.
#[derive(Debug, thiserror::Error)]
pub enum Untraced {
    /// The engine could not answer.
    #[error(transparent)]
    Timeline(#[from] rootward_timeline::Error),
    /// The analysis asked as many questions as it may.
    #[error("the chain is too long to follow")]
    TooLong,
    /// The evidence gave out, or no rule applies.
    #[error("{0}")]
    Lost(&'static str),
}

type Result<T> = std::result::Result<T, Untraced>;

/// Finds the cause of a crash.
pub fn trace(case: Case<'_>) -> std::result::Result<Traced, Untraced> {
    explain(case, false)
}

/// Also finds the moment of each step, for a debugger to go to. That takes more searches.
pub fn trace_with_moments(case: Case<'_>) -> std::result::Result<Traced, Untraced> {
    explain(case, true)
}

fn explain(case: Case<'_>, with_moments: bool) -> Result<Traced> {
    let mut run = run::Run::new(case);
    let (verdict, crash) = rules::judge(&mut run)?;
    verdict.tell(&mut run, crash, with_moments)
}
