//! The memory that long stretches of the run leave alone, which a search need not run them for.
//!
//! A copy that has been through a stretch for one question has shown, by its page faults, every
//! page that the stretch writes.

use super::{Point, Position, Trap};
use std::ops::Range;
use std::time::Duration;

/// A shorter stretch is not worth remembering.
pub(super) const LONG_STRETCH: Duration = Duration::from_millis(20);
const MOST_FOOTPRINTS: usize = 64;

struct Footprint {
    intervals: Range<usize>,
    /// Whole pages that no instruction writes.
    untouched: Vec<Range<u64>>,
}

#[derive(Default)]
pub(super) struct Footprints(Vec<Footprint>);

impl Footprints {
    pub(super) fn lack(&self, intervals: &Range<usize>) -> bool {
        self.0.len() < MOST_FOOTPRINTS && self.0.iter().all(|it| it.intervals != *intervals)
    }

    pub(super) fn add(&mut self, intervals: Range<usize>, untouched: Vec<Range<u64>>) {
        tracing::trace!("intervals {intervals:?} leave alone {untouched:x?}");
        self.0.push(Footprint {
            intervals,
            untouched,
        });
    }

    /// A point before `end` from which none of the traps is known to fire until then.
    pub(super) fn quiet_since(
        &self,
        end: &Position,
        traps: impl Iterator<Item = Trap> + Clone,
    ) -> Option<Point> {
        let last = end.latest_point_before().interval();
        let is_quiet = |footprint: &&Footprint| {
            let is_untouched = |address| footprint.untouched.iter().any(|it| it.contains(&address));
            let cannot_fire =
                |trap| matches!(trap, Trap::Write { address, .. } if is_untouched(address));
            footprint.intervals.contains(&last) && traps.clone().all(cannot_fire)
        };
        let first = self.0.iter().filter(is_quiet).map(|it| it.intervals.start);
        first.min().map(Point::start_of)
    }
}
