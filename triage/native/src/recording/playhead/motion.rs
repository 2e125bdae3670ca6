//! Stepping and running, in both directions.

use super::Playhead;
use crate::log::Trigger;
use crate::moments::END;
use crate::rerun::{Point, Position, Query, Trap};
use rootward_timeline::{Direction, Error, Moment, Probe, ThreadId};
use std::collections::HashSet;
use std::ops::Range;

/// A stop that is this near is quicker to step to than to search for.
const STEPS_BEFORE_SEARCH: usize = 100;
const MOST_FRAMES: usize = 10_000;

/// Where a playhead stops.
#[derive(Clone, Debug, Default)]
pub struct Stops {
    /// Before the instructions at these addresses.
    pub breakpoints: Vec<u64>,
    /// Having passed a use of this memory: after it going forward, and before it going back.
    pub watches: Vec<Watch>,
}

/// Memory to watch. Every write counts, whether it changes anything or not, and so does the kernel's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    /// The bytes. Each 24 of them cost a search another pass.
    pub range: Range<u64>,
    /// Whether reads count too.
    pub reads: bool,
}

/// Why a playhead stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// It made its step.
    Stepped,
    /// It is at a breakpoint.
    Breakpoint,
    /// It has passed a use of the watch with this index.
    Watch(usize),
    /// It can go no further back.
    Start,
    /// The run has ended.
    End,
}

impl Watch {
    fn overlaps(&self, range: &Range<u64>) -> bool {
        self.range.start.max(range.start) < self.range.end.min(range.end)
    }

    fn traps(&self) -> impl Iterator<Item = Trap> {
        let Range { start, end } = self.range;
        let words = (start & !7..end).step_by(8).map(move |word| Probe::Write {
            address: word.max(start),
            length: (word.saturating_add(8).min(end) - word.max(start)) as u8,
        });
        words.flat_map(Trap::covering).map(|trap| match trap {
            Trap::Write { address, length } if self.reads => Trap::Access { address, length },
            trap => trap,
        })
    }
}

