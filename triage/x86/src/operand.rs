//! Registers, and the operands of instructions.

use iced_x86::Register;
use rootward_timeline::Registers;

/// A whole register: general, vector, or the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(u8);

impl Reg {
    /// Holds a function's result.
    pub const RESULT: Self = Self(0);
    /// Counts the turns of a repeated instruction.
    pub const COUNT: Self = Self(1);
    /// Holds the second half of a result.
    pub const SECOND_RESULT: Self = Self(2);
    /// The stack pointer.
    pub const STACK: Self = Self(4);
    /// The frame pointer, in code that keeps one.
    pub const FRAME: Self = Self(5);
    /// Where a repeated instruction reads.
    pub const SOURCE: Self = Self(6);
    /// Where a repeated instruction writes.
    pub const DESTINATION: Self = Self(7);
    /// The arithmetic flags.
    pub const FLAGS: Self = Self(48);
    /// A call's first six arguments.
    pub const ARGUMENTS: [Self; 6] = [Self(7), Self(6), Self(2), Self(1), Self(8), Self(9)];
    /// A system call's arguments.
    pub const KERNEL_ARGUMENTS: [Self; 6] = [Self(7), Self(6), Self(2), Self(10), Self(8), Self(9)];
    const FIRST_VECTOR: u8 = 16;

    pub(crate) fn of(register: Register) -> Option<Self> {
        let number = || register.full_register().number() as u8;
        if register.is_gpr() {
            Some(Self(number()))
        } else if register.is_vector_register() {
            Some(Self(Self::FIRST_VECTOR + number()))
        } else {
            None
        }
    }

    /// The general registers, in the order of their numbers.
    pub fn general() -> impl DoubleEndedIterator<Item = Self> {
        (0..Self::FIRST_VECTOR).map(Self)
    }

    /// Whether it is one of those.
    pub fn is_general(self) -> bool {
        self.0 < Self::FIRST_VECTOR
    }

    /// A general register's number in instructions, and its index in [`Registers::general`].
    pub fn number(self) -> usize {
        self.0.into()
    }

    /// A general register's value.
    #[inline]
    pub fn value(self, registers: &Registers) -> Option<u64> {
        registers.general.get(self.number()).copied()
    }

    /// Its number in debug info.
    pub fn dwarf_number(self) -> u16 {
        match self.0 {
            number @ 0..8 => [0, 2, 1, 3, 7, 6, 4, 5][usize::from(number)],
            number @ 8..16 => number.into(),
            number => u16::from(number) + 1,
        }
    }

    /// Whether a function must leave it as it found it.
    pub fn is_callee_saved(self) -> bool {
        matches!(self.0, 3 | 4 | 5 | 12..16)
    }

    /// Its low word.
    pub fn whole(self) -> Slice {
        self.low(8)
    }

    /// Its low bytes.
    pub fn low(self, size: u8) -> Slice {
        Slice {
            reg: self,
            offset: 0,
            size,
        }
    }
}

/// Some registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u64);

impl RegSet {
    /// Whether it holds this one.
    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 == 1
    }

    /// These and one more.
    pub fn with(self, reg: Reg) -> Self {
        Self(self.0 | 1 << reg.0)
    }

    /// Those of both.
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The general registers among them, in the order of their numbers.
    #[inline]
    pub fn general(self) -> impl Iterator<Item = Reg> {
        let mut rest = self.0 as u16;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| Reg(rest.trailing_zeros() as u8))?;
            rest &= rest - 1;
            Some(lowest)
        })
    }
}

/// Some bytes of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    /// The register.
    pub reg: Reg,
    /// The first of the bytes.
    pub offset: u8,
    /// How many there are.
    pub size: u8,
}

impl Slice {
    pub(crate) fn of(register: Register) -> Option<Self> {
        let high = (Register::AH..=Register::BH).contains(&register);
        Some(Self {
            reg: Reg::of(register)?,
            offset: high.into(),
            size: register.size() as u8,
        })
    }

    /// Its part of a general register's value.
    pub fn extract(self, whole: u64) -> u64 {
        let shifted = whole.checked_shr(8 * u32::from(self.offset)).unwrap_or(0);
        crate::truncate(shifted, self.size)
    }
}

/// `base + index * scale + displacement`. An address relative to the instruction has no base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryOperand {
    /// The register that is added as it is.
    pub base: Option<Reg>,
    /// The register that is multiplied.
    pub index: Option<Reg>,
    /// Its factor.
    pub scale: u8,
    /// The constant part.
    pub displacement: u64,
    /// Whether the thread pointer is added too.
    pub thread_local: bool,
    /// How many bytes are meant.
    pub size: u8,
}

impl MemoryOperand {
    pub(crate) fn through(base: Reg, displacement: i64, size: u8) -> Self {
        Self {
            base: Some(base),
            index: None,
            scale: 1,
            displacement: displacement as u64,
            thread_local: false,
            size,
        }
    }

    /// Its base and its index.
    pub fn registers(&self) -> impl Iterator<Item = Reg> + use<> {
        self.base.into_iter().chain(self.index)
    }

    /// Whether its address is its displacement.
    pub fn is_fixed(&self) -> bool {
        self.base.is_none() && self.index.is_none() && !self.thread_local
    }

    /// Its address. None if its index is a vector.
    #[inline]
    pub fn address(&self, registers: &Registers) -> Option<u64> {
        self.address_with(registers.fs_base, |reg| reg.value(registers))
    }

    /// The same, for a caller that has to work for each register.
    #[inline]
    pub fn address_with(
        &self,
        fs_base: u64,
        mut register: impl FnMut(Reg) -> Option<u64>,
    ) -> Option<u64> {
        let mut value = |reg: Option<Reg>| reg.map_or(Some(0), &mut register);
        let segment = if self.thread_local { fs_base } else { 0 };
        let indexed = value(self.index)?.wrapping_mul(self.scale.into());
        let parts = [segment, value(self.base)?, indexed, self.displacement];
        Some(parts.into_iter().fold(0, u64::wrapping_add))
    }
}

/// Where an instruction finds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// In a register.
    Register(Slice),
    /// In memory.
    Memory(MemoryOperand),
    /// In itself.
    Immediate(u64),
}

impl Operand {
    /// Its size in bytes.
    pub fn size(&self) -> u8 {
        match self {
            Self::Register(slice) => slice.size,
            Self::Memory(memory) => memory.size,
            Self::Immediate(_) => 8,
        }
    }

    /// At most `size` of its bytes, from `offset` on.
    pub fn narrow(self, offset: u8, size: u8) -> Self {
        let size = size.min(self.size().saturating_sub(offset)).max(1);
        match self {
            Self::Register(slice) => Self::Register(Slice {
                offset: slice.offset.saturating_add(offset),
                size,
                ..slice
            }),
            Self::Memory(memory) => Self::Memory(MemoryOperand {
                displacement: memory.displacement.wrapping_add(offset.into()),
                size,
                ..memory
            }),
            Self::Immediate(number) => {
                let shifted = number.checked_shr(8 * u32::from(offset)).unwrap_or(0);
                Self::Immediate(crate::truncate(shifted, size))
            }
        }
    }
}
