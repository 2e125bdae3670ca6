//! Keeps one entry from holding the fuzzer for long.
//!
//! AFL++ lengthens a turn for as long as it finds anything, so a handful of entries can take
//! minutes while whole seeds wait. Bugs are spread over the queue, and not so much over time.

use super::tuning::{SHARES_OF_TIME, SHORTEST_SHARE};
use std::collections::BTreeSet;
use std::time::Duration;

#[derive(Clone, Copy, Default)]
struct Use {
    executions: u64,
    /// Since it last led to a new bug.
    time: Duration,
}

/// How one instance's time has gone to its entries.
#[derive(Default)]
pub struct Shares {
    /// By the entries' numbers.
    uses: Vec<Use>,
    total: Duration,
    resting: BTreeSet<u32>,
}

impl Shares {
    /// Splits a stretch of time by how each entry's executions have grown in it. Says whether
    /// other entries rest now.
    pub fn spend(&mut self, time: Duration, executions: &[u64]) -> bool {
        let known = self.uses.len();
        self.uses
            .resize(executions.len().max(known), Use::default());
        let growth = |old: &Use, new: u64| new.saturating_sub(old.executions) as f64;
        let pairs = self.uses.iter().zip(executions);
        let all: f64 = pairs.map(|(old, &new)| growth(old, new)).sum();
        for (old, &new) in self.uses.iter_mut().zip(executions) {
            old.time += time.mul_f64(growth(old, new) / all.max(1.0));
            old.executions = new;
        }
        self.total += time;
        let share = SHORTEST_SHARE.max(self.total / SHARES_OF_TIME);
        let over = (0..).zip(&self.uses).filter(|(_, it)| it.time > share);
        let resting = over.map(|(entry, _)| entry).collect();
        std::mem::replace(&mut self.resting, resting) != self.resting
    }

    /// Whether an entry has had more than its share, and waits for the campaign to catch up.
    pub fn is_resting(&self, entry: u32) -> bool {
        self.resting.contains(&entry)
    }

    /// Gives an entry that has led to a new bug a fresh share.
    pub fn reward(&mut self, entry: u32) {
        if let Some(rewarded) = self.uses.get_mut(entry as usize) {
            rewarded.time = Duration::ZERO;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_rests_until_its_time_is_a_small_share_or_it_finds_a_bug() {
        let mut shares = Shares::default();
        assert!(!shares.spend(SHORTEST_SHARE * 3 / 2, &[500, 500]));
        assert!(shares.spend(SHORTEST_SHARE, &[500, 900]));
        assert_eq!(
            [0, 1, 2].map(|it| shares.is_resting(it)),
            [false, true, false]
        );

        assert!(shares.spend(SHORTEST_SHARE * SHARES_OF_TIME * 2, &[500, 900, 7]));
        assert_eq!([1, 2].map(|it| shares.is_resting(it)), [false, true]);
        shares.reward(2);
        assert!(shares.spend(Duration::ZERO, &[]));
        assert!(!shares.is_resting(2));
    }
}
