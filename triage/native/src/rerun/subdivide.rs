//! Puts a checkpoint into a stretch that takes too long to search.

use super::clock::Clock;
use super::cursor::{Halt, NEVER};
use super::footprint::LONG_STRETCH;
use super::position::{LEVELS, NthHit, Span};
use super::{Cursor, Point, Position, Rerunner};
use rootward_timeline::Error;
use std::rc::Rc;
use std::time::Duration;

/// A new checkpoint leaves this share of the stretch after it. Most answers lie near the end.
const NEAR_END: u64 = 16;
/// How many places, evenly spread over a span's time, suggest sites for its clock.
const SPREAD_HINTS: usize = 8;
const NEGLIGIBLE: Duration = Duration::from_micros(80);
const COST_OF_SUBDIVIDING: Duration = Duration::from_micros(800);
const FAR: Duration = Duration::from_millis(10);
const PERIODS_OF_SHORT_WAY: usize = 5;

impl Rerunner {
    /// Adds a checkpoint after `from` and before `to`, which may be renamed to count from it.
    /// `hints` are program counters seen in between. Says whether it could.
    pub(super) fn subdivide(
        &mut self,
        from: Point,
        to: &mut Position,
        hints: &[u64],
    ) -> Result<bool, Error> {
        let middle = match to.hit {
            Some(_) if from < to.base => Some(to.base),
            Some(hit) => return self.move_base(to, hit, hints),
            None => self.point_between(from, to.base, hints)?,
        };
        if let Some(middle) = middle {
            let cursor = self.cursor_at(middle)?;
            self.checkpoints.keep(cursor)?;
        }
        Ok(middle.is_some())
    }

    /// Adds a checkpoint just after the interval in which a scan had too many hits. Says whether
    /// that lies before `to`.
    pub(super) fn fence_off(&mut self, interval: usize, to: &Position) -> Result<bool, Error> {
        let next = Point::start_of(interval + 1);
        if next < to.base {
            let cursor = self.cursor_at(next)?;
            self.checkpoints.keep(cursor)?;
        }
        Ok(next < to.base)
    }

    /// Notes how long a scan ran from a point.
    pub(super) fn note_time_spent(&mut self, start: Point, time: Duration) {
        if time > NEGLIGIBLE {
            let checkpoint = self.checkpoints.latest_point(start, &self.script);
            *self.spent.entry(checkpoint).or_default() += time;
        }
    }

    /// Subdivides the way to a position once running it again and again has cost as much as that.
    pub(super) fn shorten_if_worthwhile(&mut self, position: &mut Position) -> Result<(), Error> {
        self.shorten_beyond(COST_OF_SUBDIVIDING, position)
    }

    /// The same, if scans have shown that the way may be long.
    pub(super) fn shorten_if_far(&mut self, position: &mut Position) -> Result<(), Error> {
        self.shorten_beyond(FAR, position)
    }

    fn shorten_beyond(&mut self, limit: Duration, position: &mut Position) -> Result<(), Error> {
        let start = self.checkpoints.latest_point(position.base, &self.script);
        if let Some(spent) = self.spent.get_mut(&start).filter(|it| **it > limit) {
            *spent = Duration::ZERO;
            if self.is_early_in_long_interval(position)? {
                return Ok(());
            }
            let last_event = self.script.log.events.last().map(|event| event.registers);
            let registers = position.hit.map(|hit| hit.registers).or(last_event);
            self.subdivide(start, position, registers.map(|it| it.pc).as_slice())?;
        }
        Ok(())
    }

