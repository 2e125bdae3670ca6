//! Finds arithmetic whose true result did not fit.

use super::Trail;
use super::birth::is_scaling;
use crate::Result;
use crate::run::{Link, Origin, Run, Value};
use crate::x86::{Operation, signed, truncate};
use std::collections::VecDeque;

/// How many links of a size's formula are examined.
const LONGEST_FORMULA: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrap {
    /// Bits were lost.
    Overflowed,
    /// Numbers that were not negative gave one that is.
    WentNegative,
}

impl Run<'_> {
    /// How a link's arithmetic wrapped, at the width with which its result is used.
    pub fn wrap(&mut self, link: &Link) -> Result<Option<Wrap>> {
        let (operands, factors): (Vec<Value>, Vec<i64>) = match &link.origin {
            Origin::Sum(terms) => terms.iter().copied().unzip(),
            Origin::Computed(Operation::Multiply | Operation::ShiftLeft, operands) => {
                (operands.clone(), Vec::new())
            }
            _ => return Ok(None),
        };
        let (mut as_signed, mut as_unsigned, mut had_negative) = (Vec::new(), Vec::new(), false);
        for operand in &operands {
            let Some(number) = self.number(operand)? else {
                return Ok(None);
            };
            let with_sign = i128::from(signed(number, operand.size));
            as_signed.push(with_sign);
            as_unsigned.push(if operand.is_variable() {
                number.into()
            } else {
                with_sign
            });
            had_negative |= operand.is_variable() && with_sign < 0;
        }
        let exact = |numbers: &[i128]| match (&link.origin, numbers) {
            (Origin::Sum(_), _) => {
                let products = numbers
                    .iter()
                    .zip(&factors)
                    .map(|(number, &factor)| number.saturating_mul(factor.into()));
                products.fold(0, i128::saturating_add)
            }
            (Origin::Computed(Operation::ShiftLeft, _), [number, bits]) => {
                number.saturating_mul(1 << (bits & 63))
            }
            _ => numbers.iter().copied().fold(1, i128::saturating_mul),
        };
        let widest = link.sources().iter().map(|source| source.size).max();
        let size = link.value.size.min(widest.unwrap_or(link.value.size));
        if size == 1 {
            // Optimisers work modulo 256 wherever they know that the result fits a byte.
            return Ok(None);
        }
        let (as_signed, as_unsigned) = (exact(&as_signed), exact(&as_unsigned));
        let kept = signed(as_signed as u64, size);
        let fits = i128::from(kept) == as_signed
            || i128::from(truncate(as_unsigned as u64, size)) == as_unsigned;
        // A short with its top bit set is most likely unsigned.
        let is_negative = as_signed < 0 || (kept < 0 && size >= 4);
        Ok(match (fits, is_negative && !had_negative) {
            (false, _) => Some(Wrap::Overflowed),
            (true, true) => Some(Wrap::WentNegative),
            (true, false) => None,
        })
    }

    /// The trail from a size to the nearest part of its formula that overflowed.
    pub fn overflow_in(&mut self, factors: Vec<Value>) -> Result<Option<Trail>> {
        let mut pending: VecDeque<_> = factors
            .into_iter()
            .map(|value| (Trail::default(), value))
            .collect();
        for _ in 0..LONGEST_FORMULA {
            let Some((mut trail, value)) = pending.pop_front() else {
                break;
            };
            let link = trail.extend(self, value)?;
            if self.wrap(&link)? == Some(Wrap::Overflowed) {
                return self.back_to_first_factor(trail).map(Some);
            }
            // Hashes and bit readers overflow on purpose, and always end in a mask or a merge.
            let is_formula = match link.origin {
                Origin::Computed(operation, _) => {
                    matches!(
                        operation,
                        Operation::Multiply
                            | Operation::MultiplyHigh
                            | Operation::ShiftLeft
                            | Operation::Divide
                    ) || self.is_rounding(&link)
                }
                _ => true,
            };
            for source in link
                .sources()
                .into_iter()
                .filter(|it| is_formula && it.size > 1)
            {
                if !self
                    .number(&source)?
                    .is_some_and(|number| self.is_address(number))
                {
                    pending.push_back((trail.clone(), source));
                }
            }
        }
        Ok(None)
    }

    /// One product in the source may be several instructions, and only the first is sure of its line.
    fn back_to_first_factor(&mut self, mut trail: Trail) -> Result<Trail> {
        while let Some(link) = trail.links.last().filter(|link| is_scaling(link)) {
            let Some(source) = link.sources().pop().filter(|it| it.address().is_none()) else {
                break;
            };
            if !is_scaling(&self.link(source)?) {
                break;
            }
            trail.extend(self, source)?;
        }
        Ok(trail)
    }

    /// Whether a link only clears low bits, as in rounding a size to a multiple.
    pub fn is_rounding(&self, link: &Link) -> bool {
        let Origin::Computed(Operation::Mask, operands) = &link.origin else {
            return false;
        };
        operands
            .iter()
            .any(|it| !it.is_variable() && it.known.is_some_and(|mask| (mask as i64) < 0))
    }
}
