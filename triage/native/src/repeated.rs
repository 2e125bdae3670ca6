//! Instructions with a `rep` prefix, within which a thread can stop.

use iced_x86::{Decoder, DecoderOptions, Instruction};
use rootward_tracee::Tracee;
use std::io;

/// Whether it is one such as `rep movsb`, all of whose turns count as one step.
pub(crate) fn is_at_repeated_instruction(tracee: Tracee, pc: u64) -> io::Result<bool> {
    Ok(is_repeated(&decode(tracee, pc)?))
}

pub(crate) fn decode(tracee: Tracee, pc: u64) -> io::Result<Instruction> {
    let code = tracee.bytes(pc, LONGEST_INSTRUCTION)?;
    Ok(Decoder::with_ip(64, &code, pc, DecoderOptions::NONE).decode())
}

pub(crate) fn is_repeated(instruction: &Instruction) -> bool {
    instruction.is_string_instruction()
        && (instruction.has_rep_prefix() || instruction.has_repne_prefix())
}

pub(crate) const LONGEST_INSTRUCTION: u64 = 15;
