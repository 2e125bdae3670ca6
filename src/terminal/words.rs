//! How values are put into words.

use super::page::{Cell, style};
use itertools::Itertools;
use rootward_finding::{Confidence, Level, Place};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::Hash;
use std::ops::Range;
use std::path::Path;

pub use rootward_report::{clip, count, short_place};

/// The path from the current folder, if it lies below that.
pub fn near(path: &Path) -> &Path {
    let here = std::env::current_dir()
        .ok()
        .filter(|here| here.parent().is_some());
    here.and_then(|here| path.strip_prefix(here).ok())
        .unwrap_or(path)
}

/// A place as an editor would open it.
pub fn full_place(place: &Place) -> String {
    let (Some(file), Some(line)) = (&place.file, place.line) else {
        return short_place(place);
    };
    let column = place.column.map(|column| format!(":{column}"));
    format!(
        "{}:{line}{}",
        near(Path::new(file)).display(),
        column.unwrap_or_default()
    )
}

pub fn place_in_function(place: &Place) -> String {
    match &place.function {
        Some(function) => format!("{} in {}", short_place(place), self::function(function)),
        None => short_place(place),
    }
}

pub fn function(name: &str) -> String {
    clip(&rootward_report::short_name(name), 60)
}

/// The first few items, and how many more there are.
pub fn some_of(items: impl ExactSizeIterator<Item = impl Display>, limit: usize) -> String {
    let more = items.len().saturating_sub(limit);
    let listed = items.take(limit).join(", ");
    match more {
        0 => listed,
        _ => format!("{listed} and {more} more"),
    }
}

/// The items that share each reason, in the order of the reasons.
pub fn by_reason<R: Ord + Hash, T>(items: impl Iterator<Item = (R, T)>) -> BTreeMap<R, Vec<T>> {
    BTreeMap::from_iter(items.into_group_map())
}

pub fn offsets(ranges: &[Range<u64>]) -> String {
    let last = |range: &Range<u64>| range.end.saturating_sub(1);
    let spell = |range: &Range<u64>| match last(range) > range.start {
        true => format!("{}-{}", range.start, last(range)),
        false => range.start.to_string(),
    };
    let is_one = matches!(ranges, [only] if last(only) <= only.start);
    let noun = if is_one { "byte" } else { "bytes" };
    format!("{noun} {}", some_of(ranges.iter().map(spell), 8))
}

/// A size as `--memory` takes it.
pub fn size(bytes: u64) -> String {
    let units = [(30, "G"), (20, "M")].into_iter();
    let mut exact = units.filter(|(shift, _)| bytes.trailing_zeros() >= *shift);
    let (shift, unit) = exact.next().unwrap_or((10, "K"));
    format!("{}{unit}", bytes >> shift)
}

pub fn confidence(confidence: Confidence) -> &'static str {
    match confidence {
        Confidence::High => "high",
        Confidence::Medium => "medium",
        Confidence::Low => "low: a guess",
    }
}

pub fn level(level: Level) -> Cell {
    let (style, word) = match level {
        Level::Low => (style::PLAIN, "low"),
        Level::Medium => (style::WARNING, "medium"),
        Level::High => (style::BAD, "high"),
        Level::Critical => (style::BAD, "critical"),
    };
    (style, word.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_name_their_first_and_last_byte() {
        assert_eq!(offsets(&[0..1, 4..8]), "bytes 0, 4-7");
        assert_eq!(offsets(std::slice::from_ref(&(5..6))), "byte 5");
    }

    #[test]
    fn sizes_take_the_largest_exact_unit() {
        assert_eq!(
            [2 << 30, 3 << 29, 1500 << 10].map(size),
            ["2G", "1536M", "1500K"]
        );
    }
}
