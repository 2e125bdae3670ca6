//! Names for places in time, on a machine that cannot count instructions.

use super::Trap;
use rootward_timeline::Registers;

/// The number of parts in a [`Point`].
pub(super) const LEVELS: usize = 8;

/// A place that a re-run reaches at full speed. Points compare as their times do.
///
/// Part 0 is an interval of the log. Each further part counts the ticks of the clock that divides
/// the span named by the parts before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Point(pub(super) [u64; LEVELS]);

impl Point {
    pub(crate) fn start_of(interval: usize) -> Self {
        Self::default().with(0, interval as u64)
    }

    pub(crate) fn interval(self) -> usize {
        self.0[0] as usize
    }

    /// Keeps the parts before `level`, sets that one, and clears the rest.
    pub(super) fn with(mut self, level: usize, count: u64) -> Self {
        self.0[level..].fill(0);
        self.0[level] = count;
        self
    }

    /// An upper bound for the points before this one. It names no place itself.
    pub(super) fn just_before(mut self) -> Self {
        if let Some(level) = self.0.iter().rposition(|&part| part > 0) {
            self.0[level] -= 1;
            self.0[level + 1..].fill(u64::MAX);
        }
        self
    }

    /// The first level at which two points differ.
    pub(super) fn parting(self, other: Self) -> Option<usize> {
        (0..LEVELS).find(|&level| self.0[level] != other.0[level])
    }

    /// The span around this point whose clock counts at `level`.
    pub(super) fn span(self, level: usize) -> Span {
        Span {
            start: self.with(level, 0),
            level,
        }
    }
}

/// An interval, or the time between two neighbouring ticks of a clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Span {
    pub start: Point,
    /// The part of a point that this span's own clock counts. At least 1.
    pub level: usize,
}

/// A moment: a point, or a hit that follows one in the same interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub base: Point,
    pub hit: Option<NthHit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NthHit {
    pub trap: Trap,
    /// Counted from 1, from the base.
    pub count: u64,
    pub registers: Registers,
}

/// What two names for one instant have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Likeness {
    interval: usize,
    /// Whether it is a write, and the registers.
    hit: Option<(bool, Registers)>,
}

impl Position {
    /// An upper bound for the points before it.
    pub(super) fn latest_point_before(&self) -> Point {
        match self.hit {
            Some(_) => self.base,
            None => self.base.just_before(),
        }
    }

    pub(crate) fn likeness(&self) -> Likeness {
        Likeness {
            interval: self.base.interval(),
            hit: self.hit.map(|hit| (hit.trap.is_write(), hit.registers)),
        }
    }
}

impl From<Point> for Position {
    fn from(base: Point) -> Self {
        Self { base, hit: None }
    }
}
