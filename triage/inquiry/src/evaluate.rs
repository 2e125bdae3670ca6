//! From an expression to where its value is kept.

use crate::syntax::{Expression, Type, parse};
use crate::{Error, Inquiry, Scope};
use rootward_slice::{Location, Use};
use rootward_symbols::{Field, Piece, Shape, Storage, Variable};
use rootward_x86::{Reg, WORD, signed, truncate};
use std::ops::Range;

/// A value, by where it is.
#[derive(Clone, Debug)]
pub(crate) struct Located {
    pub ty: Type,
    pub home: Home,
    /// Those of its bytes' bits that a bit field has.
    bits: Option<Range<u64>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Home {
    Memory(u64),
    /// At this offset of a variable that the optimiser keeps in pieces.
    Pieces(Vec<Piece>, u64),
    /// A register of the scope's frame, by its DWARF number, from this byte on.
    FrameRegister(u16, u8),
    /// A register as the thread has it.
    Register(Reg),
    /// Nowhere: this is its value.
    Number(u64),
}

impl Located {
    pub fn new(ty: Type, home: Home) -> Self {
        Self {
            ty,
            home,
            bits: None,
        }
    }

    pub fn of(variable: &Variable) -> Self {
        let ty = variable.ty.clone().map_or(Type::Word, Type::Declared);
        Self::new(ty, Home::Pieces(variable.pieces.clone(), 0))
    }

    pub fn part(&self, ty: Type, offset: u64) -> Self {
        let home = match &self.home {
            Home::Memory(address) => Home::Memory(address.wrapping_add(offset)),
            Home::Pieces(all, start) => Home::Pieces(all.clone(), start.wrapping_add(offset)),
            _ => Home::Pieces(Vec::new(), 0),
        };
        Self::new(ty, home)
    }

    pub fn field(&self, field: &Field) -> Self {
        Self {
            bits: field.bits.clone(),
            ..self.part(Type::Declared(field.ty.clone()), field.offset)
        }
    }

    /// How many bytes hold it, if it fits a word.
    pub fn width(&self) -> Result<u8, Error> {
        let size = (self.bits.as_ref().map(|it| it.end.div_ceil(8))).or(self.ty.size());
        let size = size.filter(|it| (1..=WORD.into()).contains(it));
        let too_wide = Error::Misuse("that is more than one number; name a field or an element");
        size.map(|it| it as u8).ok_or(too_wide)
    }

    /// Where its first byte is. It is never in pieces.
    pub fn place(&self) -> Result<Home, Error> {
        let Home::Pieces(pieces, offset) = &self.home else {
            return Ok(self.home.clone());
        };
        let is_whole = |piece: &Piece| pieces.len() == 1 && self.ty.size() <= Some(piece.size);
        let within = |piece: &Piece| {
            let distance = offset.checked_sub(piece.offset)?;
            let has_it = distance < piece.size || piece.size == 0;
            match piece.storage {
                // An index past the end of a local is worth reading: it is often the bug.
                Storage::Memory(start) if has_it || is_whole(piece) && piece.offset == 0 => {
                    Some(Home::Memory(start.wrapping_add(distance)))
                }
                _ if !has_it || distance >= WORD.into() => None,
                Storage::Register(number) => Some(Home::FrameRegister(number, distance as u8)),
                Storage::Value(value) => Some(Home::Number(value >> (8 * distance))),
                Storage::Memory(_) => None,
            }
        };
        pieces.iter().find_map(within).ok_or(Error::OptimisedAway)
    }

    pub fn address(&self) -> Option<u64> {
        match self.place() {
            Ok(Home::Memory(address)) => Some(address),
            _ => None,
        }
    }
}

impl Inquiry<'_> {
    pub(crate) fn locate(&self, scope: &Scope, text: &str) -> Result<Located, Error> {
        self.evaluate(scope, &parse(text)?)
    }

