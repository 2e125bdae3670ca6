//! Inputs that differ from a crashing one only in the bytes behind a suspect.

use std::ops::Range;

/// A longer run of bytes is no single number, and only its ends are changed.
const LONGEST_FIELD: usize = 8;
const MOST_FIELDS: usize = 6;

/// The likeliest to pass come first. `fields` are the bytes of each suspect, the best suspect first.
pub fn neighbours(input: &[u8], fields: &[Range<u64>]) -> Vec<Vec<u8>> {
    let within = |it: &Range<u64>| it.start as usize..(it.end as usize).min(input.len());
    let fields = fields
        .iter()
        .map(within)
        .filter(|it| !it.is_empty())
        .take(MOST_FIELDS);
    let by_field = Vec::from_iter(fields.map(|field| of_field(input, field)));
    // A read past the end is cured by more input.
    let longer = [0, b' '].map(|filler| [input, &[filler; 16]].concat());
    let longest = by_field.iter().map(Vec::len).max().unwrap_or(0);
    let in_turn = (0..longest).flat_map(|turn| by_field.iter().filter_map(move |it| it.get(turn)));
    let mut all = Vec::new();
    for neighbour in longer.iter().chain(in_turn) {
        if neighbour != input && !all.contains(neighbour) {
            all.push(neighbour.clone());
        }
    }
    all
}

/// Small numbers in either order of bytes and as text, and then small changes to each byte.
fn of_field(input: &[u8], field: Range<usize>) -> Vec<Vec<u8>> {
    let with = |bytes: &[u8]| [&input[..field.start], bytes, &input[field.end..]].concat();
    let own = &input[field.clone()];
    let mut all = Vec::new();
    if own.iter().all(u8::is_ascii_digit) {
        let digits = |last| [&vec![b'0'; own.len() - 1][..], &[last]].concat();
        all.extend([b'1', b'2', b'0'].map(|last| with(&digits(last))));
    }
    for small in [1, 2, 0, 8]
        .into_iter()
        .filter(|_| own.len() <= LONGEST_FIELD)
    {
        let mut bytes = vec![0; own.len()];
        bytes[0] = small;
        all.push(with(&bytes));
        bytes.reverse();
        all.push(with(&bytes));
    }
    let changes: [fn(u8) -> u8; 5] = [
        |it| it / 2,
        |it| it.wrapping_sub(1),
        |it| it.wrapping_add(1),
        |it| it & 0x0f,
        |it| it ^ 0x80,
    ];
    for change in changes {
        for position in [0, own.len() - 1] {
            let mut bytes = own.to_vec();
            bytes[position] = change(bytes[position]);
            all.push(with(&bytes));
        }
    }
    all.dedup();
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_bytes_change() {
        let input = b"ab\xff\xffcd";
        let all = neighbours(input, &[2..4, 40..50]);
        for wanted in [b"ab\x01\x00cd", b"ab\x00\x01cd"] {
            assert!(all.iter().any(|it| it == wanted));
        }
        assert!(
            all.iter()
                .all(|it| it != input && it.starts_with(b"ab") && it[4..6] == *b"cd")
        );
    }
}
