//! What an instruction makes its results from.

use crate::{Instruction, MemoryOperand, Operand, Reg, WORD, signed};
use iced_x86::Mnemonic;

/// Which result of an instruction is asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// What it leaves in this register.
    Register(Reg),
    /// What it stores.
    Memory,
}

/// How a result is made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The operand's bytes, which may be fewer than were asked about.
    Copy(Operand),
    /// The first operand if the instruction's condition holds, else the second.
    Choose(Operand, Operand),
    /// The sum of operands, each with its factor.
    Sum(Vec<(Operand, i64)>),
    /// Any other work on operands.
    Compute(Operation, Vec<Operand>),
    /// From nothing that the program holds.
    Unknown,
}

/// The kinds of work that matter to where a value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A product of two variables.
    Multiply,
    /// The upper half of a product, which is how compilers divide by a constant.
    MultiplyHigh,
    /// A shift to the left, by a variable.
    ShiftLeft,
    /// A division or a shift to the right.
    Divide,
    /// A bitwise and, or a remainder.
    Mask,
    /// A bitwise or.
    Merge,
    /// Keeps all the information: an exclusive or, a complement, a swap of bytes, a conversion.
    Recode,
    /// Sets the flags by how two numbers stand to each other.
    Compare,
    /// Sets the flags by one number, or by some of its bits.
    Test,
    /// Anything else.
    Other,
}

impl Instruction {
    /// How it makes `size` bytes at `offset` of one of its results.
    pub fn effect(&self, destination: Destination, offset: u8, size: u8) -> Effect {
        if destination == Destination::Register(Reg::FLAGS) {
            return self.comparison();
        }
        let effect = self.implicit_effect(destination, offset, size);
        let effect = effect.or_else(|| self.move_effect(destination, offset, size));
        let effect = effect.or_else(|| self.lane_effect(offset, size));
        let effect = effect.or_else(|| self.arithmetic(offset, size));
        effect.unwrap_or_else(|| match self.sources() {
            sources if sources.is_empty() => Effect::Unknown,
            sources => {
                // Most work on vectors keeps to its lane.
                let lane = |operand: Operand| match operand.size() > WORD {
                    true => operand.narrow(offset, size),
                    false => operand,
                };
                Effect::Compute(Operation::Other, sources.into_iter().map(lane).collect())
            }
        })
    }

    /// The operands that are read: with three, the first is only written.
    fn sources(&self) -> Vec<Operand> {
        let skipped = usize::from(self.raw.op_count() > 2);
        self.operands().skip(skipped).collect()
    }

    fn comparison(&self) -> Effect {
        let mut operands = self.sources();
        operands.dedup();
        let operation = match self.raw.mnemonic() {
            Mnemonic::Test | Mnemonic::And | Mnemonic::Or | Mnemonic::Bt => Operation::Test,
            _ if operands.len() < 2 => Operation::Test,
            _ => Operation::Compare,
        };
        Effect::Compute(operation, operands)
    }

