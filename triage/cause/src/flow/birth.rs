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
use crate::x86::{Operation, Reg};

/// A byte that is read further than this from its pointer is taken to be part of a struct.
const NEAREST_MEMBER: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// An offset. An addend is to blame by itself if it makes up this share of a sum.
    Index(f64),
    Length,
    /// What a loop counts to or from.
    Bound,
    /// The same, once it has turned out to be an offset from the start of a buffer.
    End,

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

pub(super) enum Next {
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
    pub fn continue_birth(&mut self, mut trail: Trail, mut purpose: Purpose) -> Result<Birth> {
        let used = trail.links.first().and_then(|link| link.value.known);
        let mut born = Born::Unknown;
        while let Some(link) = trail.links.last().cloned() {
            let counts_wraps =
                trail.turns.is_empty() && !matches!(purpose, Purpose::Checked | Purpose::Pointer);
            let next = match if counts_wraps {
                self.wrap(&link)?
            } else {
                None
            } {
                Some(Wrap::Overflowed) if !matches!(purpose, Purpose::Index(_)) => {
                    Next::Stop(Born::Wrapped)
                }
                Some(Wrap::WentNegative) if is_still_huge(used, &link) && !is_scaling(&link) => {
                    Next::Stop(Born::Wrapped)
                }
                _ => match self
                    .tested_bits(&trail)
                    .filter(|_| purpose == Purpose::Checked)
                {
                    Some(flags) => Next::Follow(flags),
                    None => self.producer(&link, &mut purpose)?,
                },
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

    fn producer(&mut self, link: &Link, purpose: &mut Purpose) -> Result<Next> {
        let writer_role = link.writer.as_ref().and_then(|call| call.role());
        Ok(match &link.origin {
            Origin::Copy(source) if self.is_truth_value(link, source, *purpose)? => {
                Next::Follow(Value::in_register(link.at, Reg::FLAGS.whole()))
            }
            Origin::Copy(source) if self.is_buffer_byte(source)? => Next::Stop(Born::Read),
            Origin::Copy(source) | Origin::Returned(source) | Origin::Argument(source) => {
                Next::Follow(*source)
            }
            Origin::Constant => Next::Stop(Born::Constant),
            Origin::Sum(terms) => self.addend(terms, purpose)?,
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

    /// The variable in a condition such as `flags & 2`, where the mask is part of the check itself.
    fn tested_bits(&self, trail: &Trail) -> Option<Value> {
        let (last, first) = (trail.links.last()?, trail.links.first()?);
        let line = |pc| self.places(pc).first()?.line;
        let is_in_check = trail
            .links
            .iter()
            .all(|link| link.value.address().is_none())
            && line(last.at.pc) == line(first.value.at.pc);
        match (&last.origin, &last.sources()[..]) {
            (Origin::Computed(Operation::Mask, _), &[flags]) if is_in_check => Some(flags),
            _ => None,
        }
    }

    /// Whether a library's conditional move picked a constant, as Rust's does to tell `None` from `Some`.
    fn is_truth_value(&mut self, link: &Link, source: &Value, purpose: Purpose) -> Result<bool> {
        let is_choice = purpose == Purpose::Checked
            && self
                .instruction(link.at.pc)
                .is_ok_and(|it| it.is_conditional())
            && !self
                .places(link.at.pc)
                .first()
                .is_some_and(|place| self.is_user(place));
        Ok(is_choice
            && !source.is_flags()
            && matches!(self.link(*source)?.origin, Origin::Constant))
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
