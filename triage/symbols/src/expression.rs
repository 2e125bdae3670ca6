//! Evaluates DWARF expressions against a frame.

use crate::{Frame, Memory, Reader};
use gimli::{
    Encoding, EvaluationResult as Needs, Expression, Location, UnitOffset, Value, ValueType,
};

/// Expressions can branch backwards.
const MOST_STEPS: u32 = 1000;

/// Where a piece of a variable is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// At this address.
    Memory(u64),
    /// In the register with this DWARF number.
    Register(u16),
    /// Nowhere, but this is its value.
    Value(u64),
}

#[derive(Clone, Copy)]
pub(crate) struct Evaluator<'a> {
    pub frame: &'a Frame,
    pub frame_base: Option<u64>,
    pub bias: u64,
    /// Absent for the expressions of an unwind table.
    pub unit: Option<gimli::UnitRef<'a, Reader>>,
}

impl<'a> Evaluator<'a> {
    /// One for the expressions of an unwind table.
    pub fn new(frame: &'a Frame, bias: u64) -> Self {
        Self {
            frame,
            frame_base: None,
            bias,
            unit: None,
        }
    }

    /// Where an expression without pieces says its value is. `pushed` starts on the stack.
    pub fn storage(
        &self,
        expression: Expression<Reader>,
        pushed: Option<u64>,
        memory: Memory<'_>,
    ) -> Option<Storage> {
        let plain = Encoding {
            address_size: 8,
            format: gimli::Format::Dwarf32,
            version: 4,
        };
        let mut evaluation = expression.evaluation(self.unit.map_or(plain, |unit| unit.encoding()));
        evaluation.set_max_iterations(MOST_STEPS);
        if let Some(value) = pushed {
            evaluation.set_initial_value(value);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                Needs::Complete => break,
                Needs::RequiresMemory {
                    address,
                    size,
                    base_type,
                    ..
                } => {
                    let mut bytes = [0; 8];
                    memory(address, bytes.get_mut(..usize::from(size))?).then_some(())?;
                    evaluation.resume_with_memory(self.typed(u64::from_le_bytes(bytes), base_type)?)
                }
                Needs::RequiresRegister {
                    register,
                    base_type,
                } => evaluation
                    .resume_with_register(self.typed(self.frame.register(register.0)?, base_type)?),
                Needs::RequiresFrameBase => evaluation.resume_with_frame_base(self.frame_base?),
                Needs::RequiresCallFrameCfa => {
                    evaluation.resume_with_call_frame_cfa(self.frame.cfa?)
                }
                Needs::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address.wrapping_add(self.bias))
                }
                Needs::RequiresIndexedAddress { index, relocate } => {
                    let address = self.unit?.address(index).ok()?;
                    let bias = if relocate { self.bias } else { 0 };
                    evaluation.resume_with_indexed_address(address.wrapping_add(bias))
                }
                Needs::RequiresBaseType(offset) => {
                    evaluation.resume_with_base_type(self.integer_type(offset)?)
                }
                // Values at the function's entry and thread-local storage are not in the frame.
                _ => return None,
            };
        }
        match &evaluation.as_result().first()?.location {
            Location::Address { address } => Some(Storage::Memory(*address)),
            Location::Register { register } => Some(Storage::Register(register.0)),
            Location::Value { value } => value.to_u64(u64::MAX).ok().map(Storage::Value),
            Location::Bytes { value } => little_endian(value).map(Storage::Value),
            Location::Empty | Location::ImplicitPointer { .. } => None,
        }
    }

    /// The number that an expression computes.
    pub fn number(
        &self,
        expression: Expression<Reader>,
        pushed: Option<u64>,
        memory: Memory<'_>,
    ) -> Option<u64> {
        match self.storage(expression, pushed, memory)? {
            Storage::Memory(number) | Storage::Value(number) => Some(number),
            Storage::Register(register) => self.frame.register(register),
        }
    }

    fn typed(&self, bits: u64, base_type: UnitOffset) -> Option<Value> {
        Value::from_u64(self.integer_type(base_type)?, bits).ok()
    }

    fn integer_type(&self, offset: UnitOffset) -> Option<ValueType> {
        if offset.0 == 0 {
            return Some(ValueType::Generic);
        }
        let found = ValueType::from_entry(&self.unit?.entry(offset).ok()?).ok()?;
        found.filter(|found| !matches!(found, ValueType::F32 | ValueType::F64))
    }
}

/// The value of up to eight bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> Option<u64> {
    let mut word = [0; 8];
    word.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(u64::from_le_bytes(word))
}
