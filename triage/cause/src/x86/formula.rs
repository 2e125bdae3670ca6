//! The exact arithmetic of the commonest instructions. `effect` says only what a result comes from.

use super::{Instruction, MemoryOperand, Operand, Reg, Slice};
use iced_x86::Mnemonic;

/// All that an instruction does to the general registers. No low byte of the result depends on
/// a higher byte of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    /// The operand, with zeros above it.
    Copy(Operand),
    SignExtend(Operand),
    Address(MemoryOperand),
    /// The register's own value, plus the operand times this.
    Add(Operand, i64),
    Multiply(Operand, Operand),
    Mask(Operand, Operand),
}

impl Instruction {
    /// The low part of a general register that it sets, and to what.
    pub fn formula(&self) -> Option<(Slice, Formula)> {
        use Mnemonic as M;
        if self.raw.mnemonic() == M::Cdqe {
            let low = Operand::Register(Reg::RESULT.low(4));
            return Some((Reg::RESULT.whole(), Formula::SignExtend(low)));
        }
        let own @ Operand::Register(result) = self.operand(0)? else {
            return None;
        };
        let source = self.operand(1)?;
        let formula = match (self.raw.mnemonic(), source) {
            (M::Mov | M::Movzx, _) => Formula::Copy(source),
            (M::Movsx | M::Movsxd, _) => Formula::SignExtend(source),
            (M::Lea, Operand::Memory(memory)) if !memory.thread_local => Formula::Address(memory),
            (M::Add, _) => Formula::Add(source, 1),
            (M::Sub, _) => Formula::Add(source, -1),
            (M::Imul, _) => Formula::Multiply(source, self.operand(2).unwrap_or(own)),
            (M::Shl, Operand::Immediate(bits @ 0..32)) => {
                Formula::Multiply(own, Operand::Immediate(1 << bits))
            }
            (M::And, _) => Formula::Mask(own, source),
            _ => return None,
        };
        // Addresses of 32 bits wrap around.
        let has_short_address = [self.raw.memory_base(), self.raw.memory_index()]
            .iter()
            .any(|register| register.is_gpr32());
        (result.offset == 0 && !has_short_address).then_some((result, formula))
    }
}
