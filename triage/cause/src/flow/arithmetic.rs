//! Decides whether arithmetic only carries a number along, and if so which operand that is.

use super::birth::Next;
use super::{Born, Purpose};
use crate::Result;
use crate::run::{Link, Location, Origin, Run, Value};
use crate::x86::{Operation, WORD, signed};

/// How many links back two operands are compared, to see whether they are one variable.
const ALIAS_LOOKBACK: usize = 5;

#[derive(PartialEq, Eq)]
enum Definition {
    Instruction(u64),
    Memory(u64),
    Byte(u64),
}

impl Run<'_> {
    pub(super) fn addend(&mut self, terms: &[(Value, i64)], purpose: &mut Purpose) -> Result<Next> {
        let mut addends = Vec::new();
        for &(value, factor) in terms.iter().filter(|(value, _)| value.is_variable()) {
            addends.push((value, factor));
        }
        let [(first, first_factor), (second, second_factor)] = addends[..] else {
            return Ok(addends
                .first()
                .map_or(Next::Stop(Born::Computed), |&(only, _)| Next::Follow(only)));
        };
        let first = Value {
            known: self.number(&first)?,
            ..first
        };
        let second = Value {
            known: self.number(&second)?,
            ..second
        };
        // The end of a buffer is its start plus the length that matters.
        let length = match (self.address_in(&first), self.address_in(&second)) {
            (Some(_), Some(_)) => return self.difference(first, second),
            (Some(_), None) => Some(second),
            (None, Some(_)) => Some(first),
            (None, None) => None,
        };
        if let Some(length) = length {
            if *purpose == Purpose::Bound {
                *purpose = Purpose::End;
            }
            return Ok(Next::Follow(length));
        }
        if let Some(only) = self.beside_a_constant(first, second)? {
            return Ok(Next::Follow(only));
        }
        if self.are_one_number(first, second)? {
            return Ok(Next::Follow(first));
        }
        let weigh = |value: Value, factor: i64| {
            (signed(value.known.unwrap_or_default(), value.size) as f64 * factor as f64).abs()
        };
        let (first_weight, second_weight) =
            (weigh(first, first_factor), weigh(second, second_factor));
        match *purpose {
            Purpose::Index(share) => {
                let (larger, smaller) = if first_weight >= second_weight {
                    (first, second)
                } else {
                    (second, first)
                };
                let is_enough =
                    first_weight.max(second_weight) >= share * (first_weight + second_weight);
                Ok(if is_enough || self.is_counter(larger)? {
                    Next::Follow(larger)
                } else if self.is_counter(smaller)? {
                    Next::Follow(smaller)
                } else {
                    Next::Stop(Born::Computed)
                })
            }
            // A check of `a * 8 + b` is a check of `a` if `b` is a constant passed down from afar.
            Purpose::Checked => self.only_one([first, second], |born, has_turns| {
                *born != Born::Constant || has_turns
            }),
            // An optimiser ends `p[i++]` at `p + i + count`, and the loop's start cancels the `i`.
            Purpose::End => self.only_one([first, second], |born, has_turns| {
                *born == Born::Read && !has_turns
            }),
            _ => Ok(Next::Stop(Born::Computed)),
        }
    }

    pub(super) fn operand(&mut self, link: &Link, operation: Operation) -> Result<Next> {
        let Origin::Computed(_, operands) = &link.origin else {
            return Ok(Next::Stop(Born::Unknown));
        };
        let made_here = Next::Stop(Born::Computed);
        Ok(match (operation, &link.sources()[..]) {
            (Operation::Mask, &[source]) if self.masks_nothing(link, operands, &source)? => {
                Next::Follow(source)
            }
            (Operation::Mask, _) => made_here,
            (_, &[source]) => Next::Follow(source),
            (Operation::Compare, &[left, right]) => Next::Stop(Born::Compared(left, right)),
            (Operation::Divide, &[left, right]) if self.is_loaded_constant(right)? => {
                Next::Follow(left)
            }
            (Operation::Divide, _) => made_here,
            (Operation::Multiply, &[left, _]) if self.number(&left)? == Some(0) => {
                Next::Follow(left)
            }
            (Operation::Multiply, &[_, right]) if self.number(&right)? == Some(0) => {
                Next::Follow(right)
            }
            (Operation::Merge, &[left, right]) if self.are_one_number(left, right)? => {
                Next::Follow(left)
            }
            (Operation::Merge | Operation::Other, _) => made_here,
            (_, &[left, right]) => self
                .beside_a_constant(left, right)?
                .map_or(made_here, Next::Follow),
            _ => made_here,
        })
    }

    /// The other operand, if one is a constant that was only put in a register for the occasion.
    fn beside_a_constant(&mut self, first: Value, second: Value) -> Result<Option<Value>> {
        Ok(if self.is_loaded_constant(first)? {
            Some(second)
        } else {
            self.is_loaded_constant(second)?.then_some(first)
        })
    }

    fn is_loaded_constant(&mut self, value: Value) -> Result<bool> {
        let Location::Register(slice) = value.location else {
            return Ok(false);
        };
        Ok(!self.is_contested(value.at, slice)
            && matches!(self.link(value)?.origin, Origin::Constant))
    }

    /// Follows the one operand whose birth matters, if there is just one.
    fn only_one(
        &mut self,
        operands: [Value; 2],
        matters: impl Fn(&Born, bool) -> bool,
    ) -> Result<Next> {
        let mut chosen = Vec::new();
        for operand in operands {
            let birth = self.birth(operand, Purpose::Length)?;
            if matters(&birth.born, !birth.trail.turns.is_empty()) {
                chosen.push(operand);
            }
        }
        Ok(match chosen[..] {
            [only] => Next::Follow(only),
            _ => Next::Stop(Born::Computed),
        })
    }

    /// The address that a value holds, or whose complement it holds in order to subtract it.
    fn address_in(&self, value: &Value) -> Option<u64> {
        let mut forms = value
            .known
            .into_iter()
            .flat_map(|it| [it, !it, it.wrapping_neg()]);
        forms.find(|&form| self.is_address(form))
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
            match (link.copied(), &link.sources()[..]) {
                (Some(source), _) => value = source,
                (None, [left, right])
                    if [self.number(left)?, self.number(right)?]
                        .contains(&self.address_in(&start)) =>
                {
                    return Ok(Next::Follow(end));
                }
                _ => break,
            }
        }
        Ok(Next::Stop(Born::Distance))
    }

    /// Whether a mask is a cast or a rounding, and does not pick a field of bits.
    fn masks_nothing(&mut self, link: &Link, operands: &[Value], source: &Value) -> Result<bool> {
        let is_cast = |it: &Value| matches!(it.known, Some(1 | 0xff | 0xffff)) && !it.is_variable();
        let is_unchanged = link.value.known.is_some() && self.number(source)? == link.value.known;
        Ok(self.is_rounding(link) || (operands.iter().any(is_cast) && is_unchanged))
    }

    fn is_counter(&mut self, value: Value) -> Result<bool> {
        let birth = self.birth(value, Purpose::Index(0.0))?;
        Ok(birth.trail.last_count(self).is_some())
    }

    /// Whether two operands are bytes of one word in a buffer, or copies of one variable. Compilers
    /// multiply and divide by constants by adding a number to a shifted copy of itself.
    fn are_one_number(&mut self, first: Value, second: Value) -> Result<bool> {
        let first = self.near_definitions(first)?;
        let is_same = |(one, other): (&Definition, &Definition)| match (one, other) {
            (Definition::Byte(one), Definition::Byte(other)) => one.abs_diff(*other) < WORD,
            _ => one == other,
        };
        Ok(self
            .near_definitions(second)?
            .iter()
            .any(|other| first.iter().any(|one| is_same((one, other)))))
    }

    fn near_definitions(&mut self, mut value: Value) -> Result<Vec<Definition>> {
        let mut definitions = Vec::new();
        for _ in 0..ALIAS_LOOKBACK {
            if let Some(address) = value.address() {
                let is_byte = self.is_buffer_byte(&value)?;
                definitions.push(if is_byte {
                    Definition::Byte(address)
                } else {
                    Definition::Memory(address)
                });
                break;
            }
            let link = self.link(value)?;
            if !matches!(link.origin, Origin::Argument(_) | Origin::Constant) {
                definitions.push(Definition::Instruction(link.at.pc));
            }
            match (&link.origin, &link.sources()[..]) {
                (Origin::Copy(_) | Origin::Sum(_) | Origin::Computed(..), &[source, ..]) => {
                    value = source
                }
                _ => break,
            }
        }
        Ok(definitions)
    }
}
