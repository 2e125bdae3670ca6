//! Inputs that differ from a crash in the bytes behind its cause. A patch that refuses only the
//! stored value, or whose bound is off by one, lets some of them through.

use itertools::Itertools;
use rootward_finding::Finding;
use std::ops::Range;

const MOST_VARIANTS: usize = 400;
const MOST_FIELDS: usize = 6;
/// A longer run of bytes is no single number, and only its ends are changed.
const LONGEST_FIELD: usize = 8;
/// Where no bytes are known to matter, so many are changed, spread over the input.
const BLIND_POSITIONS: usize = 32;

/// The nearest come first.
pub(super) fn variants(input: &[u8], finding: &Finding) -> Vec<Vec<u8>> {
    let known = finding.input_offsets.iter().chain(&finding.cause.fields);
    of_fields(
        input,
        &Vec::from_iter(known.map(|it| it.start as usize..it.end as usize)),
    )
}

fn of_fields(input: &[u8], known: &[Range<usize>]) -> Vec<Vec<u8>> {
    let mut fields = Vec::new();
    for field in known
        .iter()
        .filter(|it| input.get((*it).clone()).is_some_and(|it| !it.is_empty()))
    {
        match field.len() {
            ..=LONGEST_FIELD => fields.push(field.clone()),
            _ => fields.extend([field.start, field.end - 1].map(|at| at..at + 1)),
        }
    }
    fields.dedup();
    fields.truncate(MOST_FIELDS);
    if fields.is_empty() {
        let stride = input.len().div_ceil(BLIND_POSITIONS).max(1);
        fields.extend((0..input.len()).step_by(stride).map(|at| at..at + 1));
    }
    let values = Vec::from_iter(fields.iter().map(|it| other_values(&input[it.clone()])));
    let turns = 0..values.iter().map(Vec::len).max().unwrap_or(0);
    let changed = turns.flat_map(|turn| {
        let each = fields.iter().zip(&values);
        each.filter_map(move |(field, values)| {
            Some(
                [
                    &input[..field.start],
                    values.get(turn)?,
                    &input[field.end..],
                ]
                .concat(),
            )
        })
    });
    let last = input.last().copied().unwrap_or(0);
    let resized = [
        [input, &[last]].concat(),
        input[..input.len().saturating_sub(1)].to_vec(),
        [input, &[last; 64]].concat(),
    ];
    let all = resized.into_iter().chain(changed);
    let others = all.filter(|it| it.as_slice() != input);
    others.unique().take(MOST_VARIANTS).collect()
}

/// A field may be text, or a number in either order of bytes.
fn other_values(own: &[u8]) -> Vec<Vec<u8>> {
    let width = own.len();
    let little = |number: u64| number.to_le_bytes()[..width].to_vec();
    let big = |number: u64| number.to_be_bytes()[LONGEST_FIELD - width..].to_vec();
    let text = |number: u64| format!("{number:0width$}").into_bytes();
    let add_byte = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
    let written = str::from_utf8(own).ok().and_then(|it| it.parse().ok());

    let mut all = Vec::from_iter(written.into_iter().flat_map(around).map(text));
    all.extend(around(own.iter().rev().fold(0, add_byte)).map(little));
    all.extend(around(own.iter().fold(0, add_byte)).map(big));
    for limit in usual_limits() {
        all.extend(written.map(|_| text(limit)));
        all.extend([little(limit), big(limit)]);
    }
    all.into_iter().unique().collect()
}

fn around(number: u64) -> impl Iterator<Item = u64> {
    let steps = [1, -1, 2, -2, 16, -16].map(|step| number.wrapping_add_signed(step));
    steps
        .into_iter()
        .chain([number / 2, number.wrapping_mul(2), u64::MAX])
}

/// The sizes that tables and buffers tend to have, and the numbers on either side of them.
fn usual_limits() -> impl Iterator<Item = u64> {
    let powers = (5..=16)
        .chain([31, 32])
        .map(|bits| 1 << bits)
        .chain([100, 1000]);
    (0..=30)
        .chain(powers.flat_map(|it| [it, it - 1, it + 1]))
        .chain(31..=255)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_takes_the_values_beside_its_own_and_the_usual_limits() {
        let all = of_fields(b"a\x41\x00b", &[1..3, 9..10]);
        for wanted in [b"a\x42\x00b", b"a\x04\x00b", b"a\x00\x04b", b"a\x01\x01b"] {
            assert!(all.iter().any(|it| it == wanted), "{wanted:?}");
        }
        assert!(
            all.iter()
                .all(|it| it.starts_with(b"a") && it != b"a\x41\x00b")
        );
    }

    #[test]
    fn a_number_in_text_stays_text() {
        let all = of_fields(b"n=99;", std::slice::from_ref(&(2..4)));
        assert!(
            [&b"n=100;"[..], b"n=08;"]
                .iter()
                .all(|it| all.contains(&it.to_vec()))
        );
    }

    #[test]
    fn without_known_bytes_every_part_is_changed() {
        let all = of_fields(&[7; 20], &[]);
        assert!((0..20).all(|at| all.iter().any(|it| it.get(at) == Some(&8))));
        assert_eq!(of_fields(b"", &[]), [vec![0], vec![0; 64]]);
    }
}
