//! What the source calls a value. Debug info gives names and bounds, and is never needed to follow one.

use crate::value::{Location, Origin, Use};
use crate::{Slice, Time};
use rootward_symbols::{Frame, Part, Selector, Shape, Storage, Type, Variable};
use rootward_x86::WORD;
use std::ops::Range;

/// How many pointers a name may go through: `a->b->c->d`.
const DEEPEST_NAME: u32 = 3;
/// How many copies of a pointer are followed in search of one that has a name.
const FURTHEST_NAME: usize = 8;
const FURTHEST_ELEMENT: u64 = 1 << 32;

/// An expression in the source, such as `img->rows[2].width`.
#[derive(Clone, Debug)]
pub struct Name {
    /// As the source would spell it.
    pub text: String,
    ty: Option<Type>,
    /// The fields and elements selected after the last variable or pointer.
    parts: Vec<Part>,
    is_part_of_union: bool,
}

impl Name {
    fn new(mut text: String, ty: Option<Type>, offset: u64, size: u8) -> Self {
        let parts = ty
            .as_ref()
            .map_or(Vec::new(), |ty| ty.path_to(offset, size.into()));
        for part in &parts {
            match &part.selector {
                Selector::Field(field) if is_internal(field) => break,
                // A word may be any of a union's members.
                Selector::Field(_) if size == WORD && part.owner.shape() == Shape::Union => break,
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
            is_part_of_union: ty.as_ref().is_some_and(|it| it.shape() == Shape::Union),
            ty: parts.last().map(|part| part.ty.clone()).or(ty),
            parts,
        }
    }

    /// Names memory at a distance from where this pointer leads.
    fn through(&self, distance: u64, size: u8) -> Option<Self> {
        let (pointer, text) = (self.ty.as_ref()?, &self.text);
        let pointee = pointer.pointee()?;
        let stride = pointee.size().filter(|&stride| stride > 0)?;
        let is_record = matches!(pointee.shape(), Shape::Struct | Shape::Union);
        let text = match distance / stride {
            0 if is_record && text.starts_with('*') => format!("({text})->"),
            0 if is_record && pointer.name().starts_with('&') | pointer.name().ends_with('&') => {
                text.clone()
            }
            0 if is_record => format!("{text}->"),
            0 => format!("*{text}"),
            index @ ..FURTHEST_ELEMENT => format!("{text}[{index}]"),
            _ => return None,
        };
        Some(Self::new(text, Some(pointee), distance % stride, size))
    }

    /// Whether its type is a pointer.
    pub fn is_pointer(&self) -> bool {
        self.has_shape(Shape::Pointer)
    }

    /// Whether its type is an integer with a sign, or without. None for any other type.
    pub fn is_signed(&self) -> Option<bool> {
        let is_signed = self.has_shape(Shape::Signed);
        (is_signed || self.has_shape(Shape::Unsigned)).then_some(is_signed)
    }

    /// Its size in bytes.
    pub fn size(&self) -> Option<u64> {
        self.ty.as_ref()?.size()
    }

    fn has_shape(&self, shape: Shape) -> bool {
        self.ty.as_ref().is_some_and(|ty| ty.shape() == shape)
    }

    /// Whether it is a member of a union that lies in a struct, which then most likely holds a tag.
    pub fn is_in_tagged_union(&self) -> bool {
        self.parts
            .iter()
            .skip(self.is_part_of_union.into())
            .any(|part| part.owner.shape() == Shape::Union)
    }

    /// Where it lies within the array that it is an element of, and that array's size. The last
    /// member of a struct may be meant to run on, and one member of a union into the others.
    fn within_array(&self) -> Option<(u64, u64)> {
        let at = self
            .parts
            .iter()
            .position(|it| matches!(it.selector, Selector::Index(_)))?;
        let (field, element) = (self.parts[..at].last()?, &self.parts[at]);
        let Selector::Index(index) = element.selector else {
            return None;
        };
        let size = element.owner.size()?;
        let is_in_union = self.parts[..at]
            .iter()
            .any(|it| it.owner.shape() == Shape::Union);
        let owner_start = self.parts[..at - 1].last().map_or(0, |it| it.offset);
        let end = field.offset.checked_sub(owner_start)?.checked_add(size)?;
        let has_more =
            (end..end.saturating_add(8)).any(|it| !field.owner.path_to(it, 1).is_empty());
        (has_more && !is_in_union).then_some((index * element.ty.size()?, size))
    }
}

impl Slice<'_> {
    /// A value's name where it is used.
    pub fn name(&self, used: &Use) -> Option<Name> {
        self.name_within(used, DEEPEST_NAME)
    }