impl Playhead<'_> {
    /// Goes to a moment. The hit of a write is just after the instruction that wrote.
    pub fn seek(&mut self, moment: Moment) -> Result<(), Error> {
        let position = self.recording.moments.position(moment);
        match position.hit {
            _ if moment == END => self.at = None,
            Some(_) => self.land(position, Direction::Forward)?,
            None => {
                let interval = position.base.interval();
                self.enter(self.busy_from(interval))?;
            }
        }
        Ok(())
    }

    /// Moves one thread by one instruction. Whatever others do meanwhile is passed over.
    pub fn step(
        &mut self,
        direction: Direction,
        thread: ThreadId,
        watches: &[Watch],
    ) -> Result<Arrival, Error> {
        if thread == self.thread() || (self.at.is_none() && direction == Direction::Forward) {
            let arrival = match direction {
                Direction::Forward => self.advance(watches)?,
                Direction::Backward => self.retreat(watches)?,
            };
            if thread == self.thread() || arrival == Arrival::End {
                return Ok(arrival);
            }
        }
        let (before, after) = self.turns_of(thread);
        let is_busy = |&interval: &usize| self.is_busy(interval);
        match direction {
            Direction::Forward => self.enter(after.iter().copied().find(is_busy)),
            Direction::Backward => match before.iter().copied().rfind(is_busy) {
                Some(interval) => self.leave(interval).map(|()| Arrival::Stepped),
                // It goes no further back than its own first instruction.
                None => match after.iter().copied().find(is_busy) {
                    Some(first) => self.enter(Some(first)).map(|_| Arrival::Start),
                    None => Ok(Arrival::Start),
                },
            },
        }
    }

    /// Runs to the next stop. Going forward, a breakpoint on the present instruction is one.
    pub fn run(&mut self, direction: Direction, stops: &Stops) -> Result<Arrival, Error> {
        let arrival = match direction {
            Direction::Forward => self.run_forward(stops)?,
            Direction::Backward => self.run_backward(stops)?,
        };
        if let Some(pc) = self.pc().filter(|_| arrival == Arrival::Breakpoint) {
            self.misses.remove(&pc);
        }
        Ok(arrival)
    }

    fn run_forward(&mut self, stops: &Stops) -> Result<Arrival, Error> {
        let mut steps = 0;
        let mut from = loop {
            if self.is_at_breakpoint(stops) {
                return Ok(Arrival::Breakpoint);
            }
            let is_at_head = (self.at.as_ref()).is_some_and(|(it, index)| *index == it.last());
            steps += usize::from(is_at_head);
            if steps > STEPS_BEFORE_SEARCH
                && let Some(head) = self.restart_window()?
            {
                break head;
            }
            match self.advance(&stops.watches)? {
                Arrival::Stepped => {}
                arrival => return Ok(arrival),
            }
        };
        let (traps, count) = (self.traps(stops), self.recording.log.events.len());
        let by_kernel = (self.kernel_writes(self.interval()..count, &stops.watches)).next();
        let ceiling = Point::start_of(by_kernel.map_or(count, |(event, _)| event + 1));
        let found = self.rerun("run on", |it| it.first_of(&mut from, ceiling, &traps))?;
        match (found, by_kernel) {
            (Some(position), _) => self.stop_at(position, Direction::Forward, stops),
            (None, Some((event, watch))) => match self.enter(self.busy_from(event + 1))? {
                Arrival::End => Ok(Arrival::End),
                _ => Ok(Arrival::Watch(watch)),
            },
            // Searches take a breakpoint on the faulting instruction for the end itself.
            (None, None) => match self.final_fault() {
                Some(pc) if stops.breakpoints.contains(&pc) => {
                    self.leave(count - 1).map(|()| Arrival::Breakpoint)
                }
                _ => self.enter(None),
            },
        }
    }

    fn run_backward(&mut self, stops: &Stops) -> Result<Arrival, Error> {
        while self.at.as_ref().is_some_and(|(_, index)| *index > 0) {
            match self.retreat(&stops.watches)? {
                Arrival::Stepped if self.is_at_breakpoint(stops) => return Ok(Arrival::Breakpoint),
                Arrival::Stepped => {}
                arrival => return Ok(arrival),
            }
        }
        let end = self.recording.moments.position(END);
        let mut from = self.at.as_ref().map_or(end, |(window, _)| window.start);
        let traps = self.traps(stops);
        let by_kernel = (self.kernel_writes(0..self.interval(), &stops.watches)).next_back();
        let floor = Point::start_of(by_kernel.map_or(0, |(event, _)| event + 1));
        let query = Query::of_traps(&traps);
        let found = self.rerun("run back", |it| it.last_hit(floor, &mut from, &query))?;
        if let Some(found) = found {
            return self.stop_at(found.position, Direction::Backward, stops);
        }
        if let Some((event, watch)) = by_kernel
            && let Some(interval) = self.busy_before(event + 1)
        {
            return self.leave(interval).map(|()| Arrival::Watch(watch));
        }
        self.enter(self.busy_from(0)).map(|_| Arrival::Start)
    }

    /// One instruction forward, in whichever thread.
    fn advance(&mut self, watches: &[Watch]) -> Result<Arrival, Error> {
        let is_full = |index: usize| index > 0 && index.is_multiple_of(MOST_FRAMES);
        if (self.at.as_ref()).is_some_and(|(it, index)| *index == it.last() && is_full(*index)) {
            self.restart_window()?;
        }
        let Some((window, index)) = &mut self.at else {
            return Ok(Arrival::End);
        };
        if *index < window.last() || window.extend()? {
            let frame = &window.frames[*index];
            *index += 1;
            let watch = (watches.iter()).position(|it| frame.touches(&it.range, it.reads));
            return Ok(watch.map_or(Arrival::Stepped, Arrival::Watch));
        }
        let left = self.interval();
        let next = self.busy_from(left + 1);
        let (Some((window, _)), Some(next)) = (self.at.take(), next) else {
            return Ok(Arrival::End);
        };
        self.at = Some((window.cross_to(next)?, 0));
        Ok(self.passed(left..next, watches))
    }

    /// One instruction back, in whichever thread.
    fn retreat(&mut self, watches: &[Watch]) -> Result<Arrival, Error> {
        loop {
            let now = self.interval();
            match &mut self.at {
                Some((window, index)) if *index > 0 => {
                    *index -= 1;
                    let frame = &window.frames[*index];
                    let watch = (watches.iter()).position(|it| frame.touches(&it.range, it.reads));
                    return Ok(watch.map_or(Arrival::Stepped, Arrival::Watch));
                }
                Some((window, _)) if window.start != Point::start_of(now).into() => {
                    let past = &mut self.recording.past;
                    let earlier =
                        past.rerun(format_args!("back"), |it| it.window_before(window))?;
                    let last = earlier.last();
                    self.at = Some((earlier, last));
                }
                at => {
                    let is_at_end = at.is_none();
                    let Some(previous) = self.busy_before(now + usize::from(is_at_end)) else {
                        // A run that was cut off has no past at all, and this says why.
                        return self.rerun("back", |_| Ok(Arrival::Start));
                    };
                    self.leave(previous)?;
                    // A fault changes nothing, so the instant before it is no step back.
                    let fault = self.recording.log.events[now].registers;
                    if !is_at_end || self.registers(self.thread()) != Some(fault) {
                        return Ok(self.passed(previous..now, watches));
                    }
                }
            }
        }
    }

    /// Goes to the hit of one of the stops' traps.
    fn stop_at(
        &mut self,
        position: Position,
        direction: Direction,
        stops: &Stops,
    ) -> Result<Arrival, Error> {
        self.land(position, direction)?;
        let has_fired = |watch: &Watch| {
            let mut traps = watch.traps();
            position
                .hit
                .is_some_and(|hit| traps.any(|trap| trap == hit.trap))
        };
        Ok(match stops.watches.iter().position(has_fired) {
            _ if self.at.is_none() => Arrival::End,
            Some(watch) => Arrival::Watch(watch),
            None => Arrival::Breakpoint,
        })
    }

    /// Goes to a hit. If it is an instruction's use of memory, that instruction is passed.
    fn land(&mut self, position: Position, direction: Direction) -> Result<(), Error> {
        if !position.hit.is_some_and(|hit| hit.trap.is_write()) {
            self.at = Some((self.rerun("land", |it| it.window_from(position))?, 0));
            return Ok(());
        }
        self.at = Some(self.rerun("land", |it| it.window_to_access(position))?);
        if direction == Direction::Forward {
            self.advance(&[])?;
        }
        Ok(())
    }

    /// Goes to the first instruction of an interval, or else to the end.
    fn enter(&mut self, interval: Option<usize>) -> Result<Arrival, Error> {
        let Some(interval) = interval else {
            self.at = None;
            return Ok(Arrival::End);
        };
        self.land(Point::start_of(interval).into(), Direction::Forward)?;
        Ok(Arrival::Stepped)
    }

    /// Goes to the last instruction of an interval.
    fn leave(&mut self, interval: usize) -> Result<(), Error> {
        let window = self.rerun("leave", |it| it.window_to_event(interval))?;
        let last = window.last();
        self.at = Some((window, last));
        Ok(())
    }

    /// Makes the window's last frame, where the playhead is, its first. Gives its position.
    fn restart_window(&mut self) -> Result<Option<Position>, Error> {
        let Some((window, index)) = &mut self.at else {
            return Ok(None);
        };
        let past = &mut self.recording.past;
        let head = past.rerun(format_args!("name"), |it| it.position_of_head(window))?;
        if let Some(head) = head {
            window.restart_at(head);
            *index = 0;
        }
        Ok(head)
    }

    /// The stops' traps, the likeliest first. A debugger keeps many breakpoints that are never hit.
    fn traps(&mut self, stops: &Stops) -> Vec<Trap> {
        let mut breakpoints = stops.breakpoints.clone();
        breakpoints.sort_by_key(|address| self.misses.get(address).copied());
        for &address in &breakpoints {
            *self.misses.entry(address).or_default() += 1;
        }
        let breakpoints = breakpoints.into_iter().map(Probe::Execute);
        let watches = stops.watches.iter().flat_map(Watch::traps);
        let mut seen = HashSet::new();
        let all = watches.chain(breakpoints.flat_map(Trap::covering));
        all.filter(|&trap| seen.insert(trap)).collect()
    }

    /// Whether any instruction runs in an interval.
    fn is_busy(&self, interval: usize) -> bool {
        self.recording.log.events[interval].trigger != Trigger::Immediate
    }

    fn busy_from(&self, first: usize) -> Option<usize> {
        (first..self.recording.log.events.len()).find(|&it| self.is_busy(it))
    }

    fn busy_before(&self, interval: usize) -> Option<usize> {
        (0..interval).rfind(|&it| self.is_busy(it))
    }

    /// Those of these events that write watched memory, each with the index of the watch.
    fn kernel_writes(
        &self,
        events: Range<usize>,
        watches: &[Watch],
    ) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        let events = events.start..events.end.min(self.recording.ending.event);
        events.filter_map(|event| {
            let writes = &self.recording.log.events[event].writes;
            let is_hit = |watch: &Watch| writes.iter().any(|it| watch.overlaps(&it.range));
            Some((event, watches.iter().position(is_hit)?))
        })
    }

    fn passed(&self, events: Range<usize>, watches: &[Watch]) -> Arrival {
        let write = self.kernel_writes(events, watches).next();
        write.map_or(Arrival::Stepped, |(_, watch)| Arrival::Watch(watch))
    }

    /// The instruction whose fault ends the run, if one does.
    fn final_fault(&self) -> Option<u64> {
        let last = self.recording.log.events.last()?;
        let is_fault = matches!(last.trigger, Trigger::Fault(signal) if signal != libc::SIGTRAP);
        is_fault.then_some(last.registers.pc)
    }

    fn pc(&self) -> Option<u64> {
        let (window, index) = self.at.as_ref()?;
        Some(window.frames[*index].registers.pc)
    }

    fn is_at_breakpoint(&self, stops: &Stops) -> bool {
        self.pc().is_some_and(|pc| stops.breakpoints.contains(&pc))
    }
}
