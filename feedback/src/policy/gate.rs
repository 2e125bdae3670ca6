//! From scores to weights: the chance that the fuzzer mutates an entry when it picks it.

use super::tuning::{FLOOR_ENTRIES, FLOOR_SHARE, FREE_REPEATS, LEAST_WEIGHT, SIMILAR_FROM};
use super::{Claim, Wants};

/// What the crashes that were mutated from one entry have turned out to be.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offspring {
    /// How many have hit known bugs since the last that hit a new one.
    repeats: u32,
}

impl Offspring {
    pub fn note(&mut self, is_new_bug: bool) {
        self.repeats = match is_new_bug {
            true => 0,
            false => self.repeats.saturating_add(1),
        };
    }

    /// The share of the usual effort that the entry still deserves.
    fn effort(self) -> f32 {
        1.0 / (1.0 + self.repeats.saturating_sub(FREE_REPEATS) as f32)
    }
}

/// A queue entry, as the gate sees it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Candidate {
    /// How much it behaves like past crashes, from 0 to 1, if it has been measured.
    pub score: Option<f64>,
    pub offspring: Offspring,
    pub claim: Claim,
}

/// The gate's verdicts on one queue.
#[derive(Debug, Default, PartialEq)]
pub struct Verdicts {
    /// One for each entry.
    pub weights: Vec<f32>,
    /// The weight of entries that are yet to come.
    pub unjudged: f32,
    /// How many entries are unwanted.
    pub vetoed: usize,
    /// How many more would be, but for the floor.
    pub floored: usize,
    /// How many get less effort, because they rest or their offspring only hit known bugs.
    pub damped: usize,
}

/// Judges a queue, given oldest first. Without `wants` no entry is vetoed.
pub fn weigh(wants: Option<Wants>, queue: &[Candidate]) -> Verdicts {
    let mut unwanted: Vec<_> = (queue.iter().enumerate().rev())
        .filter_map(|(index, entry)| Some((index, miss(wants?, entry.score?)?)))
        .collect();
    // The floor spares the nearest misses, and of equal ones the newest.
    unwanted.sort_by(|(_, one), (_, other)| one.total_cmp(other));
    let floor = FLOOR_ENTRIES.max((queue.len() as f64 * FLOOR_SHARE).ceil() as usize);
    let floored = (floor.saturating_sub(queue.len() - unwanted.len())).min(unwanted.len());

    let efforts = queue.iter().map(|entry| entry.offspring.effort());
    let mut weights: Vec<_> = efforts.map(|effort| effort.max(LEAST_WEIGHT)).collect();
    let is_resting = |entry: &Candidate| entry.claim == Claim::Resting;
    let is_damped = |(entry, weight): &(&Candidate, &f32)| is_resting(entry) || **weight < 1.0;
    let damped = queue.iter().zip(&weights).filter(is_damped).count();
    let mut is_first = Vec::from_iter(queue.iter().map(|entry| entry.claim == Claim::First));
    for (index, _) in &unwanted[floored..] {
        (weights[*index], is_first[*index]) = (LEAST_WEIGHT, false);
    }
    let is_fresh = |(entry, weight): &(&Candidate, &f32)| !is_resting(entry) && **weight == 1.0;
    // Even one turn in twenty could last for minutes. In a small queue nothing else may be wanted.
    let may_rest = queue.iter().zip(&weights).filter(is_fresh).count() >= FLOOR_ENTRIES;
    let is_seeds_turn = is_first.contains(&true);
    for ((weight, entry), is_first) in weights.iter_mut().zip(queue).zip(is_first) {
        *weight = match entry.claim {
            _ if is_first => 1.0,
            _ if is_seeds_turn => 0.0,
            Claim::Resting if may_rest => 0.0,
            _ => *weight,
        };
    }
    Verdicts {
        weights,
        unjudged: f32::from(!is_seeds_turn),
        vetoed: unwanted.len() - floored,
        floored,
        damped,
    }
}