    fn evaluate(&self, scope: &Scope, expression: &Expression) -> Result<Located, Error> {
        let inner = |it| self.evaluate(scope, it);
        let number = |it| self.number(scope, &inner(it)?);
        let computed = |ty, value| Located::new(ty, Home::Number(value));
        Ok(match expression {
            Expression::Number(value) => computed(Type::Word, *value),
            Expression::Register(reg) => Located::new(Type::Word, Home::Register(*reg)),
            Expression::Variable(name) => self.variable(scope, name)?,
            Expression::Field(owner, name) => self.field(scope, inner(owner)?, name)?,
            Expression::Target(pointer) => self.element(scope, &inner(pointer)?, 0)?,
            Expression::Index(array, index) => {
                self.element(scope, &inner(array)?, number(index)?)?
            }
            Expression::Address(value) => self.pointer_to(inner(value)?)?,
            Expression::Cast(ty, value) => {
                let value = self.decayed(inner(value)?)?;
                // A cast that only narrows keeps the place, so that its origin can be asked for.
                match value.bits.is_none() && ty.size() <= Some(value.width()?.into()) {
                    true => Located::new(ty.clone(), value.home),
                    false => computed(ty.clone(), self.number(scope, &value)?),
                }
            }
            Expression::Sum(left, sign, right) => {
                let (left, right) = (self.decayed(inner(left)?)?, self.decayed(inner(right)?)?);
                let stride = |it: &Located| it.ty.element().and_then(|it| it.size());
                let (first, second) = (self.number(scope, &left)?, self.number(scope, &right)?);
                let second = second.wrapping_mul(sign.cast_unsigned());
                match (stride(&left), stride(&right)) {
                    (Some(size), None) => {
                        computed(left.ty, first.wrapping_add(second.wrapping_mul(size)))
                    }
                    (None, Some(size)) => {
                        computed(right.ty, second.wrapping_add(first.wrapping_mul(size)))
                    }
                    (size, _) => {
                        let size = size.map_or(1, |it| it.cast_signed().max(1));
                        let sum = first.wrapping_add(second).cast_signed() / size;
                        computed(Type::Word, sum.cast_unsigned())
                    }
                }
            }
            Expression::Product(left, right) => {
                computed(Type::Word, number(left)?.wrapping_mul(number(right)?))
            }
        })
    }

    fn variable(&self, scope: &Scope, name: &str) -> Result<Located, Error> {
        let local = |name: &str| scope.variables.iter().find(|it| it.name == name);
        let member = || self.field(scope, Located::of(local("this")?), name).ok();
        if let Some(found) = local(name).map(Located::of).or_else(member) {
            return Ok(found);
        }
        let mut globals = (self.run.space).data_objects_named(scope.frame().instruction(), name);
        if globals.len() > 1 {
            let file = &scope.call.place.file;
            globals.retain(|it| it.declared.as_ref().is_some_and(|it| it.file == *file));
        }
        match &globals[..] {
            [global] => {
                let unnamed = match global.range.end - global.range.start {
                    size @ (1 | 2 | 4) => Type::Integer {
                        size: size as u8,
                        is_signed: false,
                    },
                    _ => Type::Word,
                };
                let ty = global.ty.clone().map_or(unnamed, Type::Declared);
                Ok(Located::new(ty, Home::Memory(global.range.start)))
            }
            _ if scope.variables.is_empty() => Err(Error::NoVariables),
            _ => Err(Error::NoSuchVariable(name.to_owned())),
        }
    }

    fn field(&self, scope: &Scope, mut owner: Located, name: &str) -> Result<Located, Error> {
        // Rust reaches a field through any number of references.
        for _ in 0..4 {
            if owner.ty.shape() == Shape::Pointer {
                owner = self.element(scope, &owner, 0)?;
            }
        }
        let is_it = |it: &&Field| it.name == name || it.name.strip_prefix("__") == Some(name);
        let fields = owner.ty.fields();
        let field = fields.iter().find(is_it).map(|it| owner.field(it));
        field.ok_or_else(|| Error::NoSuchField(name.to_owned()))
    }

