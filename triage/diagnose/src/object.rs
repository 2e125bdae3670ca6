//! The object that a pointer was meant for.

use crate::Case;
use crate::provenance::{Addend, Provenance, Root};
use rootward_finding::{Access, Kind, Object, Storage};
use rootward_slice::{Block, Location, Origin, Time, Use, WORD, signed};
use std::ops::Range;

#[derive(Clone)]
pub(crate) struct Target {
    pub storage: Storage,
    pub range: Range<u64>,
    /// False if the range is only the most that it can be.
    pub is_exact: bool,
    pub block: Option<Block>,
    /// Whether it had been freed, or its function had returned.
    pub is_gone: bool,
}

impl Target {
    pub fn exact(storage: Storage, range: Range<u64>) -> Self {
        Self {
            storage,
            range,
            is_exact: true,
            block: None,
            is_gone: false,
        }
    }

    pub fn size(&self) -> u64 {
        self.range.end.saturating_sub(self.range.start)
    }

    pub fn fact(&self) -> Option<Object> {
        self.is_exact.then_some(Object {
            storage: self.storage,
            start: self.range.start,
            size: self.size(),
            is_gone: self.is_gone,
        })
    }

    pub fn holds(&self, range: &Range<u64>) -> bool {
        self.range.start <= range.start && range.end <= self.range.end
    }
}

