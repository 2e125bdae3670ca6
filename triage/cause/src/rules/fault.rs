//! Finds the bad access behind a fault or a sanitizer's report.

use super::reach::Reach;
use super::{damage, pointer};
use crate::library::Role;
use crate::run::{Call, NULL_PAGES, Origin, Point, Run, Value};
use crate::story::Verdict;
use crate::x86::{self, Flow, Instruction, MemoryOperand, Operation, Reg, Target, WORD};
use crate::{Access, Result, Untraced};
use libc::{SI_KERNEL, SIGBUS, SIGSEGV};
use rootward_timeline::{End, Registers, Timeline};

/// Where AddressSanitizer keeps its shadow memory on x86-64.
const SHADOW_OFFSET: u64 = 0x7fff_8000;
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
pub fn exhausted_stack(timeline: &dyn Timeline) -> bool {
    let (end, how) = timeline.end();
    let Some(address) = reported_address(how) else {
        return false;
    };
    let sp = timeline.registers(end).sp();
    let mut usable = timeline
        .mappings()
        .iter()
        .filter(|mapping| mapping.writable);
    let is_sp_usable = usable.any(|mapping| mapping.range.contains(&sp));
    // Either a push went just past the stack's end, or a large frame moved the pointer itself there.
    let is_near = address >= sp.saturating_sub(BELOW_STACK_POINTER).max(NULL_PAGES);
    is_near && (address < sp || (!is_sp_usable && address - sp < LARGEST_FRAME))
}

/// What the last instruction of a run that ended in a fault tried to do, and at which address.
pub fn faulting_access(timeline: &mut dyn Timeline) -> Option<(Access, u64)> {
    let (end, how) = timeline.end();
    let (registers, reported) = (timeline.registers(end), reported_address(how));
    if reported == Some(registers.pc) {
        return Some((Access::Execute, registers.pc));
    }
    let mut code = [0; x86::LONGEST_INSTRUCTION];
    let length = timeline.read(end, registers.pc, &mut code).ok()?;
    let instruction = x86::decode(code.get(..length)?, registers.pc).next()?;
    if let Some((_, address, access)) = faulting_operand(&instruction, &registers, reported) {
        return Some((access, address));
    }
    let target = match instruction.jump_operand()? {
        x86::Operand::Register(slice) => slice.reg.value(&registers)?,
        x86::Operand::Memory(operand) => {
            let mut word = [0; WORD as usize];
            timeline
                .read(end, operand.address(&registers)?, &mut word)
                .ok()?;
            u64::from_le_bytes(word)
        }
        x86::Operand::Immediate(_) => return None,
    };
    Some((Access::Execute, target))
}

/// There is none if a jump faulted on its target.
fn faulting_operand(
    instruction: &Instruction,
    registers: &Registers,
    reported: Option<u64>,
) -> Option<(MemoryOperand, u64, Access)> {
    let accesses = instruction
        .accesses()
        .into_iter()
        .filter_map(|(operand, is_write)| {
            Some((
                operand,
                operand.address(registers)?,
                if is_write {
                    Access::Write
                } else {
                    Access::Read
                },
            ))
        });
    match reported {
        Some(reported) => accesses.min_by_key(|&(_, address, _)| address.abs_diff(reported)),
        None if instruction.jump_operand().is_some() => accesses
            .into_iter()
            .find(|&(_, address, _)| address >> 47 != 0),
        None => accesses.max_by_key(|&(_, address, _)| address >> 47),
    }
}

pub fn explain(run: &mut Run<'_>, end: Point) -> Result<Verdict> {
    let reported = reported_address(run.end().1);
    if reported == Some(end.pc) {
        return wild_jump(run, end);
    }
    let instruction = run.instruction(end.pc)?;
    let Some((operand, address, access)) =
        faulting_operand(&instruction, &run.anchor_registers(end), reported)
    else {
        return jump(run, end);
    };
    let reach = match run.library_call(end)? {
        Some(call) if call.role().is_some_and(Role::manages_heap) => {
            return damage::fault_in_allocator(run, &call, end, &operand);
        }
        Some(call) if call.role().is_some() => {
            Reach::within_call(run, &call, reported, access == Access::Write)?
        }
        _ => shadowed(run, end, &operand)?,
    };
    // A repeated instruction is judged by the registers that it started with.
    let start = if instruction.is_repeated() {
        end.before(&instruction)
    } else {
        end
    };
    let reach =
        reach.unwrap_or_else(|| Reach::by_instruction(run, start, operand, address, access));
    conclude(run, &reach)
}

