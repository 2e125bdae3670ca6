//! What the instruction at which a run faulted was trying to do.

use nix::libc::{SI_KERNEL, SIGBUS, SIGILL, SIGSEGV};
use rootward_finding::{Access, NULL_PAGES};
use rootward_timeline::{End, Timeline};
use rootward_x86::{LONGEST_INSTRUCTION, Operand, decode, sanitizer_trap};

/// How far below the stack pointer a push, a call or a leaf function may reach.
const BELOW_STACK_POINTER: u64 = 4096;
const LARGEST_FRAME: u64 = 1 << 30;

/// The address of a fault. The kernel is not told it when the pointer is not canonical.
fn reported_address(end: End) -> Option<u64> {
    match end {
        End::Signal {
            number: SIGSEGV | SIGBUS,
            code: code @ 1..,
            address,
        } if code != SI_KERNEL => Some(address),
        _ => None,
    }
}

/// Whether the run ended because a stack ran out.
pub(crate) fn exhausted_stack(timeline: &dyn Timeline) -> bool {
    let (end, how) = timeline.end();
    let Some(address) = reported_address(how) else {
        return false;
    };
    let sp = timeline.registers(end).sp();
    let mut usable = timeline.mappings().iter().filter(|it| it.writable);
    let is_sp_usable = usable.any(|mapping| mapping.range.contains(&sp));
    // Either a push went just past the stack's end, or a large frame moved the pointer itself there.
    let is_near = address >= sp.saturating_sub(BELOW_STACK_POINTER).max(NULL_PAGES);
    is_near && (address < sp || (!is_sp_usable && address - sp < LARGEST_FRAME))
}

/// How the last instruction used memory, and at which address.
pub(crate) fn faulting_access(timeline: &mut dyn Timeline) -> Option<(Access, u64)> {
    let (end, how) = timeline.end();
    let (registers, reported) = (timeline.registers(end), reported_address(how));
    if reported == Some(registers.pc) {
        return Some((Access::Execute, registers.pc));
    }
    let instruction = decode(&last_code(timeline)?, registers.pc).next()?;
    let accesses = [
        (Access::Write, instruction.store),
        (Access::Read, instruction.load),
    ];
    let mut accesses = (accesses.into_iter())
        .filter_map(|(access, operand)| Some((access, operand?.address(&registers)?)));
    let faulted = match reported {
        Some(reported) => accesses.min_by_key(|it| it.1.abs_diff(reported)),
        None if instruction.jump_operand().is_some() => accesses.find(|it| it.1 >> 47 != 0),
        None => accesses.rev().max_by_key(|it| it.1 >> 47),
    };
    let target = match (faulted, instruction.jump_operand()) {
        (Some(_), _) | (_, None | Some(Operand::Immediate(_))) => return faulted,
        (_, Some(Operand::Register(slice))) => slice.reg.value(&registers)?,
        (_, Some(Operand::Memory(operand))) => {
            let mut word = [0; 8];
            timeline
                .read(end, operand.address(&registers)?, &mut word)
                .ok()?;
            u64::from_le_bytes(word)
        }
    };
    Some((Access::Execute, target))
}

/// The number of UBSan's check, if the run ended at the trap of one.
pub(crate) fn trapped_check(timeline: &mut dyn Timeline) -> Option<u8> {
    let is_trap = matches!(timeline.end().1, End::Signal { number: SIGILL, .. });
    sanitizer_trap(&is_trap.then(|| last_code(timeline))??)
}

/// The bytes of the instruction at which the run ended.
fn last_code(timeline: &mut dyn Timeline) -> Option<Vec<u8>> {
    let (end, mut code) = (timeline.end().0, [0; LONGEST_INSTRUCTION]);
    let length = timeline.read(end, timeline.registers(end).pc, &mut code);
    Some(code.get(..length.ok()?)?.to_vec())
}
