//! A suspect's value, and how it compares with those of runs that pass.

use rootward_experiment::Reading;
use rootward_finding::Runs;
use rootward_slice::Time;

/// A reading, and what it was in the crash.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Probe {
    pub reading: Reading,
    /// The instruction. For a result it is the call.
    pub at: Time,
    pub value: i64,
    pub size: u8,
}

/// How a value differs from those of runs that pass.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contrast {
    pub side: Side,
    /// The range of the others, but for the exceptions.
    pub least: i64,
    pub most: i64,
    pub runs: Runs,
    pub exceptions: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Above,
    Below,
    /// It is zero, and they are not.
    Zero,
}