    fn element(&self, scope: &Scope, array: &Located, index: u64) -> Result<Located, Error> {
        let untyped = Error::Misuse("that points to no known type; cast it, as in `*(u32*)$rdi`");
        let ty = array.ty.element().ok_or(untyped)?;
        let offset = index.wrapping_mul(ty.size().unwrap_or(0));
        if array.ty.shape() == Shape::Array {
            return Ok(array.part(ty, offset));
        }
        let address = self.number(scope, array)?.wrapping_add(offset);
        Ok(Located::new(ty, Home::Memory(address)))
    }

    fn pointer_to(&self, value: Located) -> Result<Located, Error> {
        let Home::Memory(address) = value.place()? else {
            return Err(Error::Misuse("that is not in memory, so it has no address"));
        };
        let ty = Type::Pointer(value.ty.into());
        Ok(Located::new(ty, Home::Number(address)))
    }

    /// As in C, an array stands for the address of its first element.
    pub(crate) fn decayed(&self, value: Located) -> Result<Located, Error> {
        match (value.ty.element(), value.ty.shape()) {
            (Some(element), Shape::Array) => self.pointer_to(value.part(element, 0)),
            _ => Ok(value),
        }
    }

    /// The bytes that hold a value, as they are.
    fn raw(&self, scope: &Scope, value: &Located) -> Result<u64, Error> {
        let width = value.width()?;
        let whole = match value.place()? {
            Home::Memory(address) => {
                let bytes = self.read(scope.moment, address, width.into())?;
                if bytes.len() < width.into() {
                    return Err(Error::Unreadable(address));
                }
                Some((bytes.iter().rev()).fold(0, |all, it| all << 8 | u64::from(*it)))
            }
            Home::FrameRegister(number, offset) => {
                let known = scope.frame().registers.get(usize::from(number));
                known.and_then(|it| Some((*it)? >> (8 * offset)))
            }
            Home::Register(reg) => reg.value(&scope.registers),
            Home::Number(number) => Some(number),
            Home::Pieces(..) => None,
        };
        (whole.map(|it| truncate(it, width))).ok_or(Error::OptimisedAway)
    }

    /// A value as a word, with its sign carried upwards.
    pub(crate) fn number(&self, scope: &Scope, value: &Located) -> Result<u64, Error> {
        let (raw, is_signed) = (self.raw(scope, value)?, value.ty.shape() == Shape::Signed);
        Ok(match value.bits.clone().filter(|it| !it.is_empty()) {
            Some(bits) => {
                let (top, unused) = (raw << (64 - bits.end), 64 - (bits.end - bits.start));
                match is_signed {
                    true => (top.cast_signed() >> unused).cast_unsigned(),
                    false => top >> unused,
                }
            }
            None if is_signed => signed(raw, value.width()?).cast_unsigned(),
            None => raw,
        })
    }

    /// A value as the slice knows it.
    pub(crate) fn use_of(&self, scope: &Scope, value: &Located) -> Result<Use, Error> {
        let ((_, now), size) = (self.time(scope.point)?, value.width()?);
        let in_register =
            |reg, offset| Location::Register(rootward_x86::Slice { reg, offset, size });
        let (at, location) = match value.place()? {
            Home::Memory(address) => (now, Location::Memory(address, None)),
            Home::Register(reg) => (now, in_register(reg, 0)),
            Home::FrameRegister(number, offset) => {
                let reg = Reg::general().find(|it| it.dwarf_number() == number);
                let reg = reg
                    .filter(|_| offset + size <= WORD)
                    .ok_or(Error::OptimisedAway)?;
                (self.step_of(scope)?, in_register(reg, offset))
            }
            Home::Number(_) | Home::Pieces(..) => {
                return Err(Error::Misuse(
                    "the program keeps that value nowhere at this moment; ask about what it is made of",
                ));
            }
        };
        Ok(Use {
            at,
            location,
            size,
            value: Some(self.raw(scope, value)?),
        })
    }
}
