//! What lines did. Without variables' names, this is how a line's values are found.

use crate::operand::register;
use crate::points::own_place;
use crate::{Error, Inquiry, Operand, Point, Scope, Site};
use rootward_finding::Place;
use rootward_slice::{Location, Reg, Relation, Slice, Time, Use, WORD};
use rootward_x86::RegSet;
use rustc_hash::FxHashSet;

/// An optimiser mixes lines, so one run of a line may have this many steps of others within it.
const LONGEST_INTERLUDE: usize = 16;
const MOST_VALUES: usize = 12;
const MOST_COMPARISONS: usize = 3;

/// A value that a line worked with.
#[derive(Clone, Debug)]
pub struct LineValue {
    /// The part that it played.
    pub part: Part,
    /// The column of the code that did so.
    pub column: Option<u32>,
    /// The value.
    pub operand: Operand,
}

/// The part that a value plays in a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// It was in a register when the line needed it.
    Used,
    /// It was read from memory.
    Loaded,
    /// It was written to memory.
    Stored,
    /// It was an argument of this library routine.
    Passed(&'static str),
}

/// One run of one line.
#[derive(Clone, Debug)]
pub struct Visit {
    /// Its start.
    pub site: Site,
    /// What its branches went by.
    pub comparisons: Vec<Comparison>,
}

/// What a branch went by.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The two numbers that were compared, or the one that was tested, with any mask.
    pub operands: Vec<Operand>,
    /// Whether it asked which is greater with signs, or without. None if it asked something else.
    pub is_signed: Option<bool>,
}

impl<'a> Inquiry<'a> {
    /// The values of the line that a scope is at, in the order in which the line came to them.
    pub fn line_values(&self, scope: &Scope) -> Result<Vec<LineValue>, Error> {
        let (slice, at) = (self.slice()?, self.step_of(scope)?);
        let is_on_line = |it: &Place| it.is_same_line(&scope.call.place);
        let (mut values, mut seen) = (Vec::new(), FxHashSet::default());
        let mut made = RegSet::default();
        for step in self.steps_on_line(slice, at, &is_on_line) {
            for (part, used) in self.values_of_step(slice, step, made) {
                if used.value.is_some() && seen.insert((part, used.value, used.address())) {
                    values.push((part, step, used));
                }
            }
            made = match self.instruction(slice, step) {
                Some(it) if !it.is_call() => made.union(it.changes),
                _ => RegSet::default(),
            };
        }
        let describe = |(part, step, used): &(Part, Time, Use)| {
            let places = slice.user_places(slice.pc(*step));
            let mut operand = self.operand(slice, *used);
            if let Some((written, _)) = slice
                .accessed(*step, true)
                .filter(|_| *part == Part::Stored)
            {
                operand.name = slice.name(&written).map(|it| it.text);
            }
            LineValue {
                part: *part,
                column: (places.iter().find(|it| is_on_line(&it.1))).and_then(|it| it.1.column),
                operand,
            }
        };
        let first = values.len().saturating_sub(MOST_VALUES);
        Ok(values[first..].iter().map(describe).collect())
    }

    /// `made` has the registers whose values are the line's own work.
    pub(crate) fn values_of_step(
        &self,
        slice: &'a Slice<'a>,
        at: Time,
        made: RegSet,
    ) -> Vec<(Part, Use)> {
        let next = slice.steps_after(at).next();
        let entered = next
            .filter(|_| slice.is_call(at))
            .map(|it| slice.frame(slice.frame_of(it)));
        let folded = next
            .and_then(|it| slice.library_call(it))
            .map(|it| it.routine);
        if let Some(routine) = folded.or(entered.and_then(|it| it.routine)) {
            let arguments = [routine.first, routine.second, routine.length].into_iter();
            let pass = |reg| (Part::Passed(routine.name), register(slice, at, reg));
            return arguments.flatten().map(pass).collect();
        }
        let instruction = self.instruction(slice, at);
        let Some(instruction) = instruction.filter(|_| !slice.only_moves_stack(at)) else {
            return Vec::new();
        };
        let frame_base = (slice.frame(slice.frame_of(at)).return_slot).wrapping_sub(WORD.into());
        let read = instruction.reads.general();
        let read = read.filter(|it| *it != Reg::STACK && !made.contains(*it));
        let read = read.map(|it| (Part::Used, register(slice, at, it)));
        let mut values = Vec::from_iter(read.filter(|it| it.1.value != Some(frame_base)));
        if !instruction.moves_stack() {
            values.extend(slice.accessed(at, false).map(|it| (Part::Loaded, it.0)));
            let stored = slice.accessed(at, true).zip(next);
            values.extend(stored.map(|((written, _), next)| {
                let after = Use {
                    at: next,
                    location: Location::Memory(written.address().unwrap_or(0), None),
                    value: slice.stored(at),
                    ..written
                };
                (Part::Stored, after)
            }));
        }
        values.retain(|it| !self.is_instrumentation(slice, it.1));
        values
    }