/// The access that AddressSanitizer or a fortified function refused.
pub fn reported(run: &mut Run<'_>, call: Call) -> Result<Verdict> {
    let bad = run.report.and_then(|report| report.access);
    let is_write = bad.is_none_or(|bad| bad.write);
    let reach = match call.role() {
        Some(Role::Report) => {
            let pointer = call.argument(Reg::ARGUMENTS[0]);
            let address = bad.map(|bad| bad.address).or(run.number(&pointer)?);
            let access = if is_write {
                Access::Write
            } else {
                Access::Read
            };
            address.map(|address| Reach::through(pointer, address, access))
        }
        _ => Reach::within_call(run, &call, bad.map(|bad| bad.address), is_write)?,
    };
    conclude(
        run,
        &reach.ok_or(Untraced::Lost(
            "the reported address is in no argument of the call",
        ))?,
    )
}

/// A copy whose length is far too large covers its own source, and that is what ASan then reports.
pub fn overlap(run: &mut Run<'_>, end: Point) -> Result<Verdict> {
    let lost = || Untraced::Lost("the sanitizer alone can see this fault");
    let call = run.library_call(end)?.ok_or_else(lost)?;
    let reach = Reach::within_call(run, &call, None, true)?.ok_or_else(lost)?;
    let root = reach.provenance(run)?.root;
    match run.object(&root, call.at)?.extent {
        Some(extent) if !extent.contains(&reach.address) => conclude(run, &reach),
        _ => Err(lost()),
    }
}

fn conclude(run: &mut Run<'_>, reach: &Reach) -> Result<Verdict> {
    let mut verdict = pointer::explain(run, reach)?;
    verdict.access = verdict.access.max(Some(reach.access));
    Ok(verdict)
}

/// In an ASan build a wild pointer faults earlier, when its shadow is looked up.
fn shadowed(run: &mut Run<'_>, end: Point, operand: &MemoryOperand) -> Result<Option<Reach>> {
    const LONGEST_LOOKUP: usize = 8;
    if run.report.is_none() {
        return Ok(None);
    }
    let mut is_offset = operand.displacement == SHADOW_OFFSET;
    let mut sources: Vec<_> = operand
        .registers()
        .map(|reg| Value::in_register(end, reg.whole()))
        .collect();
    for _ in 0..LONGEST_LOOKUP {
        let Some(value) = sources.pop() else { break };
        if run.number(&value)? == Some(SHADOW_OFFSET) {
            is_offset = true;
            continue;
        }
        let link = run.link(value)?;
        match &link.origin {
            Origin::Computed(Operation::Divide, operands) if is_offset => {
                let pointer = operands.first().copied().unwrap_or(value);
                let address = run.number(&pointer)?.unwrap_or_default();
                return Ok(Some(Reach {
                    at: end,
                    ..Reach::through(pointer, address, Access::Read)
                }));
            }
            Origin::Sum(terms) => {
                is_offset |= terms.iter().any(|(it, _)| it.known == Some(SHADOW_OFFSET))
            }
            Origin::Copy(_) if link.value.address().is_none() || run.is_local(&link.value) => {}
            _ => break,
        }
        sources.extend(link.sources());
    }
    Ok(None)
}

/// The program counter is bad, so the jump that made it so must be found first.
fn wild_jump(run: &mut Run<'_>, end: Point) -> Result<Verdict> {
    let sp = run.anchor_registers(end).sp();
    let popped = sp.wrapping_sub(WORD);
    if let Some(call) = run.physical_call(end, 1)? {
        let last = run.past_tail_calls(call, end, |_, call| call.callee.address == end.pc)?;
        if let Some(last) = last.filter(|last| last.callee.address == end.pc) {
            return jump(run, last.at);
        }
    }
    match run.read(end, popped, WORD as u8)? {
        Some(target) if target == end.pc => {
            damage::return_address(run, Value::in_memory(end, popped, WORD as u8))
        }
        _ => Err(Untraced::Lost(
            "the jump to the bad address left no trace on the stack",
        )),
    }
}

fn jump(run: &mut Run<'_>, at: Point) -> Result<Verdict> {
    let instruction = run.instruction(at.pc)?;
    let operand = instruction.jump_operand().ok_or(Untraced::Lost(
        "the instruction that faulted uses no pointer",
    ))?;
    let target = run.value(at, operand)?;
    match instruction.flow() {
        Flow::Return => damage::return_address(run, target),
        Flow::Call(Target::Direct(_)) => Err(Untraced::Lost("the code itself is damaged")),
        _ => {
            let address = run.number(&target)?.unwrap_or_default();
            conclude(run, &Reach::through(target, address, Access::Execute))
        }
    }
}
