//! Looks past the functions that only hand a new block on, in a stack that a sanitizer printed.
//!
//! Every leak of a program with an `xmalloc` is allocated on one line. There is no replay of such a
//! crash, so a wrapper is known by reading its code: from the call of the allocator on, the block's
//! address is followed through registers and the stack, to see whether it is returned.

use crate::crash::Crash;
use rootward_finding::Place;
use rootward_sanitizer::Frame;
use rootward_symbols::AddressSpace;
use rootward_tracer::library;
use rootward_x86::{
    Destination, Effect, Flow, Instruction, MemoryOperand, Operand, Reg, Target, WORD, decode,
};
use std::collections::HashSet;

/// A function whose call of the allocator is further from its start has a job of its own.
const LONGEST_WRAPPER: u32 = 20;
const MOST_INSTRUCTIONS: usize = 2000;

/// What a wrapper may do to a block, and still not be to blame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leeway {
    /// Whoever takes a new object must free it.
    MayFill,
    /// Whoever sets some of an object's fields should have set the others.
    MustNotFill,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Register(Reg),
    /// A place on the stack, by its register and its distance from that.
    Slot(Reg, u64),
}

/// What a function does with the address that a call has returned, by the instructions that do it.
#[derive(Default)]
struct Fate {
    reads: Vec<u64>,
    /// These store the address outside the stack.
    keeps: Vec<u64>,
    /// These store through it.
    fills: Vec<u64>,
    is_returned: bool,
    /// Whether a number is added to it, as to step over a header.
    is_moved: bool,
}

/// The stack of an allocation, from the first function that is no wrapper.
pub(crate) fn beyond(crash: &Crash<'_>, frames: &[Frame], leeway: Leeway) -> Vec<Place> {
    let is_user = |place: &Place| crash.user_code.contains(place);
    let (mut passed, mut first_kept) = (0, 0);
    for (index, frame) in frames.iter().enumerate() {
        let places = crash.symboliser.stack(std::slice::from_ref(frame));
        let start = passed;
        passed += places.len();
        if !places.iter().any(is_user) {
            continue;
        }
        // MSan's stack for a local starts in the function that has it.
        let Some((space, fate)) = fate_in(crash, frame).filter(|_| index > 0) else {
            break;
        };
        // A function that returns nothing may leave the address in the result's register.
        if fate.reads.is_empty() && !fate.is_returned {
            break;
        }
        let stays = |&depth: &usize| {
            is_user(&places[depth]) && !fate.passes_through(&space, &places[depth..], leeway)
        };
        let owner = (0..places.len()).find(stays);
        if !fate.reads.is_empty() || owner.is_some() {
            first_kept = start + owner.unwrap_or(places.len() - 1);
        }
        if owner.is_some() {
            break;
        }
    }
    crash.symboliser.stack(frames).split_off(first_kept)
}

fn fate_in(crash: &Crash<'_>, frame: &Frame) -> Option<(AddressSpace, Fate)> {
    let space = crash
        .symboliser
        .symbols
        .file_space(frame.module.as_deref()?);
    // A sanitizer prints the call's last byte.
    let fate = Fate::from(&space, frame.offset?.checked_add(1)?);
    Some((space, fate))
}

impl Fate {
    fn from(space: &AddressSpace, start: u64) -> Self {
        let (mut fate, mut seen) = (Self::default(), HashSet::new());
        let ranges = space.function(start).map_or(Vec::new(), |it| it.ranges);
        let mut pending = vec![(start, vec![Holder::Register(Reg::RESULT)])];
        while let Some((pc, mut holders)) = pending.pop() {
            let is_new = ranges.iter().any(|it| it.contains(&pc))
                && !holders.is_empty()
                && seen.len() < MOST_INSTRUCTIONS
                && seen.insert((pc, holders.contains(&Holder::Register(Reg::RESULT))));
            let Some(it) = decode(space.bytes(pc), pc).next().filter(|_| is_new) else {
                continue;
            };
            let is_handed = holders.contains(&Holder::Register(Reg::ARGUMENTS[0]));
            fate.note(&it, &mut holders);
            if is_handed && returns_first_argument(space, &it) {
                holders.push(Holder::Register(Reg::RESULT));
                fate.is_returned |= !it.is_call();
            }
            match it.flow {
                Flow::Return => {
                    fate.is_returned |= holders.contains(&Holder::Register(Reg::RESULT))
                }
                Flow::Jump(Target::Direct(to)) => pending.push((to, holders)),
                Flow::Branch(to) => pending.extend([(to, holders.clone()), (it.end(), holders)]),
                Flow::Next | Flow::Call(_) => pending.push((it.end(), holders)),
                _ => {}
            }
        }
        fate
    }

