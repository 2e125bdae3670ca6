//! Tells what set off a watchpoint, from the code around the place where the program stopped.
//!
//! rr's watchpoints either miss a store of an unchanged value, or fire on loads too. Rootward takes
//! the second kind, and sorts the hits here.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    Register, UsedMemory,
};
use rootward_timeline::Registers;
use rootward_x86::raw::{address_of, is_repeated, writes};
use std::ops::Range;

/// How much code before an address is decoded to find the instruction that ends there.
pub(super) const CODE_BEFORE: u64 = 64;
/// A string instruction may get this far past a watched byte before it is stopped.
const STRING_OVERRUN: u64 = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Store(Range<u64>),
    Load,
    SystemCall,
}

/// The instructions on either side of an address.
#[derive(Clone, Debug)]
pub(super) struct Site {
    previous: Instruction,
    next: Instruction,
}

impl Site {
    /// `before` ends at `pc`, and `after` starts there.
    pub(super) fn decode(pc: u64, before: &[u8], after: &[u8]) -> Self {
        let decoder = |code, at| Decoder::with_ip(64, code, at, DecoderOptions::NONE);
        // Decoding from a wrong start falls into step within a few instructions.
        let last_from = |skipped: usize| {
            let code = &before[skipped..];
            let mut all = decoder(code, pc.wrapping_sub(code.len() as u64)).into_iter();
            all.try_fold(None, |_, it| (!it.is_invalid()).then_some(Some(it)))?
        };
        Self {
            previous: (0..before.len()).find_map(last_from).unwrap_or_default(),
            next: decoder(after, pc).decode(),
        }
    }

    /// Where the next instruction ends, if it repeats and so cannot be passed in one step.
    pub(super) fn end_of_repetition(&self) -> Option<u64> {
        is_repeated(&self.next).then(|| self.next.next_ip())
    }

    /// What touched the watched bytes, given the registers afterwards.
    pub(super) fn access(&self, registers: &Registers, watched: &Range<u64>) -> Access {
        if self.previous.mnemonic() == Mnemonic::Syscall {
            return Access::SystemCall;
        }
        let stored = stored(&self.previous, registers, watched)
            .or_else(|| is_repeated(&self.next).then(|| stored(&self.next, registers, watched))?)
            .or_else(|| self.pushed_by_call(registers, watched));
        stored.map_or(Access::Load, Access::Store)
    }

    /// After a call, the instruction that lies before is not the one that ran.
    fn pushed_by_call(&self, registers: &Registers, watched: &Range<u64>) -> Option<Range<u64>> {
        let top = registers.sp()..registers.sp().saturating_add(8);
        let may_have_run = self.previous.flow_control() == FlowControl::Next
            && uses(&self.previous)
                .iter()
                .any(|it| it.access() != OpAccess::NoMemAccess);
        (!may_have_run && overlap(&top, watched)).then_some(top)
    }
}

pub(super) fn overlap(first: &Range<u64>, second: &Range<u64>) -> bool {
    first.start < second.end && second.start < first.end
}

fn uses(instruction: &Instruction) -> Vec<UsedMemory> {
    InstructionInfoFactory::new()
        .info(instruction)
        .used_memory()
        .to_vec()
}

/// What an instruction that has just run stored, if that includes any of the watched bytes.
fn stored(
    instruction: &Instruction,
    after: &Registers,
    watched: &Range<u64>,
) -> Option<Range<u64>> {
    let store = (uses(instruction).into_iter()).find(|it| writes(it.access()))?;
    if instruction.flow_control() != FlowControl::Next {
        return None;
    }
    if instruction.is_string_instruction() {
        return stored_by_string(instruction, after, watched);
    }
    let start = match instruction.stack_pointer_increment() {
        ..0 => Some(after.sp()),
        _ if changes_own_address(instruction, &store) => None,
        _ => address_of(&store, after),
    };
    let range = match (start, store.memory_size().size() as u64) {
        (Some(start), size @ 1..) => start..start.saturating_add(size),
        _ => watched.clone(),
    };
    overlap(&range, watched).then_some(range)
}

