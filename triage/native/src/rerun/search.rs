//! Finding the nearest hit, and telling which of two hits is first.

use super::cursor::{Progress, Sample};
use super::footprint::LONG_STRETCH;
use super::trap::SAMPLED_SLOTS;
use super::{Cursor, Point, Position, Rerunner, Trap};
use crate::log::{Event, Log, Trigger};
use rootward_timeline::{Error, Filter, Probe};
use std::cmp::Ordering;

/// The hits that a scan may take before its stretch is subdivided instead.
const PATIENCE: u64 = 20;
const UNLIMITED: u64 = u64::MAX;
const MOST_HINTS: usize = 8;
/// An interval is scanned apart from those before it if it is this many times as long.
const DOMINANT: u32 = 8;

/// What a search looks for.
pub(crate) struct Query<'a> {
    /// Each trap, with the probes that it serves.
    traps: Vec<(Trap, Vec<usize>)>,
    filter: Filter<'a>,
}

impl<'a> Query<'a> {
    pub(crate) fn new(probes: &[Probe], filter: Filter<'a>) -> Self {
        let mut traps: Vec<(Trap, Vec<usize>)> = Vec::new();
        for (index, &probe) in probes.iter().enumerate() {
            for trap in Trap::covering(probe) {
                match traps.iter_mut().find(|(known, _)| *known == trap) {
                    Some((_, served)) => served.push(index),
                    None => traps.push((trap, vec![index])),
                }
            }
        }
        Self { traps, filter }
    }

    /// Every hit of these traps, which are all different.
    pub(crate) fn of_traps(traps: &[Trap]) -> Self {
        let traps = traps.iter().enumerate();
        Self {
            traps: traps.map(|(index, &trap)| (trap, vec![index])).collect(),
            filter: &|_, _, _| true,
        }
    }

    /// The traps, in groups that fit the slots.
    fn passes(&self, slots: usize) -> impl Iterator<Item = Vec<Trap>> {
        let groups = self.traps.chunks(slots);
        groups.map(|group| group.iter().map(|(trap, _)| *trap).collect())
    }
}

/// A hit that the filter accepted.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    pub position: Position,
    pub probe: usize,
}

/// How a scan ended.
enum Scanned {
    /// At its goal, after this many hits.
    Arrived { cursor: Box<Cursor>, hits: u64 },
    /// It had too many hits.
    Abandoned(HotSpot),
}

/// Where a scan was when it was abandoned.
struct HotSpot {
    interval: usize,
    /// Program counters that it was seen at.
    hints: Vec<u64>,
}

/// How the scans of one stretch ended.
enum Stretch {
    Searched { last: Option<Box<Found>>, hits: u64 },
    Abandoned(HotSpot),
}

impl Rerunner {
    /// The last accepted hit after `floor` and before `from`, which may be renamed.
    pub(crate) fn last_hit(
        &mut self,
        floor: Point,
        from: &mut Position,
        query: &Query<'_>,
    ) -> Result<Option<Found>, Error> {
        self.shorten_if_worthwhile(from)?;
        let mut earlier: Position;
        let mut end = from;
        // Both grow while nothing is found, so that a far answer costs little more than one run.
        let (mut patience, mut stride) = (PATIENCE, 0);
        let (mut is_indivisible, mut was_quiet) = (false, false);
        while !query.traps.is_empty() && (end.hit.is_some() || end.base > floor) {
            let traps = query.traps.iter().map(|&(trap, _)| trap);
            let quiet_since = self.script.footprints.borrow().quiet_since(end, traps);
            if let Some(start) = quiet_since {
                earlier = start.max(floor).into();
                end = &mut earlier;
                continue;
            }
            let start = self.start_of_stretch(end, stride).max(floor);
            self.script.check_time_for(start, end.base)?;
            let start = self.set_long_interval_apart(start, end)?;
            let allowed = if is_indivisible { UNLIMITED } else { patience };
            match self.last_in_stretch(start, end, query, allowed)? {
                Stretch::Searched {
                    last: Some(found), ..
                } => return Ok(Some(*found)),
                Stretch::Searched { hits, .. } => {
                    (patience, stride, is_indivisible) =
                        (patience + 2 * hits, 2 * stride + 1, false);
                    was_quiet = hits == 0;
                    earlier = start.into();
                    end = &mut earlier;
                }
                // If nothing came late, the hits are more likely in one burst than spread out.
                Stretch::Abandoned(spot) if was_quiet && self.fence_off(spot.interval, end)? => {
                    (stride, was_quiet) = (0, false)
                }
                Stretch::Abandoned(_) if stride > 0 => {
                    (patience, stride) = (patience + patience / 2, 0)
                }
                Stretch::Abandoned(spot) => {
                    is_indivisible = !self.subdivide(start, end, &spot.hints)?;
                    patience += PATIENCE / 4;
                }
            }
        }
        Ok(None)
    }

