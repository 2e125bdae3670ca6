//! Reads an expression: the part of C that names values, with registers and casts.

use crate::Error;
use rootward_symbols::{Field, Shape};
use rootward_timeline::Registers;
use rootward_x86::{Reg, WORD};

/// It also bounds how deep the parser and the evaluator go.
const MOST_TOKENS: usize = 128;
const SIGNS: [&str; 9] = ["->", ".", "[", "]", "(", ")", "*", "&", "+"];

#[derive(Debug)]
pub(crate) enum Expression {
    Number(u64),
    Variable(String),
    Register(Reg),
    /// Through a pointer too, so `.` and `->` are one.
    Field(Box<Self>, String),
    Target(Box<Self>),
    Address(Box<Self>),
    Cast(Type, Box<Self>),
    Index(Box<Self>, Box<Self>),
    /// The second is multiplied by the sign.
    Sum(Box<Self>, i64, Box<Self>),
    Product(Box<Self>, Box<Self>),
}

pub(crate) fn parse(text: &str) -> Result<Expression, Error> {
    let mut parser = Parser(&tokens(text)?);
    let expression = parser.sum()?;
    match parser.0 {
        [] => Ok(expression),
        _ => Err(Error::Syntax("something follows its end")),
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "_$:".contains(c)
}

fn tokens(mut text: &str) -> Result<Vec<&str>, Error> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let sign = SIGNS.iter().chain(&["-"]).find(|it| text.starts_with(**it));
        let word = text.len() - text.trim_start_matches(is_in_word).len();
        let (token, rest) = match sign.map_or(word, |it| it.len()) {
            _ if text.is_empty() => return Ok(tokens),
            _ if tokens.len() == MOST_TOKENS => return Err(Error::Syntax("it is too long")),
            0 => {
                return Err(Error::Syntax(
                    "its operators can be . -> [] * & + - and casts",
                ));
            }
            length => text.split_at(length),
        };
        tokens.push(token);
        text = rest;
    }
}

/// The integer types of Rust and C. `void` counts in bytes.
fn integer(words: &[&str]) -> Option<Type> {
    let is_unsigned = words.first() == Some(&"unsigned");
    let (size, is_signed) = match &words[usize::from(is_unsigned)..] {
        [] if is_unsigned => (4, false),
        ["i8" | "int8_t" | "char"] => (1, true),
        ["i16" | "int16_t" | "short"] => (2, true),
        ["i32" | "int32_t" | "int"] => (4, true),
        ["i64" | "int64_t" | "long" | "isize"] | ["long", "long"] => (8, true),
        ["u8" | "uint8_t" | "void"] => (1, false),
        ["u16" | "uint16_t"] => (2, false),
        ["u32" | "uint32_t"] => (4, false),
        ["u64" | "uint64_t" | "size_t" | "usize"] => (8, false),
        _ => return None,
    };
    Some(Type::Integer {
        size,
        is_signed: is_signed && !is_unsigned,
    })
}

/// `rsi`, or its low half as `esi`, or `r8d`.
fn register(name: &str) -> Option<Expression> {
    Reg::general().find_map(|reg| {
        let (whole, own) = (Registers::NAMES[reg.number()], Expression::Register(reg));
        let half = match reg.number() {
            0..8 => whole.replacen('r', "e", 1),
            _ => format!("{whole}d"),
        };
        match name {
            _ if name == whole => Some(own),
            _ if name == half => Some(Expression::Cast(integer(&["u32"])?, own.into())),
            _ => None,
        }
    })
}

