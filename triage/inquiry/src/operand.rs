//! One value that a step used: what it is, how to ask about it, and the input's bytes behind it.

use crate::{Inquiry, Point, Region};
use rootward_finding::{NULL_PAGES, Value};
use rootward_slice::{Location, Slice, Time, Use, ranges};
use rootward_timeline::{Registers, Timeline};
use rootward_x86::{Instruction, Reg, WORD, likely_meaning, signed, truncate};
use std::ops::Range;

/// A value that a step used.
#[derive(Clone, Debug)]
pub struct Operand {
    /// The point at which `expression` has this value.
    pub handle: String,
    /// Its register or its memory. None for a constant, the flags or a vector register.
    pub expression: Option<String>,
    /// What the source calls it, where debug info says.
    pub name: Option<String>,
    /// Its value.
    pub value: Option<Value>,
    /// The bytes of the input that it was computed from.
    pub input: Vec<Range<u64>>,
    /// What it points into.
    pub region: Option<Region>,
}

impl<'a> Inquiry<'a> {
    pub(crate) fn operand(&self, slice: &'a Slice<'a>, used: Use) -> Operand {
        let bits = 8 * u32::from(used.size);
        let expression = match used.location {
            _ if !used.size.is_power_of_two() => None,
            Location::Memory(address, _) => Some(format!("*(u{bits}*){address:#x}")),
            Location::Register(it) if it.reg.is_general() && it.offset == 0 => {
                let name = Registers::NAMES[it.reg.number()];
                Some(match used.size {
                    WORD => format!("${name}"),
                    _ => format!("(u{bits})${name}"),
                })
            }
            _ => None,
        };
        let (point, value) = (Point::Step(used.at), self.value(slice, &used));
        Operand {
            handle: self.handle(point),
            expression,
            name: slice.name(&used).map(|it| it.text),
            value,
            input: self.input_behind(slice, used),
            region: match value {
                Some(Value::Pointer(address)) => self.region(point, address),
                _ => None,
            },
        }
    }

    /// A value as its type has it, or else as it most likely means.
    pub(crate) fn value(&self, slice: &'a Slice<'a>, used: &Use) -> Option<Value> {
        let number = truncate(used.value?, used.size);
        if self.is_withheld(number) {
            return None;
        }
        let name = slice.name(used);
        let size = name.as_ref().and_then(|it| it.size());
        let size = size.map_or(used.size, |it| it.min(used.size.into()) as u8);
        Some(match name.map(|it| (it.is_pointer(), it.is_signed())) {
            Some((true, _)) => Value::Pointer(number),
            Some((_, Some(true))) => Value::Signed(signed(number, size)),
            Some((_, Some(false))) => Value::Unsigned(truncate(number, size)),
            _ => self.likely_value(number, used.size),
        })
    }

    /// Whether a number is a piece of a secret, as a copy of one leaves it in a register.
    pub fn is_withheld(&self, number: u64) -> bool {
        let bytes = number.to_le_bytes();
        let bytes = &bytes[..bytes.len() - number.leading_zeros() as usize / 8];
        let holds = |secret: &Vec<u8>| secret.windows(bytes.len()).any(|it| it == bytes);
        bytes.len() >= 4 && self.withheld.iter().any(holds)
    }

    pub(crate) fn likely_value(&self, number: u64, size: u8) -> Value {
        let mut mappings = self.run.timeline.mappings().iter();
        // ASan maps most of the low addresses for its shadow, where a large count would land.
        let is_shadow = self.run.slice.is_some_and(|it| it.is_shadow(number));
        let points = mappings.any(|it| it.range.contains(&number)) && !is_shadow;
        match likely_meaning(number, size) {
            _ if size == WORD && number >= NULL_PAGES && points => Value::Pointer(number),
            negative @ ..0 => Value::Signed(negative),
            positive => Value::Unsigned(positive.cast_unsigned()),
        }
    }

    /// The offsets that a value was computed from, by data alone.
    pub(crate) fn input_behind(&self, slice: &'a Slice<'a>, used: Use) -> Vec<Range<u64>> {
        let offsets = slice.input_behind(&[used], |it| slice.node(it));
        ranges(offsets.range(..self.run.input.len() as u64).copied())
    }

    /// None for a step that stands for a whole library call, or for a gap.
    pub(crate) fn instruction(&self, slice: &'a Slice<'a>, at: Time) -> Option<Instruction> {
        let pc = slice.next_pc(at).map(|_| slice.pc(at))?;
        rootward_x86::decode(self.run.space.bytes(pc), pc).next()
    }
}

/// A register as a step finds it. Its upper half is left out if that is empty, as it is after
/// most work on an `int`.
pub(crate) fn register(slice: &Slice<'_>, at: Time, reg: Reg) -> Use {
    let whole = slice.register(at, reg);
    match whole.value {
        Some(1..0x1_0000_0000) => Use {
            location: Location::Register(reg.low(4)),
            size: 4,
            ..whole
        },
        _ => whole,
    }
}
