//! The variables in scope at an instruction, and where a frame keeps them.

use super::die::Die;
use super::unit::Unit;
use super::{Site, Type};
use crate::call_frames::{Cfa, Row};
use crate::expression::{Evaluator, Storage, little_endian};
use crate::frame::{RBP, RSP};
use crate::{Frame, Memory, Reader};
use gimli::{AttributeValue, Expression, Operation, Reader as _};
use std::iter::from_fn;
use std::sync::Arc;

/// A local variable or a parameter of one frame.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its name in the source.
    pub name: String,
    /// Its type.
    pub ty: Option<Type>,
    /// Where its bytes are. Those that were optimised away are in no piece.
    pub pieces: Vec<Piece>,
    /// Whether the caller passed it.
    pub is_parameter: bool,
    /// Which of the instruction's places is the function that declares it.
    pub inline_depth: usize,
}

/// Bytes of a variable that are kept together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Where they start within the variable.
    pub offset: u64,
    /// How many there are. 0 if that is known only at run time, as for a variable-length array.
    pub size: u64,
    /// Where they are kept.
    pub storage: Storage,
}

/// All that can be known of an instruction's variables without a frame.
pub(crate) struct Locals {
    /// One for each of the instruction's places.
    pub return_types: Vec<Option<Type>>,
    unit: Arc<Unit>,
    frame_base: Option<Expression<Reader>>,
    /// Each variable with its constant pieces, and the pieces that depend on the frame.
    variables: Vec<(Variable, Vec<Recipe>)>,
}

struct Recipe {
    offset: u64,
    size: u64,
    expression: Expression<Reader>,
}

impl Locals {
    pub fn at(site: &Site) -> Option<Self> {
        let (function, scopes) = site.function.as_ref()?;
        let mut variables = Vec::new();
        let mut inline_depth = 0;
        for scope in scopes.around(site.address) {
            let declared = scope
                .variables
                .iter()
                .filter_map(|&offset| function.neighbour(offset));
            variables.extend(declared.filter_map(|die| describe(&die, site.address, inline_depth)));
            inline_depth += usize::from(scope.is_frame);
        }
        Some(Self {
            return_types: scopes
                .frames(site.address)
                .map(|offset| Type::of(&function.neighbour(offset)?))
                .collect(),
            unit: function.unit.clone(),
            frame_base: expression_at(function, gimli::DW_AT_frame_base, site.address),
            variables,
        })
    }

    /// `row` gives the frame's row of the unwind table.
    pub fn locate(
        &self,
        frame: &Frame,
        bias: u64,
        row: impl FnOnce() -> Option<Arc<Row>>,
        memory: Memory<'_>,
    ) -> Vec<Variable> {
        let mut evaluator = Evaluator::new(frame, bias);
        evaluator.unit = Some(self.unit.get());
        evaluator.frame_base = self.frame_base(&evaluator, row, memory);
        let locate = |(variable, recipes): &(Variable, Vec<Recipe>)| {
            let mut variable = variable.clone();
            variable.pieces.extend(recipes.iter().filter_map(|recipe| {
                Some(Piece {
                    offset: recipe.offset,
                    size: recipe.size,
                    storage: evaluator.storage(recipe.expression.clone(), None, memory)?,
                })
            }));
            variable
        };
        self.variables.iter().map(locate).collect()
    }

    fn frame_base(
        &self,
        evaluator: &Evaluator<'_>,
        row: impl FnOnce() -> Option<Arc<Row>>,
        memory: Memory<'_>,
    ) -> Option<u64> {
        let frame = evaluator.frame;
        match evaluator.storage(self.frame_base.clone()?, None, memory)? {
            Storage::Memory(address) | Storage::Value(address) => Some(address),
            Storage::Register(register) => {
                // clang names rbp for the whole function, yet in the prologue and epilogue it holds the caller's.
                let is_unlinked = register == RBP
                    && row().is_some_and(|row| matches!(row.cfa, Cfa::Offset(RSP, _)));
                if is_unlinked {
                    frame.cfa?.checked_sub(16)
                } else {
                    frame.register(register)
                }
            }
        }
    }
}

fn describe(die: &Die, address: u64, inline_depth: usize) -> Option<(Variable, Vec<Recipe>)> {
    if die.has(gimli::DW_AT_declaration) {
        return None;
    }
    let ty = Type::of(die);
    let size = ty.as_ref().and_then(Type::size).unwrap_or(0);
    let constant = die.lineage().find_map(|die| constant(&die));
    let variable = Variable {
        name: die.name()?,
        ty,
        pieces: Vec::from_iter(constant.map(|value| Piece {
            offset: 0,
            size,
            storage: Storage::Value(value),
        })),
        is_parameter: die.tag() == gimli::DW_TAG_formal_parameter,
        inline_depth,
    };
    let location = expression_at(die, gimli::DW_AT_location, address);
    let recipes = location.map(|location| recipes(&location, &die.unit, size));
    Some((variable, recipes.unwrap_or_default()))
}

fn constant(die: &Die) -> Option<u64> {
    match die.value(gimli::DW_AT_const_value)? {
        AttributeValue::Sdata(value) => Some(value.cast_unsigned()),
        AttributeValue::Block(bytes) => little_endian(&bytes),
        other => other.udata_value(),
    }
}

/// The expression of a location attribute that applies at `address`.
fn expression_at(die: &Die, name: gimli::DwAt, address: u64) -> Option<Expression<Reader>> {
    let value = die.value(name)?;
    value.exprloc_value().or_else(|| {
        let mut list = die.unit.get().attr_locations(value).ok()??;
        let mut entries = from_fn(|| list.next().ok().flatten());
        entries
            .find(|entry| (entry.range.begin..entry.range.end).contains(&address))
            .map(|entry| entry.data)
    })
}

/// Cuts a location into its pieces, so that one that cannot be evaluated does not take the others with it.
fn recipes(location: &Expression<Reader>, unit: &Unit, whole_size: u64) -> Vec<Recipe> {
    let mut recipes = Vec::new();
    let mut operations = location.clone().operations(unit.get().encoding());
    let (mut start, mut end, mut bits_before) = (0, 0, 0_u64);
    while let Ok(Some(operation)) = operations.next() {
        let after = operations.offset_from(location);
        if let Operation::Piece {
            size_in_bits,
            bit_offset,
        } = operation
        {
            if start < end && bits_before % 8 == 0 && bit_offset.unwrap_or(0) == 0 {
                let expression = Expression(location.0.range(start..end));
                recipes.push(Recipe {
                    offset: bits_before / 8,
                    size: size_in_bits.div_ceil(8),
                    expression,
                });
            }
            bits_before = bits_before.saturating_add(size_in_bits);
            start = after;
        }
        end = after;
    }
    if start == 0 && !location.0.is_empty() {
        recipes.push(Recipe {
            offset: 0,
            size: whole_size,
            expression: location.clone(),
        });
    }
    recipes
}
