//! A check that failed: an assertion, a panic, a throw, an abort, a sanitizer's check or a division.
//!
//! The line that fails is a suspect like any other. It gives way to the place where an operand was
//! taken in only if evidence finds that value odd there.

use crate::failure::Accusation;
use crate::number::Purpose;
use crate::spot::Spot;
use crate::suspect::{Fault, Suspect};
use crate::{Case, weights};
use rootward_finding::{Fact, Kind};
use rootward_slice::{Decision, Frame, LibraryCall, Node, Origin, Reg, Relation, Role, Time, Use};

/// How many branches of a runtime's dying may lie between the check and the end.
const MOST_BRANCHES: usize = 400;

impl Case<'_> {
    /// The last branch that could have avoided a step from which there is no way back.
    pub fn deciding_branch(&self, doomed: Time) -> Option<Decision> {
        let slice = self.slice;
        // What `abort` itself decides on the way out does not count.
        let is_fatal = |it: &Frame| {
            it.routine
                .is_some_and(|it| matches!(it.role, Role::Die | Role::Raise))
        };
        let frames = slice.calls_around(doomed);
        let doomed = frames
            .filter(is_fatal)
            .last()
            .and_then(|it| it.call)
            .unwrap_or(doomed);
        let mut own = None;
        for branch in slice.controls(doomed).take(MOST_BRANCHES) {
            if slice.could_have_returned(branch) {
                return slice.decision(branch);
            }
            own = own.or(Some(branch).filter(|it| slice.is_user(*it)));
        }
        slice.decision(own?)
    }

    /// By the end of a panic, the stack that led to it may be gone.
    fn raised_at(&self) -> Option<Time> {
        let is_raised = matches!(self.symptom.kind, Kind::Panic | Kind::UncaughtException);
        let frames = is_raised.then(|| self.slice.frames())?;
        let is_own = |it: &Frame| it.call.is_some_and(|it| self.spot(it).is_some());
        let raises = frames
            .map(|it| self.slice.frame(it))
            .filter(|it| it.routine.is_some_and(|it| it.role == Role::Raise) && is_own(it));
        // A panic that cannot unwind makes a second one, which its message does not name.
        let is_named = |it: &Frame| {
            let named = self.symptom.location.as_ref().zip(it.call);
            named.is_some_and(|(named, call)| {
                self.stack(call)
                    .iter()
                    .take(2)
                    .any(|it| it.place.line == named.line)
            })
        };
        let raises = Vec::from_iter(raises.take(3));
        raises
            .iter()
            .find(|it| is_named(it))
            .or(raises.first())?
            .call
    }

    pub fn failed_check(&self, last: Time) -> Option<(Vec<Use>, Accusation)> {
        if self.symptom.kind == Kind::OutOfMemory {
            let is_refused = |it: &LibraryCall| it.routine.role.allocates() && it.result == 0;
            let refused = self
                .slice
                .steps_before(last)
                .find_map(|at| Some((at, self.slice.library_call(at).filter(is_refused)?)));
            if let Some((at, call)) = refused {
                return self.huge_allocation(at, call.routine);
            }
        }
        let doomed = self.raised_at().unwrap_or(last);
        let decision = self.deciding_branch(doomed);
        let mut operands = decision
            .as_ref()
            .map_or(Vec::new(), |it| it.operands.clone());
        if self.symptom.is_about_null && self.symptom.kind == Kind::UndefinedBehavior {
            // The check may be mixed with one of alignment, but the report is handed the pointer.
            let pointer = self.slice.register(last, Reg::ARGUMENTS[1]);
            if !self.is_constant(pointer) {
                operands = vec![pointer];
            }
        }
        if self.symptom.kind == Kind::StackSmash {
            let fault = Fault::new(Kind::StackSmash, doomed, Fact::DamageFound);
            return Some((operands, (fault, Vec::new())));
        }
        let mut fault = Fault::new(self.symptom.kind, doomed, Fact::Stops);
        let compared = decision
            .as_ref()
            .and_then(|it| Some((it.at, self.comparison(it)?)));
        fault.events.splice(..0, compared);
        let mut stack = self.stack(doomed);
        // A function that never returns is only the way out.
        let decided = decision
            .as_ref()
            .and_then(|it| stack.iter().position(|spot| self.is_in(it.at, spot)));
        stack.drain(..decided.unwrap_or(0));
        if let Some(spot) = stack.first_mut() {
            self.move_to_named_line(spot);
        }
        let suspects = self.operand_suspects(&stack, &operands, Fact::Stops);
        if decision.is_some_and(|it| !self.slice.is_user(it.at)) {
            operands = self.seeds_in_library(doomed);
        }
        Some((operands, (fault, suspects)))
    }

    fn comparison(&self, decision: &Decision) -> Option<Fact> {
        let (&[left, right], true) = (
            &decision.operands[..],
            decision.is_comparison && self.slice.only_compares(decision.compared_at),
        ) else {
            return None;
        };
        let relation = decision.relation;
        let is_signed = (relation != Relation::Equality).then_some(relation == Relation::Signed);
        let right = Use {
            size: left.size,
            ..right
        };
        Some(Fact::Compared {
            left: self.value_as(&left, is_signed)?,
            right: self.value_as(&right, is_signed)?,
        })
    }

    pub fn division(&self, at: Time) -> Option<(Vec<Use>, Accusation)> {
        let mut divisor = self.slice.divisor(at)?;
        let made = self
            .trail(divisor)
            .links
            .iter()
            .find_map(|it| it.used.value);
        let is_zero = divisor.value.or(made).is_none_or(|it| it == 0);
        divisor.value = divisor.value.or(is_zero.then_some(0));
        // The smallest integer over -1. Neither is wrong by itself.
        let (fact, operands) = if is_zero {
            (Fact::DividesByZero, vec![divisor])
        } else {
            (Fact::QuotientOverflows, Vec::new())
        };
        let suspects = self.operand_suspects(&self.stack(at), &operands, fact.clone());
        let fault = Fault::new(Kind::DivisionByZero, at, fact);
        Some((vec![divisor], (fault, suspects)))
    }

    fn operand_suspects(&self, stack: &[Spot], operands: &[Use], fact: Fact) -> Vec<Suspect> {
        let operands = Vec::from_iter(operands.iter().copied().filter(Use::is_variable));
        let trails = Vec::from_iter(operands.iter().map(|it| self.trail(*it)));
        // A helper that checks what it is handed only tells on its caller.
        let is_helper = |spot: &Spot| {
            // A getter looks into the object that it is handed. A function that checks its own fields does not.
            let most_loads = usize::from(self.has_result(spot) != Some(false));
            let is_handed = |links: &[Node]| {
                self.loads_before_entry(links, spot)
                    .is_some_and(|it| it <= most_loads)
            };
            let is_only_check =
                spot.level == 0 && self.is_shared(spot) && self.does_only_check(spot)
                    || spot.level > 0 && self.is_wrapper(spot);
            is_only_check && !trails.is_empty() && trails.iter().all(|it| is_handed(&it.links))
        };
        let purpose = if self.symptom.is_about_null {
            Purpose::Pointer
        } else {
            Purpose::Number
        };
        let mut suspects = Vec::new();
        if let Some((spot, helper)) = self.lift(stack, is_helper) {
            let column = spot
                .place
                .column
                .filter(|_| helper.is_none() && self.symptom.location.is_some());
            let inner = helper
                .is_some()
                .then(|| Suspect::new(stack[0].clone(), fact.clone(), weights::MINOR));
            let fact = helper.map_or(fact, |it| Fact::FailsIn {
                function: it.name(),
            });
            let is_callers = inner.is_some()
                && self.symptom.kind != Kind::DivisionByZero
                && purpose != Purpose::Pointer;
            let weight = match is_callers {
                true => weights::CORRUPT,
                false => weights::USUAL,
            };
            suspects.push(Suspect {
                value: operands
                    .first()
                    .copied()
                    .filter(|_| fact == Fact::DividesByZero),
                sources: operands.clone(),
                topics: self.overflow_topics(&spot, &operands),
                discriminator: column.map(|it| match &self.symptom.check {
                    Some(check) => format!("column {it}: {check}"),
                    None => format!("column {it}"),
                }),
                ..Suspect::new(spot, fact, weight)
            });
            suspects.extend(inner);
        }
        // Neither operand of a sum or a product is wrong by itself.
        let is_joint = self.symptom.is_overflow && operands.len() > 1;
        for operand in &operands {
            for mut suspect in self.suspects_for(*operand, purpose, weights::RIVAL) {
                let whole = Some(operand).filter(|_| !is_joint);
                suspect.weight *= match self.symptom.kind {
                    Kind::Panic if !self.is_better_place(&suspect, whole, stack) => weights::RIVAL,
                    Kind::Assertion if self.breaks_promise(&suspect, stack) => {
                        weights::UNCHECKED_PROMISE
                    }
                    _ => weights::USUAL,
                };
                suspects.push(suspect);
            }
        }
        suspects
    }

    /// Safe code checks every use, so a panic is left only for a fault of its own, or for another
    /// function that took in the very value which failed, knowing what it meant.
    fn is_better_place(&self, suspect: &Suspect, operand: Option<&Use>, stack: &[Spot]) -> bool {
        let is_same_value = suspect
            .value
            .zip(operand)
            .is_some_and(|(it, operand)| it.value == operand.value);
        let is_here = stack
            .first()
            .is_some_and(|it| it.place.function == suspect.spot.place.function);
        match suspect.fact {
            Fact::Wrapped { .. } | Fact::FailureReturned { .. } => true,
            Fact::Computed => false,
            Fact::ReadFromInput | Fact::Loaded if self.is_shared(&suspect.spot) => false,
            _ => is_same_value && !is_here,
        }
    }

    /// An assertion states what other code has promised. So a function that took the number from
    /// the input, and did not look at it, is where the promise was not kept.
    fn breaks_promise(&self, suspect: &Suspect, stack: &[Spot]) -> bool {
        let is_elsewhere = stack
            .first()
            .is_some_and(|it| it.place.function != suspect.spot.place.function);
        let is_input = |it: &Use| matches!(self.trail(*it).birth().origin, Origin::Input(_));
        is_elsewhere && suspect.sources.iter().any(is_input)
    }

    /// Whether a call has run so few of its lines that the check is all that it is for.
    fn does_only_check(&self, spot: &Spot) -> bool {
        const MOST_LINES: u32 = 5;
        spot.place
            .line
            .zip(spot.place.function_line)
            .is_none_or(|(line, first)| line.saturating_sub(first) <= MOST_LINES)
    }
}