/// Such an instruction has moved its pointers on, by an amount that is no longer known.
fn stored_by_string(
    instruction: &Instruction,
    after: &Registers,
    watched: &Range<u64>,
) -> Option<Range<u64>> {
    let (source, destination) = (after.general[6], after.general[7]);
    let is_upward = after.flags & Registers::DIRECTION_FLAG == 0;
    let lead = |pointer: u64| match is_upward {
        true => pointer.wrapping_sub(watched.start).wrapping_sub(1),
        false => watched.end.wrapping_sub(pointer).wrapping_sub(1),
    };
    let was_source = uses(instruction).len() > 1 && lead(source) < lead(destination);
    (lead(destination) < STRING_OVERRUN && !was_source).then(|| match is_upward {
        true => watched.start..destination,
        false => destination + 1..watched.end,
    })
}

/// As `xchg %rax, (%rax)` does.
fn changes_own_address(instruction: &Instruction, store: &UsedMemory) -> bool {
    let address = [store.base(), store.index()].map(Register::full_register);
    let mut factory = InstructionInfoFactory::new();
    let mut used = factory.info(instruction).used_registers().iter();
    used.any(|it| {
        !matches!(it.access(), OpAccess::Read | OpAccess::CondRead)
            && address.contains(&it.register().full_register())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const WATCHED: Range<u64> = 0x5000..0x5008;
    const RAX: usize = 0;
    const RSP: usize = 4;
    const RSI: usize = 6;
    const RDI: usize = 7;

    fn access(before: &[u8], after: &[u8], values: &[(usize, u64)]) -> Access {
        let mut registers = Registers::default();
        for &(register, value) in values {
            registers.general[register] = value;
        }
        Site::decode(0x1000, before, after).access(&registers, &WATCHED)
    }

    #[test]
    fn a_store_gives_its_extent_and_a_load_nothing() {
        let (store, load) = ([0x89, 0x48, 0x04], [0x8b, 0x48, 0x04]);
        assert_eq!(
            access(&store, &[], &[(RAX, 0x5000)]),
            Access::Store(0x5004..0x5008)
        );
        assert_eq!(access(&load, &[], &[(RAX, 0x5000)]), Access::Load);
    }

    #[test]
    fn decoding_may_start_inside_an_instruction() {
        // The end of a `movabs`, then `push %rbp`, `mov %rsp,%rbp` and `mov %rcx,(%rax)`.
        let code = [0x06, 0x07, 0x55, 0x48, 0x89, 0xe5, 0x48, 0x89, 0x08];
        assert_eq!(access(&code, &[], &[(RAX, 0x5000)]), Access::Store(WATCHED));
    }

    #[test]
    fn calls_and_pushes_store_but_returns_and_pops_do_not() {
        let (push, pop, ret, call) = ([0x55], [0x5d], [0xc3], [0xe8, 0, 0, 0, 0]);
        assert_eq!(access(&push, &[], &[(RSP, 0x5000)]), Access::Store(WATCHED));
        assert_eq!(
            access(&ret, &push, &[(RSP, 0x5000)]),
            Access::Store(WATCHED)
        );
        assert_eq!(access(&pop, &[], &[(RSP, 0x5008)]), Access::Load);
        assert_eq!(access(&call, &[], &[(RSP, 0x5008)]), Access::Load);
        let load_from_top = [0x48, 0x8b, 0x04, 0x24];
        assert_eq!(access(&load_from_top, &[], &[(RSP, 0x5000)]), Access::Load);
    }

    #[test]
    fn a_string_copy_stores_only_to_its_destination() {
        let (nop, copy) = ([0x90], [0xf3, 0xa4]);
        let into = [(RSI, 0x9003), (RDI, 0x5003)];
        assert_eq!(access(&nop, &copy, &into), Access::Store(0x5000..0x5003));
        assert_eq!(access(&copy, &nop, &into), Access::Store(0x5000..0x5003));
        assert_eq!(
            access(&nop, &copy, &[(RSI, 0x5003), (RDI, 0x5103)]),
            Access::Load
        );
    }

    #[test]
    fn a_store_that_loses_its_address_is_taken_to_be_the_watched_one() {
        let exchange = [0x48, 0x87, 0x00];
        assert_eq!(access(&exchange, &[], &[(RAX, 7)]), Access::Store(WATCHED));
    }
}
