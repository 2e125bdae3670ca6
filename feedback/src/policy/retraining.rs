//! When to train.

use super::tuning::{CLEAN_PER_CRASH, GROWTH, MOST_CLEAN, REST_PER_TRAINING, SHORTEST_REST};
use rootward_model::MIN_EXAMPLES;
use std::time::Duration;

/// What there is to train on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stock {
    /// Crashes that have been triaged.
    pub crashes: usize,
    /// The bugs among them.
    pub bugs: usize,
    /// Queue entries.
    pub clean: usize,
}

impl Stock {
    /// How many of the queue's entries to train on.
    pub fn clean_sample(self) -> usize {
        MOST_CLEAN.min(self.crashes.saturating_mul(CLEAN_PER_CRASH))
    }
}

/// Decides when a training is worth its cost.
#[derive(Debug, Default)]
pub struct Retrainer {
    last: Option<Stock>,
    /// What the latest training had, if it gave no model.
    failed: Option<Stock>,
    rests_until: Duration,
}

impl Retrainer {
    /// What a first training still waits for.
    pub fn lack(&self, stock: Stock) -> Option<String> {
        let lack = |count: usize, what| {
            (count < MIN_EXAMPLES)
                .then(|| format!("{count} of the {MIN_EXAMPLES} {what} that training needs"))
        };
        lack(stock.crashes, "crashes").or_else(|| lack(stock.clean, "queue entries"))
    }

    /// The reason to train now, if there is one.
    pub fn due(&self, now: Duration, stock: Stock, has_model: bool) -> Option<String> {
        if now < self.rests_until || self.lack(stock).is_some() || self.failed == Some(stock) {
            return None;
        }
        let Stock { crashes, clean, .. } = stock;
        let Some(last) = self.last else {
            return Some(format!(
                "{crashes} crashes and {clean} queue entries are enough to train on"
            ));
        };
        let grew = |what, before: usize, now: usize| {
            let has_grown = now as f64 >= before as f64 * GROWTH;
            has_grown.then(|| format!("the {what} grew from {before} to {now}"))
        };
        if stock.bugs > last.bugs {
            return Some(format!(
                "the bugs grew from {} to {}",
                last.bugs, stock.bugs
            ));
        }
        // A full sample of entries improves only a model that has failed.
        let wants_entries = !has_model || last.clean < last.clean_sample();
        grew("crashes", last.crashes, crashes)
            .or_else(|| grew("queue", last.clean, clean).filter(|_| wants_entries))
    }

    /// Notes a training that gave a model, however poor.
    pub fn trained(&mut self, stock: Stock, took: Duration, now: Duration) {
        self.last = Some(stock);
        self.rest(took, now);
    }

    /// Notes one that gave none. A single input more may be all that it lacked.
    pub fn failed(&mut self, stock: Stock, took: Duration, now: Duration) {
        self.failed = Some(stock);
        self.rest(took, now);
    }

    fn rest(&mut self, took: Duration, now: Duration) {
        self.rests_until = now + SHORTEST_REST.max(took * REST_PER_TRAINING);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LATER: Duration = Duration::from_secs(1000);

    fn stock(crashes: usize, bugs: usize, clean: usize) -> Stock {
        Stock {
            crashes,
            bugs,
            clean,
        }
    }

    fn after(stock: Stock) -> Retrainer {
        let mut retrainer = Retrainer::default();
        retrainer.trained(stock, Duration::ZERO, Duration::ZERO);
        retrainer
    }

    #[test]
    fn a_training_that_failed_is_tried_again_once_anything_is_new() {
        let mut retrainer = Retrainer::default();
        retrainer.failed(stock(10, 1, 10), Duration::ZERO, Duration::ZERO);
        assert_eq!(retrainer.due(LATER, stock(10, 1, 10), false), None);
        assert_eq!(retrainer.due(Duration::ZERO, stock(11, 1, 10), false), None);
        assert!(retrainer.due(LATER, stock(11, 1, 10), false).is_some());
    }

    #[test]
    fn the_first_training_comes_as_soon_as_both_classes_allow() {
        let retrainer = Retrainer::default();
        let due = |stock| retrainer.due(Duration::ZERO, stock, false);
        assert_eq!((due(stock(9, 3, 500)), due(stock(50, 3, 9))), (None, None));
        assert!(due(stock(10, 1, 10)).is_some());
        assert_eq!(
            retrainer.lack(stock(9, 3, 500)).unwrap(),
            "9 of the 10 crashes that training needs"
        );
    }

    #[test]
    fn a_new_bug_or_half_as_much_data_again_is_a_reason() {
        let retrainer = after(stock(20, 2, 40));
        let due = |stock| retrainer.due(LATER, stock, true);
        assert_eq!(due(stock(29, 2, 59)), None);
        for (stock, reason) in [
            (stock(21, 3, 40), "the bugs grew from 2 to 3"),
            (stock(30, 2, 40), "the crashes grew from 20 to 30"),
            (stock(20, 2, 60), "the queue grew from 40 to 60"),
        ] {
            assert_eq!(due(stock).unwrap(), reason);
        }
    }

    #[test]
    fn a_large_queue_that_grows_retrains_only_a_model_that_failed() {
        let retrainer = after(stock(20, 2, MOST_CLEAN));
        let due = |has_model| retrainer.due(LATER, stock(20, 2, MOST_CLEAN * 2), has_model);
        assert_eq!((due(true).is_some(), due(false).is_some()), (false, true));
    }

    #[test]
    fn training_takes_a_bounded_share_of_a_day_of_endless_new_bugs() {
        const DAY: Duration = Duration::from_secs(86_400);
        let took = Duration::from_secs(7);
        let mut retrainer = Retrainer::default();
        let (mut now, mut spent) = (Duration::ZERO, Duration::ZERO);
        while now < DAY {
            let count = now.as_secs() as usize;
            let stock = stock(count, count, count);
            if retrainer.due(now, stock, true).is_some() {
                (now, spent) = (now + took, spent + took);
                retrainer.trained(stock, took, now);
            }
            now += Duration::from_secs(1);
        }
        assert!(spent > DAY / 25 && spent < DAY / 20, "{spent:?}");
    }
}