    /// A checkpoint before `end`, with up to `stride` others but no waypoint in between.
    fn start_of_stretch(&self, end: &Position, stride: usize) -> Point {
        let latest = end.latest_point_before();
        let starts = self.checkpoints.back_from(latest, &self.script);
        starts.take(stride + 1).last().unwrap_or_default()
    }

    /// Where to scan from, so that a footprint does not hold all that the program's start-up wrote.
    fn set_long_interval_apart(&mut self, start: Point, end: &Position) -> Result<Point, Error> {
        let (log, last) = (&self.script.log, end.base.interval().saturating_sub(1));
        let opening = Point::start_of(last);
        let nearest = self.checkpoints.latest_point(opening, &self.script);
        let least = || LONG_STRETCH.max(log.length(nearest.interval()..last) * DOMINANT);
        let is_long = |event: &Event| event.trigger == Trigger::Cut && event.computed >= least();
        if start > opening || nearest == opening || !log.events.get(last).is_some_and(is_long) {
            return Ok(start);
        }
        let mut cursor = self.cursor_at(opening)?;
        cursor.forget_writes();
        self.checkpoints.keep(cursor)?;
        Ok(opening)
    }

    fn last_in_stretch(
        &mut self,
        start: Point,
        end: &Position,
        query: &Query<'_>,
        patience: u64,
    ) -> Result<Stretch, Error> {
        let (mut best, mut most) = (Vec::new(), 0);
        for traps in query.passes(self.script.slots) {
            let mut last: Option<Found> = None;
            let log = self.script.log.clone();
            let scanned = self.scan(start, end, &traps, patience, &mut |sample| {
                if let Some(found) = accept(query, &log, sample) {
                    last = Some(last.filter(|last| outranks(last, &found)).unwrap_or(found));
                }
            })?;
            match scanned {
                Scanned::Arrived { hits, .. } => most = most.max(hits),
                Scanned::Abandoned(spot) => return Ok(Stretch::Abandoned(spot)),
            }
            best.extend(last);
        }
        Ok(Stretch::Searched {
            last: self.extreme(best, Ordering::Greater)?.map(Box::new),
            hits: most,
        })
    }

    /// The first accepted hit after `from`, which may be renamed, and before `ceiling`. If that is a
    /// hit, it must lie in a later interval.
    pub(crate) fn first_hit(
        &mut self,
        from: &mut Position,
        mut ceiling: Position,
        query: &Query<'_>,
    ) -> Result<Option<Found>, Error> {
        self.shorten_if_worthwhile(from)?;
        let mut best = Vec::new();
        for traps in query.passes(self.script.slots) {
            let mut patience = PATIENCE;
            let mut cursor = loop {
                match self.scan(from.base, from, &traps, patience, &mut |_| {})? {
                    Scanned::Arrived { cursor, .. } => break cursor,
                    Scanned::Abandoned(spot) if self.subdivide(from.base, from, &spot.hints)? => {
                        patience += PATIENCE / 4
                    }
                    Scanned::Abandoned(_) => patience = UNLIMITED,
                }
            };
            let mut first: Option<Found> = None;
            let time_before = self.script.cost.borrow().running_time();
            let mut has_arrived = false;
            while first.is_none() && !has_arrived {
                has_arrived = cursor.step_towards(&ceiling, &self.script)?.is_arrival();
                let mut samples = cursor.take_samples();
                if has_arrived || ceiling.hit.is_none() {
                    self.split_off_simultaneous(&mut samples, &ceiling, &cursor);
                }
                let mut accepted = samples
                    .iter()
                    .filter_map(|it| accept(query, &self.script.log, it));
                first = accepted.next();
                for other in accepted.take(SAMPLED_SLOTS - 1) {
                    first = first.map(|first| {
                        if outranks(&other, &first) {
                            other
                        } else {
                            first
                        }
                    });
                }
            }
            if let Some(first) = first {
                let time = self.script.cost.borrow().running_time() - time_before;
                self.note_time_spent(first.position.base, time);
                let interval = first.position.base.interval();
                if interval < ceiling.base.interval() {
                    ceiling = Point::start_of(interval + 1).into();
                }
                best.push(first);
            }
        }
        self.extreme(best, Ordering::Less)
    }

    /// The earliest or the latest. Of simultaneous hits, that of the first probe.
    fn extreme(
        &mut self,
        mut candidates: Vec<Found>,
        wanted: Ordering,
    ) -> Result<Option<Found>, Error> {
        candidates.sort_by_key(|found| found.probe);
        let mut best: Option<Found> = None;
        for found in candidates {
            match best {
                Some(best) if self.order(&found.position, &best.position)? != wanted => {}
                _ => best = Some(found),
            }
        }
        Ok(best)
    }

