//! What a copy does at an event of the log.

use crate::log::{Change, Event, Trigger};
use rootward_timeline::Error;
use rootward_tracee::{Gadget, RawRegisters, Tracee, program_registers};
use std::io;
use std::os::unix::ffi::OsStrExt;

/// Whether a copy at the instruction of a waiting loop is caught in it as the recorded thread was.
pub(super) fn is_spinning(tracee: Tracee, event: &Event) -> io::Result<bool> {
    let Trigger::Spin(spin) = &event.trigger else {
        return Ok(false);
    };
    let (recorded, found) = (
        event.registers.general,
        program_registers(&tracee.registers()?).general,
    );
    let mut is_same = (0..recorded.len()).all(|at| !spin.steady[at] || recorded[at] == found[at]);
    for (address, bytes) in &spin.inputs {
        is_same = is_same && tracee.bytes(*address, bytes.len() as u64)? == *bytes;
    }
    Ok(is_same)
}

/// Gives a copy the outcome of an event.
pub(super) fn apply(event: &Event, tracee: Tracee, gadget: Gadget) -> Result<(), Error> {
    let registers: &RawRegisters = &event.next.registers;
    let call = |number, arguments: &[u64]| gadget.call(tracee, registers, number, arguments);
    for change in &event.changes {
        match change {
            Change::Bytes { address, bytes } => tracee.write(*address, bytes)?,
            Change::Call {
                number,
                arguments,
                result,
            } => {
                if call(*number, arguments)? != *result {
                    return Err(Error::Diverged("its memory is laid out differently".into()));
                }
            }
            Change::MapFile { path, arguments } => {
                let name = gadget.stage(tracee, &[path.as_os_str().as_bytes(), b"\0"].concat())?;
                let mut arguments = *arguments;
                arguments[4] = call(libc::SYS_open, &[name, libc::O_RDONLY as u64])?;
                call(libc::SYS_mmap, &arguments)?;
                call(libc::SYS_close, &arguments[4..5])?;
            }
        }
    }
    if let Some(vectors) = &event.next.vectors {
        tracee.set_vector_state(vectors)?;
    }
    Ok(tracee.jump(registers)?)
}
