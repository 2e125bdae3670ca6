//! UBSan's `a.c:3:7: runtime error: …`, which has a stack and a summary only if asked to.

use crate::frame::read_stack;
use crate::text::look_up;
use crate::{Frame, Report, SourceLocation, Tool};
use rootward_finding::Kind;

/// The names of the checks, by a part of their message. The first match counts.
const CHECKS: &[(&str, &str)] = &[
    ("unsigned integer overflow", "unsigned-integer-overflow"),
    ("signed integer overflow", "signed-integer-overflow"),
    ("negation of", "signed-integer-overflow"),
    ("division by zero", "divide-by-zero"),
    ("division of", "signed-integer-overflow"),
    ("shift exponent", "invalid-shift-exponent"),
    ("left shift of", "invalid-shift-base"),
    ("out of bounds for type", "out-of-bounds-index"),
    ("with insufficient space", "insufficient-object-size"),
    ("misaligned address", "misaligned-pointer-use"),
    ("null pointer passed as", "invalid-null-argument"),
    ("null pointer returned", "invalid-null-return"),
    ("applying ", "pointer-overflow"),
    ("overflowed to", "pointer-overflow"),
    ("null pointer", "null-pointer-use"),
    ("range of representable values", "float-cast-overflow"),
    ("is not a valid value", "invalid-value-load"),
    ("implicit conversion", "implicit-conversion"),
    ("variable length array", "non-positive-vla-index"),
    ("unreachable program point", "unreachable-call"),
    ("without returning a value", "missing-return"),
    ("incorrect function type", "function-type-mismatch"),
    ("does not point to an object", "dynamic-type-mismatch"),
    ("passing zero to", "invalid-builtin-use"),
];

pub(crate) fn headline(line: &str) -> Option<Report> {
    let (place, message) = line.split_once(": runtime error: ")?;
    let location = SourceLocation::parse(place);
    // Programs report runtime errors of their own, such as an interpreter's `a.lua:3: runtime error:`.
    let check = look_up(CHECKS, message);
    let has_column = location.as_ref().is_some_and(|at| at.column.is_some());
    let is_unplaced = place.ends_with("<unknown>") || place.contains("+0x");
    let label = check.filter(|_| has_column || is_unplaced)?;
    let kind = Kind::UndefinedBehavior;
    Some(Report {
        location,
        ..Report::new(Tool::Undefined, kind, label, message, line)
    })
}

/// Fills in the report, and says how many of the lines belong to it.
pub(crate) fn read_body(report: &mut Report, lines: &[&str]) -> usize {
    let belongs = |line: &&str| Frame::parse(line).is_some() || line.starts_with("SUMMARY: Undef");
    let used = lines.iter().rposition(belongs).map_or(0, |last| last + 1);
    report.stack = read_stack(&lines[..used]);
    used
}
