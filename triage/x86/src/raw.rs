//! What the engines ask of the decoder's own instructions, as they step through a run.

use iced_x86::{Instruction, OpAccess, Register, UsedMemory};
use rootward_timeline::Registers;

/// Whether it is one such as `rep movsb`, within which a thread can stop.
pub fn is_repeated(instruction: &Instruction) -> bool {
    instruction.is_string_instruction()
        && (instruction.has_rep_prefix() || instruction.has_repne_prefix())
}

/// Whether an operand that is used so may change.
pub fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

/// None for a scatter or a gather, whose addresses are in a vector register.
pub fn address_of(memory: &UsedMemory, registers: &Registers) -> Option<u64> {
    memory.virtual_address(0, |register, _, _| match register {
        Register::FS => Some(registers.fs_base),
        _ if register.is_segment_register() => Some(0),
        Register::AL => Some(registers.general[0] & 0xff),
        _ if register.is_gpr() => Some(registers.general[register.full_register().number()]),
        _ => None,
    })
}
