//! A campaign's own time, which stands still while it does not fuzz.

use std::time::{Duration, Instant, SystemTime};

#[derive(Clone, Copy)]
pub struct Clock {
    /// What it read when the campaign was resumed.
    earlier: Duration,
    resumed: Instant,
    stopped: Option<Instant>,
}

impl Clock {
    pub fn resume(seconds: f64) -> Self {
        Self {
            earlier: Duration::try_from_secs_f64(seconds).unwrap_or_default(),
            resumed: Instant::now(),
            stopped: None,
        }
    }

    pub fn stop(&mut self) {
        self.stopped.get_or_insert_with(Instant::now);
    }

    pub fn now(&self) -> Duration {
        self.at(Instant::now())
    }

    /// What it read at a time in the past. For one before the resume, what it read then.
    pub fn then(&self, time: SystemTime) -> Duration {
        let instant = Instant::now().checked_sub(time.elapsed().unwrap_or_default());
        self.at(instant.unwrap_or(self.resumed))
    }

    fn at(&self, instant: Instant) -> Duration {
        let instant = self.stopped.map_or(instant, |stopped| stopped.min(instant));
        self.earlier + instant.saturating_duration_since(self.resumed)
    }
}