/// How far a score is from being wanted, unless it is wanted.
fn miss(wants: Wants, score: f64) -> Option<f64> {
    let is_unwanted = match wants {
        Wants::Similar => score < SIMILAR_FROM,
        Wants::Different => score >= SIMILAR_FROM,
    };
    is_unwanted.then(|| (score - SIMILAR_FROM).abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    const VETO: f32 = LEAST_WEIGHT;

    fn queue(scores: impl IntoIterator<Item = f64>) -> Vec<Candidate> {
        let entry = |score| Candidate {
            score: Some(score),
            ..Candidate::default()
        };
        scores.into_iter().map(entry).collect()
    }

    fn passed(verdicts: &Verdicts) -> Vec<usize> {
        let indices = 0..verdicts.weights.len();
        indices.filter(|it| verdicts.weights[*it] == 1.0).collect()
    }

    #[test]
    fn similar_and_different_want_opposite_halves() {
        let queue = queue([0.9, 0.1, 0.5, 0.49, 1.0, 0.0]);
        let similar = weigh(Some(Wants::Similar), &queue);
        assert_eq!(similar.weights, [1.0, VETO, 1.0, VETO, 1.0, VETO]);
        assert_eq!((similar.vetoed, similar.floored), (3, 0));
        assert_eq!(passed(&weigh(Some(Wants::Different), &queue)), [1, 3, 5]);
        assert_eq!(weigh(None, &queue).weights, [1.0; 6]);
    }

    #[test]
    fn an_entry_without_a_score_is_wanted() {
        let mut queue = queue([0.9, 0.9, 0.9, 0.1, f64::NAN]);
        queue.push(Candidate::default());
        assert_eq!(
            passed(&weigh(Some(Wants::Similar), &queue)),
            [0, 1, 2, 4, 5]
        );
    }

    #[test]
    fn the_floor_spares_the_nearest_misses() {
        let queue = queue([0.1, 0.4, 0.0, 0.9, 0.3, 0.2]);
        let verdicts = weigh(Some(Wants::Similar), &queue);
        assert_eq!(passed(&verdicts), [1, 3, 4]);
        assert_eq!((verdicts.vetoed, verdicts.floored), (3, 2));
    }

    #[test]
    fn a_model_that_rejects_everything_leaves_the_newest_quarter() {
        for (length, spared) in [(0, 0), (1, 1), (3, 3), (12, 3), (101, 26)] {
            let verdicts = weigh(Some(Wants::Different), &queue(vec![1.0; length]));
            assert_eq!(passed(&verdicts), Vec::from_iter(length - spared..length));
            assert!(verdicts.weights.iter().all(|weight| *weight > 0.0));
        }
    }

    #[test]
    fn an_entry_rests_only_if_others_can_take_its_place() {
        let mut queue = queue([0.0; 4]);
        queue[1].claim = Claim::Resting;
        assert_eq!(weigh(None, &queue).weights, [1.0, 0.0, 1.0, 1.0]);
        queue[2].claim = Claim::Resting;
        assert_eq!(weigh(None, &queue).weights, [1.0; 4]);
    }

    #[test]
    fn a_seed_that_is_behind_has_the_fuzzer_to_itself_unless_it_is_vetoed() {
        let mut queue = queue([1.0, 0.0, 1.0, 1.0]);
        assert_eq!(weigh(None, &queue).unjudged, 1.0);
        queue[1].claim = Claim::First;
        let verdicts = weigh(None, &queue);
        assert_eq!((passed(&verdicts), verdicts.unjudged), (vec![1], 0.0));
        assert_eq!(passed(&weigh(Some(Wants::Similar), &queue)), [0, 2, 3]);
    }

    #[test]
    fn repeats_lower_the_effort_until_a_new_bug_restores_it() {
        let mut entry = Candidate::default();
        let mut weight_after = |is_new_bug| {
            entry.offspring.note(is_new_bug);
            let verdicts = weigh(None, &[entry]);
            assert_eq!(verdicts.damped == 1, verdicts.weights[0] < 1.0);
            verdicts.weights[0]
        };
        let news = [true, false, false, false, true];
        assert_eq!(news.map(&mut weight_after), [1.0, 1.0, 0.5, 1.0 / 3.0, 1.0]);
        assert_eq!([false; 100].map(weight_after)[99], LEAST_WEIGHT);
    }
}
