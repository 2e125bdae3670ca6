//! A call said that it had failed, and its caller went on regardless.
//!
//! No value leads from there to the crash: what is wrong is what the call left undone. So it is
//! found by its result, which nothing reads, and which runs that pass do not have.

use crate::probe::Probe;
use crate::suspect::Suspect;
use crate::{Case, weights};
use itertools::Itertools;
use rootward_finding::Fact;
use rootward_slice::{Frame, Operation, Origin, Time, Use, WORD};

const MOST_CALLS: usize = 20_000;
const MOST_SUSPECTS: usize = 4;

struct Outcome {
    frame: Frame,
    result: Use,
    probe: Probe,
    is_read: bool,
}

impl Case<'_> {
    pub fn ignored_failures(&self, crash: Time, others: &[Suspect]) -> Vec<Suspect> {
        let frames = self
            .slice
            .frames()
            .take(MOST_CALLS)
            .map(|it| self.slice.frame(it));
        let is_before = |it: &Frame| {
            it.last
                .is_some_and(|last| self.slice.order(last) < self.slice.order(crash))
        };
        let outcomes = Vec::from_iter(frames.filter(is_before).filter_map(|it| self.outcome(it)));
        let by_function = outcomes.iter().into_group_map_by(|it| it.frame.entry);

        let mut suspects = Vec::<Suspect>::new();
        for outcome in outcomes.iter().filter(|it| !it.is_read) {
            // Other calls of the function show what it returns when all is well.
            let is_unlike = || {
                by_function[&outcome.frame.entry]
                    .iter()
                    .any(|it| it.is_read && it.probe.value != outcome.probe.value)
            };
            let weight = match self.is_odd(&outcome.probe) {
                Some(true) => weights::CORRUPT,
                None if is_unlike() => weights::RIVAL,

                _ => continue,
            };
            let Some(spot) = self.spot(outcome.probe.at).filter(|it| {
                !suspects
                    .iter()
                    .any(|other| other.spot.is_on_line(&it.place))
            }) else {
                continue;
            };
            if !self.is_status(outcome) {
                continue;
            }
            let is_near = self.is_in(crash, &spot);
            // A changed input may well have failed there itself, so it speaks only of a running call.
            let by_neighbours =
                (self.evidence)(outcome.probe.reading).is_some_and(|it| it.runs.clean == 0);
            if by_neighbours && !is_near {
                continue;
            }
            let is_in_call = |at: Time| {
                (self.slice.order(outcome.probe.at)
                    ..=outcome.frame.last.map_or(0, |it| self.slice.order(it)))
                    .contains(&self.slice.order(at))
            };
            let feeds_crash = others
                .iter()
                .flat_map(|it| it.links.iter().map(|it| it.at).chain([it.spot.at]))
                .any(is_in_call);
            if weight < weights::CORRUPT && !is_near && !feeds_crash {
                continue;
            }
            let function = self
                .slice
                .function_name(outcome.frame.entry)
                .unwrap_or_default();
            let factor = match (feeds_crash, is_near) {
                (true, _) => weights::FAILED_CALL * weights::CORRUPT,
                (false, true) => weights::CORRUPT,
                (false, false) => weights::RIVAL,
            };
            suspects.push(Suspect {
                value: Some(outcome.result),
                probe: Some(outcome.probe),
                sources: vec![outcome.result],
                ..Suspect::new(spot, Fact::ResultIgnored { function }, weight * factor)
            });
            if suspects.len() == MOST_SUSPECTS {
                break;
            }
        }
        suspects
    }

    /// An inlined function's result is optimised away if nothing reads it. What is left to see is a
    /// call, shortly before the crash, that ended on a branch which no passing run takes.
    pub fn early_exit(&self, crash: Time) -> Option<Suspect> {
        const RECENT_STEPS: usize = 600;
        let running = self.stack(crash);
        let recent = running
            .iter()
            .take(4)
            // Rust does not let a failure be dropped in silence.
            .filter(|it| !it.is_rust())
            .flat_map(|it| self.slice.own_steps_before(it.at).take(RECENT_STEPS));
        recent
            .filter_map(|at| self.probe_of_branch(at))
            .find_map(|probe| {
                let at = probe.at;
                let seen = (self.evidence)(probe.reading)?;
                let is_new = seen.runs.clean >= 5 && self.is_odd(&probe)?;
                let decision = is_new.then(|| self.slice.decision(at))??;
                let stack = self.stack(at);
                let ended = stack
                    .iter()
                    .take_while(|it| it.level > 0 && !self.is_in(crash, it))
                    .count();
                let (inner, caller) = (stack.get(ended.checked_sub(1)?)?, stack.get(ended)?);
                if self.has_result(inner) == Some(false) {
                    return None;
                }
                let rest = self
                    .slice
                    .steps_after(at)
                    .take(RECENT_STEPS)
                    .take_while(|it| self.is_in(*it, inner));
                let mut writes = rest
                    .flat_map(|it| self.slice.touches(it))
                    .filter(|it| it.is_write && it.range.end - it.range.start > 1);
                let function = inner.name();
                writes
                    .all(|it| {
                        self.slice.stack_owner(it.at, it.range.start).is_some()
                            || self.slice.is_shadow(it.range.start)
                    })
                    .then(|| Suspect {
                        probe: Some(probe),
                        sources: decision.operands,
                        ..Suspect::new(caller.clone(), Fact::LeftEarly { function }, weights::RIVAL)
                    })
            })
    }

    /// What one of the user's functions returned to another.
    fn outcome(&self, frame: Frame) -> Option<Outcome> {
        let (call, last) = (frame.call?, frame.last?);
        if !self.slice.is_call(call)
            || !self.slice.is_return(last)
            || !self.slice.is_user(last)
            || !self.slice.is_user(call)
        {
            return None;
        }
        let made = self.node(self.slice.result(last, WORD));
        let size = self
            .slice
            .result_size(made.at)
            .filter(|_| self.slice.order(made.at) > self.slice.order(call))?;
        let result = self.slice.result(last, size);
        Some(Outcome {
            frame,
            result,
            probe: self.probe_of_call(call, result.value?, size)?,
            is_read: self.slice.is_result_read(last),
        })
    }

    /// Whether a result is a constant that was chosen to be returned, and no leftover of other work.
    fn is_status(&self, outcome: &Outcome) -> bool {
        let trail = self.trail(outcome.result);
        let is_chosen = trail.links.iter().all(|it| {
            matches!(
                it.origin,
                Origin::Copy(_)
                    | Origin::Constant
                    | Origin::Computed(Operation::Compare | Operation::Test, _)
            )
        });
        let made = trail.links[0].at;
        let is_used_inside = self.slice.frame_of(made) == self.slice.frame_of(outcome.result.at)
            && self.slice.is_result_read(made);
        // A pointer that nobody wanted is no status.
        let usual =
            (self.evidence)(outcome.probe.reading).and_then(|it| it.spread.most().first().copied());
        let is_void = self
            .spot(outcome.result.at)
            .is_some_and(|it| self.has_result(&it) == Some(false));
        // Success has one value, and failure is zero or negative unless success is zero.
        let spread = (self.evidence)(outcome.probe.reading).map(|it| it.spread);
        let is_code =
            outcome.probe.value <= 1 || spread.is_none_or(|it| it.zero_runs * 2 > it.runs);
        is_chosen
            && is_code
            && !is_void
            && usual.is_none_or(|it| it.unsigned_abs() < 1 << 16)
            && !is_used_inside
            && !self.slice.only_moves_stack(made)
            && outcome.probe.value.unsigned_abs() < 1 << 16
    }
}
