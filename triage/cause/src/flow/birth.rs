//! Follows a number back to where it was produced.
//!
//! Copies, casts and arithmetic with constants only carry a number along. It is born where it is
//! read from the input, written as a constant, or made from two others.

use super::Trail;
use super::inputs::read_from_input;
use super::wrap::Wrap;
use crate::Result;
use crate::library::Role;
use crate::run::{Link, Location, Origin, Run, Value};
use crate::x86::{Operation, Reg, signed};

/// A byte that is read further than this from its pointer is taken to be part of a struct.
const NEAREST_MEMBER: u64 = 16;
/// How many links back two operands are compared, to see whether they are one variable.
const ALIAS_LOOKBACK: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// An offset. An addend is to blame by itself if it makes up this share of a sum.
    Index(f64),
    Length,
    /// An operand of a failed check, or a divisor.
    Checked,
    /// A pointer to nothing.
    Pointer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Born {
    /// Read from the input, or from another buffer of bytes.
    Read,
    Constant,
    /// Returned by a library function.
    Result,
    Computed,
    /// The distance between two pointers.
    Distance,
    Wrapped,
    /// The outcome of comparing these two.
    Compared(Value, Value),
    /// Left by an allocation or a fill, and never set.
    Unset,
    Unknown,
}

pub struct Birth {
    /// Its last link is the birth.
    pub trail: Trail,
    pub born: Born,
}

enum Next {
    Follow(Value),
    Stop(Born),
}