    /// Instructions that use registers which they do not name.
    fn implicit_effect(&self, destination: Destination, offset: u8, size: u8) -> Option<Effect> {
        use Mnemonic as M;
        let copy = |operand: Operand| Effect::Copy(operand.narrow(offset, size));
        let top = |base| Operand::Memory(MemoryOperand::through(base, 0, 8));
        let accumulator = |size| Operand::Register(Reg::RESULT.low(size));
        let upper = destination == Destination::Register(Reg::SECOND_RESULT);
        if let Destination::Register(reg) = destination
            && self.raw.is_string_instruction()
            && reg != Reg::RESULT
        {
            return Some(Effect::Sum(vec![(Operand::Register(reg.whole()), 1)]));
        }
        Some(match self.raw.mnemonic() {
            M::Push => copy(self.operand(0)?),
            M::Pop => copy(top(Reg::STACK)),
            M::Leave => copy(top(Reg::FRAME)),
            M::Call => Effect::Copy(Operand::Immediate(self.end())),
            M::Cdqe | M::Cdq => Effect::Copy(accumulator(4)),
            M::Cwde | M::Cwd => Effect::Copy(accumulator(2)),
            M::Cbw => Effect::Copy(accumulator(1)),
            M::Cqo => Effect::Copy(accumulator(8)),
            M::Mul | M::Imul | M::Div | M::Idiv if self.raw.op_count() == 1 => {
                let operand = self.operand(0)?;
                let operation = match (self.divisor(), upper) {
                    (None, false) => Operation::Multiply,
                    (Some(_), true) => Operation::Mask,
                    (None, true) => Operation::MultiplyHigh,
                    (Some(_), false) => Operation::Divide,
                };
                Effect::Compute(operation, vec![accumulator(operand.size()), operand])
            }
            M::Syscall | M::Rdtsc | M::Rdtscp | M::Cpuid | M::Rdrand => Effect::Unknown,
            _ => return None,
        })
    }

    fn move_effect(&self, destination: Destination, offset: u8, size: u8) -> Option<Effect> {
        use Mnemonic as M;
        let (first, second) = (self.operand(0)?, self.operand(1));
        let conditional = self.relation().is_some();
        let Some(second) = second else {
            return conditional.then(|| Effect::Copy(Operand::Register(Reg::FLAGS.whole())));
        };
        let offset = match first {
            Operand::Register(slice) => offset.saturating_sub(slice.offset),
            _ => offset,
        };
        let size = size.min(first.size());
        let part = |source: Operand| match offset < source.size().min(first.size()) {
            true => source.narrow(offset, size),
            false => Operand::Immediate(0),
        };
        let is_first = match (first, destination) {
            (Operand::Register(slice), Destination::Register(reg)) => slice.reg == reg,
            (Operand::Memory(_), Destination::Memory) => true,
            _ => false,
        };
        Some(Effect::Copy(match self.raw.mnemonic() {
            _ if conditional => return Some(Effect::Choose(part(second), part(first))),
            M::Xchg | M::Xadd if !is_first => part(first),
            M::Cmpxchg if !is_first => part(first),
            M::Movsx | M::Movsxd if offset >= second.size() => second,
            M::Movd | M::Vmovd => part(second.narrow(0, 4)),
            M::Movq | M::Vmovq => part(second.narrow(0, 8)),
            M::Mov | M::Movzx | M::Movsx | M::Movsxd | M::Xchg | M::Cmpxchg | M::Movnti => {
                part(second)
            }
            M::Movsb | M::Movsw | M::Movsd | M::Movsq | M::Movss => part(second),
            M::Stosb | M::Stosw | M::Stosd | M::Stosq => part(second),
            M::Movaps | M::Movups | M::Movapd | M::Movupd | M::Movdqa | M::Movdqu => part(second),
            M::Vmovaps | M::Vmovups | M::Vmovapd | M::Vmovupd | M::Vmovdqa | M::Vmovdqu => {
                part(second)
            }
            M::Vmovdqa32 | M::Vmovdqa64 | M::Vmovdqu8 | M::Vmovdqu32 | M::Vmovdqu64 => part(second),
            M::Lddqu | M::Movntdq | M::Movntps | M::Vmovntdq => part(second),
            M::Vmovsd | M::Vmovss => part(self.operands().last()?),
            _ => return None,
        }))
    }

