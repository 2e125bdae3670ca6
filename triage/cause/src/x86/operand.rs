use iced_x86::Register;
use rootward_timeline::Registers;
use std::fmt;

/// A whole register: general, vector, or the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(u8);

impl Reg {
    pub const RESULT: Self = Self(0);
    pub const COUNT: Self = Self(1);
    pub const SECOND_RESULT: Self = Self(2);
    pub const STACK: Self = Self(4);
    pub const FRAME: Self = Self(5);
    pub const SOURCE: Self = Self(6);
    pub const DESTINATION: Self = Self(7);
    pub const FLAGS: Self = Self(48);
    pub const ARGUMENTS: [Self; 6] = [Self(7), Self(6), Self(2), Self(1), Self(8), Self(9)];
    const FIRST_VECTOR: u8 = 16;

    pub(super) fn of(register: Register) -> Option<Self> {
        let number = || register.full_register().number() as u8;
        if register.is_gpr() {
            Some(Self(number()))
        } else if register.is_vector_register() {
            Some(Self(Self::FIRST_VECTOR + number()))
        } else {
            None
        }
    }

    pub fn general() -> impl Iterator<Item = Self> {
        (0..Self::FIRST_VECTOR).map(Self)
    }

    /// Vector registers are not.
    pub fn is_recorded(self) -> bool {
        self.0 < Self::FIRST_VECTOR || self == Self::FLAGS
    }

    pub fn value(self, registers: &Registers) -> Option<u64> {
        match self {
            Self::FLAGS => Some(registers.flags),
            Self(number) => registers.general.get(usize::from(number)).copied(),
        }
    }

    pub fn dwarf_number(self) -> u16 {
        match self.0 {
            number @ 0..8 => [0, 2, 1, 3, 7, 6, 4, 5][usize::from(number)],
            number @ 8..16 => number.into(),
            number => u16::from(number) + 1,
        }
    }

    /// Whether a function may return a value in it.
    pub fn carries_results(self) -> bool {
        matches!(self.0, 0 | 2 | 16 | 17)
    }

    /// Whether a function must leave it as it found it.
    pub fn is_callee_saved(self) -> bool {
        matches!(self.0, 3 | 5 | 12..16)
    }

    pub fn whole(self) -> Slice {
        self.low(8)
    }

    pub fn low(self, size: u8) -> Slice {
        Slice {
            reg: self,
            offset: 0,
            size,
        }
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Registers::NAMES.get(usize::from(self.0)) {
            Some(name) => f.write_str(name),
            None if *self == Self::FLAGS => f.write_str("flags"),
            None => write!(f, "xmm{}", self.0 - Self::FIRST_VECTOR),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u64);

impl RegSet {
    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 == 1
    }

    pub fn with(self, reg: Reg) -> Self {
        Self(self.0 | 1 << reg.0)
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Some bytes of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub reg: Reg,
    pub offset: u8,
    pub size: u8,
}

impl Slice {
    pub(super) fn of(register: Register) -> Option<Self> {
        let high = (Register::AH..=Register::BH).contains(&register);
        Some(Self {
            reg: Reg::of(register)?,
            offset: high.into(),
            size: register.size() as u8,
        })
    }
}

/// `base + index * scale + displacement`. An address relative to the instruction has no base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryOperand {
    pub base: Option<Reg>,
    pub index: Option<Reg>,
    pub scale: u8,
    pub displacement: u64,
    pub thread_local: bool,
    pub size: u8,
}

impl MemoryOperand {
    pub(super) fn through(base: Reg, displacement: i64, size: u8) -> Self {
        Self {
            base: Some(base),
            index: None,
            scale: 1,
            displacement: displacement as u64,
            thread_local: false,
            size,
        }
    }

    pub fn registers(&self) -> impl Iterator<Item = Reg> + use<> {
        self.base.into_iter().chain(self.index)
    }

    pub fn address(&self, registers: &Registers) -> Option<u64> {
        self.address_with(registers.fs_base, |reg| reg.value(registers))
    }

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Slice),
    Memory(MemoryOperand),
    Immediate(u64),
}

impl Operand {
    pub fn size(&self) -> u8 {
        match self {
            Self::Register(slice) => slice.size,
            Self::Memory(memory) => memory.size,
            Self::Immediate(_) => 8,
        }
    }

    /// At most `size` of its bytes, from `offset` on.
    pub(super) fn narrow(self, offset: u8, size: u8) -> Self {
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
                Self::Immediate(super::truncate(shifted, size))
            }
        }
    }
}
