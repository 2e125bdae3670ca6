//! The pieces that several answers share.

use itertools::Itertools;
use rootward_finding::{Fact, Place};
use serde_json::{Value, json};
use std::ops::Range;
use std::path::Path;

const ROW: usize = 16;
const MOST_RANGES: usize = 6;
/// Of a longer range of the input, only the offsets are given.
const LONGEST_FIELD: u64 = 8;

/// `src/read.c:12:5`, from the current folder if it is below that.
pub fn place(place: &Place) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let (Some(file), Some(line)) = (place.file.as_ref().map(Path::new), place.line) else {
        return place.to_string();
    };
    let file = file.strip_prefix(here).unwrap_or(file).display();
    match place.column.filter(|it| *it > 0) {
        Some(column) => format!("{file}:{line}:{column}"),
        None => format!("{file}:{line}"),
    }
}

/// A place with its function and its line's text, and then the fields of `more`.
pub fn located(at: &Place, source: Option<&str>, more: Value) -> Value {
    let own = json!({
        "place": place(at),
        "function": at.function.as_deref().map(rootward_report::short_name),
        "untrusted_source": source.map(str::trim),
    });
    joined(own, more)
}

pub fn joined(mut fields: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (fields.as_object_mut(), more) {
        fields.extend(more);
    }
    fields
}

/// A sentence about a fact, under a name that says whether it can quote the target.
pub fn sentence(name: &str, fact: &Fact, text: String) -> Value {
    match fact {
        Fact::Ends(_) | Fact::Worded { .. } => json!({format!("untrusted_{name}"): text}),
        _ => json!({name: text}),
    }
}

/// Such as `4..6 = 4d 00`. The end is exclusive.
pub fn input_bytes(ranges: &[Range<u64>], input: &[u8]) -> Vec<String> {
    let show = |range: &Range<u64>| {
        let bytes = input.get(range.start as usize..range.end as usize);
        match bytes.filter(|it| it.len() as u64 <= LONGEST_FIELD) {
            Some(bytes) => format!("{range:?} = {}", hex(bytes)),
            None => format!("{range:?}"),
        }
    };
    let more = ranges.len().checked_sub(MOST_RANGES).filter(|it| *it > 0);
    let shown = ranges.iter().take(MOST_RANGES).map(show);
    shown
        .chain(more.map(|it| format!("and {it} more")))
        .collect()
}

fn hex(bytes: &[u8]) -> String {
    format!("{:02x}", bytes.iter().format(" "))
}

/// Rows of hex and text, each after its offset or its address.
pub fn dump(bytes: &[u8], label: impl Fn(u64) -> String) -> Vec<String> {
    let letter = |it: &u8| match it {
        b' '..=b'~' => char::from(*it),
        _ => '.',
    };
    let row = |(index, row): (usize, &[u8])| {
        let text = String::from_iter(row.iter().map(letter));
        format!("{}: {} |{text}|", label((index * ROW) as u64), hex(row))
    };
    bytes.chunks(ROW).enumerate().map(row).collect()
}