    /// Instructions that move lanes of vectors about, which is how optimisers copy pairs of fields.
    fn lane_effect(&self, offset: u8, size: u8) -> Option<Effect> {
        use Mnemonic as M;
        let mut operands: Vec<_> = self.operands().collect();
        let selector = match operands.last()? {
            &Operand::Immediate(selector) => operands.pop().map(|_| selector as u8),
            _ => None,
        };
        let &[.., left, right] = operands.as_slice() else {
            return None;
        };
        let halves = |low: (Operand, u8), high: (Operand, u8)| {
            let (source, start) = if offset % 16 < 8 { low } else { high };
            source.narrow(start + offset / 16 * 16 + offset % 8, size.min(8))
        };
        let insert = |width: u8| {
            let lane = selector? % (left.size() / width).max(1);
            Some(match offset / width == lane {
                true => right.narrow(offset % width, size.min(width)),
                false => left.narrow(offset, size),
            })
        };
        let extract = |width: u8| {
            let lane = selector? % (right.size() / width).max(1);
            Some(right.narrow(lane * width + offset % width, size.min(width)))
        };
        let repeat = |width: u8| right.narrow(offset % width, size.min(width));
        let to_memory = matches!(left, Operand::Memory(_));
        Some(Effect::Copy(match self.raw.mnemonic() {
            M::Movhps | M::Movhpd | M::Vmovhps if to_memory => right.narrow(8 + offset % 8, size),
            M::Movlps | M::Movlpd | M::Vmovlps => halves((right, 0), (left, 8)),
            M::Movhps | M::Movhpd | M::Vmovhps | M::Movlhps | M::Vmovlhps => {
                halves((left, 0), (right, 0))
            }
            M::Punpcklqdq | M::Vpunpcklqdq | M::Unpcklpd => halves((left, 0), (right, 0)),
            M::Punpckhqdq | M::Vpunpckhqdq | M::Unpckhpd => halves((left, 8), (right, 8)),
            M::Movhlps => halves((right, 8), (left, 8)),
            M::Shufpd => halves((left, (selector? & 1) * 8), (right, (selector? & 2) * 4)),
            M::Punpckldq | M::Vpunpckldq | M::Unpcklps => {
                let source = if offset % 8 < 4 { left } else { right };
                source.narrow(offset % 16 / 8 * 4 + offset % 4, size.min(4))
            }
            M::Pshufd | M::Vpshufd => {
                let lane = selector? >> (offset % 16 / 4 * 2) & 3;
                right.narrow(offset / 16 * 16 + lane * 4 + offset % 4, size)
            }
            M::Pinsrq | M::Vpinsrq => insert(8)?,
            M::Pinsrd | M::Vpinsrd => insert(4)?,
            M::Pinsrw | M::Vpinsrw => insert(2)?,
            M::Vinserti128 | M::Vinsertf128 => insert(16)?,
            M::Pextrq | M::Vpextrq => extract(8)?,
            M::Pextrd | M::Vpextrd => extract(4)?,
            M::Pextrw | M::Vpextrw => extract(2)?,
            M::Vextracti128 | M::Vextractf128 => extract(16)?,
            M::Movddup | M::Vmovddup | M::Vpbroadcastq | M::Vbroadcastsd => repeat(8),
            M::Vpbroadcastd | M::Vbroadcastss => repeat(4),
            M::Vpbroadcastb => repeat(1),
            _ => return None,
        }))
    }

