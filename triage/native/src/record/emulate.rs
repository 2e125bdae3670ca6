//! Instructions whose results differ from run to run. They are made to fault, and answered here.

use rootward_tracee::{ARCH_SET_CPUID, Gadget, RawRegisters, Tracee, sys};
use std::io;

const RDRAND: u32 = 1 << 30;
const RDSEED: u32 = 1 << 18;
const TRANSACTIONS: u32 = 1 << 4 | 1 << 11;
const RDPID: u32 = 1 << 22;

/// Makes `cpuid` fault, on the processors that can. The runner has done so for `rdtsc`.
pub(super) fn trap_cpuid(tracee: Tracee, gadget: Gadget) -> io::Result<()> {
    let registers = tracee.registers()?;
    let _ = gadget.call(
        tracee,
        &registers,
        libc::SYS_arch_prctl,
        &[ARCH_SET_CPUID, 0],
    );
    tracee.set_registers(&registers)
}

/// An instruction that was answered.
pub(super) struct Answer {
    pub registers: RawRegisters,
    pub reads_time: bool,
}

/// Runs the instruction at the program counter, if it is one of those that were made to fault.
pub(super) fn answer(tracee: Tracee, mut registers: RawRegisters) -> io::Result<Option<Answer>> {
    let (length, reads_time) = match tracee.bytes(registers.rip, 3)?[..] {
        [0x0f, 0x31, ..] => (2, true),
        [0x0f, 0x01, 0xf9] => {
            registers.rcx = 0;
            (3, true)
        }
        [0x0f, 0xa2, ..] => (2, false),
        _ => return Ok(None),
    };
    if reads_time {
        let now = sys::time_stamp();
        (registers.rax, registers.rdx) = (now & 0xffff_ffff, now >> 32);
    } else {
        let leaf = (registers.rax as u32, registers.rcx as u32);
        let [eax, mut ebx, mut ecx, edx] = sys::cpuid(leaf.0, leaf.1);
        // These cannot be trapped, so the program is told to do without them.
        match leaf {
            (1, _) => ecx &= !RDRAND,
            (7, 0) => (ebx, ecx) = (ebx & !(RDSEED | TRANSACTIONS), ecx & !RDPID),
            _ => {}
        }
        [registers.rax, registers.rbx, registers.rcx, registers.rdx] =
            [eax, ebx, ecx, edx].map(u64::from);
    }
    registers.rip += length;
    Ok(Some(Answer {
        registers,
        reads_time,
    }))
}
