//! What the service asks of the examiner. Neither knows the other, so it is defined below both.

use crate::Launch;
use std::time::Duration;

/// One input, and the target to try it on.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    /// The target.
    pub launch: &'a Launch,
    /// The same target, built with AddressSanitizer.
    pub asan: Option<&'a Launch>,
    /// The input's content.
    pub input: &'a [u8],
    /// Inputs that are expected to pass, sorted by content and without duplicates.
    pub clean: &'a [Vec<u8>],
    /// Patterns for the functions, source paths and modules in which no cause is placed.
    pub ignore: &'a [String],
    /// The time allowed for tracing the cause. The runs themselves have their own limits.
    pub budget: Duration,
}
