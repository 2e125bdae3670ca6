//! How much events tell of the outcome and of each other, as symmetric uncertainty.

use super::bins::Bins;
use crate::entropy::Entropies;
use ndarray::Array2;

pub struct Correlations<'a> {
    events: Vec<Variable>,
    with_outcome: Vec<f64>,
    /// NaN until it is asked for. A search needs few of the pairs.
    between: Array2<f64>,
    entropies: &'a Entropies,
}

struct Variable {
    bins: Bins,
    impurity: f64,
}

/// A set of events, as far as its merit goes.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    relevance: f64,
    /// Over every ordered pair of members, each with itself included.
    redundancy: f64,
}

impl Sums {
    /// Hall's merit: high for events that go with the outcome and not with each other.
    pub fn merit(self) -> f64 {
        self.relevance / self.redundancy.max(1.0).sqrt()
    }
}

impl<'a> Correlations<'a> {
    pub fn new(events: Vec<Bins>, outcome: Bins, entropies: &'a Entropies) -> Self {
        let variable = |bins: Bins| Variable {
            impurity: bins.joint_impurity(&bins, entropies),
            bins,
        };
        let (events, outcome) = (
            Vec::from_iter(events.into_iter().map(variable)),
            variable(outcome),
        );
        let with_outcome = events.iter().map(|it| uncertainty(it, &outcome, entropies));
        Self {
            with_outcome: with_outcome.collect(),
            between: Array2::from_elem((events.len(), events.len()), f64::NAN),
            events,
            entropies,
        }
    }

    /// The events that tell something of the outcome, the most telling first.
    pub fn relevant(&self) -> Vec<usize> {
        let mut events: Vec<_> = (0..self.events.len()).collect();
        events.retain(|event| self.with_outcome[*event] > 0.0);
        events.sort_by(|a, b| self.with_outcome[*b].total_cmp(&self.with_outcome[*a]));
        events
    }

    pub fn varies(&self, event: usize) -> bool {
        self.events[event].bins.count() > 1
    }

    pub fn with_outcome(&self, event: usize) -> f64 {
        self.with_outcome[event]
    }

    pub fn between(&mut self, a: usize, b: usize) -> f64 {
        let known = &mut self.between[[a.min(b), a.max(b)]];
        if known.is_nan() {
            *known = uncertainty(&self.events[a], &self.events[b], self.entropies);
        }
        *known
    }

    /// The sums of `members` and one more, from the sums of `members`.
    pub fn extend(&mut self, sums: Sums, members: &[usize], event: usize) -> Sums {
        let shared: f64 = members.iter().map(|it| self.between(*it, event)).sum();
        Sums {
            relevance: sums.relevance + self.with_outcome[event],
            redundancy: sums.redundancy + 1.0 + 2.0 * shared,
        }
    }

    pub fn merit(&mut self, members: &[usize]) -> f64 {
        let add = |sums, at| self.extend(sums, &members[..at], members[at]);
        (0..members.len()).fold(Sums::default(), add).merit()
    }
}

/// From 0 for independent variables to 1 for two that fix each other.
fn uncertainty(a: &Variable, b: &Variable, entropies: &Entropies) -> f64 {
    if a.impurity == 0.0 || b.impurity == 0.0 {
        return 0.0;
    }
    let apart = a.impurity + b.impurity;
    2.0 * (apart - a.bins.joint_impurity(&b.bins, entropies)) / apart
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merit_rises_with_new_information_and_not_with_a_copy() {
        let bins = |count, of_run: [usize; 4]| Bins::new(count, 4, of_run.into_iter().enumerate());
        let events = [[0, 0, 1, 1], [1, 1, 0, 0], [0, 1, 0, 1]].map(|it| bins(2, it));
        let entropies = Entropies::up_to(4);
        let mut all = Correlations::new(events.into(), bins(4, [0, 1, 2, 3]), &entropies);
        let alone = 2.0 / 3.0;
        assert!((all.merit(&[0]) - alone).abs() < 1e-12);
        assert!((all.merit(&[0, 1]) - alone).abs() < 1e-12);
        assert!((all.merit(&[0, 2]) - alone * 2_f64.sqrt()).abs() < 1e-12);
    }
}
