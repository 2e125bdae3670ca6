//! Instructions with a `rep` prefix, within which a thread can stop.

use iced_x86::{Decoder, DecoderOptions, Instruction};
use rootward_tracee::Tracee;
use rootward_x86::LONGEST_INSTRUCTION;
use rootward_x86::raw::is_repeated;
use std::io;

/// Whether it is one such as `rep movsb`, all of whose turns count as one step.
pub(crate) fn is_at_repeated_instruction(tracee: Tracee, pc: u64) -> io::Result<bool> {
    Ok(is_repeated(&decode(tracee, pc)?))
}

pub(crate) fn decode(tracee: Tracee, pc: u64) -> io::Result<Instruction> {
    let code = tracee.bytes(pc, LONGEST_INSTRUCTION as u64)?;
    Ok(Decoder::with_ip(64, &code, pc, DecoderOptions::NONE).decode())
}
