//! What let a loop take the turn that left the object.

use crate::number::Purpose;
use crate::object::BadAccess;
use crate::suspect::Suspect;
use crate::{Case, weights};
use rootward_finding::Fact;
use rootward_slice::{Decision, Origin, Use};

/// How many of the branches that control an access may lie between it and its loop's.
const MOST_BRANCHES: usize = 8;

pub(crate) struct Bound {
    decision: Decision,
    /// What the counter is compared with, or what it counts down from.
    pub limit: Use,
}

impl Case<'_> {
    /// The bound of the innermost loop that is not a helper's own, of a few turns.
    pub fn loop_bound(&self, access: &BadAccess) -> Option<Bound> {
        let decisions = self.slice.decisions_behind(access.at, MOST_BRANCHES);
        let mut bounds = decisions.filter_map(|it| self.bound(it)).peekable();
        let first = bounds.next()?;
        let is_helpers = |it: &Bound| {
            self.is_constant(it.limit)
                && self
                    .spot(it.decision.at)
                    .is_some_and(|it| self.is_shared(&it))
        };
        if is_helpers(&first) {
            bounds.find(|it| !is_helpers(it))
        } else {
            Some(first)
        }
    }

    fn bound(&self, decision: Decision) -> Option<Bound> {
        // The operand that differs from the turn before is the counter.
        let before = self
            .slice
            .earlier_runs(decision.at)
            .next()
            .and_then(|it| self.slice.decision(it));
        let has_moved = |index: usize| match &before {
            Some(before) if self.slice.frame_of(before.at) == self.slice.frame_of(decision.at) => {
                before
                    .operands
                    .get(index)
                    .is_some_and(|it| it.value != decision.operands[index].value)
                    && self.is_stepped(decision.operands[index])
            }
            _ => {
                decision.is_comparison
                    && decision.operands.iter().all(Use::is_variable)
                    && self.trail(decision.operands[index]).is_counter
            }
        };
        let counter = (0..decision.operands.len())
            .find(|&it| decision.operands[it].is_variable() && has_moved(it))?;
        let other = decision
            .operands
            .iter()
            .enumerate()
            .find(|it| it.0 != counter)
            .map(|it| *it.1);
        let counts_down = other.is_none_or(|it| {
            (!it.is_variable() || !self.slice.only_compares(decision.compared_at))
                && self.starts_unknown(decision.operands[counter])
        });
        let limit = if counts_down {
            decision.operands[counter]
        } else {
            other?
        };
        Some(Bound { decision, limit })
    }

    fn is_stepped(&self, used: Use) -> bool {
        let trail = self.trail(used);
        trail.is_counter
            || trail
                .links
                .iter()
                .take(8)
                .any(|it| matches!(it.origin, Origin::Sum(_)))
    }

    fn starts_unknown(&self, counter: Use) -> bool {
        self.trail(counter).birth().origin != Origin::Constant
    }

    /// If the limit is sound, because it is the object's own size or end, the condition is what is off.
    pub fn loop_suspects(&self, bound: &Bound, is_sound: bool) -> Vec<Suspect> {
        let at = bound.decision.at;
        let (for_condition, for_limit) = match is_sound {
            true => (weights::USUAL, weights::REMOTE),
            false => (weights::MINOR, weights::USUAL),
        };
        let condition = self.spot(at).map(|spot| Suspect {
            probe: self.probe_of_branch(at),
            sources: vec![bound.limit],
            ..Suspect::new(spot, Fact::LoopGoesOn, for_condition)
        });
        // An end pointer is a start and a count.
        let counts = match self.is_pointer(&bound.limit) || bound.limit.value >= Some(1 << 40) {
            true => {
                let addends = self.provenance(&[(bound.limit, 1)]).addends.into_iter();
                Vec::from_iter(
                    addends
                        .map(|it| it.used)
                        .filter(|it| !self.is_constant(*it))
                        .take(2),
                )
            }
            false => vec![bound.limit],
        };
        let behind = counts
            .into_iter()
            .filter(|it| !self.is_constant(*it))
            .flat_map(|it| self.suspects_for(it, Purpose::Count, for_limit));
        condition.into_iter().chain(behind).collect()
    }
}
