//! Finds a step of the slice in the recording, by its instruction and registers.
//!
//! Turns of a loop that keeps its state in memory are *twins*: only counting tells them apart.

use crate::points::lacks_steps;
use crate::{Error, Inquiry, Point};
use rootward_slice::{COUNTED_RUNS, Ending, Reg, Slice, Time};
use rootward_timeline::{Direction, Moment, Probe, Registers, Timeline};

/// So many turns of a loop are looked for from the end of the run.
const LATE_TURNS: usize = 256;

impl<'a> Inquiry<'a> {
    pub(crate) fn moment(&self, point: Point) -> Result<Moment, Error> {
        let (slice, at) = match point {
            Point::End => return Ok(self.run.timeline.end().0),
            Point::Written(moment) => return Ok(moment),
            Point::Step(at) => (self.slice()?, at),
        };
        if let Some(known) = self.moments.borrow().get(&point) {
            return Ok(*known);
        }
        let moment = self.late_moment(slice, at)?.or_else(|| slice.moment(at));
        let moment = moment.ok_or(Error::Lost)?;
        self.moments.borrow_mut().insert(point, moment);
        Ok(moment)
    }

    /// Another turn can match where some were dropped, or are too many to count.
    pub(crate) fn has_sure_moment(&self, point: Point) -> bool {
        let Ok((slice, at)) = self.time(point) else {
            return true;
        };
        if point == self.crash() || slice.earlier_runs(at).next().is_none() {
            return true;
        }
        let first = slice.steps_between(None, at).next().unwrap_or(at);
        let is_counted = || {
            let (known, mut rest) = (
                self.known(slice, at),
                slice.earlier_runs(at).skip(COUNTED_RUNS),
            );
            later_runs(slice, at).is_some() || !rest.any(|it| is_twin(slice, it, &known))
        };
        !lacks_steps(slice, first, at) && is_counted()
    }

    /// Most questions are about the last turns of a loop, which are quickest found from the end.
    fn late_moment(&self, slice: &'a Slice<'a>, at: Time) -> Result<Option<Moment>, Error> {
        let Some(later) = later_runs(slice, at) else {
            return Ok(None);
        };
        let known = self.known(slice, at);
        let twins = later.iter().filter(|it| is_twin(slice, **it, &known));
        let is_same =
            |_, _, found: &Registers| known.iter().all(|it| it.0.value(found) == Some(it.1));
        let (mut timeline, probes) = (self.run.timeline, [Probe::Execute(slice.pc(at))]);
        let mut moment = timeline.end().0;
        for _ in 0..=twins.count() {
            match timeline.search(moment, Direction::Backward, &probes, &is_same)? {
                Some(hit) => moment = hit.moment,
                None => return Ok(None),
            }
        }
        Ok(Some(moment))
    }

    /// Only what an instruction reads and what calls preserve is sure to be as in the recording.
    fn known(&self, slice: &'a Slice<'a>, at: Time) -> Vec<(Reg, u64)> {
        let reads = self.instruction(slice, at).map(|it| it.reads);
        Reg::general()
            .filter(|it| it.is_callee_saved() || reads.is_some_and(|reads| reads.contains(*it)))
            .filter_map(|it| Some((it, slice.register(at, it).value?)))
            .collect()
    }
}

/// The later runs of a step's instruction, if they are few and all known.
fn later_runs(slice: &Slice<'_>, at: Time) -> Option<Vec<Time>> {
    let (pc, (last, ending)) = (slice.pc(at), slice.end());
    if !at.is_beside(last) || (at, ending) == (last, Ending::Fault) || !slice.is_user(at) {
        return None;
    }
    let runs_again = |it: &Time| slice.pc(*it) == pc && slice.next_pc(*it).is_some();
    let later = Vec::from_iter(slice.steps_after(at).filter(runs_again).take(LATE_TURNS));
    let is_whole = later.is_empty() || !lacks_steps(slice, at, last);
    (later.len() < LATE_TURNS && is_whole).then_some(later)
}

fn is_twin(slice: &Slice<'_>, turn: Time, known: &[(Reg, u64)]) -> bool {
    let own = |reg| slice.register(turn, reg).value;
    (known.iter()).all(|(reg, value)| own(*reg).is_none_or(|it| it == *value))
}