struct Parser<'a>(&'a [&'a str]);

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a str, Error> {
        let first = self.0.split_off_first();
        first.copied().ok_or(Error::Syntax("it ends too soon"))
    }

    fn takes(&mut self, token: &str) -> bool {
        self.0.first() == Some(&token) && self.next().is_ok()
    }

    fn enclosed(&mut self, closer: &str) -> Result<Expression, Error> {
        let inner = self.sum()?;
        let unclosed = Error::Syntax("a bracket is not closed, or a cast is to no integer type");
        self.takes(closer).then_some(inner).ok_or(unclosed)
    }

    fn sum(&mut self) -> Result<Expression, Error> {
        let mut left = self.product()?;
        while let Some((_, sign)) = [("+", 1), ("-", -1)].iter().find(|it| self.takes(it.0)) {
            left = Expression::Sum(left.into(), *sign, self.product()?.into());
        }
        Ok(left)
    }

    fn product(&mut self) -> Result<Expression, Error> {
        let mut left = self.prefixed()?;
        while self.takes("*") {
            left = Expression::Product(left.into(), self.prefixed()?.into());
        }
        Ok(left)
    }

    fn prefixed(&mut self) -> Result<Expression, Error> {
        Ok(if self.takes("*") {
            Expression::Target(self.prefixed()?.into())
        } else if self.takes("&") {
            Expression::Address(self.prefixed()?.into())
        } else if self.takes("-") {
            Expression::Sum(Expression::Number(0).into(), -1, self.prefixed()?.into())
        } else if let Some(ty) = self.cast() {
            Expression::Cast(ty, self.prefixed()?.into())
        } else {
            self.suffixed()?
        })
    }

    fn cast(&mut self) -> Option<Type> {
        let rest = self.0.strip_prefix(&["("])?;
        let (inside, after) = rest.split_at(rest.iter().position(|it| *it == ")")?);
        let stars = inside.iter().rev().take_while(|it| **it == "*").count();
        let base = integer(&inside[..inside.len() - stars])?;
        self.0 = &after[1..];
        Some((0..stars).fold(base, |ty, _| Type::Pointer(ty.into())))
    }

    fn suffixed(&mut self) -> Result<Expression, Error> {
        let mut left = self.atom()?;
        loop {
            left = if self.takes(".") || self.takes("->") {
                Expression::Field(left.into(), self.next()?.to_owned())
            } else if self.takes("[") {
                Expression::Index(left.into(), self.enclosed("]")?.into())
            } else {
                return Ok(left);
            };
        }
    }

    fn atom(&mut self) -> Result<Expression, Error> {
        let token = self.next()?;
        if token == "(" {
            self.enclosed(")")
        } else if let Some(name) = token.strip_prefix('$') {
            register(name).ok_or(Error::Syntax(
                "the registers are $rax to $r15, $eax to $r15d",
            ))
        } else if token.starts_with(|it: char| it.is_ascii_digit()) {
            let hex = token.strip_prefix("0x");
            let number = hex.map_or(token.parse(), |it| u64::from_str_radix(it, 16));
            (number.map(Expression::Number)).map_err(|_| Error::Syntax("a number is malformed"))
        } else if token.starts_with(is_in_word) {
            Ok(Expression::Variable(token.to_owned()))
        } else {
            Err(Error::Syntax("an operator lacks its operand"))
        }
    }
}

/// A type from debug info, or from a cast.
#[derive(Clone, Debug)]
pub(crate) enum Type {
    Declared(rootward_symbols::Type),
    Integer {
        size: u8,
        is_signed: bool,
    },
    Pointer(Box<Type>),
    /// A word of which nothing is known.
    Word,
}

impl Type {
    pub const BYTE: Self = Self::Integer {
        size: 1,
        is_signed: false,
    };

    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Declared(it) => it.size(),
            Self::Integer { size, .. } => Some((*size).into()),
            Self::Pointer(_) | Self::Word => Some(WORD.into()),
        }
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::Declared(it) => it.shape(),
            Self::Integer { is_signed, .. } if *is_signed => Shape::Signed,
            Self::Integer { .. } => Shape::Unsigned,
            Self::Pointer(_) => Shape::Pointer,
            Self::Word => Shape::Other,
        }
    }

    /// What a pointer or an array holds.
    pub fn element(&self) -> Option<Self> {
        match self {
            Self::Declared(it) if it.shape() == Shape::Array => it.element().map(Self::Declared),
            Self::Declared(it) => it.pointee().map(Self::Declared),
            Self::Pointer(it) => Some((**it).clone()),
            _ => None,
        }
    }

    pub fn fields(&self) -> Vec<Field> {
        match self {
            Self::Declared(it) => it.fields(),
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_bind_as_in_c() {
        let shape = |text| format!("{:?}", parse(text).unwrap());
        assert_eq!(
            shape("*a->b[1] + 2 * c"),
            shape("(*((a.b)[0x1])) + (2 * c)")
        );
        assert_eq!(shape("(unsigned char *)$rdi - 1"), shape("((u8*)$rdi) - 1"));
        assert_eq!(shape("$r8d"), shape("(uint32_t)$r8"));
        assert_ne!(shape("a - b - c"), shape("a - (b - c)"));
    }

    #[test]
    fn what_is_malformed_or_endless_is_refused() {
        let deep = "(".repeat(100_000);
        for text in [
            "", "a b", "a[1", "f(x)", "a / 2", "$xmm0", "0xg", "()", &deep,
        ] {
            assert!(matches!(parse(text), Err(Error::Syntax(_))), "{text}");
        }
    }
}
