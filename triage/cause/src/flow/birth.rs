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
                // Shifting a byte into the top of a word makes it negative, and that is no wrap.
                Some(Wrap::WentNegative) if is_still_huge(used, &link) && !is_scaling(&link) => {
                    Next::Stop(Born::Wrapped)
                }
                _ => match self.within_condition(&trail, purpose)? {
                    Some(tested) => Next::Follow(tested),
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

    /// What the last link tests, if it is still part of the failed condition itself: the mask in
    /// `flags & 2`, or the conditional move by which Rust tells `None` from `Some`.
    fn within_condition(&mut self, trail: &Trail, purpose: Purpose) -> Result<Option<Value>> {
        let (Purpose::Checked, Some(first), Some(last)) =
            (purpose, trail.links.first(), trail.links.last())
        else {
            return Ok(None);
        };
        let line = |pc| self.places(pc).first()?.line;
        let is_in_register = |link: &Link| {
            link.value.address().is_none() && !matches!(link.origin, Origin::Returned(_))
        };
        if !trail.links.iter().all(is_in_register) || line(last.at.pc) != line(first.value.at.pc) {
            return Ok(None);
        }
        Ok(match (&last.origin, &last.sources()[..]) {
            (Origin::Computed(Operation::Mask, _), &[flags]) => Some(flags),
            (Origin::Copy(_), &[chosen])
                if !chosen.is_flags() && self.instruction(last.at.pc)?.is_conditional() =>
            {
                let is_constant = matches!(self.link(chosen)?.origin, Origin::Constant);
                is_constant.then(|| Value::in_register(last.at, Reg::FLAGS.whole()))
            }
            _ => None,
        })
    }

    /// Whether a value is a byte out of a plain buffer, where a trail would only lead through codecs.
    pub(super) fn is_buffer_byte(&mut self, value: &Value) -> Result<bool> {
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

/// Whether a link multiplies by a constant.
pub(super) fn is_scaling(link: &Link) -> bool {
    let Origin::Sum(terms) = &link.origin else {
        return false;
    };
    let mut factors = terms
        .iter()
        .filter(|(term, _)| term.is_variable())
        .map(|&(_, factor)| factor);
    matches!((factors.next(), factors.next()), (Some(2..), None))
}

/// A difference may go below zero on the way to a sound result.
fn is_still_huge(used: Option<u64>, wrapped: &Link) -> bool {
    used.is_some_and(|used| used >> (8 * wrapped.value.size.clamp(1, 4) - 1) != 0)
}
