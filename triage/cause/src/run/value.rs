//! Values, and the links between them.

use super::{Call, Point, Run, Skipped};
use crate::x86::{
    Destination, Effect, Instruction, MemoryOperand, Operand, Operation, Reg, Slice, WORD, truncate,
};
use crate::{Result, Untraced};
use rootward_finding::Evidence;
use rootward_timeline::KernelWrite;
use std::fmt;

/// Up to eight bytes, as an instruction found them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub at: Point,
    pub location: Location,
    pub size: u8,
    /// What it is, if that is known without asking the timeline.
    pub known: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Slice),
    /// The operand is absent when a library call did the reading.
    Memory(u64, Option<MemoryOperand>),
    Immediate,
}

/// A value, and what made it.
#[derive(Clone, Debug)]
pub struct Link {
    pub value: Value,
    /// The instruction or call that made it.
    pub at: Point,
    pub origin: Origin,
    pub evidence: Evidence,
    /// The library call that wrote it to memory.
    pub writer: Option<Call>,
    /// Whether only some of its bytes were made here.
    pub is_partial: bool,
}

#[derive(Clone, Debug)]
pub enum Origin {
    Constant,
    Copy(Value),
    /// The result of a call, as the callee left it.
    Returned(Value),
    /// An argument, as the caller left it.
    Argument(Value),
    /// A sum, each value with its factor.
    Sum(Vec<(Value, i64)>),
    Computed(Operation, Vec<Value>),
    /// The result of a call that is not looked into.
    Library(Call),
    /// Bytes that the link's writer made up.
    Written,
    Kernel(KernelWrite),
    /// Memory that nothing has written since the program started.
    Initial,
    Unknown,
}

impl Value {
    pub fn in_register(at: Point, slice: Slice) -> Self {
        let size = slice.size.min(WORD as u8);
        Self {
            at,
            location: Location::Register(Slice { size, ..slice }),
            size,
            known: None,
        }
    }

    pub fn in_memory(at: Point, address: u64, size: u8) -> Self {
        Self {
            at,
            location: Location::Memory(address, None),
            size: size.min(WORD as u8),
            known: None,
        }
    }

    pub fn immediate(at: Point, number: u64) -> Self {
        Self {
            at,
            location: Location::Immediate,
            size: WORD as u8,
            known: Some(number),
        }
    }

    pub fn is_variable(&self) -> bool {
        self.location != Location::Immediate
    }

    pub fn is_flags(&self) -> bool {
        matches!(self.location, Location::Register(slice) if slice.reg == Reg::FLAGS)
    }

    pub fn address(&self) -> Option<u64> {
        match self.location {
            Location::Memory(address, _) => Some(address),
            _ => None,
        }
    }

    /// This value, knowing that `copy` was copied from it.
    pub(super) fn source_of(self, copy: &Value) -> Self {
        let copied = copy
            .known
            .filter(|_| !self.is_flags() && self.size <= copy.size);
        Self {
            known: self
                .known
                .or(copied.map(|number| truncate(number, self.size))),
            ..self
        }
    }
}

impl Link {
    pub fn new(value: Value, at: Point, origin: Origin) -> Self {
        Self {
            value,
            at,
            origin,
            evidence: at.evidence(),
            writer: None,
            is_partial: false,
        }
    }

    /// The value that this one is an unchanged copy of.
    pub fn copied(&self) -> Option<Value> {
        match self.origin {
            Origin::Copy(source) | Origin::Returned(source) | Origin::Argument(source) => {
                Some(source)
            }
            _ => None,
        }
    }

    /// The values that this one was made from, without the constants.
    pub fn sources(&self) -> Vec<Value> {
        let all = match &self.origin {
            Origin::Sum(terms) => terms.iter().map(|&(value, _)| value).collect(),
            Origin::Computed(_, operands) => operands.clone(),
            _ => Vec::from_iter(self.copied()),
        };
        all.into_iter().filter(Value::is_variable).collect()
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.location {
            Location::Register(slice) => write!(f, "{}/{}", slice.reg, self.size)?,
            Location::Memory(address, _) => write!(f, "[{address:#x}]/{}", self.size)?,
            Location::Immediate => {}
        }
        self.known
            .map_or(Ok(()), |number| write!(f, "={number:#x}"))
    }
}

