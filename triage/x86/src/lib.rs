//! The instruction set and the calling convention. The analysis knows no mnemonic but through this.
//!
//! [`decode`] gives an [`Instruction`], which says what it reads, writes and decides. To a rule,
//! `add eax, [rbx + 8]` is a sum of a register and a load, whose address is `rbx` plus a constant.
//! A [`Detour`] is the code that tests a guard in a running program.

mod detour;
mod effect;
mod instruction;
mod operand;
pub mod raw;

pub use detour::{Detour, Test, Watched};
pub use effect::{Destination, Effect, Operation};
pub use instruction::{Flow, Instruction, Relation, Target, decode};
pub use operand::{MemoryOperand, Operand, Reg, RegSet, Slice};

/// The size of a pointer, in bytes.
pub const WORD: u8 = 8;

/// How far below the stack pointer a function may keep its locals.
pub const RED_ZONE: u64 = 128;

/// The most bytes that one instruction takes.
pub const LONGEST_INSTRUCTION: usize = 15;

/// The length of `syscall`.
pub const SYSCALL_LENGTH: u64 = 2;

/// The opcode of a jump with a distance of four bytes.
pub const JUMP: u8 = 0xe9;

/// The breakpoint instruction.
pub const INT3: u8 = 0xcc;

/// The number of the check, if `code` starts with the `ud1 N(%eax), %eax` that clang traps with.
pub fn sanitizer_trap(code: &[u8]) -> Option<u8> {
    match code.strip_prefix(&[0x67, 0x0f, 0xb9])? {
        [0x00, ..] => Some(0),
        [0x40, number, ..] | [0x80, number, 0, 0, 0, ..] => Some(*number),
        _ => None,
    }
}

/// The low `size` bytes of a number.
#[inline]
pub fn truncate(number: u64, size: u8) -> u64 {
    match size {
        0..8 => number & ((1 << (8 * size)) - 1),
        _ => number,
    }
}

/// The low `size` bytes of a number, read as signed.
#[inline]
pub fn signed(number: u64, size: u8) -> i64 {
    let unused = 64 - 8 * u32::from(size.clamp(1, 8));
    (number << unused) as i64 >> unused
}

/// A number as its program most likely means it, where no type says: `0xffff_fffe` in four bytes is
/// -2, but `0x9000_0000` is a large count, and so is `0xfe` in one byte.
#[inline]
pub fn likely_meaning(number: u64, size: u8) -> i64 {
    let number = number & u64::MAX >> (64 - 8 * u32::from(size.clamp(1, 8)));
    let is_negative = size == 4 && number >> 24 == 0xff;
    number as i64 - (i64::from(is_negative) << 32)
}

#[cfg(test)]
mod tests;
