//! What the source calls a value. Debug info is used for names and types, never to follow a value.

use crate::Result;
use crate::run::{Location, Origin, Point, Run, Value};
use crate::x86::{MemoryOperand, Slice, WORD};
use rootward_symbols::{Part, Selector, Shape, Storage, Type, Variable};

/// How many pointers a name may go through: `a->b->c->d`.
const DEEPEST_NAME: u32 = 3;
/// How many copies of a pointer are followed in search of one that has a name.
const FURTHEST_NAME: usize = 5;
const FURTHEST_ELEMENT: u64 = 1 << 32;

/// An expression in the source, such as `img->rows[2].width`.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub ty: Option<Type>,
    /// The fields and elements selected after the last variable or pointer.
    pub parts: Vec<Part>,
    /// The pointer's value and the type that it points to, if the name goes through one.
    pub through: Option<(u64, Type)>,
}

impl Name {
    fn new(mut text: String, ty: Option<Type>, offset: u64, size: u8) -> Self {
        let parts = ty
            .as_ref()
            .map(|ty| ty.path_to(offset, size.into()))
            .unwrap_or_default();
        for part in &parts {
            match &part.selector {
                Selector::Field(field) if is_internal(field) => {
                    break;
                }
                Selector::Field(field) if text.ends_with("->") => text.push_str(field),
                Selector::Field(field) => text = format!("{text}.{field}"),
                Selector::Index(index) => text = format!("{text}[{index}]"),
            }
        }
        if let Some(pointer) = text.strip_suffix("->") {
            text = format!("*{pointer}");
        }
        Self {
            text,
            ty: parts.last().map(|part| part.ty.clone()).or(ty),
            parts,
            through: None,
        }
    }

    /// Names memory by a pointer to it. Only a pointer known to lead there may be indexed.
    fn through(
        pointer: &Self,
        target: u64,
        (address, size): (u64, u8),
        may_index: bool,
    ) -> Option<Self> {
        let pointee = pointer.ty.as_ref()?.pointee()?;
        let stride = pointee.size().filter(|&stride| stride > 0)?;
        let distance = address.checked_sub(target)?;
        let is_record = matches!(pointee.shape(), Shape::Struct | Shape::Union);
        let text = match distance / stride {
            0 if is_record && pointer.text.starts_with('*') => format!("({})->", pointer.text),
            0 if is_record && pointer.ty.as_ref()?.name().ends_with('&') => pointer.text.clone(),
            0 if is_record => format!("{}->", pointer.text),
            0 => format!("*{}", pointer.text),
            index if may_index && index < FURTHEST_ELEMENT => format!("{}[{index}]", pointer.text),
            _ => return None,
        };
        Some(Self {
            through: Some((target, pointee.clone())),
            ..Self::new(text, Some(pointee), distance % stride, size)
        })
    }

    /// The type and name of the field that it ends in, such as `struct image.pixels`.
    pub fn field(&self) -> Option<String> {
        let mut fields = Vec::new();
        for part in self.parts.iter().rev() {
            let Selector::Field(field) = &part.selector else {
                continue;
            };
            fields.insert(0, field.as_str());
            // It must not depend on the way here, so it starts at the nearest type that has a name.
            let owner = part.owner.name();
            if !owner.ends_with("{...}") && !is_internal(field) {
                return Some(format!("{owner}.{}", fields.join(".")));
            }
            fields.retain(|field| !is_internal(field));
        }
        (!fields.is_empty()).then(|| format!("struct.{}", fields.join(".")))
    }

    pub fn ends_in_field(&self) -> bool {
        matches!(
            self.parts.last(),
            Some(Part {
                selector: Selector::Field(_),
                ..
            })
        )
    }

    /// Whether it is a variable or field of its own, and not a place in a buffer.
    pub fn is_declared(&self) -> bool {
        self.ends_in_field() || (self.parts.is_empty() && self.through.is_none())
    }

    pub fn has_shape(&self, shape: Shape) -> bool {
        self.ty.as_ref().is_some_and(|ty| ty.shape() == shape)
    }

    /// The union that it is a member of, if that lies in a struct, which then most likely holds a tag.
    pub fn tagged_union(&self) -> Option<String> {
        let member = self
            .parts
            .iter()
            .skip(1)
            .position(|part| part.owner.shape() == Shape::Union)?;
        let mut text = self.text.as_str();
        for _ in &self.parts[1 + member..] {
            text = &text[..text.rfind(['.', '['])?];
        }
        Some(text.to_owned())
    }
}

