//! How much tracing slows a run down.

use std::time::{Duration, Instant};

/// Up to this much of the time between two stops is put down to tracing, which on a busy machine
/// waits for a processor twice. It does not count against the time limit.
const MOST_PER_STOP: Duration = Duration::from_micros(500);

pub(super) struct TracingCost {
    last_stop: Instant,
}

impl TracingCost {
    pub(super) fn new() -> Self {
        Self {
            last_stop: Instant::now(),
        }
    }

    /// Gives the time that is put down to this stop.
    pub(super) fn count_stop(&mut self) -> Duration {
        let previous = std::mem::replace(&mut self.last_stop, Instant::now());
        (self.last_stop - previous).min(MOST_PER_STOP)
    }
}
