//! Where a value came from: the lines that carried it, back to the one that made it.

use crate::operand::register;
use crate::{Error, Inquiry, Operand, Part, Point, Scope, Site};
use rootward_finding::Value;
use rootward_slice::{Ending, Node, Origin, Reg, Role, Slice, Time, Use};
use rootward_x86::RegSet;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

/// How much of a value's past is looked through.
const MOST_NODES: usize = 1500;

/// A counter is made from itself millions of times. It is a count, so that load cannot change an answer.
const MOST_LINKS: usize = 200_000;
const MOST_HOPS: usize = 100;
/// Of a line in a loop, so many turns are shown.
const SHOWN_TURNS: usize = 2;
const MOST_OPERANDS: usize = 4;

/// A value, and its way through the program.
#[derive(Clone, Debug)]
pub struct Lineage {
    /// The values that were asked about. The first is followed.
    pub subjects: Vec<Operand>,
    /// The latest first.
    pub hops: Vec<Hop>,
    /// Whether every link was seen. If not, an earlier turn of a loop may stand in for the one that counts.
    pub is_exact: bool,
}

/// What one line did with a value.
#[derive(Clone, Debug)]
pub struct Hop {
    /// The line, and when.
    pub site: Site,
    /// What it did.
    pub deed: Deed,
    /// What the source calls the result, where debug info says.
    pub name: Option<String>,
    /// The result.
    pub value: Option<Value>,
    /// What else went into it, and is not followed.
    pub others: Vec<Operand>,
    /// How many earlier turns of this line are left out.
    pub more_turns: u32,
}