    /// Whether a hit is soon reached from the start of an interval that a clock would take long to
    /// measure. The time spent from there then went on what lies after the hit.
    fn is_early_in_long_interval(&mut self, position: &Position) -> Result<bool, Error> {
        let interval = position.base.interval();
        let is_long = self.script.log.length(interval..interval + 1) >= LONG_STRETCH;
        let start = self.checkpoints.latest_point(position.base, &self.script);
        if !is_long || position.hit.is_none() || start != Point::start_of(interval) {
            return Ok(false);
        }
        let mut cursor = self.cursor_at(start)?;
        for _ in 0..PERIODS_OF_SHORT_WAY {
            if cursor.step_towards(position, &self.script)?.is_arrival() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn point_between(
        &mut self,
        from: Point,
        to: Point,
        hints: &[u64],
    ) -> Result<Option<Point>, Error> {
        let Some(mut level) = from.parting(to) else {
            return Ok(None);
        };
        let mut end = to.0[level];
        if to.with(level, end) < to {
            return Ok(Some(to.with(level, end)));
        }
        while end - from.0[level] == 1 {
            level += 1;
            match self.ticks_in(from, level, hints)? {
                Some(ticks) => end = ticks + 1,
                None => return Ok(None),
            }
        }
        let back = ((end - from.0[level]) / NEAR_END).max(1);
        Ok(Some(from.with(level, end - back)))
    }

    /// Finds a point between a hit and its base, and counts the hit from there.
    fn move_base(
        &mut self,
        position: &mut Position,
        hit: NthHit,
        hints: &[u64],
    ) -> Result<bool, Error> {
        let base = position.base;
        for level in 1.. {
            let Some(ticks) = self.ticks_in(base, level, hints)? else {
                break;
            };
            if ticks == base.0[level] {
                continue;
            }
            let mut cursor = self.cursor_at(base)?;
            cursor.start_clock(base.span(level), NEVER, &self.script)?;
            while !cursor.step_towards(position, &self.script)?.is_arrival() {}
            let clock = self.script.clock(base.span(level));
            let passed = NEVER - clock.map_or(Ok(NEVER), |it| it.remaining(cursor.tracee()))?;
            drop(cursor);
            if passed == 0 {
                continue;
            }

            let middle = base.with(level, base.0[level] + passed - passed / NEAR_END);
            let mut cursor = self.cursor_at(base)?;
            cursor.stop_at(hit.trap, hit.count)?;
            cursor.run_to(middle, &self.script)?;
            let count = hit.count - cursor.counted()?;
            self.checkpoints.keep(cursor)?;
            *position = Position {
                base: middle,
                hit: Some(NthHit { count, ..hit }),
            };
            return Ok(true);
        }
        Ok(false)
    }

    /// The ticks of the clock that counts at `level` around a point. It is made on first use.
    fn ticks_in(
        &mut self,
        point: Point,
        level: usize,
        hints: &[u64],
    ) -> Result<Option<u64>, Error> {
        if level == LEVELS {
            return Ok(None);
        }
        let span = point.span(level);
        let is_new = |hint: &u64| !self.useless_hints.contains(&(span, *hint));
        if !self.script.clocks.contains_key(&span) && hints.iter().any(is_new) {
            match self.make_clock(span, hints)? {
                Some(clock) => drop(self.script.clocks.insert(span, clock)),
                None => self
                    .useless_hints
                    .extend(hints.iter().map(|&hint| (span, hint))),
            }
        }
        Ok(self.script.clocks.get(&span).map(|&(_, ticks)| ticks))
    }

    fn make_clock(&mut self, span: Span, hints: &[u64]) -> Result<Option<(Rc<Clock>, u64)>, Error> {
        let scouted = self.script.scouted(span);
        let (mut scout, mut seen) = (
            self.cursor_at(span.start)?,
            scouted.clone().unwrap_or_default(),
        );
        let fence = self.fence(span);
        if let Some(fence) = fence {
            scout.start_clock(fence, 1, &self.script)?;
        }
        while scouted.is_none() && matches!(scout.resume(&self.script)?, Halt::Timer) {
            seen.push(scout.registers()?.pc);
        }
        let spread = seen
            .iter()
            .rev()
            .step_by(seen.len().div_ceil(SPREAD_HINTS).max(1));
        let hints: Vec<u64> = spread.chain(hints.iter().rev()).copied().collect();

        // The scout still has the fence's areas mapped, so the new clock's avoid them.
        let beside = fence.and_then(|fence| self.script.clock(fence));
        let Some(clock) = Clock::design(scout.tracee(), &hints, beside.map(Rc::as_ref))? else {
            return Ok(None);
        };
        let clock = Rc::new(clock);
        drop(scout);
        let mut counter = self.cursor_at(span.start)?;
        let fence = fence.and_then(|fence| self.script.clock(fence));
        if counter.install(clock.clone(), NEVER, &self.script).is_err() {
            return Ok(None);
        }
        if let Some(fence) = fence {
            counter.install(fence.clone(), 1, &self.script)?;
        }
        let mut ticks = self.count_ticks(counter, &clock)?;
        if fence.is_none()
            && let Some(mut rest) = self.script.copy_after_cut(span.start.interval())?
        {
            rest.install(clock.clone(), NEVER, &self.script)?;
            ticks = ticks.saturating_sub(self.count_ticks(rest, &clock)?);
        }
        Ok((ticks > 0).then_some((clock, ticks)))
    }

    /// Runs a copy as far as it goes, and says how often a clock that it has has ticked.
    fn count_ticks(&self, mut copy: Cursor, clock: &Clock) -> Result<u64, Error> {
        while matches!(copy.resume(&self.script)?, Halt::Timer) {}
        Ok(NEVER - clock.remaining(copy.tracee())?)
    }

    /// The span whose clock's next tick ends this one. With none, the interval's event does.
    fn fence(&self, span: Span) -> Option<Span> {
        let has_next_tick = |outer: &Span| {
            let clock = self.script.clocks.get(outer);
            clock.is_some_and(|&(_, ticks)| span.start.0[outer.level] < ticks)
        };
        (1..span.level)
            .rev()
            .map(|level| span.start.span(level))
            .find(has_next_tick)
    }
}