    /// The variables in scope at a step, the user's own before those of inlined library code.
    pub(crate) fn locals(&self, at: Time) -> Vec<Variable> {
        let Some(space) = self.program.space() else {
            return Vec::new();
        };
        let return_slot = self.frame(self.frame_of(at)).return_slot;
        let mut frame = Frame {
            pc: self.pc(at),
            cfa: Some(return_slot.wrapping_add(WORD.into())),
            registers: [None; 17],
            is_caller: false,
        };
        // Most builds for fuzzing have no variables, and then the registers need not be worked out.
        if space.variables(&frame, &mut |_, _| false).is_empty() {
            return Vec::new();
        }
        frame.registers = self.registers(at).by_dwarf_number().map(Some);
        let mut variables = space.variables(&frame, &mut |_, _| false);
        let own = self.user_places(frame.pc);
        variables.sort_by_key(|it| !own.iter().any(|(depth, _)| *depth == it.inline_depth));
        variables
    }

    fn name_within(&self, used: &Use, depth: u32) -> Option<Name> {
        let locals = self.locals(used.at);
        let named =
            |it: &Variable, offset| Name::new(it.name.clone(), it.ty.clone(), offset, used.size);
        let address = match used.location {
            Location::Constant => return None,
            Location::Memory(address, _) => address,
            Location::Register(slice) => {
                let storage = Storage::Register(slice.reg.dwarf_number());
                return locals.iter().find_map(|variable| {
                    let piece = variable.pieces.iter().find(|it| it.storage == storage)?;
                    Some(named(variable, piece.offset + u64::from(slice.offset)))
                });
            }
        };
        if let Some(own) = locals
            .iter()
            .find_map(|it| Some(named(it, locate(it, address)?.0)))
        {
            return Some(own);
        } else if let Some(global) = self.global(address) {
            let offset = address - global.range.start;
            return Some(Name::new(global.name, global.ty, offset, used.size));
        }
        let mut terms = self.address_terms(used);
        for _ in (0..FURTHEST_NAME).filter(|_| depth > 0 && !locals.is_empty()) {
            let distance = |it: &Use| {
                address
                    .checked_sub(it.value?)
                    .filter(|&it| it < FURTHEST_ELEMENT)
            };
            let (pointer, distance) = terms
                .iter()
                .find_map(|(it, _)| Some((*it, distance(it)?)))?;
            let name = self.name_within(&pointer, depth - 1);
            if let Some(name) = name.and_then(|it| it.through(distance, used.size)) {
                return Some(name);
            } else if pointer
                .address()
                .is_some_and(|it| self.stack_owner(pointer.at, it).is_none())
            {
                return None;
            }
            terms = match self.node(pointer).origin {
                Origin::Copy(source) => vec![(source, 1)],
                Origin::Sum(terms) => terms,
                _ => return None,
            };
        }
        None
    }

    /// The bytes of the local in scope at a step that holds an address. An optimiser may keep one
    /// variable in a field of another, so it is the largest.
    pub fn local_at(&self, at: Time, address: u64) -> Option<Range<u64>> {
        let holders = self
            .locals(at)
            .into_iter()
            .filter_map(|it| Some(locate(&it, address)?.1));
        holders.max_by_key(|it| it.end - it.start)
    }

    /// The array within a struct that holds the first byte of some memory, by the type of its pointer.
    pub fn field_array(&self, memory: &Use) -> Option<Range<u64>> {
        let (offset, size) = self.name(&Use { size: 1, ..*memory })?.within_array()?;
        let start = memory.address()?.checked_sub(offset)?;
        Some(start..start.checked_add(size)?)
    }
}

/// Where an address lies within a variable, and the piece of it that holds the address.
fn locate(variable: &Variable, address: u64) -> Option<(u64, Range<u64>)> {
    variable.pieces.iter().find_map(|piece| {
        let Storage::Memory(start) = piece.storage else {
            return None;
        };
        let distance = address.checked_sub(start).filter(|&it| it < piece.size)?;
        Some((
            piece.offset.checked_add(distance)?,
            start..start.checked_add(piece.size)?,
        ))
    })
}

/// The members of the standard library's wrappers mean nothing to its users.
fn is_internal(field: &str) -> bool {
    field.starts_with("_M_") || field.starts_with("__")
}