    fn note(&mut self, instruction: &Instruction, holders: &mut Vec<Holder>) {
        let (before, pc) = (holders.clone(), instruction.address());
        let holds = |operand: &Operand| holder(operand).is_some_and(|it| before.contains(&it));
        let is_in = |reg: Reg| before.contains(&Holder::Register(reg));
        let mut receives = |destination| match instruction.effect(destination, 0, WORD) {
            Effect::Copy(source) => holds(&source),
            Effect::Choose(one, other) => holds(&one) || holds(&other),
            Effect::Sum(terms) => {
                let is_held = terms.iter().any(|it| it.1 == 1 && holds(&it.0));
                self.is_moved |= is_held && destination == Destination::Register(Reg::RESULT);
                is_held
            }
            _ => false,
        };
        for reg in instruction.changes.general() {
            holders.retain(|it| *it != Holder::Register(reg));
            holders.extend(receives(Destination::Register(reg)).then_some(Holder::Register(reg)));
        }
        if let Some(store) = instruction.store.filter(|_| !instruction.moves_stack()) {
            let (slot, is_stored) = (slot(&store), receives(Destination::Memory));
            if store.base.is_some_and(is_in) {
                self.fills.push(pc);
            } else if slot.is_some() {
                holders.retain(|it| Some(*it) != slot);
                holders.extend(slot.filter(|_| is_stored));
            } else if is_stored {
                self.keeps.push(pc);
            }
        }
        if instruction.is_call() {
            holders.retain(|it| !matches!(it, Holder::Register(reg) if !reg.is_callee_saved()));
        }
        if instruction.reads.general().any(is_in) {
            self.reads.push(pc);
        }
    }

    /// Whether the first of `places` only hands the block on. It is inlined into the others.
    fn passes_through(&self, space: &AddressSpace, places: &[Place], leeway: Leeway) -> bool {
        let own = &places[0];
        let is_inside = |pc: &u64| {
            let there = space.places(*pc);
            let same_depth = there.iter().nth_back(places.len() - 1);
            same_depth.is_some_and(|it| it.function == own.function)
        };
        let lines = own.line.zip(own.function_line);
        let is_filled =
            leeway == Leeway::MustNotFill && !self.is_moved && self.fills.iter().any(is_inside);
        lines.is_none_or(|(line, first)| line.saturating_sub(first) <= LONGEST_WRAPPER)
            && (self.is_returned || !self.reads.iter().all(is_inside))
            && !self.keeps.iter().any(is_inside)
            && !is_filled
    }
}

/// An optimiser lets `strcpy` and its like carry the address.
fn returns_first_argument(space: &AddressSpace, call: &Instruction) -> bool {
    let imported = |it: &Instruction| match it.flow {
        Flow::Call(Target::Slot(slot)) | Flow::Jump(Target::Slot(slot)) => {
            space.import_at(slot).map(str::to_owned)
        }
        _ => None,
    };
    let name = imported(call).or_else(|| {
        let (Flow::Call(Target::Direct(entry)) | Flow::Jump(Target::Direct(entry))) = call.flow
        else {
            return None;
        };
        let first = decode(space.bytes(entry), entry).find(|it| !it.is_padding())?;
        imported(&first).or_else(|| space.function(entry)?.names.into_iter().next())
    });
    name.and_then(|it| library::routine(&it))
        .is_some_and(|it| it.role.writes())
}

fn holder(operand: &Operand) -> Option<Holder> {
    match operand {
        Operand::Register(it) if it.size == WORD => Some(Holder::Register(it.reg)),
        Operand::Memory(it) => slot(it),
        _ => None,
    }
}

fn slot(memory: &MemoryOperand) -> Option<Holder> {
    let base = memory
        .base
        .filter(|it| [Reg::STACK, Reg::FRAME].contains(it))?;
    (memory.index.is_none()).then_some(Holder::Slot(base, memory.displacement))
}