    fn arithmetic(&self, offset: u8, size: u8) -> Option<Effect> {
        use Mnemonic as M;
        let sources = self.sources();
        let width = self.operand(0)?.size();
        let (first, last) = (*sources.first()?, *sources.last()?);
        let same = sources.len() == 2 && first == last;
        let constant = match last {
            Operand::Immediate(number) => Some(signed(number, width)),
            _ => None,
        };
        let one = Operand::Immediate(1);
        let lane = |operand: Operand| operand.narrow(offset, size);
        let compute = |operation| Effect::Compute(operation, sources.clone());
        let sum = |factor: i64| match constant {
            Some(number) => Effect::Sum(vec![
                (first, 1),
                (Operand::Immediate(number as u64), factor),
            ]),
            None => Effect::Sum(vec![(first, 1), (last, factor)]),
        };
        Some(match self.raw.mnemonic() {
            M::Xor | M::Sub | M::Pxor | M::Xorps | M::Xorpd | M::Vpxor | M::Vxorps | M::Vpxord
                if same =>
            {
                Effect::Copy(Operand::Immediate(0))
            }
            M::Pcmpeqd | M::Vpcmpeqd if same => {
                Effect::Copy(Operand::Immediate(u64::MAX).narrow(0, size))
            }
            M::And if constant == Some(0) => Effect::Copy(Operand::Immediate(0)),
            M::Or if constant == Some(-1) => {
                Effect::Copy(Operand::Immediate(u64::MAX).narrow(0, size))
            }
            M::Sbb if same => Effect::Copy(Operand::Register(Reg::FLAGS.whole())),
            M::Lea => address_sum(self.bracketed()?, width),
            M::Add if same => Effect::Sum(vec![(first, 2)]),
            M::Add | M::Adc | M::Xadd => sum(1),
            M::Sub | M::Sbb => sum(-1),
            M::Paddq | M::Paddd | M::Vpaddq | M::Vpaddd => {
                Effect::Sum(vec![(lane(first), 1), (lane(last), 1)])
            }
            M::Inc => Effect::Sum(vec![(first, 1), (one, 1)]),
            M::Dec => Effect::Sum(vec![(first, 1), (one, -1)]),
            M::Neg => Effect::Sum(vec![(first, -1)]),
            M::Imul => match constant {
                Some(factor) => Effect::Sum(vec![(first, factor)]),
                None => compute(Operation::Multiply),
            },
            M::Shl | M::Sal | M::Shlx => match constant {
                Some(bits) => Effect::Sum(vec![(first, 1 << (bits & 63))]),
                None => compute(Operation::ShiftLeft),
            },
            M::Shr | M::Sar | M::Shrx | M::Sarx => compute(Operation::Divide),
            M::Psubq | M::Psubd | M::Vpsubq | M::Vpsubd => {
                Effect::Sum(vec![(lane(first), 1), (lane(last), -1)])
            }
            M::And => match constant {
                Some(mask) => Effect::Compute(
                    Operation::Mask,
                    vec![first, Operand::Immediate(mask as u64)],
                ),
                None => compute(Operation::Mask),
            },
            M::Or => compute(Operation::Merge),
            M::Xor | M::Not | M::Bswap | M::Rol | M::Ror => compute(Operation::Recode),
            M::Pshufb | M::Vpshufb => Effect::Compute(Operation::Recode, vec![lane(first)]),
            M::Pshuflw
            | M::Pshufhw
            | M::Pslld
            | M::Psrld
            | M::Psrad
            | M::Psllw
            | M::Psrlw
            | M::Psllq
            | M::Psrlq => Effect::Compute(Operation::Recode, vec![lane(first)]),
            M::Movbe
            | M::Cvtsi2sd
            | M::Cvtsi2ss
            | M::Cvttsd2si
            | M::Cvttss2si
            | M::Cvtss2sd
            | M::Cvtsd2ss => Effect::Compute(Operation::Recode, vec![last]),
            M::Bsf | M::Bsr | M::Tzcnt | M::Lzcnt | M::Popcnt | M::Pmovmskb | M::Vpmovmskb => {
                Effect::Compute(Operation::Other, vec![last])
            }
            _ => return None,
        })
    }
}

fn address_sum(memory: MemoryOperand, width: u8) -> Effect {
    let term = |reg: Reg, factor| (Operand::Register(reg.low(width)), factor);
    let scale = i64::from(memory.scale);
    let mut terms = match (memory.base, memory.index) {
        (None, None) => return Effect::Copy(Operand::Immediate(memory.displacement)),
        (Some(base), Some(index)) if base == index => vec![term(base, scale + 1)],
        (Some(base), Some(index)) => vec![term(base, 1), term(index, scale)],
        (Some(base), None) => vec![term(base, 1)],
        (None, Some(index)) => vec![term(index, scale)],
    };
    terms.push((Operand::Immediate(memory.displacement), 1));
    Effect::Sum(terms)
}
