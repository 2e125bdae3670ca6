//! Names the bytes inside a struct, union or array.

use super::die::{Die, LONGEST_CHAIN};
use super::unit::Member;
use super::{Shape, Type};
use gimli::Operation;
use std::ops::Range;
use std::sync::Arc;

/// Nested unions multiply the ways down, and a damaged type may contain itself.
const MOST_VISITS: usize = 2048;

/// One step from a value to a field or element of it.
#[derive(Clone, Debug)]
pub struct Part {
    /// Which field or element.
    pub selector: Selector,
    /// The array, or the type that declares the field. That may be a base class, or an unnamed union or struct.
    pub owner: Type,
    /// The type of the field or element.
    pub ty: Type,
    /// Where it starts, from the start of the whole value.
    pub offset: u64,
}

/// How source code picks a part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// `.name`
    Field(String),
    /// `[index]`
    Index(u64),
}

/// A field that source code can name.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Its first byte, from the start of the whole value.
    pub offset: u64,
    /// For a bit field, which bits it has from that byte on.
    pub bits: Option<Range<u64>>,
}

impl Type {
    /// The fields and elements that lead to the scalar at `offset`, outermost first. Base classes and unnamed members
    /// add no step. In a union the way that best fits an access of `size` bytes is taken. The path stops short in
    /// padding, and is empty outside the type.
    pub fn path_to(&self, offset: u64, size: u64) -> Vec<Part> {
        Search {
            offset,
            size,
            visits: 0,
        }
        .descend(self, 0, 0)
    }

    /// The fields of a struct or a union, with those of its base classes and unnamed members.
    pub fn fields(&self) -> Vec<Field> {
        let (mut fields, mut owners) = (Vec::new(), vec![(self.clone(), 0_u64)]);
        for _ in 0..MOST_VISITS {
            let Some((owner, start)) = owners.pop() else {
                break;
            };
            for member in owner.members().iter() {
                let die = owner.die.neighbour(member.entry);
                let Some((ty, die)) = die.and_then(|die| Some((Type::of(&die)?, die))) else {
                    continue;
                };
                let (offset, bits) = (start.wrapping_add(member.start), member.bits.clone());
                match die.name() {
                    Some(name) => fields.push(Field {
                        name,
                        ty,
                        offset,
                        bits,
                    }),
                    None => owners.push((ty, offset)),
                }
            }
        }
        fields
    }

    fn members(&self) -> Arc<[Member]> {
        self.die.unit.members.get(self.die.offset(), || {
            self.die.children().iter().filter_map(member).collect()
        })
    }
}

struct Search {
    offset: u64,
    size: u64,
    visits: usize,
}

impl Search {
    /// The way down from a value of type `owner` that lies at `start`.
    fn descend(&mut self, owner: &Type, start: u64, depth: usize) -> Vec<Part> {
        self.visits += 1;
        if depth > LONGEST_CHAIN || self.visits > MOST_VISITS {
            return Vec::new();
        }
        match owner.shape() {
            Shape::Array => self.through_element(owner, start, depth),
            Shape::Struct | Shape::Union => self.through_member(owner, start, depth),
            _ => None,
        }
        .unwrap_or_default()
    }

    fn through_element(&mut self, array: &Type, start: u64, depth: usize) -> Option<Vec<Part>> {
        let within = self.offset - start;
        if array.size().is_some_and(|size| within >= size) {
            return None;
        }
        let ty = array.element()?;
        let stride = ty.size()?;
        let index = within.checked_div(stride)?;
        let offset = start + index * stride;
        let mut path = self.descend(&ty, offset, depth + 1);
        let part = Part {
            selector: Selector::Index(index),
            owner: array.clone(),
            ty,
            offset,
        };
        path.insert(0, part);
        Some(path)
    }

    /// Members overlap in unions, and also where there are bit fields or empty bases.
    fn through_member(&mut self, owner: &Type, start: u64, depth: usize) -> Option<Vec<Part>> {
        let within = self.offset - start;
        let members = owner.members();
        let holders = members.iter().filter(|member| {
            within
                .checked_sub(member.start)
                .is_some_and(|inside| member.size.is_none_or(|size| inside < size))
        });
        let paths: Vec<_> = holders
            .filter_map(|member| {
                let die = owner
                    .die
                    .neighbour(member.entry)
                    .filter(|_| self.visits <= MOST_VISITS)?;
                let (ty, offset) = (Type::of(&die)?, start + member.start);
                let mut path = self.descend(&ty, offset, depth + 1);
                if let Some(name) = die.name() {
                    let part = Part {
                        selector: Selector::Field(name),
                        owner: owner.clone(),
                        ty,
                        offset,
                    };
                    path.insert(0, part);
                }
                Some(path)
            })
            .collect();
        paths.into_iter().min_by_key(|path| self.misfit(path))
    }

    fn misfit(&self, path: &[Part]) -> impl Ord + use<> {
        let Some(last) = path.last() else {
            return (true, true, true, u64::MAX);
        };
        let is_aggregate = matches!(last.ty.shape(), Shape::Array | Shape::Struct | Shape::Union);
        (
            false,
            is_aggregate,
            last.offset != self.offset,
            last.ty.size().unwrap_or(0).abs_diff(self.size),
        )
    }
}

fn member(die: &Die) -> Option<Member> {
    let is_static = die.has(gimli::DW_AT_declaration) || die.has(gimli::DW_AT_external);
    if is_static || !matches!(die.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance) {
        return None;
    }
    let (entry, start, ty) = (die.offset(), location(die)?, Type::of(die)?);
    if let Some(bits) = die.number(gimli::DW_AT_bit_size) {
        // Before DWARF 4 the bits were counted from the top of the storage unit.
        let from_top = || {
            let unit_end = start
                .checked_add(die.number(gimli::DW_AT_byte_size).or(ty.size())?)?
                .checked_mul(8)?;
            unit_end
                .checked_sub(die.number(gimli::DW_AT_bit_offset)?)?
                .checked_sub(bits)
        };
        let first_bit = die.number(gimli::DW_AT_data_bit_offset).or_else(from_top)?;
        return Some(Member {
            entry,
            start: first_bit / 8,
            size: Some(bits.checked_add(first_bit % 8)?.div_ceil(8)),
            bits: Some(first_bit % 8..bits.checked_add(first_bit % 8)?),
        });
    }
    // A class that no unit defines has no size either, but it does not run on.
    let size = ty.size().or((ty.shape() != Shape::Array).then_some(1));
    Some(Member {
        entry,
        start,
        size,
        bits: None,
    })
}

/// A virtual base has no fixed place, so it gives `None`.
fn location(member: &Die) -> Option<u64> {
    let Some(value) = member.value(gimli::DW_AT_data_member_location) else {
        return Some(0);
    };
    value.udata_value().or_else(|| {
        match value
            .exprloc_value()?
            .operations(member.unit.get().encoding())
            .next()
        {
            Ok(Some(Operation::PlusConstant { value })) => Some(value),
            _ => None,
        }
    })
}
