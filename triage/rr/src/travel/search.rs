//! Questions about the past, each answered by one or a few runs of the cursor.

use super::cursor::{Cursor, Sighting};
use super::load_filter::LoadFilter;
use super::position::{Kind, Position, Spot};
use crate::protocol::Clock;
use rootward_timeline::{Error, Probe};
use std::ops::Range;

/// After this many stops in one window, their pace is measured.
const CROWD: u64 = 128;
/// The window is cut short if it would take this many times as long again.
const WORTH_A_LEAP: u64 = 8;

enum Window {
    /// Its last hit.
    Read(Option<Box<Found>>),
    /// It has too many stops, and few of them come after this count of branches.
    Crowded { near_top: u64 },
}

/// Probes that can be set together, and a filter that is given the index of one.
pub(crate) struct Query<'a> {
    pub probes: &'a [Probe],
    pub accepts: &'a dyn Fn(usize, &Spot) -> bool,
    /// Hits on the far side of this are of no interest.
    pub bound: Option<Clock>,
}

pub(crate) struct Found {
    pub position: Position,
    pub probe: usize,
    /// The watched bytes, if the kernel wrote them and no journal says more.
    pub by_kernel: Option<Range<u64>>,
}

impl Query<'_> {
    fn hit(&self, sighting: &Sighting) -> Option<Found> {
        let spot = sighting.spot;
        let is_hit = |&(index, &probe): &(usize, &Probe)| {
            sighting.is_hit_of(probe) && (self.accepts)(index, &spot)
        };
        let (probe, &trigger) = self.probes.iter().enumerate().find(is_hit)?;
        Some(Found {
            position: Position {
                spot,
                trigger: Some(trigger),
            },
            probe,
            by_kernel: sighting.is_by_kernel.then(|| sighting.stored.clone()),
        })
    }

    fn with_way_to(&self, position: &Position) -> Vec<Probe> {
        self.probes
            .iter()
            .copied()
            .chain(position.trigger)
            .collect()
    }
}

/// Whether a run that has come to `now` has reached a position. It is an error to have missed it.
fn has_reached(position: &Position, now: &Spot) -> Result<bool, Error> {
    let is_past = now.clock > position.clock() || now.kind == Kind::End;
    match position.spot.kind {
        Kind::AfterCall => Ok(is_past),
        _ if *now == position.spot => Ok(true),
        _ if is_past => Err(Error::Diverged(
            "rr did not come to the same instant twice".into(),
        )),
        _ => Ok(false),
    }
}

impl Cursor {
    /// Leaves the program standing at a position.
    pub(crate) fn visit(&mut self, position: &Position) -> Result<(), Error> {
        if !self.is_at(&position.spot) {
            self.approach(position.clock(), position.trigger.as_slice())?;
            while !has_reached(position, &self.next()?.spot)? {}
        }
        Ok(())
    }

    /// Looks through ever longer windows of time, each ending where the last one began.
    pub(crate) fn last_hit(
        &mut self,
        from: &Position,
        query: &Query<'_>,
    ) -> Result<Option<Found>, Error> {
        let (mut ceiling, mut skipped, mut patience) = (None, 0, CROWD);
        loop {
            let (top, probes) = match ceiling {
                Some(ceiling) => (ceiling, query.probes.to_vec()),
                None => (from.clock(), query.with_way_to(from)),
            };
            let is_over = |now: &Spot| match ceiling {
                Some(ceiling) => Ok(now.clock > ceiling || now.kind == Kind::End),
                None => has_reached(from, now),
            };
            let floor = self.start(top, skipped, &probes)?;
            self.load_filter =
                LoadFilter::of(query.probes, from.trigger.filter(|_| ceiling.is_none()));
            match self.read_window(floor, top, patience, query, is_over)? {
                Window::Read(None) if floor > query.bound => {
                    skipped = if ceiling.is_some() {
                        2 * skipped + 1
                    } else {
                        0
                    };
                    ceiling = floor;
                }
                Window::Read(found) => {
                    return Ok(found
                        .map(|found| *found)
                        .filter(|found| Some(found.position.clock()) > query.bound));
                }
                Window::Crowded { near_top } => {
                    self.leap(near_top)?;
                    (skipped, patience) = (0, 2 * patience);
                }
            }
        }
    }

    fn read_window(
        &mut self,
        floor: Option<Clock>,
        top: Clock,
        patience: u64,
        query: &Query<'_>,
        is_over: impl Fn(&Spot) -> Result<bool, Error>,
    ) -> Result<Window, Error> {
        // Each thread has a count of its own, and the journal's calls have none.
        let can_leap = self.journal.threads.len() == 1 && top.ticks != u64::MAX;
        let (mut found, mut stops, mut sample_start) = (None, 0, 0);
        loop {
            let sighting = self.next()?;
            let now = sighting.spot.clock;
            if is_over(&sighting.spot)? {
                return Ok(Window::Read(found.map(Box::new)));
            }
            if Some(now) > floor {
                found = query.hit(&sighting).or(found);
            }
            if stops % patience == 0 {
                let stride = now
                    .ticks
                    .saturating_sub(std::mem::replace(&mut sample_start, now.ticks));
                // Where branches go uncounted, rr would single-step through the loop to leap.
                let is_counted = stops > 0 && stride >= patience / 4;
                if can_leap
                    && is_counted
                    && top.ticks.saturating_sub(now.ticks) / WORTH_A_LEAP > stride
                {
                    return Ok(Window::Crowded {
                        near_top: top.ticks - stride / 2,
                    });
                }
            }
            stops += 1;
        }
    }

    pub(crate) fn first_hit(
        &mut self,
        from: &Position,
        query: &Query<'_>,
    ) -> Result<Option<Found>, Error> {
        self.approach(from.clock(), &query.with_way_to(from))?;
        let mut sighting = self.next()?;
        while !has_reached(from, &sighting.spot)? {
            sighting = self.next()?;
        }
        self.arm(query.probes, sighting.spot.clock)?;
        let is_out_of_range = |now: &Spot| {
            now.kind == Kind::End || query.bound.is_some_and(|bound| now.clock > bound)
        };
        while !is_out_of_range(&sighting.spot) {
            if let Some(found) = query.hit(&sighting).filter(|_| sighting.spot != from.spot) {
                return Ok(Some(found));
            }
            sighting = self.next()?;
        }
        Ok(None)
    }

    pub(crate) fn precedes(&mut self, first: &Position, second: &Position) -> Result<bool, Error> {
        let (one, other) = (first.spot, second.spot);
        if one == other || one.kind == Kind::End || other.kind == Kind::End {
            return Ok(one != other && other.kind == Kind::End);
        }
        if one.clock != other.clock {
            return Ok(one.clock < other.clock);
        }
        let triggers: Vec<_> = first.trigger.into_iter().chain(second.trigger).collect();
        self.approach(one.clock, &triggers)?;
        loop {
            let now = self.next()?.spot;
            if now == other || has_reached(first, &now)? {
                return Ok(now != other);
            }
        }
    }
}
