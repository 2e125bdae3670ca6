//! Arithmetic that lost its true result.

use crate::Case;
use crate::number::Purpose;
use rootward_finding::{Arithmetic, Fact, Value};
use rootward_slice::{Node, Operation, Origin, Use, likely_meaning, signed};

impl Case<'_> {
    /// The oldest link whose true result did not fit, and that is used as if it had.
    pub fn wrap(&self, links: &[Node], purpose: Purpose) -> Option<(usize, Fact)> {
        /// A larger factor is a compiler's way to divide.
        const LARGEST_FACTOR: i64 = 1 << 24;
        let is_used_as_huge = |link: usize, size: u8| {
            let wide = links[..=link]
                .iter()
                .find(|it| it.used.size > size)
                .unwrap_or(&links[0])
                .used;
            wide.size > size && wide.value.is_some_and(|it| signed(it, wide.size) > 0)
        };
        links.iter().enumerate().rev().find_map(|(index, link)| {
            let meaning = |it: &Use| Some(i128::from(likely_meaning(it.value?, it.size)));
            let sources = link.origin.sources();
            let size = sources.iter().find(|it| it.is_variable())?.size;
            let (operation, left, right) = match (&link.origin, &sources[..]) {
                (Origin::Computed(Operation::Multiply, _), [a, b]) => {
                    (Arithmetic::Multiply, meaning(a)?, meaning(b)?)
                }
                (Origin::Sum(terms), _) => match terms[..] {
                    [(a, factor @ 2..LARGEST_FACTOR)] => {
                        (Arithmetic::Multiply, meaning(&a)?, factor.into())
                    }
                    [(a, factor @ 2..LARGEST_FACTOR), (zero, 1)] if zero.value == Some(0) => {
                        (Arithmetic::Multiply, meaning(&a)?, factor.into())
                    }
                    [(a, 1), (b, sign @ (1 | -1))]
                    | [
                        (a, 1),
                        (b, sign @ (1 | -1)),
                        (Use { value: Some(0), .. }, 1),
                    ] => {
                        let b = if b.is_variable() {
                            meaning(&b)?
                        } else {
                            signed(b.value?, size).into()
                        } * i128::from(sign);
                        let operation = if b < 0 {
                            Arithmetic::Subtract
                        } else {
                            Arithmetic::Add
                        };
                        (operation, meaning(&a)?, b.abs())
                    }
                    _ => return None,
                },
                _ => return None,
            };
            let exact = match operation {
                Arithmetic::Add => left + right,
                Arithmetic::Subtract => left - right,
                Arithmetic::Multiply => left * right,
            };
            let has_wrapped = match exact {
                _ if left < 0
                    || right < 0
                    || size < 4
                    || sources.iter().any(|it| self.is_pointer(it)) =>
                {
                    false
                }
                ..0 => {
                    is_used_as_huge(index, size)
                        || (purpose == Purpose::Count
                            && links[0]
                                .used
                                .value
                                .is_some_and(|it| likely_meaning(it, links[0].used.size) < 0))
                }
                _ => exact >> (8 * size) != 0,
            };
            // A compiler multiplies by a constant in several steps.
            let (mut index, mut left, mut right) = (index, left, right);
            while operation == Arithmetic::Multiply
                && let Some(Origin::Sum(terms)) = links.get(index + 1).map(|it| &it.origin)
                && let [(source, factor @ 2..LARGEST_FACTOR)]
                | [
                    (source, factor @ 2..LARGEST_FACTOR),
                    (Use { value: Some(0), .. }, 1),
                ] = terms[..]
                && let Some(smaller) = meaning(&source).filter(|it| it * i128::from(factor) == left)
            {
                (index, left, right) = (index + 1, smaller, right * i128::from(factor));
            }
            let [left, right] = [left, right].map(|it| Value::Unsigned(it as u64));
            (has_wrapped && !self.is_assembly(link)).then_some((
                index,
                Fact::Wrapped {
                    operation,
                    left,
                    right,
                },
            ))
        })
    }
}
