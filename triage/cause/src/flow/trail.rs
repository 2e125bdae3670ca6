//! A chain of links that leaps over loops.
//!
//! A counter or a moving pointer is made from itself, once for each turn of its loop. After one
//! turn has been seen, the trail asks what set the variable before the loop began.

use crate::run::{Link, Location, Origin, Run, Skipped, Value};
use crate::x86::{Operand, Operation, Reg};
use crate::{Result, Untraced};
use std::collections::HashMap;
use std::ops::Range;

const LONGEST_TRAIL: usize = 1000;
/// How many moves may lie between a variable and the arithmetic that updates it.
const LONGEST_UPDATE: usize = 4;

/// Links, the newest first. Each explains a source of the one before it.
#[derive(Clone, Default)]
pub struct Trail {
    pub links: Vec<Link>,
    /// The stretches of `links` that are one turn of a loop.
    pub turns: Vec<Range<usize>>,
    skipped: HashMap<Variable, Skipped>,
    /// Whether every turn of a loop that builds a number is followed.
    sees_all_digits: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    /// A register in the frame at this address.
    Register(Reg, Option<u64>),
    Memory(u64),
}

impl Trail {
    /// A trail that leaps over counters only.
    pub fn through_digits() -> Self {
        Self {
            sees_all_digits: true,
            ..Self::default()
        }
    }

    /// Adds the link that explains `value`, and gives it.
    pub fn extend(&mut self, run: &mut Run<'_>, value: Value) -> Result<Link> {
        if self.links.len() >= LONGEST_TRAIL {
            return Err(Untraced::TooLong);
        }
        let variable = variable(run, &value);
        let none = Skipped::new();
        let skipped = variable
            .and_then(|it| self.skipped.get(&it))
            .unwrap_or(&none);
        let mut link = run.link_past(value, skipped)?;
        if let (Some(variable), Some(start)) = (variable, self.turn_closed_by(run, &link)) {
            let turn = start..self.links.len();
            let skipped = self.skipped.entry(variable).or_default();
            skipped.extend(self.links[turn.clone()].iter().map(|link| link.at.pc));
            skipped.extend(fixed_steps(run, &value));
            link = run.link_past(value, skipped)?;
            self.turns.push(turn);
        }
        self.links.push(link.clone());
        Ok(link)
    }

    /// The link at which a turn of a loop changed its variable, for the most recent loop.
    pub fn last_step(&self) -> Option<usize> {
        self.turns
            .first()?
            .clone()
            .find(|&index| is_arithmetic(&self.links[index]))
    }

    /// The link at which a counter or a walking pointer last took a step.
    ///
    /// A loop that also scales its variable is building a number, and that is no count.
    pub fn last_count(&self, run: &mut Run<'_>) -> Option<usize> {
        let turned = self
            .last_step()
            .filter(|_| self.links[self.turns[0].clone()].iter().all(only_adds));
        if turned.is_none() && !self.turns.is_empty() {
            return None;
        }
        let earlier = 0..turned.unwrap_or(self.links.len());
        earlier
            .into_iter()
            .find(|&index| self.is_lone_step(run, index))
            .or(turned)
    }

    /// Whether a link adds to a variable in a loop that has not yet gone round twice.
    fn is_lone_step(&self, run: &mut Run<'_>, index: usize) -> bool {
        let step = &self.links[index];
        if !matches!(step.origin, Origin::Sum(_)) || !only_adds(step) {
            return false;
        }
        let is_move = |link: &&Link| matches!(link.origin, Origin::Copy(_));
        let moves = self.links[..index]
            .iter()
            .rev()
            .take_while(is_move)
            .take(LONGEST_UPDATE);
        let updated: Vec<_> = [step]
            .into_iter()
            .chain(moves)
            .filter_map(|link| variable(run, &link.value))
            .collect();
        let is_carried = |run: &mut Run<'_>, link: &Link| match link.value.location {
            Location::Register(slice) => run.is_contested(link.value.at, slice),
            _ => true,
        };
        for before in self.links[index + 1..].iter().take(LONGEST_UPDATE) {
            if variable(run, &before.value).is_some_and(|it| updated.contains(&it))
                && is_carried(run, before)
            {
                let around = run
                    .graph(step.at.pc)
                    .and_then(|graph| graph.innermost_loop(step.at.pc));
                return around.is_some_and(|around| !around.contains(before.at.pc));
            }
            if !is_move(&before) {
                break;
            }
        }
        false
    }

    /// Where the turn starts, if `link` is the same update of the same variable over again.
    fn turn_closed_by(&self, run: &mut Run<'_>, link: &Link) -> Option<usize> {
        let own = variable(run, &link.value);
        let is_same =
            |earlier: &Link| earlier.at.pc == link.at.pc && variable(run, &earlier.value) == own;
        let start = self.links.iter().rposition(is_same)?;
        let turn = &self.links[start..];
        let is_carried = match link.value.location {
            Location::Register(slice) => {
                stays_in_frame(turn) && run.is_contested(link.value.at, slice)
            }
            _ => !run.is_local(&link.value) || stays_in_frame(turn),
        };
        let is_followed = self.sees_all_digits && !turn.iter().all(only_adds);
        (is_carried && !is_followed && turn.iter().any(is_arithmetic)).then_some(start)
    }
}

fn variable(run: &Run<'_>, value: &Value) -> Option<Variable> {
    match value.location {
        Location::Register(slice) => {
            Some(Variable::Register(slice.reg, run.frame_address(value.at)))
        }
        Location::Memory(address, _) => Some(Variable::Memory(address)),
        Location::Immediate => None,
    }
}

/// The instructions that add a constant to the same register or local. Any of them may be hot.
fn fixed_steps(run: &mut Run<'_>, value: &Value) -> Vec<u64> {
    let own = match value.location {
        Location::Register(slice) => Operand::Register(slice),
        Location::Memory(_, Some(slot)) if run.is_local(value) => Operand::Memory(slot),
        _ => return Vec::new(),
    };
    let graph = run.graph(value.at.pc);
    let instructions = graph.iter().flat_map(|graph| graph.instructions());
    instructions
        .filter(|it| it.adds_constant_to(own))
        .map(|it| it.address())
        .collect()
}

fn only_adds(link: &Link) -> bool {
    match &link.origin {
        Origin::Sum(terms) => terms
            .iter()
            .any(|(term, factor)| term.is_variable() && *factor == 1),
        Origin::Computed(operation, _) => *operation == Operation::Mask,
        _ => true,
    }
}

fn is_arithmetic(link: &Link) -> bool {
    matches!(link.origin, Origin::Sum(_) | Origin::Computed(..))
}

/// A second call of one function reuses its registers and slots, but they are other variables.
fn stays_in_frame(links: &[Link]) -> bool {
    let depth = links
        .iter()
        .try_fold(0_u32, |depth, link| match link.origin {
            Origin::Returned(_) => Some(depth + 1),
            Origin::Argument(_) => depth.checked_sub(1),
            _ => Some(depth),
        });
    depth.is_some()
}
