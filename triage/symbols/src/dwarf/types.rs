//! The types of variables.

use super::die::{Die, LONGEST_CHAIN};
use super::unit::index::is_aggregate;
use gimli::AttributeValue;
use std::fmt;

/// A type, with typedefs and qualifiers seen through.
#[derive(Clone)]
pub struct Type {
    pub(super) die: Die,
    /// The typedef through which it was reached.
    typedef: Option<Die>,
    /// How many dimensions of an array have been indexed away. One entry describes them all.
    indexed: usize,
}

/// The kind of value that a type holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A signed integer, character or enumeration.
    Signed,
    /// An unsigned integer, character or enumeration, or a boolean.
    Unsigned,
    /// A floating-point number.
    Float,
    /// A pointer or a reference.
    Pointer,
    /// An array.
    Array,
    /// A struct or a class.
    Struct,
    /// A union.
    Union,
    /// What a function pointer points to.
    Function,
    /// Anything else.
    Other,
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Type").field(&self.name()).finish()
    }
}

impl Type {
    /// The type of a variable, member or function, or what a derived type is built on. `None` for `void`.
    pub(crate) fn of(owner: &Die) -> Option<Self> {
        Self::declared_by(owner).map(Self::defined)
    }

    fn declared_by(owner: &Die) -> Option<Self> {
        let mut die = owner
            .lineage()
            .find_map(|die| die.follow(gimli::DW_AT_type))?;
        let mut typedef = None;
        for _ in 0..LONGEST_CHAIN {
            let link = match die.tag() {
                gimli::DW_TAG_typedef => {
                    typedef = Some(die.clone());
                    gimli::DW_AT_type
                }
                gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type
                | gimli::DW_TAG_atomic_type => gimli::DW_AT_type,
                _ if die.has(gimli::DW_AT_signature) => gimli::DW_AT_signature,
                _ => {
                    return Some(Self {
                        die,
                        typedef,
                        indexed: 0,
                    });
                }
            };
            die = die.follow(link)?;
        }
        None
    }

    fn defined(self) -> Self {
        let is_declaration = is_aggregate(self.die.tag()) && self.die.has(gimli::DW_AT_declaration);
        match is_declaration
            .then(|| self.die.debug.definition_of(&self.die))
            .flatten()
        {
            Some(die) => Self { die, ..self },
            None => self,
        }
    }

    /// The type as a person writes it: `struct image *`, `geo::Shape &`, `int[4]`. A struct without a name of its own
    /// goes by its typedef's.
    pub fn name(&self) -> String {
        // C reads inside out, so the declarator grows on both sides as the type is unwrapped.
        let mut declarator = String::new();
        let mut rest = Some(self.clone());
        for _ in 0..LONGEST_CHAIN {
            let Some(ty) = rest.take_if(|ty| !ty.die.has(gimli::DW_AT_name) && ty.is_derived())
            else {
                break;
            };
            if ty.shape() != Shape::Pointer && declarator.starts_with(['*', '&']) {
                declarator = format!("({declarator})");
            }
            declarator = match ty.die.tag() {
                gimli::DW_TAG_pointer_type => format!("*{declarator}"),
                gimli::DW_TAG_reference_type => format!("&{declarator}"),
                gimli::DW_TAG_rvalue_reference_type => format!("&&{declarator}"),
                gimli::DW_TAG_subroutine_type => format!("{declarator}()"),
                _ => ty
                    .lengths()
                    .iter()
                    .fold(declarator, |text, length| match length {
                        Some(length) => format!("{text}[{length}]"),
                        None => format!("{text}[]"),
                    }),
            };
            rest = Self::declared_by(&ty.die);
        }
        let base = rest.map_or_else(|| "void".into(), |ty| ty.own_name());
        let gap = if declarator.is_empty() || declarator.starts_with('[') {
            ""
        } else {
            " "
        };
        format!("{base}{gap}{declarator}")
    }

    fn is_derived(&self) -> bool {
        self.is_pointer()
            || matches!(
                self.die.tag(),
                gimli::DW_TAG_array_type | gimli::DW_TAG_subroutine_type
            )
    }

