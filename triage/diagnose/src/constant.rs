//! A value that code chose: a constant, or what a library returned.

use crate::helpers::Handover;
use crate::number::Purpose;
use crate::spot::Spot;
use crate::suspect::{Suspect, scaled};
use crate::{Case, weights};
use rootward_finding::Fact;
use rootward_slice::{Decision, Node, Origin, Role, Time, Use, signed, truncate};

const DEEPEST_HELPER: usize = 16;

impl Case<'_> {
    /// The suspect for a constant, or for a library's result.
    pub fn constant(&self, links: &[Node], purpose: Purpose, weight: f32) -> Vec<Suspect> {
        let (last, birth) = (links.len() - 1, &links[links.len() - 1]);
        let stack = self.stack(birth.at);
        // A constant that a procedure stores is its own decision, and no result.
        let is_result = |it: &Handover| {
            let has_result = |it: &Spot| self.has_result(it) == Some(true);
            links[it.link].used.address().is_none() || it.helper.as_ref().is_none_or(has_result)
        };
        let mut depths = (1..=stack.len().min(DEEPEST_HELPER)).rev();
        let handover =
            depths.find_map(|it| self.handover(&stack[..it], links, last).filter(is_result));
        let Some(handover) = handover else {
            return Vec::new();
        };
        let call = self.slice.library_call(birth.at);
        let gives_pointer = call
            .as_ref()
            .is_some_and(|it| it.routine.role.allocates() || it.routine.role == Role::Find);
        let tested = || self.is_tested(&links[..=handover.link]);
        // The program noticed that it had asked for too much, so the fault is in the size.
        if let Some(call) = call
            .as_ref()
            .filter(|it| it.routine.role.allocates() && it.result == 0 && self.is_tested(links))
            && self.symptom.access.is_none()
        {
            let asked = self
                .huge_allocation(birth.at, call.routine)
                .into_iter()
                .flat_map(|it| it.1.1)
                .collect();
            return scaled(asked, weights::PROVEN).collect();
        }
        let routine = call.map(|it| it.routine.name.to_owned());
        let function = handover.helper.as_ref().map(Spot::name).or(routine);
        let value = birth
            .used
            .value
            .map(|it| signed(it, birth.used.size.min(4)));
        let is_null = birth.used.value == Some(0) && (gives_pointer || purpose == Purpose::Pointer);
        let is_failure =
            is_null || (!gives_pointer && value.is_some_and(|it| (-4096..0).contains(&it)));
        let (fact, factor) = match function {
            Some(function) if is_failure => {
                let tested = tested();
                (
                    Fact::FailureReturned { function, tested },
                    weights::FAILED_CALL,
                )
            }
            Some(function) => (
                Fact::Returned { function },
                if gives_pointer {
                    weights::REMOTE
                } else {
                    weights::USUAL
                },
            ),
            None if is_null => return vec![self.cleared(handover, links, weight)],
            // The program chose it, which is seldom the mistake.
            None if self.slice.is_within(links[0].used.at, handover.spot.frame) => {
                (Fact::SetToConstant, weights::MINOR)
            }
            None => (Fact::SetToConstant, weights::RIVAL),
        };
        vec![self.suspect_at(handover, links, fact, weight * factor)]
    }

    /// The call of a shared library, such as `fopen` or `getenv`, that made a null and returned it.
    pub fn null_from_library(&self, links: &[Node]) -> Option<Suspect> {
        let slice = self.slice;
        let file = |at: Time| slice.mapping(slice.pc(at)).map(|it| &it.path);
        let link = links.iter().rposition(|it| slice.is_user(it.used.at))?;
        let Node { used, at: made, .. } = links[link];
        if slice.is_user(made) || used.address().is_some() || file(made) == file(used.at) {
            return None;
        }
        let spot = self.spot(made)?;
        let frames = slice
            .ancestors(slice.frame_of(made))
            .take_while(|it| *it != spot.frame);
        let entries = frames.map(|it| slice.frame(it).entry);
        let function = entries.filter_map(|it| slice.function_name(it)).last()?;
        let fact = Fact::FailureReturned {
            function: function.trim_end_matches("@plt").to_owned(),
            tested: self.is_tested(&links[..=link]),
        };
        let handover = self.handover(&self.stack(made), links, link)?;
        Some(self.suspect_at(handover, links, fact, weights::FAILED_CALL))
    }

    /// A comparison with another variable, as in `at < end`, is no test for failure.
    fn has_one_variable(&self, decision: &Decision) -> bool {
        match decision.operands[..] {
            [one, other] => {
                one.location == other.location
                    || self.is_constant(one)
                    || self.is_constant(other)
                    || one.value == other.value
            }
            _ => true,
        }
    }

    /// Whether a branch looked at a value while one of these links held it.
    pub fn is_tested(&self, links: &[Node]) -> bool {
        const FURTHEST: usize = 20_000;
        let (Some(newest), Some(oldest)) = (links.first(), links.last()) else {
            return false;
        };
        let made = Vec::from_iter(links.iter().map(|it| it.at));
        let is_it = |operand: &Use| {
            let copies =
                std::iter::successors(Some(self.node(*operand)), |node| match node.origin {
                    Origin::Copy(source) => Some(self.node(source)),
                    _ => None,
                });
            operand
                .value
                .is_none_or(|it| Some(it) == oldest.used.value.map(|it| truncate(it, operand.size)))
                && copies.take(32).any(|it| made.contains(&it.at))
        };
        let between = self
            .slice
            .steps_before(newest.used.at)
            .take(FURTHEST)
            .take_while(|it| *it != oldest.at);
        let mut decisions = between
            .filter(|it| self.slice.is_branch(*it))
            .filter_map(|it| self.slice.decision(it));
        (newest.used.address().is_none()
            && self.slice.only_compares(newest.used.at)
            && self.symptom.access.is_none()
            && !self.symptom.is_about_null)
            || decisions.any(|it| it.operands.iter().any(is_it) && self.has_one_variable(&it))
    }
}
