//! The instruction set and calling convention. Nothing outside this module knows a mnemonic.

mod effect;
mod formula;
mod instruction;
mod operand;

pub use effect::{Destination, Effect, Operation};
pub use formula::Formula;
pub use instruction::{Flow, Instruction, Target, decode};
pub use operand::{MemoryOperand, Operand, Reg, RegSet, Slice};

/// The size of a pointer, in bytes.
pub const WORD: u64 = 8;

/// How far below the stack pointer a function may keep its locals.
pub const RED_ZONE: u64 = 128;

pub const LONGEST_INSTRUCTION: usize = 15;

/// The low `size` bytes of a number.
pub fn truncate(number: u64, size: u8) -> u64 {
    match size {
        0..8 => number & ((1 << (8 * size)) - 1),
        _ => number,
    }
}

/// The low `size` bytes of a number, read as signed.
pub fn signed(number: u64, size: u8) -> i64 {
    let unused = 64 - 8 * u32::from(size.clamp(1, 8));
    (number << unused) as i64 >> unused
}

/// The carry, zero, sign and overflow flags that `cmp` would leave.
pub fn flags_of_comparing(left: u64, right: u64, size: u8) -> u64 {
    let difference = signed(left.wrapping_sub(right), size);
    let exact = i128::from(signed(left, size)) - i128::from(signed(right, size));
    let carry = truncate(left, size) < truncate(right, size);
    let flags = [
        (carry, 0),
        (difference == 0, 6),
        (difference < 0, 7),
        (exact != difference.into(), 11),
    ];
    flags
        .iter()
        .map(|&(is_set, bit)| u64::from(is_set) << bit)
        .sum()
}

#[cfg(test)]
mod tests;
