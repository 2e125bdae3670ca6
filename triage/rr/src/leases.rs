//! Gives each recording a processor of its own, on which rr is known to work.
//!
//! rr binds itself to one processor, and replays on the same. Left alone it picks one at random, as
//! the lock file by which it spreads out is in each run's own `HOME`. On a machine with two kinds
//! of core it may also work on one kind only.

use parking_lot::Mutex;
use rootward_runner::Processor;
use std::sync::{Arc, OnceLock};

#[derive(Debug)]
struct Place {
    processor: Processor,
    works: OnceLock<bool>,
}

/// The use of a processor, for as long as this lasts.
#[derive(Clone, Debug)]
pub(crate) struct Lease(Arc<Place>);

impl Lease {
    pub(crate) fn number(&self) -> usize {
        self.0.processor.number
    }

    /// Makes the trial unless it was made, and says whether it passed.
    pub(crate) fn passes(&self, trial: impl FnOnce() -> bool) -> bool {
        *self.0.works.get_or_init(trial)
    }
}

#[derive(Debug)]
pub(crate) struct Leases(Mutex<Vec<Arc<Place>>>);

impl Leases {
    pub(crate) fn new(mut processors: Vec<Processor>) -> Self {
        processors.sort_by_key(|it| it.is_efficiency_core);
        let places = processors.into_iter().map(|processor| Place {
            processor,
            works: OnceLock::new(),
        });
        Self(Mutex::new(places.map(Arc::new).collect()))
    }

    /// The first and the last, which differ in kind if any do.
    pub(crate) fn samples(&self) -> Vec<Lease> {
        let places = self.0.lock();
        let ends = places
            .iter()
            .take(1)
            .chain(places.iter().skip(1).next_back());
        ends.cloned().map(Lease).collect()
    }

    /// The least used one that passes the trial, which each gets once.
    pub(crate) fn take(&self, trial: impl Fn(&Lease) -> bool) -> Option<Lease> {
        let mut candidates = std::iter::from_fn(|| self.least_used());
        candidates.find(|lease| lease.passes(|| trial(lease)))
    }

    fn least_used(&self) -> Option<Lease> {
        let places = self.0.lock();
        let usable = places.iter().filter(|it| it.works.get() != Some(&false));
        // A server's workers are processes of their own, which the scheduler has spread out.
        let best = usable.min_by_key(|it| {
            let (users, processor) = (Arc::strong_count(it), it.processor);
            (users, processor.is_efficiency_core, !processor.is_current())
        });
        best.cloned().map(Lease)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::RefCell;

    #[test]
    fn jobs_spread_over_the_cores_that_pass_and_the_fast_ones_first() {
        // No machine has these, so none is the current one.
        let cores = [(9000, true), (9001, true), (9002, false), (9003, false)];
        let leases = Leases::new(Vec::from(cores.map(|(number, is_efficiency_core)| {
            Processor {
                number,
                is_efficiency_core,
            }
        })));
        let numbers = |leases: &[Lease]| Vec::from_iter(leases.iter().map(Lease::number));
        assert_eq!(numbers(&leases.samples()), [9002, 9001]);

        let tried = RefCell::new(Vec::new());
        let take = || {
            let trial = |lease: &Lease| {
                tried.borrow_mut().push(lease.number());
                lease.number() != 9000
            };
            leases.take(trial).unwrap()
        };
        let mut held = vec![take(), take(), take(), take()];
        assert_eq!(numbers(&held), [9002, 9003, 9001, 9002]);
        held.remove(1);
        assert_eq!(take().number(), 9003);
        assert_eq!(*tried.borrow(), [9002, 9003, 9000, 9001]);
    }
}
