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

/// The label of a message that is none of those.
const UNKNOWN_CHECK: &str = "undefined-behavior";

/// The checks by the numbers that clang gives their traps.
const TRAPS: [&str; 25] = [
    "integer overflow in an addition",
    "an unreachable point is reached",
    "a control-flow integrity check fails",
    "division by zero, or overflow in a division",
    "an object has the wrong dynamic type",
    "overflow in a conversion from floating point",
    "a function is called through the wrong type",
    "an implicit conversion changes a value",
    "a builtin gets an invalid argument",
    "an invalid Objective-C cast",
    "a loaded value is not valid for its type",
    "a function ends without returning a value",
    "integer overflow in a multiplication",
    "integer overflow in a negation",
    "null is passed for a _Nonnull parameter",
    "null is returned for a _Nonnull result",
    "null is passed for a nonnull parameter",
    "null is returned for a nonnull result",
    "an index is out of bounds",
    "pointer overflow",
    "a shift is out of bounds",
    "integer overflow in a subtraction",
    "a pointer is null, misaligned or to too small an object",
    "an assumed alignment does not hold",
    "an array's length is not positive",
];

/// What the check with this number looks for, in a build with `-fsanitize-trap`.
pub fn trapped_check(number: u8) -> String {
    let known = TRAPS.get(usize::from(number));
    known.map_or_else(|| format!("check {number} fails"), |it| (*it).to_owned())
}

pub(crate) fn headline(line: &str) -> Option<Report> {
    in_full(line).or_else(|| minimal(line))
}

/// Unknown words are UBSan's only if its stack or its summary follows, in `used` lines.
pub(crate) fn is_lookalike(report: &Report, used: usize) -> bool {
    report.label == UNKNOWN_CHECK && used == 0
}

/// The minimal runtime's `ubsan: add-overflow by 0x55d3`.
fn minimal(line: &str) -> Option<Report> {
    let rest = line.strip_prefix("ubsan: ")?;
    let check = rest.split_once(" by 0x").map_or(rest, |(check, _)| check);
    let is_name = check
        .bytes()
        .all(|it| it.is_ascii_lowercase() || it == b'-');
    let kind = Kind::UndefinedBehavior;
    (is_name && !check.is_empty()).then(|| Report::new(Tool::Undefined, kind, check, check, line))
}

fn in_full(line: &str) -> Option<Report> {
    let (place, message) = line.split_once(": runtime error: ")?;
    let location = SourceLocation::parse(place);
    // Programs report runtime errors of their own, such as an interpreter's `a.lua:3: runtime error:`.
    let check = look_up(CHECKS, message).unwrap_or(UNKNOWN_CHECK);
    let has_column = location.as_ref().is_some_and(|at| at.column.is_some());
    let is_unplaced = place.ends_with("<unknown>") || place.contains("+0x");
    let label = (has_column || is_unplaced).then_some(check)?;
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