impl Run<'_> {
    /// A value's name where it was read.
    pub fn name(&mut self, value: &Value) -> Result<Option<Name>> {
        self.name_within(value, DEEPEST_NAME)
    }

    /// The name of what the store or library call at a point wrote to.
    pub fn name_written(&mut self, at: Point, address: u64, size: u8) -> Result<Option<Name>> {
        let operand = self
            .instruction(at.pc)
            .ok()
            .filter(|it| !it.is_call())
            .and_then(|it| it.store());
        self.name_memory(at, (address, size), operand, DEEPEST_NAME)
    }

    /// The variables in scope at a point, innermost first.
    pub fn locals(&mut self, at: Point) -> Vec<Variable> {
        let frames = self.frames(at, 1);
        let Some(frame) = frames.first() else {
            return Vec::new();
        };
        let places = self.places(at.pc);
        let mut variables = self.variables(at, frame);
        // The user's name for a value is better than that of the library code inlined around it.
        variables.sort_by_key(|it| {
            !places
                .get(it.inline_depth)
                .is_some_and(|place| self.is_user(place))
        });
        variables
    }

    fn name_within(&mut self, value: &Value, depth: u32) -> Result<Option<Name>> {
        match value.location {
            Location::Register(slice) => Ok(self.name_register(value.at, slice)),
            Location::Memory(address, operand) => {
                self.name_memory(value.at, (address, value.size), operand, depth)
            }
            Location::Immediate => Ok(None),
        }
    }

    fn name_register(&mut self, at: Point, slice: Slice) -> Option<Name> {
        let storage = Storage::Register(slice.reg.dwarf_number());
        self.locals(at).into_iter().find_map(|variable| {
            let piece = variable
                .pieces
                .iter()
                .find(|piece| piece.storage == storage)?;
            let offset = piece.offset + u64::from(slice.offset);
            Some(Name::new(variable.name, variable.ty, offset, slice.size))
        })
    }

    fn name_memory(
        &mut self,
        at: Point,
        bytes: (u64, u8),
        operand: Option<MemoryOperand>,
        depth: u32,
    ) -> Result<Option<Name>> {
        let (address, size) = bytes;
        let locals = self.locals(at);
        let own = locals.iter().find_map(|variable| {
            let offset = offset_in(variable, address)?;
            Some(Name::new(
                variable.name.clone(),
                variable.ty.clone(),
                offset,
                size,
            ))
        });
        if own.is_some() || operand.is_some_and(|it| self.is_frame_slot(at, &it)) {
            return Ok(own);
        }
        if let Some(global) = self.space.data_object(address) {
            return Ok(Some(Name::new(
                global.name,
                global.ty,
                address - global.range.start,
                size,
            )));
        }
        if let Some(named) = self.name_by_operand(at, bytes, operand, depth)? {
            return Ok(Some(named));
        }
        let mut named = Vec::new();
        for variable in locals {
            let target = self.pointer_in(at, &variable);
            let pointer = Name::new(variable.name, variable.ty, 0, WORD as u8);
            named.extend(target.and_then(|target| Name::through(&pointer, target, bytes, false)));
        }
        Ok(named.into_iter().min_by_key(|name| !name.ends_in_field()))
    }

    /// Follows the operand's base back to a pointer that has a name.
    fn name_by_operand(
        &mut self,
        at: Point,
        bytes: (u64, u8),
        operand: Option<MemoryOperand>,
        depth: u32,
    ) -> Result<Option<Name>> {
        let (Some(operand), 1..) = (operand, depth) else {
            return Ok(None);
        };
        let mut candidates: Vec<_> = operand
            .registers()
            .map(|reg| Value::in_register(at, reg.whole()))
            .collect();
        for _ in 0..FURTHEST_NAME {
            let mut pointer = None;
            for candidate in candidates {
                let target = self
                    .number(&candidate)?
                    .filter(|it| it.abs_diff(bytes.0) < FURTHEST_ELEMENT);
                pointer = pointer.or(target.map(|target| (candidate, target)));
            }
            let Some((value, target)) = pointer else {
                break;
            };
            let name = self.name_within(&value, depth - 1)?;
            if let Some(named) = name.and_then(|name| Name::through(&name, target, bytes, true)) {
                return Ok(Some(named));
            }
            if value.address().is_some() && !self.is_local(&value) {
                break;
            }
            let link = self.link(value)?;
            candidates = match link.origin {
                Origin::Copy(_) | Origin::Sum(_) => link.sources(),
                _ => break,
            };
        }
        Ok(None)
    }

    /// The value of a variable that is a pointer.
    pub fn pointer_in(&mut self, at: Point, variable: &Variable) -> Option<u64> {
        variable
            .ty
            .as_ref()
            .filter(|ty| ty.shape() == Shape::Pointer)?;
        match variable.pieces.first()?.storage {
            Storage::Value(number) => Some(number),
            Storage::Register(number) => *self
                .frames(at, 1)
                .first()?
                .registers
                .get(usize::from(number))?,
            Storage::Memory(address) => {
                let mut word = [0; WORD as usize];
                self.memory_near(at)(address, &mut word).then(|| u64::from_le_bytes(word))
            }
        }
    }
}

/// Where an address lies within a variable.
pub fn offset_in(variable: &Variable, address: u64) -> Option<u64> {
    variable.pieces.iter().find_map(|piece| {
        let Storage::Memory(start) = piece.storage else {
            return None;
        };
        let distance = address
            .checked_sub(start)
            .filter(|&distance| distance < piece.size)?;
        piece.offset.checked_add(distance)
    })
}

/// The members of the standard library's wrappers mean nothing to its users.
fn is_internal(field: &str) -> bool {
    field.starts_with("_M_") || field.starts_with("__")
}
