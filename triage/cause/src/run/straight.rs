//! Works out what a register or memory held earlier in straight code, which saves a search.

use super::{Point, Run};
use crate::x86::{Formula, Instruction, MemoryOperand, Operand, Reg, WORD, signed, truncate};

/// How far back from the anchor the code is read.
const MOST_INSTRUCTIONS: usize = 48;
/// How many registers are worked out for one answer.
const MOST_DEDUCTIONS: u32 = 64;

/// The only way to a point's anchor. A place on it is the index of the instruction that runs next.
pub(super) struct Straight<'r, 'a> {
    run: &'r mut Run<'a>,
    anchor: Point,
    code: Vec<Instruction>,
    deductions: u32,
}

impl<'r, 'a> Straight<'r, 'a> {
    /// Also gives the place of the point.
    pub(super) fn through(run: &'r mut Run<'a>, at: Point) -> Option<(Self, usize)> {
        let anchor = run.point(at.anchor);
        let graph = run.graph(anchor.pc)?;
        let last = match at.ends_in_hit() {
            true => graph.ending_at(anchor.pc),
            false => graph.only_predecessor(anchor.pc),
        };
        let mut code: Vec<_> =
            std::iter::successors(last, |it| graph.only_predecessor(it.address()))
                .take_while(|it| !it.is_call() && !it.is_repeated())
                .take(MOST_INSTRUCTIONS)
                .collect();
        let after = code.iter().position(|it| it.address() == at.pc)?;
        code.reverse();
        let place = code.len() - 1 - after;
        let straight = Self {
            run,
            anchor,
            code,
            deductions: 0,
        };
        Some((straight, place))
    }

    /// The low `size` bytes of a register.
    pub(super) fn register(&mut self, place: usize, reg: Reg, size: u8) -> Option<u64> {
        let changes = |it: &Instruction| it.changes.contains(reg);
        let Some(next) = self.code[place..].iter().position(changes) else {
            let kept = reg.value(&self.run.anchor_registers(self.anchor));
            return kept.map(|number| truncate(number, size));
        };
        self.deductions += 1;
        if self.deductions > MOST_DEDUCTIONS || reg == Reg::FLAGS {
            return None;
        }
        let previous = self.code[..place].iter().rposition(changes);
        let number = (self.by_later_use(place, place + next, reg, size))
            .or_else(|| self.result(previous?, size))?;
        Some(truncate(number, size))
    }

    /// From a copy of the register, or from the sum that replaces it, if those last to the anchor.
    fn by_later_use(&mut self, place: usize, change: usize, reg: Reg, size: u8) -> Option<u64> {
        let registers = self.run.anchor_registers(self.anchor);
        let lasting = |from: usize, reg: Reg| {
            let is_kept = self.code[from..].iter().all(|it| !it.changes.contains(reg));
            reg.value(&registers).filter(|_| is_kept)
        };
        (place..=change).find_map(|at| {
            let (result, formula) = self.code[at].formula()?;
            let after = lasting(at + 1, result.reg).filter(|_| result.size >= size)?;
            match formula {
                Formula::Copy(Operand::Register(source))
                | Formula::SignExtend(Operand::Register(source)) => {
                    (source.reg == reg && source.offset == 0 && source.size >= size)
                        .then_some(after)
                }
                Formula::Add(term, factor) if at == change => {
                    let term = match term {
                        Operand::Immediate(number) => number,
                        Operand::Register(term) if term.offset == 0 => lasting(at, term.reg)?,
                        _ => return None,
                    };
                    Some(after.wrapping_sub(term.wrapping_mul(factor as u64)))
                }
                _ => None,
            }
        })
    }

    /// The low `size` bytes of the register that an instruction sets.
    fn result(&mut self, place: usize, size: u8) -> Option<u64> {
        let (result, formula) = self.code[place].formula()?;
        // Setting four bytes clears the rest, and setting fewer does not.
        if result.size < size.min(4) {
            return None;
        }
        let size = size.min(result.size);
        let number = match formula {
            Formula::Copy(source) => self.operand(place, source, size)?,
            Formula::SignExtend(source) => {
                signed(self.operand(place, source, size)?, source.size()) as u64
            }
            Formula::Address(memory) => self.address(place, &memory)?,
            Formula::Add(term, factor) => {
                let term = self.operand(place, term, size)?.wrapping_mul(factor as u64);
                self.register(place, result.reg, size)?.wrapping_add(term)
            }
            Formula::Multiply(left, right) => {
                let left = self.operand(place, left, size)?;
                left.wrapping_mul(self.operand(place, right, size)?)
            }
            Formula::Mask(left, right) => {
                self.operand(place, left, size)? & self.operand(place, right, size)?
            }
        };
        Some(truncate(number, size))
    }

    fn operand(&mut self, place: usize, operand: Operand, size: u8) -> Option<u64> {
        let size = size.min(operand.size());
        match operand {
            Operand::Immediate(number) => Some(number),
            Operand::Register(slice) => {
                let low = self.register(place, slice.reg, slice.offset + size)?;
                Some(low >> (8 * slice.offset))
            }
            Operand::Memory(memory) => {
                let address = self.address(place, &memory)?;
                self.memory(place, address, size)
            }
        }
    }

    pub(super) fn address(&mut self, place: usize, operand: &MemoryOperand) -> Option<u64> {
        let fs_base = self.run.anchor_registers(self.anchor).fs_base;
        operand.address_with(fs_base, |reg| self.register(place, reg, WORD as u8))
    }

    /// Up to eight bytes, if no later store can have touched them.
    pub(super) fn memory(&mut self, place: usize, address: u64, size: u8) -> Option<u64> {
        for later in place..self.code.len() {
            if self.code[later].stores {
                // The size of a store as large as `xsave`'s is not known.
                let store = self.code[later].store().filter(|it| it.size <= 64)?;
                let start = self.address(later, &store)?;
                let is_apart = address.wrapping_sub(start) >= store.size.into()
                    && start.wrapping_sub(address) >= size.into();
                is_apart.then_some(())?;
            }
        }
        self.run.read(self.anchor, address, size).ok()?
    }
}