    /// Whether a value is ASan's shadow or a fuzzer's counter, and so none of the program's.
    fn is_instrumentation(&self, slice: &'a Slice<'a>, used: Use) -> bool {
        let is_shadow = |it| slice.is_shadow(it) || slice.is_shadow_offset(it);
        let is_counter = matches!(used.location, Location::Memory(address, Some(operand))
            if operand.is_fixed() && used.size == 1 && slice.global(address).is_none());
        is_counter
            || used.address().is_some_and(is_shadow)
            || (used.size == WORD && used.value.is_some_and(is_shadow))
            || slice.is_from_shadow(used)
    }

    /// Up to `count` lines that ran before a point's, the latest first: those of its own call, and
    /// then its callers'. Also says whether none is missing between them.
    pub fn lines_before(&self, point: Point, count: usize) -> Result<(Vec<Visit>, bool), Error> {
        let (slice, last) = self.time(point)?;
        let last = self.own_step(slice, last);
        let earlier = |it: &Time| {
            let own = slice.own_steps_before(*it).next();
            own.or_else(|| slice.caller(*it))
        };
        let mut runs = Vec::<(Place, Time, Vec<Time>)>::new();
        for step in std::iter::successors(earlier(&last), earlier) {
            let Some(place) = own_place(slice, step).filter(|it| !it.lacks_line()) else {
                continue;
            };
            if runs.last().is_none_or(|it| !it.0.is_same_line(&place)) {
                if runs.len() == count {
                    break;
                }
                runs.push((place, step, Vec::new()));
            }
            if let Some((_, first, branches)) = runs.last_mut() {
                *first = step;
                let is_wanted = branches.len() < MOST_COMPARISONS && slice.is_branch(step);
                branches.extend(Some(step).filter(|it| is_wanted && slice.decision(*it).is_some()));
            }
        }
        let is_whole = runs.last().is_none_or(|it| !slice.lacks_steps(it.1, last));
        let visit = |(_, first, branches): (Place, Time, Vec<Time>)| Visit {
            site: self.site_of(slice, first),
            comparisons: (branches
                .iter()
                .rev()
                .filter_map(|it| self.comparison(slice, *it)))
            .collect(),
        };
        Ok((runs.into_iter().map(visit).collect(), is_whole))
    }

    fn comparison(&self, slice: &'a Slice<'a>, branch: Time) -> Option<Comparison> {
        let mut decision = slice.decision(branch)?;
        decision.operands.dedup();
        Some(Comparison {
            operands: (decision.operands.iter().map(|it| self.operand(slice, *it))).collect(),
            is_signed: match decision.relation {
                Relation::Signed => Some(true),
                Relation::Unsigned => Some(false),
                Relation::Equality | Relation::Overflow => None,
            },
        })
    }

    /// The steps of the run of a line that a step belongs to.
    pub(crate) fn visit(&self, slice: &'a Slice<'a>, at: Time) -> Vec<Time> {
        let line = self.line_of(slice, at);
        self.steps_on_line(slice, at, &|it: &Place| it.is_same_line(&line))
    }

    /// A step, with those around it that are of the same run of a line, oldest first.
    pub(crate) fn steps_on_line(
        &self,
        slice: &'a Slice<'a>,
        at: Time,
        is_on_line: &dyn Fn(&Place) -> bool,
    ) -> Vec<Time> {
        let key = |it| (slice.pc(it), slice.next_pc(it));
        let mut seen = FxHashSet::from_iter([key(at)]);
        let mut gather = |steps: &mut dyn Iterator<Item = Time>, goes_up: bool| {
            let (mut found, mut last, mut others) = (Vec::new(), slice.pc(at), 0);
            for step in steps {
                let pc = slice.pc(step);
                if !slice.user_places(pc).iter().any(|it| is_on_line(&it.1)) {
                    others += 1;
                } else if (others > 0 && (pc > last) != goes_up) || !seen.insert(key(step)) {
                    // This is another turn of a loop.
                    break;
                } else {
                    (last, others) = (pc, 0);
                    found.push(step);
                }
                if others > LONGEST_INTERLUDE {
                    break;
                }
            }
            found
        };
        let mut steps = gather(&mut slice.own_steps_before(at), false);
        steps.reverse();
        steps.push(at);
        steps.extend(gather(&mut self.own_steps_after(slice, at), true));
        steps
    }

    /// The later steps of a step's own call.
    pub(crate) fn own_steps_after(
        &self,
        slice: &'a Slice<'a>,
        at: Time,
    ) -> impl Iterator<Item = Time> {
        let own = slice.frame_of(at);
        let within = (slice.steps_after(at)).take_while(move |it| slice.is_within(*it, own));
        within.filter(move |it| slice.frame_of(*it) == own)
    }
}