    fn is_pointer(&self) -> bool {
        matches!(
            self.die.tag(),
            gimli::DW_TAG_pointer_type
                | gimli::DW_TAG_reference_type
                | gimli::DW_TAG_rvalue_reference_type
        )
    }

    fn own_name(&self) -> String {
        let die = &self.die;
        let keyword = match die.tag() {
            gimli::DW_TAG_structure_type => "struct",
            gimli::DW_TAG_class_type => "class",
            gimli::DW_TAG_union_type => "union",
            gimli::DW_TAG_enumeration_type => "enum",
            _ => return die.name().unwrap_or_else(|| "?".into()),
        };
        let of_module = || die.debug.units.iter().find_map(|unit| unit.is_c());
        let named = if die.unit.is_c().or_else(of_module) == Some(true) {
            die.name().map(|name| format!("{keyword} {name}"))
        } else {
            die.qualified_name()
        };
        // The unit's first typedef, so that the name does not depend on the way here.
        let first_typedef = || die.neighbour(*die.unit.index().typedefs.get(&die.offset())?);
        named
            .or_else(|| {
                first_typedef()
                    .or_else(|| self.typedef.clone())?
                    .qualified_name()
            })
            .unwrap_or_else(|| format!("{keyword} {{...}}"))
    }

    /// Its size in bytes, unless that is unknown or varies.
    pub fn size(&self) -> Option<u64> {
        let (mut ty, mut count) = (self.clone(), 1_u64);
        for _ in 0..LONGEST_CHAIN {
            if ty.die.tag() == gimli::DW_TAG_array_type {
                count = ty
                    .lengths()
                    .into_iter()
                    .try_fold(count, |count, length| count.checked_mul(length?))?;
            } else if let Some(size) = ty
                .die
                .number(gimli::DW_AT_byte_size)
                .or(ty.is_pointer().then_some(8))
            {
                return size.checked_mul(count);
            } else if ty.die.tag() != gimli::DW_TAG_enumeration_type {
                return None;
            }
            ty = Self::of(&ty.die)?;
        }
        None
    }

    /// The kind of value that it holds.
    pub fn shape(&self) -> Shape {
        match self.die.tag() {
            _ if self.is_pointer() => Shape::Pointer,
            gimli::DW_TAG_array_type => Shape::Array,
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => Shape::Struct,
            gimli::DW_TAG_union_type => Shape::Union,
            gimli::DW_TAG_subroutine_type => Shape::Function,
            gimli::DW_TAG_enumeration_type => {
                Self::declared_by(&self.die).map_or(Shape::Signed, |base| base.number_shape())
            }
            _ => self.number_shape(),
        }
    }

    fn number_shape(&self) -> Shape {
        let Some(AttributeValue::Encoding(encoding)) = self.die.value(gimli::DW_AT_encoding) else {
            return Shape::Other;
        };
        match encoding {
            gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => Shape::Signed,
            gimli::DW_ATE_unsigned
            | gimli::DW_ATE_unsigned_char
            | gimli::DW_ATE_boolean
            | gimli::DW_ATE_UTF => Shape::Unsigned,
            gimli::DW_ATE_float => Shape::Float,
            _ => Shape::Other,
        }
    }

    /// What a pointer or reference points to, defined in full if any unit of the module does. `None` for `void *`.
    pub fn pointee(&self) -> Option<Type> {
        self.is_pointer().then(|| Self::of(&self.die)).flatten()
    }

    /// The lengths of an array's remaining dimensions. A flexible or variable one has none.
    fn lengths(&self) -> Vec<Option<u64>> {
        let dimensions = self
            .die
            .children()
            .into_iter()
            .filter(|child| child.tag() == gimli::DW_TAG_subrange_type);
        let length = |range: Die| {
            let count = range
                .number(gimli::DW_AT_count)
                .or_else(|| range.number(gimli::DW_AT_upper_bound)?.checked_add(1));
            // `[0]` is the older spelling of a flexible array.
            count.filter(|&count| count > 0)
        };
        dimensions.skip(self.indexed).map(length).collect()
    }

    /// What one index into an array gives.
    pub fn element(&self) -> Option<Self> {
        if self.lengths().len() > 1 {
            Some(Self {
                indexed: self.indexed + 1,
                ..self.clone()
            })
        } else {
            Self::of(&self.die)
        }
    }
}
