//! Turns counts into a few bins, by Fayyad and Irani's minimum description length.
//!
//! Only the order of the counts matters, so heavy tails do no harm.

use crate::entropy::Entropies;

/// Each cut may be cut again this often, which bounds the work on each pair of events.
const MAX_DEPTH: usize = 4;

/// The runs in each bin, as bits. Most of selection's time would otherwise go on pairs of events.
pub struct Bins {
    words: usize,
    bits: Vec<u64>,
}

impl Bins {
    /// Puts some of so many `runs` each in one of `count` bins. `members` are runs with their bins.
    pub fn new(count: usize, runs: usize, members: impl Iterator<Item = (usize, usize)>) -> Self {
        let words = runs.div_ceil(64);
        let mut bits = vec![0; count * words];
        for (run, bin) in members {
            bits[bin * words + run / 64] |= 1 << (run % 64);
        }
        Self { words, bits }
    }

    pub fn of_outcomes(is_crash: &[bool], used: &[bool]) -> Self {
        let runs = (0..used.len()).filter(|run| used[*run]);
        Self::new(2, used.len(), runs.map(|run| (run, is_crash[run].into())))
    }

    pub fn count(&self) -> usize {
        self.bits.len() / self.words
    }

    /// The entropy of the pair of bins that a run is in, times the number of runs.
    pub fn joint_impurity(&self, other: &Self, entropies: &Entropies) -> f64 {
        let (mut runs, mut parts) = (0, 0.0);
        for own in self.bits.chunks_exact(self.words) {
            for others in other.bits.chunks_exact(self.words) {
                let shared = own.iter().zip(others).map(|(a, b)| (a & b).count_ones());
                let shared = shared.sum::<u32>() as usize;
                runs += shared;
                parts += entropies.n_ln_n(shared);
            }
        }
        entropies.n_ln_n(runs) - parts
    }
}

/// The counts of one event.
pub struct Sorted {
    /// Lowest first, each with its run.
    present: Vec<(f64, usize)>,
    missing: Vec<usize>,
}

/// The clean and the crashing runs that have one count, which no cut can part.
#[derive(Clone, Copy)]
struct Tie {
    count: f64,
    runs: [usize; 2],
}

impl Sorted {
    pub fn new(counts: impl Iterator<Item = f64>) -> Self {
        let (missing, mut present): (Vec<_>, Vec<_>) =
            counts.zip(0..).partition(|it| it.0.is_nan());
        present.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let missing = missing.into_iter().map(|(_, run)| run).collect();
        Self { present, missing }
    }

    /// Bins the `used` runs. With `must_cut`, the best cut is made even if it does not pay.
    pub fn bins(
        &self,
        is_crash: &[bool],
        used: &[bool],
        must_cut: bool,
        entropies: &Entropies,
    ) -> Bins {
        let mut ties: Vec<Tie> = Vec::with_capacity(self.present.len());
        for &(count, run) in self.present.iter().filter(|(_, run)| used[*run]) {
            let runs = [usize::from(!is_crash[run]), usize::from(is_crash[run])];
            match ties.last_mut() {
                Some(tie) if tie.count == count => tie.runs = add(tie.runs, runs),
                _ => ties.push(Tie { count, runs }),
            }
        }
        let mut starts = Vec::new();
        cut(&ties, must_cut, MAX_DEPTH, entropies, &mut starts);
        if starts.is_empty() {
            return Bins::new(1, used.len(), std::iter::empty());
        }
        // A missing count is taken for the median, so that being missing tells nothing.
        let (median, _) = self.present[self.present.len() / 2];
        let missing = self.missing.iter().map(|run| (median, *run));
        let runs = self.present.iter().copied().chain(missing);
        let bin = |count: f64| starts.iter().filter(|start| **start <= count).count();
        let members = runs
            .filter(|(_, run)| used[*run])
            .map(|(count, run)| (run, bin(count)));
        Bins::new(starts.len() + 1, used.len(), members)
    }
}

fn add(a: [usize; 2], b: [usize; 2]) -> [usize; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

/// Adds the lowest count of each bin but the first to `starts`.
fn cut(ties: &[Tie], must: bool, depth: usize, entropies: &Entropies, starts: &mut Vec<f64>) {
    let all = ties.iter().fold([0, 0], |sum, tie| add(sum, tie.runs));
    let rest = |low: [usize; 2]| [all[0] - low[0], all[1] - low[1]];
    let (mut low, mut best, mut least) = ([0, 0], None, f64::INFINITY);
    for at in 1..ties.len() {
        low = add(low, ties[at - 1].runs);
        let remaining = entropies.impurity(low) + entropies.impurity(rest(low));
        if remaining < least {
            (best, least) = (Some((at, low)), remaining);
        }
    }
    let Some((at, low)) = best else {
        return;
    };
    let saving = entropies.impurity(all) - least;
    if must || saving > price([all, low, rest(low)], ties.len() - 1, entropies) {
        starts.push(ties[at].count);
        if depth > 0 {
            cut(&ties[..at], false, depth - 1, entropies, starts);
            cut(&ties[at..], false, depth - 1, entropies, starts);
        }
    }
}

/// What it takes to describe one of `choices` cuts, of the first runs into the other two.
fn price(runs: [[usize; 2]; 3], choices: usize, entropies: &Entropies) -> f64 {
    let [all, low, high] = runs.map(|runs| {
        // The method multiplies by the number of kinds present, and one kind has no entropy.
        2.0 * entropies.impurity(runs) / (runs[0] + runs[1]) as f64
    });
    (choices as f64).ln() + 7_f64.ln() - (all - low - high)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bins(count: fn(usize) -> f64, is_crash: fn(usize) -> bool) -> Bins {
        let is_crash: Vec<_> = (0..90).map(is_crash).collect();
        let sorted = Sorted::new((0..90).map(count));
        sorted.bins(&is_crash, &[true; 90], false, &Entropies::up_to(90))
    }

    #[test]
    fn a_band_of_crashes_gets_a_bin_of_its_own() {
        let bins = bins(|run| 1.5_f64.powi(run as i32), |run| run / 30 == 1);
        assert_eq!(
            bins.bits,
            Bins::new(3, 90, (0..90).map(|run| (run, run / 30))).bits
        );
    }

    #[test]
    fn what_tells_nothing_is_not_cut() {
        assert_eq!(bins(|run| run as f64, |run| run % 2 == 0).count(), 1);
        assert_eq!(bins(|_| 3.0, |run| run < 45).count(), 1);
        let missing_in_crashes = |run| if run < 45 { f64::NAN } else { run as f64 };
        assert_eq!(bins(missing_in_crashes, |run| run < 45).count(), 1);
    }
}