/// What a line does with a value. Where it does several things, the last of these is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deed {
    /// It hands it to a call, or returns it.
    Passed,
    /// It reads it from memory.
    Loaded,
    /// It writes it to memory.
    Stored,
    /// This library routine copies it.
    Copied(&'static str),
    /// It computes it from others.
    Computed,
    /// It has it in its code.
    Constant,
    /// It takes it from the input, at this offset.
    Input(u64),
    /// This library routine returns it.
    Returned(&'static str),
    /// It fills memory with it.
    Filled,
    /// It allocates its memory, which nothing writes afterwards.
    Fresh {
        /// Whether the allocator promised zeros.
        is_zeroed: bool,
    },
    /// It finds it as it was when the program was loaded.
    Initial,
    /// It has it from the kernel or the processor.
    Outside,
    /// What came before this line was not seen, or is too far back.
    Unseen,
}

impl<'a> Inquiry<'a> {
    /// Follows the value of an expression.
    pub fn origin_of(&self, scope: &Scope, expression: &str) -> Result<Lineage, Error> {
        let used = self.use_of(scope, &self.locate(scope, expression)?)?;
        Ok(self.lineage(self.slice()?, vec![used]))
    }

    /// Follows what a point gives to the crash, or else what its instruction works with.
    pub fn origin_at(&self, point: Point) -> Result<Lineage, Error> {
        let (slice, at) = self.time(point)?;
        let mut subjects = Vec::from_iter(self.given_to_crash(slice, at));
        subjects.extend(self.subjects(slice, at));
        if subjects.is_empty() {
            let idle = "the instruction at that moment uses no variable; give an expression";
            return Err(Error::Misuse(idle));
        }
        Ok(self.lineage(slice, subjects))
    }

    /// A value that a step makes, or that its call does, and that the crash's own are made from.
    fn given_to_crash(&self, slice: &'a Slice<'a>, at: Time) -> Option<Use> {
        let (_, crash) = self.time(self.crash()).ok().filter(|it| it.1 != at)?;
        let caller = |it: &Time| slice.caller(*it);
        let is_within = |step| std::iter::successors(Some(step), caller).any(|it| it == at);
        let mut pending = VecDeque::from(self.subjects(slice, crash));
        let mut seen = FxHashSet::default();
        while let Some(used) = pending.pop_front().filter(|_| seen.len() < MOST_NODES) {
            if used.is_variable() && seen.insert((used.at, used.location, used.size)) {
                let node = slice.node(used);
                if is_within(node.at) && !is_within(used.at) {
                    return Some(used);
                }
                pending.extend(node.origin.sources());
            }
        }
        None
    }

    /// What a step works with, the main one first. At the crash that is the bad address, the
    /// divisor, or what the last branch went by.
    fn subjects(&self, slice: &'a Slice<'a>, at: Time) -> Vec<Use> {
        let decided = |it| slice.decision(it).map(|it| it.operands);
        let mut subjects = match (slice.divisor(at), slice.end()) {
            (Some(divisor), _) => vec![divisor],
            (_, (last, Ending::Report)) if last == at => match self.run.symptom.access {
                Some(_) => vec![slice.register(at, Reg::ARGUMENTS[0])],
                None => Reg::ARGUMENTS[1..3]
                    .iter()
                    .map(|it| register(slice, at, *it))
                    .collect(),
            },
            _ => decided(at).unwrap_or_else(|| {
                let values = self.values_of_step(slice, at, RegSet::default());
                let read = values.into_iter().filter(|it| it.0 != Part::Stored);
                read.map(|it| it.1)
                    .filter(|it| it.value.is_some())
                    .collect()
            }),
        };
        if subjects.is_empty() && Point::Step(at) == self.crash() {
            subjects = (slice.controls(at).next().and_then(decided)).unwrap_or_default();
        }
        subjects.retain(Use::is_variable);
        subjects.dedup();
        if !subjects.is_empty() {
            let main = self.main_source(slice, &subjects);
            subjects[..=main].rotate_right(1);
        }
        subjects
    }

    /// The one that the input has a say in, and else the pointer.
    fn main_source(&self, slice: &'a Slice<'a>, sources: &[Use]) -> usize {
        let rank = |used: &Use| {
            let is_pointer = matches!(self.value(slice, used), Some(Value::Pointer(_)));
            let is_from_input = !self.input_behind(slice, *used).is_empty();
            // Of a number's bytes, those that are not zero say more. A null is no scaled index.
            let is_telling = match is_from_input {
                true => used.value != Some(0),
                false => !is_scaled(&slice.node(*used).origin),
            };
            (is_from_input, is_from_input != is_pointer, is_telling)
        };
        let ranked = sources.iter().enumerate().rev();
        (ranked.max_by_key(|it| rank(it.1))).map_or(0, |it| it.0)
    }

    fn lineage(&self, slice: &'a Slice<'a>, subjects: Vec<Use>) -> Lineage {
        let mut walk = Walk {
            inquiry: self,
            slice,
            hops: Vec::new(),
            last: None,
        };
        let (mut choices, mut is_exact) = (FxHashMap::default(), true);
        let mut next = subjects.first().copied();
        for link in 1.. {
            let Some(used) = next else { break };
            let mut node = slice.node(used);
            if link == MOST_LINKS || walk.hops.len() == MOST_HOPS {
                node.origin = Origin::Unknown;
            }
            is_exact &= !slice.may_stand_in(&node);
            let mut sources = node.origin.sources();
            sources.retain(Use::is_variable);
            sources.dedup();
            let main = match sources.len() {
                0 | 1 => 0,
                count => *(choices.entry((slice.pc(node.at), count)))
                    .or_insert_with(|| self.main_source(slice, &sources)),
            };
            next = (main < sources.len()).then(|| sources.remove(main));
            if let Some(deed) = deed(slice, &node, next.is_none()) {
                walk.add(&node, deed, sources, next.is_none());
            }
        }
        Lineage {
            subjects: (subjects.iter().map(|it| self.operand(slice, *it))).collect(),
            hops: walk.hops,
            is_exact,
        }
    }
}

fn is_scaled(origin: &Origin) -> bool {
    matches!(origin, Origin::Sum(terms) if terms.iter().all(|it| it.1 > 1 || !it.0.is_variable()))
}

/// None for a link that only keeps a value for a while, as in a spare register or a spill.
pub(crate) fn deed(slice: &Slice<'_>, node: &Node, is_last: bool) -> Option<Deed> {
    let routine = slice.library_call(node.at).map(|it| it.routine.name);
    let is_telling = |it: &Use| {
        let owner = |address| slice.stack_owner(node.at, address);
        let is_spill = |address| owner(address) == Some(slice.frame_of(node.at));
        (it.address()).is_some_and(|address| !is_spill(address) || slice.name(it).is_some())
    };
    Some(match (&node.origin, routine) {
        (Origin::Copy(_), Some(routine)) => Deed::Copied(routine),
        (Origin::Copy(_), _) if slice.only_moves_stack(node.at) => return None,
        (Origin::Copy(_), _) if is_telling(&node.used) => Deed::Stored,
        (Origin::Copy(source), _) if is_telling(source) => Deed::Loaded,
        (Origin::Copy(_), _) if slice.frame_of(node.at) != slice.frame_of(node.used.at) => {
            Some(Deed::Passed).filter(|_| !slice.only_moves_stack(node.used.at))?
        }
        (Origin::Copy(_) | Origin::Parts(_), _) if !is_last => return None,
        (Origin::Sum(_) | Origin::Computed(..), _) if !is_last => Deed::Computed,
        (Origin::Input(offset), _) => Deed::Input(*offset),
        (Origin::Returned, Some(routine)) => Deed::Returned(routine),
        (Origin::Filled, _) => Deed::Filled,
        (&Origin::Fresh { is_zeroed }, _) => Deed::Fresh { is_zeroed },
        (Origin::Initial, _) => Deed::Initial,
        (Origin::Outside, _) => Deed::Outside,
        (Origin::Unknown | Origin::Returned, _) => Deed::Unseen,
        _ => Deed::Constant,
    })
}

/// Gathers links into a hop for each line.
struct Walk<'i, 'a> {
    inquiry: &'i Inquiry<'a>,
    slice: &'a Slice<'a>,
    hops: Vec<Hop>,
    /// The user's step of the last link, and its hop unless that turn is left out.
    last: Option<(Time, Option<usize>)>,
}

impl Walk<'_, '_> {
    fn add(&mut self, node: &Node, deed: Deed, mut others: Vec<Use>, is_last: bool) {
        let (inquiry, slice) = (self.inquiry, self.slice);
        let own = inquiry.own_step(slice, node.at);
        let line = inquiry.line_of(slice, own);
        let goes_on = |(last, hop): &(Time, Option<usize>)| {
            slice.frame_of(*last) == slice.frame_of(own)
                && inquiry.line_of(slice, *last).is_same_line(&line)
                && (hop.is_some() || !is_last)
        };
        let index = self.last.filter(goes_on).map(|it| it.1).unwrap_or_else(|| {
            let turns = (self.hops.iter_mut()).filter(|it| it.site.place.is_same_line(&line));
            if let Some(shown) = { turns }.nth(SHOWN_TURNS - 1).filter(|_| !is_last) {
                shown.more_turns += 1;
                return None;
            }
            let result = slice.destination(node).unwrap_or(node.used);
            self.hops.push(Hop {
                site: inquiry.site_of(slice, node.at),
                deed,
                name: slice.name(&result).map(|it| it.text),
                value: inquiry.value(slice, &result),
                others: Vec::new(),
                more_turns: 0,
            });
            Some(self.hops.len() - 1)
        });
        self.last = Some((own, index));
        let Some(hop) = index.map(|it| &mut self.hops[it]) else {
            return;
        };
        hop.deed = hop.deed.max(deed);
        // What an allocation was asked for says how far its block reaches.
        let call = slice.library_call(node.at).map(|it| it.routine);
        if let Some(routine) = call.filter(|it| it.role.allocates() || it.role == Role::Copy) {
            let factor = routine.second.filter(|_| routine.role.allocates());
            let sizes = routine.length.into_iter().chain(factor);
            others.extend(sizes.map(|it| register(slice, node.at, it)));
        }
        let room = MOST_OPERANDS - hop.others.len();
        let others = others
            .into_iter()
            .filter(|it| it.value.is_some())
            .take(room);
        hop.others
            .extend(others.map(|it| inquiry.operand(slice, it)));
    }
}
