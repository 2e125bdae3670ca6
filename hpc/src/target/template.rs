//! A fork server for a target that has none: the target itself, held before its first instruction.

use super::task;
use nix::sys::ptrace;
use nix::unistd::Pid;

/// Forks each time that it is resumed, and faults if it cannot.
#[rustfmt::skip]
const FORK_LOOP: [u8; 16] = [
    0xb8, libc::SYS_clone as u8, 0, 0, 0, // again: mov eax, SYS_clone
    0x0f, 0x05,                           //        syscall
    0x85, 0xc0,                           //        test eax, eax
    0x79, 0xf5,                           //        jns again
    0x0f, 0x0b,                           //        ud2
    0, 0, 0,
];

/// What was replaced in the process, and is given back to each copy.
pub(super) struct Template {
    registers: libc::user_regs_struct,
    code: [u8; 16],
}

impl Template {
    /// Takes over a process that is stopped after its `execve`.
    pub(super) fn install(process: Pid) -> nix::Result<Self> {
        let registers = ptrace::getregs(process)?;
        let code = swap_code(process, registers.rip, FORK_LOOP)?;
        let forking = libc::user_regs_struct {
            // The copies are Rootward's children, as the process is.
            rdi: (libc::CLONE_PARENT | libc::SIGCHLD) as u64,
            rsi: 0,
            ..registers
        };
        ptrace::setregs(process, forking)?;
        Ok(Self { registers, code })
    }

    /// Makes a new copy what the process was after its `execve`.
    pub(super) fn restore(&self, copy: Pid) -> nix::Result<()> {
        swap_code(copy, self.registers.rip, self.code)?;
        ptrace::setregs(copy, self.registers)
    }
}

fn swap_code(process: Pid, address: u64, mut code: [u8; 16]) -> nix::Result<[u8; 16]> {
    for (word, at) in code
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip([address, address + 8])
    {
        *word = task::swap_word(process, at, |_| u64::from_le_bytes(*word))?.to_le_bytes();
    }
    Ok(code)
}
