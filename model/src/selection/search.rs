//! Best-first search for the subset of events with the most merit.

use super::correlations::{Correlations, Sums};
use std::collections::BinaryHeap;

/// The search ends once so many subsets in a row have led to nothing better.
const PATIENCE: usize = 5;
/// A smaller gain in merit is rounding.
const LEAST_GAIN: f64 = 1e-5;

/// A subset that is one event larger than an expanded one.
struct Candidate {
    base: usize,
    event: usize,
    sums: Sums,
}

pub fn best_subset(correlations: &mut Correlations<'_>) -> Vec<usize> {
    let relevant = correlations.relevant();
    let mut expanded: Vec<Vec<usize>> = Vec::new();
    let mut candidates: Vec<Candidate> = Vec::new();
    // The bits of floats that are not negative sort as the floats do.
    let mut open: BinaryHeap<(u64, usize)> = BinaryHeap::new();
    let (mut best, mut most_merit, mut stale) = (Vec::new(), 0.0, 0);
    let mut next = Some((Vec::<usize>::new(), Sums::default()));
    while let Some((members, sums)) = next.take_if(|_| stale < PATIENCE) {
        stale += 1;
        for &event in relevant.iter().filter(|event| !members.contains(event)) {
            let sums = correlations.extend(sums, &members, event);
            if sums.merit() > most_merit + LEAST_GAIN {
                (best, most_merit, stale) = (with(&members, event), sums.merit(), 0);
            }
            open.push((sums.merit().to_bits(), candidates.len()));
            let base = expanded.len();
            candidates.push(Candidate { base, event, sums });
        }
        expanded.push(members);
        next = std::iter::from_fn(|| open.pop())
            .map(|(_, index)| &candidates[index])
            .map(|it| (with(&expanded[it.base], it.event), it.sums))
            .find(|(members, _)| !expanded.contains(members));
    }
    // Merit overlooks an event that explains only a few crashes, such as those of a rare bug. One
    // is added if it tells more of the outcome than of any member.
    for event in relevant {
        let relevance = correlations.with_outcome(event);
        let is_news = |member: &usize| correlations.between(*member, event) < relevance;
        if !best.contains(&event) && best.iter().all(is_news) {
            best.push(event);
        }
    }
    best
}

fn with(members: &[usize], event: usize) -> Vec<usize> {
    let mut members = [members, &[event]].concat();
    members.sort_unstable();
    members
}
