//! What the program's files say about its code.

use crate::{Slice, Time};
use rootward_finding::Place;
use rootward_symbols::{AddressSpace, DataObject};
use rootward_tracer::Code;
use std::rc::Rc;

/// A program's source places, and which of them are its own.
pub trait Program: Code {
    /// Where an instruction is in the source: the innermost inlined function first.
    fn places(&self, pc: u64) -> Vec<Place>;

    /// Whether a cause may lie at a place.
    fn is_user(&self, place: &Place) -> bool;

    /// Whether a place is in the function through which a fuzzer enters the user's code.
    fn is_harness(&self, place: &Place) -> bool;

    /// Its symbols, variables and unwind tables.
    fn space(&self) -> Option<&AddressSpace>;
}

impl Slice<'_> {
    /// An instruction's places in the user's code, outermost first, each with its depth of inlining
    /// counted from the innermost.
    pub fn user_places(&self, pc: u64) -> Rc<[(usize, Place)]> {
        let mut known = self.known.borrow_mut();
        let find = || {
            let all = self.program.places(pc).into_iter().enumerate().rev();
            all.filter(|(_, place)| self.program.is_user(place))
                .collect()
        };
        known.places.entry(pc).or_insert_with(find).clone()
    }

    /// Whether a step is the user's code, or was inlined into it.
    pub fn is_user(&self, at: Time) -> bool {
        !self.user_places(self.pc(at)).is_empty()
    }

    /// Whether a place is in the function through which a fuzzer enters the user's code.
    pub fn is_harness(&self, place: &Place) -> bool {
        self.program.is_harness(place)
    }

    /// The innermost place of an instruction, whoever's it is.
    pub fn place(&self, pc: u64) -> Place {
        self.program
            .places(pc)
            .into_iter()
            .next()
            .unwrap_or_default()
    }

    /// The name of the function that a call to this address enters.
    pub fn function_name(&self, entry: u64) -> Option<String> {
        self.program.places(entry).pop()?.function
    }

    /// Whether debug info says that a function at an instruction returns something. None if it has no types.
    pub fn has_result(&self, at: Time, inline_depth: usize) -> Option<bool> {
        let returns = self.program.space()?.return_type(self.pc(at), inline_depth);
        (returns.is_some() || !self.locals(at).is_empty()).then_some(returns.is_some())
    }

    /// The global or static variable that holds an address.
    pub fn global(&self, address: u64) -> Option<DataObject> {
        self.program.space()?.data_object(address)
    }

    /// The user's places of the code around an instruction, within its function.
    pub fn places_near(&self, pc: u64) -> Vec<Rc<[(usize, Place)]>> {
        const REACH: u64 = 2048;
        let ranges = self.program.function(pc).map_or(Vec::new(), |it| it.ranges);
        let near = (pc.saturating_sub(REACH)..pc.saturating_add(REACH)).step_by(12);
        let within = near.filter(|it| ranges.iter().any(|range| range.contains(it)));
        within.map(|it| self.user_places(it)).collect()
    }

    /// From how many places a function is called, in its own file or in this run.
    pub fn callers(&self, entry: u64) -> usize {
        const CALL: u8 = 0xe8;
        let count = || {
            // The first page of code may begin with the end of the segment before.
            let mapped = self.mapping(entry).map_or(entry, |it| it.range.start);
            let holds_entry = |it: &u64| it + self.program.bytes(*it).len() as u64 > entry;
            let start = (mapped..entry).find(holds_entry).unwrap_or(entry);
            let bytes = self.program.bytes(start);
            let calls_it = |&at: &usize| {
                let distance = bytes[at + 1..]
                    .first_chunk()
                    .map(|it| i32::from_le_bytes(*it));
                distance.is_some_and(|it| {
                    (start + at as u64 + 5).wrapping_add_signed(it.into()) == entry
                })
            };
            let written = memchr::memchr_iter(CALL, bytes).filter(calls_it).count();
            let window = self.window(0);
            let entered = window.frames.iter().filter(|it| it.entry == entry);
            let seen: rustc_hash::FxHashSet<_> = entered.map(|it| it.call_pc).collect();
            written.max(seen.len())
        };
        *self
            .known
            .borrow_mut()
            .callers
            .entry(entry)
            .or_insert_with(count)
    }
}
