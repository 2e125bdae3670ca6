//! How much tracing slows a run down.

use std::time::{Duration, Instant};

/// Up to this much of the time between two stops is put down to tracing, which on a busy machine
/// waits for a processor twice. It does not count against the time limit.
const MOST_PER_STOP: Duration = Duration::from_micros(500);
/// What a stop takes on an idle machine.
const USUAL_PER_STOP: Duration = Duration::from_micros(20);
/// However much is put down to tracing, a glimpse ends after this many times its length.
const MOST_SLOWDOWN: u32 = 5;

pub(super) struct TracingCost {
    glimpse: Option<Duration>,
    started: Instant,
    last_stop: Instant,
    stops: u32,
    discounted: Duration,
}

impl TracingCost {
    pub(super) fn new(glimpse: Option<Duration>) -> Self {
        Self {
            glimpse,
            started: Instant::now(),
            last_stop: Instant::now(),
            stops: 0,
            discounted: Duration::ZERO,
        }
    }

    /// Gives the time that is put down to this stop.
    pub(super) fn count_stop(&mut self) -> Duration {
        let previous = std::mem::replace(&mut self.last_stop, Instant::now());
        let discount = (self.last_stop - previous).min(MOST_PER_STOP);
        self.stops = self.stops.saturating_add(1);
        self.discounted += discount;
        discount
    }

    /// Whether the run is past its glimpse, and much slower than a plain run would be.
    pub(super) fn has_had_glimpse(&self, has_threads: bool) -> bool {
        let elapsed = self.last_stop - self.started;
        let charged = (elapsed.saturating_sub(self.discounted)).max(elapsed / MOST_SLOWDOWN);
        let is_slowed = has_threads || USUAL_PER_STOP * self.stops > elapsed / 4;
        is_slowed && self.glimpse.is_some_and(|glimpse| charged > glimpse)
    }

    /// Whether all stops together took no more than a fiftieth of the run.
    pub(super) fn is_negligible(&self) -> bool {
        USUAL_PER_STOP * self.stops < self.started.elapsed() / 50
    }
}