    /// Which of two positions comes first.
    pub(crate) fn order(&mut self, first: &Position, second: &Position) -> Result<Ordering, Error> {
        if first.base > second.base {
            return self.order(second, first).map(Ordering::reverse);
        }
        let hit = match (first.hit, second.hit) {
            _ if first.base.interval() < second.base.interval() => return Ok(Ordering::Less),
            (None, None) => return Ok(first.base.cmp(&second.base)),
            (None, Some(_)) => return Ok(Ordering::Less),
            (Some(_), None) if first.base == second.base => return Ok(Ordering::Greater),
            (Some(one), Some(other)) if first.base == second.base && one.trap == other.trap => {
                return Ok(one.count.cmp(&other.count));
            }
            (Some(hit), _) => hit,
        };
        let mut cursor = self.cursor_at(first.base)?;
        cursor.sample(&[hit.trap])?;
        let mut passed = 0;
        loop {
            let has_arrived = cursor.step_towards(second, &self.script)?.is_arrival();
            let mut samples = cursor.take_samples();
            let mut simultaneous = 0;
            if has_arrived {
                simultaneous = self
                    .split_off_simultaneous(&mut samples, second, &cursor)
                    .len() as u64;
            }
            passed += samples.len() as u64;
            match has_arrived {
                _ if passed >= hit.count => return Ok(Ordering::Less),
                true if passed + simultaneous == hit.count => return Ok(Ordering::Equal),
                true => return Ok(Ordering::Greater),
                false => {}
            }
        }
    }

    /// Runs from `start` to `end`, and shows `visit` every hit strictly between them.
    fn scan(
        &mut self,
        start: Point,
        end: &Position,
        traps: &[Trap],
        patience: u64,
        visit: &mut dyn FnMut(&Sample),
    ) -> Result<Scanned, Error> {
        let mut cursor = self.cursor_at(start)?;
        cursor.sample(traps)?;
        let time_before = self.script.cost.borrow().running_time();
        let (mut sampled, mut hints) = (0, Vec::new());
        loop {
            let progress = cursor.step_towards(end, &self.script)?;
            let mut samples = cursor.take_samples();
            if progress.is_arrival() || end.hit.is_none() {
                self.split_off_simultaneous(&mut samples, end, &cursor);
            }
            samples.iter().for_each(&mut *visit);
            sampled += samples.len() as u64;
            if progress.is_arrival() {
                let time = self.script.cost.borrow().running_time() - time_before;
                self.note_time_spent(start, time);
                return Ok(Scanned::Arrived {
                    cursor: Box::new(cursor),
                    hits: sampled,
                });
            }
            if !samples.is_empty() {
                let spread = samples.iter().step_by(samples.len().div_ceil(MOST_HINTS));
                hints = spread.map(|sample| sample.hit.registers.pc).collect();
            }
            if progress == Progress::Timer && sampled + cursor.counted()? > patience {
                hints.extend(end.hit.map(|hit| hit.registers.pc));
                let interval = cursor.interval();
                hints.push(cursor.into_hint()?);
                return Ok(Scanned::Abandoned(HotSpot { interval, hints }));
            }
        }
    }

    /// Takes from the last samples those that belong to the very instant `end`, where the cursor is.
    fn split_off_simultaneous(
        &self,
        samples: &mut Vec<Sample>,
        end: &Position,
        cursor: &Cursor,
    ) -> Vec<Sample> {
        let events = &self.script.log.events;
        let (registers, is_write) = match (end.hit, events.last()) {
            (Some(hit), _) => (hit.registers, hit.trap.is_write()),
            // A final fault is the same instant as a breakpoint on its instruction.
            (None, Some(last))
                if cursor.interval() == events.len()
                    && matches!(last.trigger, Trigger::Fault(_)) =>
            {
                (last.registers, false)
            }
            _ => return Vec::new(),
        };
        let mut taken: Vec<Sample> = Vec::new();
        while let Some(sample) = samples.pop_if(|sample| {
            let is_repeat = taken.iter().any(|other| other.hit.trap == sample.hit.trap);
            sample.hit.trap.is_write() == is_write
                && sample.hit.registers == registers
                && !is_repeat
        }) {
            taken.push(sample);
        }
        taken
    }
}

fn accept(query: &Query<'_>, log: &Log, sample: &Sample) -> Option<Found> {
    let thread = log.context(sample.base.interval()).thread;
    let (_, served) = query
        .traps
        .iter()
        .find(|(trap, _)| *trap == sample.hit.trap)?;
    let accepts = |&probe: &usize| (query.filter)(probe, thread, &sample.hit.registers);
    let probe = served.iter().copied().find(accepts)?;
    Some(Found {
        position: sample.position(),
        probe,
    })
}

/// Whether two neighbouring hits are of one write, and `one` is that of the earlier probe.
fn outranks(one: &Found, other: &Found) -> bool {
    let (Some(hit), Some(other_hit)) = (one.position.hit, other.position.hit) else {
        return false;
    };
    let is_one_write =
        hit.trap.is_write() && other_hit.trap.is_write() && hit.registers == other_hit.registers;
    is_one_write && one.position.base == other.position.base && one.probe < other.probe
}
