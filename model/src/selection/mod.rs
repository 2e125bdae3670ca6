//! Which events to count: correlation-based subset selection, voted on by folds of balanced subsets.

mod bins;
mod correlations;
mod search;
mod sets;

pub use sets::{Pick, Reason, THRESHOLD};

use crate::SET_SIZE;
use crate::entropy::Entropies;
use crate::samples::{FOLDS, Rows, Samples};
use bins::{Bins, Sorted};
use correlations::Correlations;
use fastrand::Rng;

/// So many subsets have a say in how a set is filled up.
const ADVISERS: usize = 8;

pub struct Selection {
    pub gains: Vec<f64>,
    /// One or two.
    pub sets: Vec<[Pick; SET_SIZE]>,
}

/// Goes by `rows` alone, which must hold both kinds.
pub fn select(samples: &Samples, rows: &Rows, most_subsets: usize, rng: &mut Rng) -> Selection {
    let (rows, half) = (rows.shuffled(rng), rows.scarcest());
    let entropies = Entropies::up_to(2 * half);
    let mut votes = vec![0; samples.classes.len()];
    let mut advisers = Vec::new();
    let (scarce, plentiful) = match rows.crashes.len() == half {
        true => (&rows.crashes, &rows.clean),
        false => (&rows.clean, &rows.crashes),
    };
    for part in plentiful.chunks_exact(half).take(most_subsets) {
        let mut subset = [scarce, part].concat();
        rng.shuffle(&mut subset[..half]);
        let is_crash: Vec<_> = subset.iter().map(|row| samples.is_crash(*row)).collect();
        let sort = |event| Sorted::new(subset.iter().map(|row| samples.count(*row, event)));
        let columns: Vec<_> = (0..votes.len()).map(sort).collect();
        let correlations = |is_used: &dyn Fn(usize) -> bool, must_cut| {
            let used: Vec<_> = (0..subset.len()).map(is_used).collect();
            let bins = |column: &Sorted| column.bins(&is_crash, &used, must_cut, &entropies);
            let outcome = Bins::of_outcomes(&is_crash, &used);
            Correlations::new(columns.iter().map(bins).collect(), outcome, &entropies)
        };
        for fold in 0..FOLDS {
            for event in search::best_subset(&mut correlations(&|at| at % FOLDS != fold, false)) {
                votes[event] += 1;
            }
        }
        if advisers.len() < ADVISERS {
            advisers.push(correlations(&|_| true, true));
        }
    }
    let most = votes.iter().copied().fold(1, i32::max);
    let gain = |votes| f64::from(votes) / f64::from(most);
    let gains: Vec<_> = votes.into_iter().map(gain).collect();
    Selection {
        sets: sets::compose(&gains, &samples.classes, &mut advisers),
        gains,
    }
}
