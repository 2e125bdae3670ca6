//! Shares an instance's time out among its entries.
//!
//! AFL++ lengthens a turn for as long as it finds anything, so a handful of entries can take
//! minutes while whole seeds wait. Bugs are spread over the queue, and not so much over time.
//! They lie thickest around the seeds, which are valid and so reach deepest, whereas most of what a
//! fuzzer keeps is turned away early. So the seeds take turns first, and are come back to.

use super::tuning::{LEAST_SEED_PARTS, SEEDS_ALONE, SHARES_OF_TIME, SHORTEST_SHARE};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// What an entry may claim of the fuzzer's time for now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Claim {
    /// It is a seed that is behind, and the others wait for it.
    First,
    #[default]
    Usual,
    /// It has had more than its share, and waits for the campaign to catch up.
    Resting,
}

#[derive(Clone, Copy, Default)]
struct Use {
    executions: u64,
    time: Duration,
    /// What `time` was when it last led to a new bug.
    rewarded_at: Duration,
}

/// How one instance's time has gone to its entries.
#[derive(Default)]
pub struct Shares {
    /// By the entries' numbers.
    uses: Vec<Use>,
    seeds: BTreeSet<u32>,
    total: Duration,
    /// All but the usual ones.
    claims: BTreeMap<u32, Claim>,
}

impl Shares {
    /// Notes an entry that the user gave.
    pub fn add_seed(&mut self, entry: u32) {
        self.seeds.insert(entry);
    }

    /// Splits a stretch of time by how each entry's executions have grown in it. Says whether
    /// any claim has changed.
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
        let over = (0..)
            .zip(&self.uses)
            .filter(|(_, it)| it.time - it.rewarded_at > share);
        let resting = over.map(|(entry, _)| (entry, Claim::Resting));
        let first = self.seeds_behind(share).into_iter();
        let claims = resting.chain(first.map(|it| (it, Claim::First))).collect();
        std::mem::replace(&mut self.claims, claims) != self.claims
    }

    /// Among many seeds, none gets more than the `usual` share.
    fn seeds_behind(&self, usual: Duration) -> Vec<u32> {
        let for_all = (self.total.as_secs_f64() * SEEDS_ALONE.as_secs_f64()).sqrt();
        let for_all = self.total.min(Duration::from_secs_f64(for_all));
        let share = for_all.div_f64(self.seeds.len().max(LEAST_SEED_PARTS) as f64);
        let used = |seed: &u32| self.uses.get(*seed as usize).copied().unwrap_or_default();
        let seeds = self.seeds.iter().copied();
        let behind = Vec::from_iter(seeds.filter(|seed| used(seed).time < share));
        // A fuzzer may never take some, such as duplicates, so those alone are not waited for.
        let will_run = behind.iter().any(|seed| used(seed).executions > 0);
        match will_run && share > usual {
            true => behind,
            false => Vec::new(),
        }
    }

    /// As of the last stretch that was spent.
    pub fn claim(&self, entry: u32) -> Claim {
        self.claims.get(&entry).copied().unwrap_or_default()
    }

    /// Gives an entry that has led to a new bug a fresh share, of the usual size.
    pub fn reward(&mut self, entry: u32) {
        if let Some(rewarded) = self.uses.get_mut(entry as usize) {
            rewarded.rewarded_at = rewarded.time;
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
            [0, 1, 2].map(|it| shares.claim(it) == Claim::Resting),
            [false, true, false]
        );

        assert!(shares.spend(SHORTEST_SHARE * SHARES_OF_TIME * 2, &[500, 900, 7]));
        assert_eq!(
            [1, 2].map(|it| shares.claim(it) == Claim::Resting),
            [false, true]
        );
        shares.reward(2);
        assert!(shares.spend(Duration::ZERO, &[]));
        assert_eq!(shares.claim(2), Claim::Usual);
    }

    /// The seconds that each seed gets from a fuzzer that obeys, and never takes the first `shunned`.
    fn seed_seconds(seeds: u32, shunned: u32, seconds: u32) -> Vec<u64> {
        let (mut shares, mut steps) = (Shares::default(), vec![0; 1000]);
        (0..seeds).for_each(|seed| shares.add_seed(seed));
        for _ in 0..seconds * 4 {
            let with = |claim| (shunned..1000).find(|it| shares.claim(*it) == claim);
            let entry = with(Claim::First).or(with(Claim::Usual)).unwrap();
            steps[entry as usize] += 1;
            shares.spend(Duration::from_millis(250), &steps);
        }
        steps[..seeds as usize]
            .iter()
            .map(|it| (it + 2) / 4)
            .collect()
    }

    #[test]
    fn seeds_share_the_start_and_then_an_ever_smaller_part() {
        assert_eq!(seed_seconds(10, 0, 20), [2; 10]);
        assert_eq!(seed_seconds(10, 0, 80), [4; 10]);
        assert_eq!(seed_seconds(1, 0, 80), [5]);
    }

    #[test]
    fn a_seed_that_the_fuzzer_never_takes_holds_nothing_up() {
        let mut shares = Shares::default();
        shares.add_seed(0);
        shares.spend(Duration::from_secs(20), &[0, 9]);
        assert_eq!(shares.claim(0), Claim::Usual);
        assert_eq!(seed_seconds(2, 1, 80), [0, 5]);
    }
}
