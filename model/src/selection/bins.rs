//! Turns counts into a few bins, by Fayyad and Irani's minimum description length.
//!
//! Only the order of the counts matters, so heavy tails do no harm.

use crate::entropy::Entropies;

/// Each cut may be cut again this often, which keeps a bin's number within a byte.
const MAX_DEPTH: usize = 4;

/// Which bin each run is in.
pub struct Bins {
    pub count: usize,
    /// Empty if there is one bin.
    pub of_run: Vec<u8>,
}

impl Bins {
    pub fn of_outcomes(is_crash: &[bool], used: &[bool]) -> Self {
        Self::of_used(2, is_crash.iter().map(|it| u8::from(*it)), used)
    }

    fn of_used(count: usize, bins: impl Iterator<Item = u8>, used: &[bool]) -> Self {
        let bins = bins.zip(used).filter(|(_, is_used)| **is_used);
        Self {
            count,
            of_run: bins.map(|(bin, _)| bin).collect(),
        }
    }
}

/// The counts of one event that are not missing, lowest first, each with its run.
pub struct Sorted(Vec<(f64, usize)>);

/// The clean and the crashing runs that have one count, which no cut can part.
#[derive(Clone, Copy)]
struct Tie {
    count: f64,
    runs: [usize; 2],
}

impl Sorted {
    pub fn new(counts: impl Iterator<Item = f64>) -> Self {
        let mut present: Vec<_> = counts.zip(0..).filter(|(it, _)| !it.is_nan()).collect();
        present.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        Self(present)
    }

    /// Bins the `used` runs. With `must_cut`, the best cut is made even if it does not pay.
    pub fn bins(
        &self,
        is_crash: &[bool],
        used: &[bool],
        must_cut: bool,
        entropies: &Entropies,
    ) -> Bins {
        let mut ties: Vec<Tie> = Vec::with_capacity(self.0.len());
        for &(count, run) in self.0.iter().filter(|(_, run)| used[*run]) {
            let runs = [usize::from(!is_crash[run]), usize::from(is_crash[run])];
            match ties.last_mut() {
                Some(tie) if tie.count == count => tie.runs = add(tie.runs, runs),
                _ => ties.push(Tie { count, runs }),
            }
        }
        let mut starts = Vec::new();
        cut(&ties, must_cut, MAX_DEPTH, entropies, &mut starts);
        if starts.is_empty() {
            return Bins {
                count: 1,
                of_run: Vec::new(),
            };
        }
        let bin = |count: f64| starts.iter().filter(|start| **start <= count).count() as u8;
        // A missing count is taken for the median, so that being missing tells nothing.
        let mut of_run = vec![bin(self.0[self.0.len() / 2].0); used.len()];
        for &(count, run) in &self.0 {
            of_run[run] = bin(count);
        }
        Bins::of_used(starts.len() + 1, of_run.into_iter(), used)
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
        let remaining = entropies.impurity(&low) + entropies.impurity(&rest(low));
        if remaining < least {
            (best, least) = (Some((at, low)), remaining);
        }
    }
    let Some((at, low)) = best else {
        return;
    };
    let saving = entropies.impurity(&all) - least;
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
        2.0 * entropies.impurity(&runs) / (runs[0] + runs[1]) as f64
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
        assert_eq!(bins.of_run, [[0; 30], [1; 30], [2; 30]].concat());
    }

    #[test]
    fn what_tells_nothing_is_not_cut() {
        assert_eq!(bins(|run| run as f64, |run| run % 2 == 0).count, 1);
        assert_eq!(bins(|_| 3.0, |run| run < 45).count, 1);
        let missing_in_crashes = |run| if run < 45 { f64::NAN } else { run as f64 };
        assert_eq!(bins(missing_in_crashes, |run| run < 45).count, 1);
    }
}
