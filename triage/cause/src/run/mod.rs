//! Single steps back in time: from a value to the instruction or call that made it.

mod calls;
mod memory;
mod point;
mod registers;
mod stack;
mod straight;
mod value;

pub use calls::Call;
pub use point::Point;
pub use stack::Activation;
pub use value::{Link, Location, Origin, Value};

use crate::code::{Callee, Code, Graph};
use crate::x86::{Instruction, Reg, Target};
use crate::{Case, Result, Untraced};
use rootward_finding::Place;
use rootward_sanitizer::Report;
use rootward_symbols::AddressSpace;
use rootward_timeline::{
    Direction, End, Filter, Hit, Mapping, Moment, Probe, Registers, ThreadId, Timeline,
};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// A count and not a time, so that the answer does not depend on the machine's load.
const MOST_SEARCHES: u32 = 3000;

/// Linux maps nothing below this address.
pub const NULL_PAGES: u64 = 0x1_0000;

/// The addresses of instructions to look through, as if they had not run.
pub type Skipped = HashSet<u64>;

/// Where a search for an execution looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stretch {
    Before(Moment),
    After(Moment),
    Between(Moment, Moment),
}

type ExecutionQuery = (Stretch, Vec<u64>, (Reg, u64));

pub struct Run<'a> {
    timeline: &'a mut dyn Timeline,
    pub space: &'a AddressSpace,
    pub report: Option<&'a Report>,
    is_user_code: &'a dyn Fn(&Place) -> bool,
    is_harness: &'a dyn Fn(&Place) -> bool,
    code: Code<'a>,
    user_pcs: RefCell<HashMap<u64, bool>>,
    searches: u32,
    last_executions: HashMap<(Moment, Vec<u64>), Option<Moment>>,
    executions_with: HashMap<ExecutionQuery, Option<Point>>,
    last_writes: HashMap<(Moment, Probe), Option<Hit>>,
    /// Whether the allocator is followed instruction by instruction, to find damage to its records.
    pub enters_allocator: bool,
    is_optional: bool,
    /// Whether a check was left out because it meant replaying too much of a long run.
    pub has_skipped_check: bool,
}

impl<'a> Run<'a> {
    pub fn new(case: Case<'a>) -> Self {
        Self {
            timeline: case.timeline,
            space: case.space,
            report: case.report,
            is_user_code: case.is_user_code,
            is_harness: case.is_harness,
            code: Code::new(case.space),
            user_pcs: RefCell::default(),
            searches: 0,
            last_executions: HashMap::new(),
            executions_with: HashMap::new(),
            last_writes: HashMap::new(),
            enters_allocator: false,
            is_optional: false,
            has_skipped_check: false,
        }
    }

    pub fn end(&self) -> (Point, End) {
        let (moment, end) = self.timeline.end();
        (self.point(moment), end)
    }

    pub fn has_exhausted_stack(&self) -> bool {
        crate::exhausted_stack(self.timeline)
    }

    /// The line of the memory map that holds `address` at the end of the run.
    pub fn mapping(&self, address: u64) -> Option<&Mapping> {
        let mappings = self.timeline.mappings();
        let found = mappings.get(mappings.partition_point(|it| it.range.end <= address))?;
        (found.range.contains(&address) && found.readable).then_some(found)
    }

    /// Whether a number looks like an address: it is mapped, or lies where mappings do.
    pub fn is_address(&self, number: u64) -> bool {
        const NEAR: u64 = 1 << 30;
        let is_near = |mapping: &Mapping| {
            mapping
                .range
                .start
                .abs_diff(number)
                .min(mapping.range.end.abs_diff(number))
                < NEAR
        };
        let is_high = (1 << 40..1 << 47).contains(&number);
        match self.mapping(number) {
            // A sanitizer's shadow covers most small numbers.
            Some(mapping) => is_high || mapping.range.end - mapping.range.start < NEAR / 8,
            None => is_high && self.timeline.mappings().iter().any(is_near),
        }
    }

    pub fn is_user(&self, place: &Place) -> bool {
        (self.is_user_code)(place)
    }

    pub fn is_harness(&self, place: &Place) -> bool {
        (self.is_harness)(place)
    }

    /// The places at `pc`, innermost first. A system library's debug info is left unread.
    pub fn places(&self, pc: u64) -> Vec<Place> {
        let module = self
            .mapping(pc)
            .and_then(|mapping| mapping.path.file_name());
        let bare = Place {
            module: module.unwrap_or_default().to_string_lossy().into_owned(),
            ..Place::default()
        };
        match self.is_user(&bare) {
            true => self.space.places(pc),
            false => vec![bare],
        }
    }

    /// The entry of the physical function at `pc`.
    pub fn entry(&self, pc: u64) -> Option<u64> {
        self.space.function(pc).map(|function| function.entry)
    }

    /// The name of the physical function at `pc`, or else the place of its entry.
    pub fn function_name(&self, pc: u64) -> String {
        let entry = self.entry(pc).unwrap_or(pc);
        let place = self.space.places(entry).pop().unwrap_or_default();
        place.function.clone().unwrap_or_else(|| place.to_string())
    }

