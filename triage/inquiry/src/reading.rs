//! What variables and expressions hold.

use crate::evaluate::Located;
use crate::syntax::Type;
use crate::{Error, Inquiry, Region, Scope};
use rootward_finding::Value;
use rootward_symbols::Shape;
use std::ops::Range;

/// How much of a string, or of an array of bytes, is read.
const LONGEST_TEXT: usize = 48;

/// A value with its name.
#[derive(Clone, Debug)]
pub struct Reading {
    /// The variable, the expression, the field or the index.
    pub name: String,
    /// Its type, where debug info gives one.
    pub ty: Option<String>,
    /// Where it is, if that is in memory.
    pub address: Option<u64>,
    /// What it holds.
    pub content: Content,
    /// The bytes of the input that it was computed from.
    pub input: Vec<Range<u64>>,
    /// What a pointer points into.
    pub region: Option<Region>,
    /// The first bytes of a string, or of an array of bytes.
    pub text: Option<Vec<u8>>,
}

/// What a value holds.
#[derive(Clone, Debug)]
pub enum Content {
    /// An integer or a pointer.
    Number(Value),
    /// A floating-point number.
    Float(f64),
    /// This many fields or elements, if that is known.
    Parts(Option<u64>),
    /// The compiler did not keep it, or keeps it in a vector register.
    OptimisedAway,
    /// Its memory is not mapped.
    Unreadable,
    /// It is a piece of a secret.
    Withheld,
}

impl Inquiry<'_> {
    /// These of a scope's variables, and how many it has.
    pub fn variables(
        &self,
        scope: &Scope,
        wanted: Range<usize>,
    ) -> Result<(Vec<Reading>, usize), Error> {
        let page = scope.variables.iter().take(wanted.end).skip(wanted.start);
        let readings = page.map(|it| self.reading(scope, it.name.clone(), &Located::of(it)));
        Ok((readings.collect::<Result<_, _>>()?, scope.variables.len()))
    }

    /// An expression's value, and these of its fields or elements.
    pub fn value_of(
        &self,
        scope: &Scope,
        expression: &str,
        wanted: Range<usize>,
    ) -> Result<(Reading, Vec<Reading>), Error> {
        let value = self.locate(scope, expression)?;
        let whole = self.reading(scope, expression.to_owned(), &value)?;
        let Content::Parts(count) = whole.content else {
            return Ok((whole, Vec::new()));
        };
        let (fields, element) = (value.ty.fields(), value.ty.element());
        let part = |index: usize| match &element {
            Some(ty) => {
                let offset = ty.size()?.checked_mul(index as u64)?;
                Some((format!("[{index}]"), value.part(ty.clone(), offset)))
            }
            None => fields
                .get(index)
                .map(|it| (it.name.clone(), value.field(it))),
        };
        let within = wanted.take_while(|it| count.is_none_or(|count| (*it as u64) < count));
        let parts = within.filter_map(part);
        let parts = parts.map(|(name, it)| self.reading(scope, name, &it));
        Ok((whole, parts.collect::<Result<_, _>>()?))
    }

    /// Where an expression points, and up to `length` bytes from there.
    pub fn bytes_at(
        &self,
        scope: &Scope,
        expression: &str,
        length: usize,
    ) -> Result<(u64, Vec<u8>), Error> {
        let address = self.number(scope, &self.decayed(self.locate(scope, expression)?)?)?;
        match self.read(scope.moment, address, length)? {
            bytes if bytes.is_empty() => Err(Error::Unreadable(address)),
            bytes => Ok((address, bytes)),
        }
    }

    fn reading(&self, scope: &Scope, name: String, value: &Located) -> Result<Reading, Error> {
        let content = match self.content(scope, value) {
            Err(Error::OptimisedAway) => Content::OptimisedAway,
            Err(Error::Unreadable(_)) => Content::Unreadable,
            other => other?,
        };
        let holds_bytes = value.ty.element().is_some_and(|it| it.size() == Some(1));
        let (mut input, mut region, mut text) = (Vec::new(), None, None);
        match (&content, value.address()) {
            (&Content::Number(Value::Pointer(address)), _) => {
                region = self.region(scope.point, address);
                if holds_bytes {
                    let mut bytes = self.read(scope.moment, address, LONGEST_TEXT)?;
                    let left = region.as_ref().map(|it| it.size.saturating_sub(it.offset));
                    bytes.truncate(left.map_or(usize::MAX, |it| it as usize));
                    text = Some(bytes);
                }
            }
            (Content::Number(_), _) => {
                if let (Ok(slice), Ok(used)) = (self.slice(), self.use_of(scope, value)) {
                    input = self.input_behind(slice, used);
                }
            }
            (&Content::Parts(count), Some(address)) if holds_bytes => {
                let length = count.map_or(LONGEST_TEXT, |it| LONGEST_TEXT.min(it as usize));
                text = Some(self.read(scope.moment, address, length)?);
            }
            _ => {}
        }
        Ok(Reading {
            name,
            ty: match &value.ty {
                Type::Declared(it) => Some(it.name()),
                _ => None,
            },
            address: value.address(),
            content,
            input,
            region,
            text: text.filter(|it| !it.is_empty()),
        })
    }

    fn content(&self, scope: &Scope, value: &Located) -> Result<Content, Error> {
        let (shape, size) = (value.ty.shape(), value.ty.size());
        if shape == Shape::Array {
            let stride = value.ty.element().and_then(|it| it.size());
            let count = size.zip(stride).and_then(|(all, one)| all.checked_div(one));
            return Ok(Content::Parts(count));
        } else if matches!(shape, Shape::Struct | Shape::Union) || value.width().is_err() {
            return Ok(Content::Parts(Some(value.ty.fields().len() as u64)));
        }
        let number = self.number(scope, value)?;
        Ok(match (shape, size) {
            _ if self.is_withheld(number) => Content::Withheld,
            (Shape::Float, Some(4)) => Content::Float(f32::from_bits(number as u32).into()),
            (Shape::Float, _) => Content::Float(f64::from_bits(number)),
            (Shape::Pointer, _) => Content::Number(Value::Pointer(number)),
            (Shape::Signed, _) => Content::Number(Value::Signed(number.cast_signed())),
            (Shape::Unsigned, _) => Content::Number(Value::Unsigned(number)),
            _ => Content::Number(self.likely_value(number, value.width()?)),
        })
    }
}