impl Case<'_> {
    /// The whole variable or block.
    pub fn target(&self, access: &BadAccess, pointer: &Provenance) -> Option<Target> {
        if let Some(pooled) = self.pooled_target(access, pointer) {
            return Some(pooled);
        }
        let reported = (self.symptom.region.clone()).filter(|_| self.is_reported(access));
        let first = self.first_address(pointer);
        match &pointer.root {
            Root::Number => None,
            Root::Block(block) => Some(Target {
                is_gone: self.slice.life_at(block, access.at).1,
                block: Some(block.clone()),
                ..Target::exact(Storage::Heap, block.range.clone())
            }),
            Root::Stack(taken, _) => {
                let local = reported.or_else(|| self.local(*taken, pointer, first?, access));
                let owner = self.slice.frame_of(*taken);
                let frame = self.slice.stack_pointer(*taken)?.saturating_sub(128)
                    ..self.slice.frame(owner).return_slot;
                // A caller's arguments lie above the return address.
                let is_own = first.is_some_and(|it| frame.contains(&it));
                Some(Target {
                    is_exact: local.is_some(),
                    is_gone: is_own
                        && access.at != *taken
                        && self
                            .slice
                            .frame(owner)
                            .last
                            .is_some_and(|it| self.slice.order(it) < self.slice.order(access.at)),
                    ..Target::exact(Storage::Stack, local.or(is_own.then_some(frame))?)
                })
            }
            Root::Address(address) => {
                let input = self
                    .slice
                    .input_buffer()
                    .filter(|it| (it.start..=it.end).contains(address));
                let global = || {
                    self.slice
                        .global(first?)
                        .or_else(|| self.slice.global(*address))
                };
                match (input, global(), reported) {
                    (Some(input), ..) => Some(Target::exact(Storage::Heap, input)),
                    (_, Some(global), reported) => {
                        // ASan counts a global's red zone in its symbol.
                        let own = reported.filter(|it| it.start == global.range.start);
                        Some(Target::exact(Storage::Global, own.unwrap_or(global.range)))
                    }
                    (.., Some(region)) => Some(Target {
                        is_gone: self.symptom.kind == Kind::UseAfterFree,
                        block: self.slice.block_at(access.at, region.start),
                        ..Target::exact(Storage::Heap, region)
                    }),
                    _ => None,
                }
            }
        }
    }

    /// The step that allocated an object, if it is a block and that step was kept.
    pub fn allocation(&self, target: &Target) -> Option<Time> {
        self.slice.allocation(target.block.as_ref()?)
    }

    /// Whether an object is the buffer in which a harness was given the input.
    pub fn is_input(&self, target: &Target) -> bool {
        self.slice.input_buffer().as_ref() == Some(&target.range)
    }

    /// Whether it is the access that the end of the run names.
    pub fn is_reported(&self, access: &BadAccess) -> bool {
        self.symptom.access.is_some_and(|it| it.1 == access.address)
    }

    /// The pointer once the constants that name a variable have been added to it.
    fn first_address(&self, pointer: &Provenance) -> Option<u64> {
        let (Root::Stack(_, start) | Root::Address(start)) = pointer.root else {
            return None;
        };
        let oldest = pointer.addends.iter().rev().map(|it| it.used.at);
        let mut naming = Vec::from_iter(oldest.take(1));
        // The frame pointer is the stack pointer at the function's start, and then a local is named.
        if matches!(pointer.root, Root::Address(_)) {
            naming.retain(|it| pointer.links.last().is_none_or(|link| link.used.at == *it));
        }
        let named = pointer
            .addends
            .iter()
            .filter(|it| naming.contains(&it.used.at) && !it.used.is_variable() && !it.repeats);
        Some(named.fold(start, |address, it| address.wrapping_add_signed(it.total)))
    }

    fn local(
        &self,
        taken: Time,
        pointer: &Provenance,
        first: u64,
        access: &BadAccess,
    ) -> Option<Range<u64>> {
        let named = pointer.addends.last().map_or(taken, |it| it.used.at);
        let at = |address| self.slice.local_at(named, address);
        // An optimiser may add the index to the stack pointer first, and the variable's place later.
        let is_index_first = pointer
            .addends
            .iter()
            .any(|it| it.used.at == named && it.used.is_variable());
        let start = access.range.start;
        let unmoved = || start.wrapping_sub(self.moved_by(pointer) as u64);
        let holder = is_index_first.then(|| at(unmoved())).flatten();
        holder
            .filter(|it| it.contains(&start))
            .or_else(|| at(first))
    }

    /// How far indexes and loops have moved a pointer.
    fn moved_by(&self, pointer: &Provenance) -> i64 {
        let is_moving =
            |it: &&Addend| it.repeats || (it.used.is_variable() && !self.is_constant(it.used));
        let moving = pointer.addends.iter().filter(is_moving);
        moving.fold(0, |sum, it| {
            sum.wrapping_add(it.total)
                .wrapping_sub(self.folded_offset(it))
        })
    }

    /// A compiler may add an array's offset within its struct to the index, before it scales that.
    fn folded_offset(&self, addend: &Addend) -> i64 {
        const LONGEST_CHAIN: usize = 6;
        let number = |it: &Use| it.value.map_or(0, |value| signed(value, it.size));
        let (mut used, mut offset) = (addend.used, 0_i64);
        let factor = addend.total.checked_div(number(&used));
        let Some(mut factor) = factor.filter(|_| !addend.repeats) else {
            return 0;
        };
        for _ in 0..LONGEST_CHAIN {
            let node = self.node(used);
            match (&node.origin, &self.variables(&node)[..]) {
                _ if used.address().is_some() => break,
                (Origin::Copy(source), _) => used = *source,
                (Origin::Sum(terms), [only]) => {
                    let (own, others): (Vec<&(Use, i64)>, Vec<_>) =
                        terms.iter().partition(|it| it.0 == *only);
                    for (constant, by) in others {
                        offset = offset
                            .wrapping_add(number(constant).wrapping_mul(*by).wrapping_mul(factor));
                    }
                    (used, factor) = (*only, factor.wrapping_mul(own.iter().map(|it| it.1).sum()));
                }
                _ => break,
            }
        }
        offset.max(0)
    }

    /// The array within a struct that an access started from, before any index or length moved it on.
    pub fn field(&self, access: &BadAccess, pointer: &Provenance) -> Option<Target> {
        let moved = self.moved_by(pointer);
        let is_indexed = moved != 0 || access.length.is_some_and(|it| !self.is_constant(it));
        let Location::Memory(_, operand) = access.memory?.location else {
            return None;
        };
        let location = Location::Memory(access.range.start.wrapping_sub(moved as u64), operand);
        let range = self
            .slice
            .field_array(&Use {
                location,
                size: WORD,
                ..access.memory?
            })
            .filter(|_| is_indexed)?;
        Some(Target::exact(Storage::Field, range))
    }
}

/// One use of memory, with what its address and its length were made from.
#[derive(Clone)]
pub(crate) struct BadAccess {
    pub at: Time,
    pub access: Access,
    /// The first byte that is known to be bad.
    pub address: u64,
    /// All that it covers, or its first byte if that is not known.
    pub range: Range<u64>,
    pub terms: Vec<(Use, i64)>,
    /// Its first byte, as the step names it.
    pub memory: Option<Use>,
    pub length: Option<Use>,
    pub routine: Option<&'static str>,
}

impl BadAccess {
    pub fn through(at: Time, pointer: Use, access: Access, length: u64) -> Self {
        let address = pointer.value.unwrap_or(0);
        Self {
            at,
            access,
            address,
            range: address..address.saturating_add(length),
            terms: vec![(pointer, 1)],
            memory: None,
            length: None,
            routine: None,
        }
    }
}
