//! How much time measuring may take.

use super::tuning::{MEASURING_BURST, MEASURING_SHARE};
use std::time::Duration;

/// Lets work run flat out for a burst, and beyond it for a fixed share of the time.
#[derive(Debug, Default)]
pub struct Allowance {
    /// When all the work so far will have been paid for.
    paid_at: Duration,
}

impl Allowance {
    /// Notes work that has just ended, and says how long to rest before more.
    pub fn spend(&mut self, took: Duration, now: Duration) -> Duration {
        self.paid_at = self.paid_at.max(now.saturating_sub(took)) + took * MEASURING_SHARE;
        (self.paid_at).saturating_sub(now + MEASURING_BURST * MEASURING_SHARE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_work_gets_one_burst_and_then_its_share() {
        let (took, hour) = (Duration::from_millis(10), Duration::from_secs(3600));
        let mut allowance = Allowance::default();
        // An idle hour earns no more than the burst.
        let (mut now, mut spent) = (hour, Duration::ZERO);
        while now < hour * 2 {
            (now, spent) = (now + took, spent + took);
            let rest = allowance.spend(took, now);
            assert!(rest.is_zero() || spent > MEASURING_BURST);
            now += rest;
        }
        assert!(spent.abs_diff(MEASURING_BURST + hour / MEASURING_SHARE) <= took);
    }
}