/// One line for the log.
impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {:#x}: {} is ", self.at.pc, self.value)?;
        match &self.origin {
            Origin::Copy(source) => write!(f, "a copy of {source}"),
            Origin::Returned(_) => write!(f, "returned"),
            Origin::Argument(_) => write!(f, "an argument"),
            Origin::Sum(terms) => terms
                .iter()
                .try_for_each(|(it, factor)| write!(f, "{factor:+}*{it} ")),
            Origin::Computed(operation, operands) => {
                write!(f, "{operation:?}")?;
                operands
                    .iter()
                    .try_for_each(|operand| write!(f, " {operand}"))
            }
            Origin::Library(call) => write!(f, "the result of {}", call.name()),
            other => write!(f, "{other:x?}"),
        }
    }
}

impl Run<'_> {
    pub fn link(&mut self, value: Value) -> Result<Link> {
        self.link_past(value, &Skipped::new())
    }

    /// What made a value, or would have if the skipped instructions had not run.
    pub fn link_past(&mut self, mut value: Value, skipped: &Skipped) -> Result<Link> {
        if !skipped.is_empty() {
            value.known = None;
        } else if let Location::Register(slice) = value.location
            && value.at.keeps(slice.reg)
        {
            value.known = self.number(&value)?;
        }
        let link = match value.location {
            Location::Register(slice) => self.register_link(value, slice, skipped)?,
            Location::Memory(address, _) => self.memory_link(value, address, skipped)?,
            Location::Immediate => Link::new(value, value.at, Origin::Constant),
        };
        tracing::debug!("{} {link}", self.places(link.at.pc)[0]);
        Ok(link)
    }

    pub fn number(&mut self, value: &Value) -> Result<Option<u64>> {
        match value.location {
            _ if value.known.is_some() => Ok(value.known),
            Location::Register(slice) => {
                let size = slice.offset.saturating_add(value.size);
                let whole = self.low_bytes(value.at, slice.reg, size)?;
                let shifted =
                    whole.and_then(|whole| whole.checked_shr(8 * u32::from(slice.offset)));
                Ok(shifted.map(|number| truncate(number, value.size)))
            }
            Location::Memory(address, _) => self.read(value.at, address, value.size),
            Location::Immediate => Ok(None),
        }
    }

    /// An operand of the instruction at a point.
    pub fn value(&mut self, at: Point, operand: Operand) -> Result<Value> {
        Ok(match operand {
            Operand::Register(slice) => Value::in_register(at, slice),
            Operand::Immediate(number) => Value::immediate(at, number),
            Operand::Memory(memory) => {
                let gathered = Untraced::Lost("the chain leads to a vector of addresses");
                let address = self.address(at, &memory)?.ok_or(gathered)?;
                Value {
                    location: Location::Memory(address, Some(memory)),
                    ..Value::in_memory(at, address, memory.size)
                }
            }
        })
    }

    /// How the instruction at a point made `value`, which lies at `offset` in its result.
    pub(super) fn origin(
        &mut self,
        at: Point,
        instruction: &Instruction,
        (destination, offset): (Destination, u8),
        value: &Value,
    ) -> Result<Origin> {
        let copied = match instruction.effect(destination, offset, value.size) {
            Effect::Copy(operand) => operand,
            Effect::Choose(chosen, otherwise) => {
                let flags = self.register(at, Reg::FLAGS)?.unwrap_or_default();
                if instruction.condition_holds(flags) {
                    chosen
                } else {
                    otherwise
                }
            }
            Effect::Sum(terms) => {
                let terms = terms
                    .into_iter()
                    .map(|(it, factor)| Ok((self.value(at, it)?, factor)));
                return Ok(Origin::Sum(terms.collect::<Result<_>>()?));
            }
            Effect::Compute(operation, operands) => {
                let operands = operands.into_iter().map(|operand| self.value(at, operand));
                return Ok(Origin::Computed(
                    operation,
                    operands.collect::<Result<_>>()?,
                ));
            }
            Effect::Unknown => return Ok(Origin::Unknown),
        };
        Ok(match copied {
            Operand::Immediate(_) => Origin::Constant,
            operand => Origin::Copy(self.value(at, operand)?.source_of(value)),
        })
    }
}
