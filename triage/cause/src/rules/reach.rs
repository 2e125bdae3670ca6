//! One use of memory through a pointer, by an instruction or a library call.

use crate::flow::Provenance;
use crate::library::Role;
use crate::names::Name;
use crate::run::{Call, Link, Location, Point, Run, Value};
use crate::x86::{MemoryOperand, Reg};
use crate::{Access, Result};

#[derive(Clone)]
pub struct Reach {
    pub at: Point,
    /// The byte in question, which for a long copy lies some way past the pointer.
    pub address: u64,
    pub size: u8,
    pub access: Access,
    pub pointer: Pointer,
    /// Set when one call or instruction covers a stretch of memory.
    pub bulk: Option<Bulk>,
}

#[derive(Clone, Copy)]
pub enum Pointer {
    Operand(MemoryOperand),
    Value(Value),
}

#[derive(Clone)]
pub struct Bulk {
    pub name: String,
    pub length: Option<Value>,
}

impl Reach {
    pub fn through(pointer: Value, address: u64, access: Access) -> Self {
        Self {
            at: pointer.at,
            address,
            size: 1,
            access,
            pointer: Pointer::Value(pointer),
            bulk: None,
        }
    }

    pub fn by_call(call: &Call, pointer: Reg, address: u64, access: Access) -> Self {
        let length = call.callee.model.and_then(|model| model.length);
        Self {
            bulk: Some(Bulk {
                name: format!("`{}`", call.name()),
                length: length.map(|reg| call.argument(reg)),
            }),
            ..Self::through(call.argument(pointer), address, access)
        }
    }

    pub fn by_instruction(
        run: &Run<'_>,
        at: Point,
        operand: MemoryOperand,
        address: u64,
        access: Access,
    ) -> Self {
        let is_repeated = run.instruction(at.pc).is_ok_and(|it| it.is_repeated());
        Self {
            at,
            address,
            size: operand.size,
            access,
            pointer: Pointer::Operand(operand),
            bulk: is_repeated.then(|| Bulk {
                name: "a block copy or fill".to_owned(),
                length: Some(Value::in_register(at, Reg::COUNT.whole())),
            }),
        }
    }

    /// The load that read a value.
    pub fn load(run: &Run<'_>, value: &Value) -> Option<Self> {
        let Location::Memory(address, Some(operand)) = value.location else {
            return None;
        };
        Some(Self::by_instruction(
            run,
            value.at,
            operand,
            address,
            Access::Read,
        ))
    }

    /// The store or call that wrote a link's value.
    pub fn store(run: &mut Run<'_>, link: &Link) -> Result<Option<Self>> {
        let Some(address) = link.value.address() else {
            return Ok(None);
        };
        if let Some(call) = &link.writer {
            let model = call.callee.model.filter(|model| model.role.writes());
            let pointer = model.and_then(|model| model.first);
            return Ok(pointer.map(|pointer| Self::by_call(call, pointer, address, Access::Write)));
        }
        let instruction = run.instruction(link.at.pc)?;
        let Some(operand) = instruction.store() else {
            return Ok(None);
        };
        let start = run
            .address(link.at, &operand)?
            .filter(|_| !instruction.is_repeated());
        let address = start.map_or(address, |start| start.max(address));
        Ok(Some(Self {
            size: 1,
            ..Self::by_instruction(run, link.at, operand, address, Access::Write)
        }))
    }

    /// The argument of a library call through which it touched an address.
    pub fn within_call(
        run: &mut Run<'_>,
        call: &Call,
        address: Option<u64>,
        is_write: bool,
    ) -> Result<Option<Self>> {
        let pointers = match call.callee.model {
            Some(model) if model.role == Role::Copy => {
                vec![if is_write { model.first } else { model.second }]
            }
            Some(model) if model.role.writes() && !is_write => Reg::ARGUMENTS.map(Some).to_vec(),
            Some(model) => vec![
                model.first,
                model.second.filter(|_| model.role != Role::Fill),
            ],
            None => Reg::ARGUMENTS.map(Some).to_vec(),
        };
        let mut best: Option<(u64, Reg, u64)> = None;
        for reg in pointers.into_iter().flatten() {
            let pointer = run.register(call.at, reg)?.unwrap_or_default();
            // Without an address the pointer was not even canonical, so it is the one that is no address.
            let distance = address.map_or(u64::from(run.is_address(pointer)), |it| {
                it.abs_diff(pointer)
            });
            if best.is_none_or(|(nearest, ..)| distance < nearest) {
                best = Some((distance, reg, pointer));
            }
        }
        let access = if is_write {
            Access::Write
        } else {
            Access::Read
        };
        let Some((_, reg, pointer)) = best else {
            return Ok(None);
        };
        let length = match call.callee.model.and_then(|model| model.length) {
            Some(length) if run.is_address(pointer) => run.register(call.at, length)?,
            _ => None,
        };
        let last = pointer.saturating_add(length.unwrap_or_default().saturating_sub(1));
        Ok(Some(Self::by_call(
            call,
            reg,
            address.unwrap_or(last),
            access,
        )))
    }

    pub fn provenance(&self, run: &mut Run<'_>) -> Result<Provenance> {
        match self.pointer {
            Pointer::Operand(operand) => run.operand_provenance(self.at, &operand),
            Pointer::Value(pointer) => {
                let known = run.number(&pointer)?;
                run.provenance(Value { known, ..pointer })
            }
        }
    }

    /// Whether anything but a constant lies between the pointer's root and the access.
    pub fn is_moved(&self, provenance: &Provenance) -> bool {
        !provenance.terms.is_empty() || !provenance.trail.turns.is_empty() || self.bulk.is_some()
    }

    /// The name of the memory that it touched.
    pub fn name(&self, run: &mut Run<'_>) -> Result<Option<Name>> {
        let operand = match self.pointer {
            Pointer::Operand(operand) => Some(operand),
            Pointer::Value(_) => None,
        };
        run.name(&Value {
            location: Location::Memory(self.address, operand),
            ..Value::in_memory(self.at, self.address, self.size)
        })
    }

    /// Who does what: "`memcpy` writes", or just "writes".
    pub fn action(&self) -> String {
        let verb = match self.access {
            Access::Read => "reads",
            Access::Write => "writes",
            Access::Execute => "jumps to",
        };
        self.bulk
            .as_ref()
            .map_or_else(|| verb.to_owned(), |bulk| format!("{} {verb}", bulk.name))
    }
}