impl Run<'_> {
    pub fn birth(&mut self, value: Value, purpose: Purpose) -> Result<Birth> {
        let known = self.number(&value)?;
        let mut trail = Trail::default();
        trail.extend(self, Value { known, ..value })?;
        self.continue_birth(trail, purpose)
    }

    /// Goes on from the last link of a trail.
    pub fn continue_birth(&mut self, mut trail: Trail, purpose: Purpose) -> Result<Birth> {
        let used = trail.links.first().and_then(|link| link.value.known);
        let mut born = Born::Unknown;
        while let Some(link) = trail.links.last().cloned() {
            let counts_wraps =
                trail.turns.is_empty() && matches!(purpose, Purpose::Length | Purpose::Index(_));
            let next = match if counts_wraps {
                self.wrap(&link)?
            } else {
                None
            } {
                Some(Wrap::Overflowed) if purpose == Purpose::Length => Next::Stop(Born::Wrapped),
                Some(Wrap::WentNegative) if is_still_huge(used, &link) && !is_scaling(&link) => {
                    Next::Stop(Born::Wrapped)
                }
                _ => self.producer(&link, purpose)?,
            };
            match next {
                Next::Follow(source) => trail.extend(self, source)?,
                Next::Stop(end) => {
                    born = end;
                    break;
                }
            };
        }
        if born == Born::Read {
            self.drop_buffers(&mut trail)?;
        }
        Ok(Birth { trail, born })
    }

    fn producer(&mut self, link: &Link, purpose: Purpose) -> Result<Next> {
        let writer_role = link.writer.as_ref().and_then(|call| call.role());
        Ok(match &link.origin {
            Origin::Copy(source) if self.is_truth_value(link, source, purpose)? => {
                Next::Follow(Value::in_register(link.at, Reg::FLAGS.whole()))
            }
            Origin::Copy(source) if self.is_buffer_byte(source)? => Next::Stop(Born::Read),
            Origin::Copy(source) | Origin::Returned(source) | Origin::Argument(source) => {
                Next::Follow(*source)
            }
            Origin::Constant => Next::Stop(Born::Constant),
            Origin::Sum(terms) => self.addend(link, terms, purpose)?,
            Origin::Computed(operation, _) => self.operand(link, *operation)?,
            Origin::Library(call) if call.role() == Some(Role::Parse) => Next::Stop(Born::Read),
            Origin::Library(_) => Next::Stop(Born::Result),
            Origin::Kernel(_) if read_from_input(link).is_some() => Next::Stop(Born::Read),
            Origin::Kernel(_) | Origin::Written => match writer_role {
                Some(role) if role == Role::Fill || role.manages_heap() => Next::Stop(Born::Unset),
                Some(_) => Next::Stop(Born::Read),
                None if link.writer.is_some() => Next::Stop(Born::Read),
                None => Next::Stop(Born::Unset),
            },
            Origin::Initial => Next::Stop(Born::Unset),
            Origin::Unknown => Next::Stop(Born::Unknown),
        })
    }

    fn addend(&mut self, link: &Link, terms: &[(Value, i64)], purpose: Purpose) -> Result<Next> {
        let mut addends = Vec::new();
        for &(value, factor) in terms.iter().filter(|(value, _)| value.is_variable()) {
            let known = self.number(&value)?;
            let weight =
                (signed(known.unwrap_or_default(), value.size) as f64 * factor as f64).abs();
            addends.push((Value { known, ..value }, weight));
        }
        // The end of a buffer is its start plus the length that matters.
        if let [(first, _), (second, _)] = addends[..] {
            addends.retain(|(value, _)| self.address_in(value).is_none());
            if addends.is_empty() {
                return self.difference(first, second);
            }
        }
        let (first, second) = match addends[..] {
            [(only, _)] => return Ok(Next::Follow(only)),
            [first, second] => (first, second),
            _ => return Ok(Next::Stop(Born::Computed)),
        };
        if self.share_a_source(first.0, second.0)? {
            return Ok(Next::Follow(first.0));
        }
        let Purpose::Index(share) = purpose else {
            return self.only_variable(link, purpose);
        };
        let ((larger, weight), (_, rest)) = if first.1 >= second.1 {
            (first, second)
        } else {
            (second, first)
        };
        let is_to_blame = weight >= share * (weight + rest) || self.is_counter(larger)?;
        Ok(if is_to_blame {
            Next::Follow(larger)
        } else {
            Next::Stop(Born::Computed)
        })
    }

    /// The address that a value holds, or whose complement it holds in order to subtract it.
    fn address_in(&self, value: &Value) -> Option<u64> {
        let forms = value
            .known
            .into_iter()
            .flat_map(|it| [it, !it, it.wrapping_neg()]);
        forms.into_iter().find(|&form| self.is_address(form))
    }

    /// `end - start` is the length that was added to `start`, if that has only just been done.
    fn difference(&mut self, first: Value, second: Value) -> Result<Next> {
        let (start, end) = match self.address_in(&first) < self.address_in(&second) {
            true => (first, second),
            false => (second, first),
        };
        let mut value = end;
        for _ in 0..ALIAS_LOOKBACK {
            let link = self.link(value)?;
            if let Some(source) = link.copied() {
                value = source;
                continue;
            }
            for source in link.sources() {
                if link.sources().len() == 2 && self.number(&source)? == self.address_in(&start) {
                    return Ok(Next::Follow(end));
                }
            }
            break;
        }
        Ok(Next::Stop(Born::Distance))
    }

    /// A check of `a * 8 + b` is a check of `a` if `b` is a constant passed down from afar.
    fn only_variable(&mut self, link: &Link, purpose: Purpose) -> Result<Next> {
        let mut varying = Vec::new();
        if purpose == Purpose::Checked {
            for source in link.sources() {
                let birth = self.birth(source, Purpose::Length)?;
                if birth.born != Born::Constant || !birth.trail.turns.is_empty() {
                    varying.push(source);
                }
            }
        }
        Ok(match varying[..] {
            [only] => Next::Follow(only),
            _ => Next::Stop(Born::Computed),
        })
    }

    fn operand(&mut self, link: &Link, operation: Operation) -> Result<Next> {
        Ok(match (operation, &link.sources()[..]) {
            (Operation::Mask, &[source]) if self.masks_nothing(link, &source)? => {
                Next::Follow(source)
            }
            (Operation::Mask, _) => Next::Stop(Born::Computed),
            (_, &[source]) => Next::Follow(source),
            (Operation::Compare, &[left, right]) => Next::Stop(Born::Compared(left, right)),
            (Operation::Multiply, &[left, right]) => {
                match (self.number(&left)?, self.number(&right)?) {
                    (Some(0), _) => Next::Follow(left),
                    (_, Some(0)) => Next::Follow(right),
                    _ => Next::Stop(Born::Computed),
                }
            }
            // Compilers divide by multiplying with a constant that they keep in a register.
            (Operation::Divide, &[left, right]) => {
                let is_constant = matches!(self.link(left)?.origin, Origin::Constant);
                Next::Follow(if is_constant { right } else { left })
            }
            _ => Next::Stop(Born::Computed),
        })
    }

    /// Whether a mask is a cast or a rounding, and does not pick a field of bits.
    fn masks_nothing(&mut self, link: &Link, source: &Value) -> Result<bool> {
        let is_cast = |it: &Value| matches!(it.known, Some(1 | 0xff | 0xffff)) && !it.is_variable();
        let Origin::Computed(_, operands) = &link.origin else {
            return Ok(false);
        };
        let is_unchanged = link.value.known.is_some() && self.number(source)? == link.value.known;
        Ok(self.is_rounding(link) || (operands.iter().any(is_cast) && is_unchanged))
    }

    /// Whether a library's conditional move picked a constant, as Rust's does to tell `None` from `Some`.
    fn is_truth_value(&mut self, link: &Link, source: &Value, purpose: Purpose) -> Result<bool> {
        let is_choice = purpose == Purpose::Checked
            && self
                .instruction(link.at.pc)
                .is_ok_and(|it| it.is_conditional())
            && !self.is_user_pc(link.at.pc);
        Ok(is_choice
            && !source.is_flags()
            && matches!(self.link(*source)?.origin, Origin::Constant))
    }

    fn is_counter(&mut self, value: Value) -> Result<bool> {
        Ok(self
            .birth(value, Purpose::Index(0.0))?
            .trail
            .last_count()
            .is_some())
    }

    /// Compilers multiply and divide by constants by adding a number to a shifted copy of itself.
    fn share_a_source(&mut self, first: Value, second: Value) -> Result<bool> {
        let first = self.near_definitions(first)?;
        Ok(self
            .near_definitions(second)?
            .iter()
            .any(|it| first.contains(it)))
    }

    fn near_definitions(&mut self, mut value: Value) -> Result<Vec<(u64, Option<u64>)>> {
        let mut definitions = Vec::new();
        for _ in 0..ALIAS_LOOKBACK {
            if let Some(address) = value.address() {
                definitions.push((0, Some(address)));
                break;
            }
            let link = self.link(value)?;
            match (&link.origin, &link.sources()[..]) {
                (Origin::Argument(_), _) => break,
                (Origin::Copy(_) | Origin::Sum(_) | Origin::Computed(..), &[source, ..]) => {
                    value = source
                }
                _ => value.location = Location::Immediate,
            }
            definitions.push((link.at.pc, None));
            if !value.is_variable() {
                break;
            }
        }
        Ok(definitions)
    }

    /// Whether a value is a byte out of a plain buffer, where a trail would only lead through codecs.
    fn is_buffer_byte(&mut self, value: &Value) -> Result<bool> {
        let Location::Memory(_, Some(operand)) = value.location else {
            return Ok(false);
        };
        let is_near =
            operand.base.is_some() && (operand.displacement as i64).unsigned_abs() < NEAREST_MEMBER;
        if value.size != 1 || operand.size != 1 || !is_near || self.is_local(value) {
            return Ok(false);
        }
        Ok(!self
            .name(value)?
            .is_some_and(|name| name.is_declared() || name.field().is_some()))
    }

    /// The input's bytes become a value when they are loaded, not when a buffer is filled with them.
    fn drop_buffers(&mut self, trail: &mut Trail) -> Result<()> {
        while let [.., _, last] = &trail.links[..] {
            let is_bulk = last.writer.is_some() || matches!(last.origin, Origin::Kernel(_));
            let is_own_call = last
                .writer
                .as_ref()
                .is_some_and(|call| self.is_user_pc(call.at.pc));
            if !is_bulk
                || (is_own_call && self.name(&last.value)?.is_some_and(|it| it.is_declared()))
            {
                break;
            }
            trail.links.pop();
        }
        Ok(())
    }
}

/// Shifting a byte into the top of a word makes it negative, and that is no wrap.
fn is_scaling(link: &Link) -> bool {
    matches!(&link.origin, Origin::Sum(terms) if matches!(terms[..], [(_, 2..)]))
}

/// A difference may go below zero on the way to a sound result.
fn is_still_huge(used: Option<u64>, wrapped: &Link) -> bool {
    used.is_some_and(|used| used >> (8 * wrapped.value.size.clamp(1, 4) - 1) != 0)
}
