//! How well a classifier does. The JSON of these types is a stored format.

use serde::{Deserialize, Serialize};

/// How well crashes are recognised, among as many clean runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// The share of crashes among the runs that were called crashes.
    pub precision: f64,
    /// The share of crashes that were called crashes.
    pub recall: f64,
    /// The harmonic mean of the two. A coin gets 0.5, and calling everything a crash 0.67.
    pub f_measure: f64,
}

impl Score {
    /// From whether each crash, and each clean run, was called a crash.
    ///
    /// The two kinds weigh the same, which equals pooling every balanced set that could be drawn.
    pub fn of(crashes: impl Iterator<Item = bool>, clean: impl Iterator<Item = bool>) -> Self {
        Self::of_rates(mean(crashes.map(f64::from)), mean(clean.map(f64::from)))
    }

    pub(crate) fn of_rates(recall: f64, false_alarms: f64) -> Self {
        Self {
            precision: recall / (recall + false_alarms).max(f64::MIN_POSITIVE),
            recall,
            f_measure: 2.0 * recall / (1.0 + recall + false_alarms),
        }
    }
}

/// All that cross-validation says of one set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// The network's.
    pub mlp: Score,
    /// A decision tree's, on the same events.
    pub tree: Score,
    /// The network's on bugs that it has not seen, if two or more are known.
    pub bugs_held_out: Option<HeldOut>,
    /// How the network ranks the parents of crashes, if any are known.
    pub parents: Option<ParentRank>,
}

/// A score in which each bug counts once, and was unknown to the model that judged its crashes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldOut {
    /// The score.
    #[serde(flatten)]
    pub score: Score,
    /// How many bugs there are.
    pub bugs: usize,
}

/// Whether a model that has seen neither a parent nor its crashes prefers it to other clean runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ParentRank {
    /// The share of other clean runs that score lower than a parent, on average. Chance is 0.5.
    pub rank: f64,
    /// How many parents there are.
    pub count: usize,
}

/// Of nothing, it is 0.
pub(crate) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    sum / f64::from(count.max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plentiful_clean_runs_weigh_no_more_than_the_crashes() {
        let score = Score::of((0..10).map(|n| n < 6), (0..1000).map(|n| n < 200));
        assert!((score.precision - 0.75).abs() < 1e-12);
        assert!((score.recall - 0.6).abs() < 1e-12);
        assert!((score.f_measure - 2.0 / 3.0).abs() < 1e-12);
    }

    #[test]
    fn calling_nothing_a_crash_scores_zero() {
        let score = Score::of([false].into_iter(), [false].into_iter());
        assert_eq!([score.precision, score.recall, score.f_measure], [0.0; 3]);
    }
}