    /// Whether `pc` lies in the user's code, or in code inlined into it.
    pub fn is_user_pc(&self, pc: u64) -> bool {
        *self.user_pcs.borrow_mut().entry(pc).or_insert_with(|| {
            self.mapping(pc).is_some() && self.places(pc).iter().any(|place| self.is_user(place))
        })
    }

    /// Whether `pc` lies in the C library or its like. C++'s and Rust's libraries do not count:
    /// they carry the user's values about, and are followed like the user's code.
    pub fn is_system_pc(&self, pc: u64) -> bool {
        let is_mangled = |name: &String| name.starts_with("_Z") || name.starts_with("_R");
        let names = || self.space.function(pc).map(|function| function.names);
        !self.is_user_pc(pc) && !names().is_some_and(|names| names.iter().any(is_mangled))
    }

    pub fn instruction(&self, pc: u64) -> Result<Instruction> {
        let decoded = self.code.instruction(pc);
        decoded.ok_or(Untraced::Lost("the chain leads to code that is in no file"))
    }

    pub fn graph(&mut self, pc: u64) -> Option<Rc<Graph>> {
        let timeline = &mut *self.timeline;
        self.code.graph(pc, &mut |slot| loaded_word(timeline, slot))
    }

    pub fn fixed_callee(&mut self, target: Target) -> Option<Callee> {
        let timeline = &mut *self.timeline;
        self.code
            .fixed_callee(target, &mut |slot| loaded_word(timeline, slot))
    }

    /// Makes a check that a verdict can stand without. None if the engine finds it too slow.
    pub fn if_affordable<T>(
        &mut self,
        check: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        let was_optional = std::mem::replace(&mut self.is_optional, true);
        self.has_skipped_check |= self.timeline.set_optional(true);
        let result = check(self);
        self.is_optional = was_optional;
        if self.timeline.set_optional(was_optional) {
            self.has_skipped_check = true;
            return Ok(None);
        }
        result.map(Some)
    }

    pub fn search(
        &mut self,
        stretch: Stretch,
        probes: &[Probe],
        filter: Filter<'_>,
    ) -> Result<Option<Hit>> {
        self.searches += 1;
        if self.searches > MOST_SEARCHES {
            return Err(Untraced::TooLong);
        }
        if probes.is_empty() {
            return Ok(None);
        }
        tracing::trace!("search {stretch:?} for {probes:x?}");
        let timeline = &mut *self.timeline;
        Ok(match stretch {
            Stretch::Before(from) => timeline.search(from, Direction::Backward, probes, filter),
            Stretch::After(from) => timeline.search(from, Direction::Forward, probes, filter),
            Stretch::Between(from, until) => timeline.search_between(from, until, probes, filter),
        }?)
    }

    /// The nearest run of any of these instructions with a given number in a register.
    pub fn execution_with(
        &mut self,
        stretch: Stretch,
        instructions: &[u64],
        wanted: (Reg, u64),
    ) -> Result<Option<Point>> {
        let key = (stretch, instructions.to_vec(), wanted);
        if let Some(&known) = self.executions_with.get(&key) {
            return Ok(known);
        }
        let (reg, number) = wanted;
        let found = self.execution(stretch, instructions, |_, registers| {
            reg.value(registers) == Some(number)
        })?;
        self.executions_with.insert(key, found);
        Ok(found)
    }

    /// The nearest entry to any of these functions with a given first argument.
    pub fn call_with(
        &mut self,
        stretch: Stretch,
        entries: &[u64],
        argument: u64,
    ) -> Result<Option<Point>> {
        let wanted = (Reg::ARGUMENTS[0], argument);
        let key = (stretch, entries.to_vec(), wanted);
        if let Stretch::Between(from, until) = stretch
            && !self.executions_with.contains_key(&key)
            && !self.timeline.may_call((from, until), entries, argument)?
        {
            self.executions_with.insert(key, None);
        }
        self.execution_with(stretch, entries, wanted)
    }

    /// The nearest run of any of these instructions that the filter accepts.
    pub fn execution(
        &mut self,
        stretch: Stretch,
        instructions: &[u64],
        accepts: impl Fn(ThreadId, &Registers) -> bool,
    ) -> Result<Option<Point>> {
        let probes: Vec<_> = instructions.iter().copied().map(Probe::Execute).collect();
        let filter = |_, thread, registers: &Registers| accepts(thread, registers);
        let hit = self.search(stretch, &probes, &filter)?;
        Ok(hit.map(|hit| self.point(hit.moment)))
    }
}

fn loaded_word(timeline: &mut dyn Timeline, slot: u64) -> Option<u64> {
    let (end, _) = timeline.end();
    let mut word = [0; 8];
    let count = timeline.read(end, slot, &mut word).ok()?;
    (count == word.len()).then(|| u64::from_le_bytes(word))
}
