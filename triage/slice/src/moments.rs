//! Finds a step of the slice in the recording, by its instruction and registers.
//!
//! Turns of a loop that keeps its state in memory are *twins*: only counting tells them apart.

use crate::value::{Node, Origin};
use crate::window::Ending;
use crate::{Slice, Time};
use rootward_timeline::{Direction, Moment, Probe, Registers};
use rootward_x86::Reg;

/// So many turns of a loop are counted from its start, and so many from its end.
const EARLY_TURNS: usize = 1000;
const LATE_TURNS: usize = 256;

/// Only what an instruction reads and what calls preserve is sure to be as in the recording.
struct Fingerprint {
    pc: u64,
    registers: Vec<(Reg, u64)>,
}

impl Fingerprint {
    fn fits(&self, found: &Registers) -> bool {
        (self.registers.iter()).all(|(reg, value)| reg.value(found) == Some(*value))
    }
}

impl Slice<'_> {
    /// The moment just before a step, for a debugger to go to.
    pub fn moment(&self, at: Time) -> Option<Moment> {
        let end = self.past.borrow().source.timeline.end().0;
        if self.end() == (at, Ending::Fault) {
            return Some(end);
        }
        let at = match self.library_call(at) {
            Some(_) => self.steps_before(at).next()?,
            None => at,
        };
        let wanted = self.fingerprint(at)?;
        // Most steps of interest are in the last turns of a loop.
        let from_the_end = self.later_runs(at).and_then(|later| {
            let twins = later.into_iter().filter(|it| self.is_twin(*it, &wanted));
            self.seek(end, Direction::Backward, twins.count() + 1, &wanted)
        });
        from_the_end.or_else(|| self.moment_from_the_start(at, &wanted))
    }

    /// Whether [`Self::moment`] is sure to give the turn of a loop that is meant. Another can fit
    /// where some were dropped, or are too many to count.
    pub fn has_sure_moment(&self, at: Time) -> bool {
        let first = self.steps_between(None, at).next().unwrap_or(at);
        let is_counted = || {
            let mut uncounted = self.earlier_runs(at).skip(EARLY_TURNS);
            let has_twin = |wanted| uncounted.any(|it| self.is_twin(it, &wanted));
            self.later_runs(at).is_some() || !self.fingerprint(at).is_some_and(has_twin)
        };
        self.earlier_runs(at).next().is_none() || (!self.lacks_steps(first, at) && is_counted())
    }

    /// Whether instructions may have run between two steps that the slice does not have.
    pub fn lacks_steps(&self, first: Time, last: Time) -> bool {
        let span = Node {
            used: self.memory(last, 0, 1),
            at: first,
            origin: Origin::Unknown,
        };
        self.has_leapt() || self.may_stand_in(&span)
    }

    fn moment_from_the_start(&self, at: Time, wanted: &Fingerprint) -> Option<Moment> {
        let window = self.window(at.window);
        let marks = self.steps_before(at).filter_map(|it| {
            let mark = window.mark(&window.steps[it.index as usize])?;
            Some((it, mark.moment))
        });
        let mut marks = marks.peekable();
        let last_mark = marks.peek()?.0;
        let from = marks.find_map(|it| it.1)?;
        let runs = self.earlier_runs(at).take(EARLY_TURNS);
        let runs = runs.take_while(|it| it.index > last_mark.index);
        let twins = runs.filter(|it| self.is_twin(*it, wanted)).count();
        let there = self.past.borrow().source.timeline.registers(from);
        let is_there = there.pc == wanted.pc && wanted.fits(&there);
        self.seek(
            from,
            Direction::Forward,
            twins + usize::from(!is_there),
            wanted,
        )
    }

    fn seek(
        &self,
        from: Moment,
        way: Direction,
        hits: usize,
        wanted: &Fingerprint,
    ) -> Option<Moment> {
        let timeline = &mut self.past.borrow_mut().source.timeline;
        let probes = [Probe::Execute(wanted.pc)];
        (0..hits).try_fold(from, |moment, _| {
            let hit = timeline.search(moment, way, &probes, &|_, _, found| wanted.fits(found));
            Some(hit.ok()??.moment)
        })
    }

    fn fingerprint(&self, at: Time) -> Option<Fingerprint> {
        let reads = self.instruction(at)?.reads;
        let compared = Reg::general().filter(|it| it.is_callee_saved() || reads.contains(*it));
        let known = compared.filter_map(|it| Some((it, self.register(at, it).value?)));
        Some(Fingerprint {
            pc: self.pc(at),
            registers: known.collect(),
        })
    }

    fn is_twin(&self, turn: Time, wanted: &Fingerprint) -> bool {
        let own = |reg| self.register(turn, reg).value;
        (wanted.registers.iter()).all(|(reg, value)| own(*reg).is_none_or(|it| it == *value))
    }

    /// The later runs of a step's instruction, if they are few and all known.
    fn later_runs(&self, at: Time) -> Option<Vec<Time>> {
        let (pc, last) = (self.pc(at), self.end().0);
        if !at.is_beside(last) || !self.is_user(at) {
            return None;
        }
        let runs_again = |it: &Time| self.pc(*it) == pc && self.next_pc(*it).is_some();
        let later = Vec::from_iter(self.steps_after(at).filter(runs_again).take(LATE_TURNS));
        let is_whole = later.is_empty() || !self.lacks_steps(at, last);
        (later.len() < LATE_TURNS && is_whole).then_some(later)
    }
}
