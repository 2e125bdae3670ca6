//! Prepares a program that was just loaded.

use rootward_tracee::{Gadget, INT3, Tracee};
use std::io;

const USER_64_BIT_CODE: u64 = 0x33;

/// A breakpoint at the program's entry. The dynamic loader runs up to it unrecorded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub address: u64,
    original: u8,
}

impl Entry {
    /// Takes the breakpoint away from a thread that has hit it.
    pub(super) fn remove(self, tracee: Tracee) -> io::Result<()> {
        tracee.patch([(self.address, &[self.original][..])])?;
        let mut registers = tracee.registers()?;
        registers.rip = self.address;
        tracee.jump(&registers)
    }
}

/// Hides the vDSO, so that reading the clock is a system call, and breaks at the entry.
/// Gives nothing for a program that cannot be recorded.
pub(super) fn prepare(tracee: Tracee) -> io::Result<Option<(Gadget, Entry)>> {
    let registers = tracee.registers()?;
    if registers.cs != USER_64_BIT_CODE {
        return Ok(None);
    }
    let arguments = tracee.word(registers.rsp)?;
    let mut at = registers.rsp + 8 * (arguments + 2);
    while tracee.word(at)? != 0 {
        at += 8;
    }
    let (mut vdso, mut entry) = (None, None);
    for at in (at + 8..).step_by(16) {
        match tracee.word(at)? {
            libc::AT_NULL => break,
            libc::AT_ENTRY => entry = Some(tracee.word(at + 8)?),
            libc::AT_SYSINFO_EHDR => {
                vdso = Some(tracee.word(at + 8)?);
                tracee.write(at, &libc::AT_IGNORE.to_le_bytes())?;
            }
            _ => {}
        }
    }
    let (Some(vdso), Some(address)) = (vdso, entry) else {
        return Ok(None);
    };
    let Some(&original) = tracee.bytes(address, 1)?.first() else {
        return Ok(None);
    };
    tracee.patch([(address, &[INT3][..])])?;
    Ok(Some((
        Gadget::install(tracee, vdso)?,
        Entry { address, original },
    )))
}
