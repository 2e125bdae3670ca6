//! A fork server for a target that has none: the target itself, held before its first instruction.

use rootward_tracee::{RawRegisters, Tracee};
use std::io;

/// Forks each time that it is resumed, and faults if it cannot.
#[rustfmt::skip]
const FORK_LOOP: [u8; 13] = [
    0xb8, libc::SYS_clone as u8, 0, 0, 0, // again: mov eax, SYS_clone
    0x0f, 0x05,                           //        syscall
    0x85, 0xc0,                           //        test eax, eax
    0x79, 0xf5,                           //        jns again
    0x0f, 0x0b,                           //        ud2
];

/// What was replaced in the process, and is given back to each copy.
pub(super) struct Template {
    registers: RawRegisters,
    code: Vec<u8>,
}

impl Template {
    /// Takes over a process that is stopped after its `execve`.
    pub(super) fn install(process: Tracee) -> io::Result<Self> {
        let registers = process.registers()?;
        let code = process.bytes(registers.rip, FORK_LOOP.len() as u64)?;
        process.patch([(registers.rip, &FORK_LOOP[..])])?;
        process.set_registers(&RawRegisters {
            // The copies are Rootward's children, as the process is.
            rdi: (libc::CLONE_PARENT | libc::SIGCHLD) as u64,
            rsi: 0,
            ..registers
        })?;
        Ok(Self { registers, code })
    }

    /// Makes a new copy what the process was after its `execve`.
    pub(super) fn restore(&self, copy: Tracee) -> io::Result<()> {
        copy.patch([(self.registers.rip, &self.code[..])])?;
        copy.set_registers(&self.registers)
    }
}
