//! Rows of an input, in hex.

use super::{Input, some_rows};
use maud::{Markup, html};
use std::ops::Range;

pub const ROW: usize = 16;
/// An input with no marks shows this many of its first rows.
const FIRST_ROWS: usize = 4;

/// The rows that hold the marks, each between its neighbours.
pub fn excerpt(input: &Input<'_>, content: &[u8], most_rows: usize) -> Markup {
    let around = |it: Range<usize>| (it.start / ROW).saturating_sub(1)..it.end.div_ceil(ROW) + 1;
    let (total, wanted) = (content.len().div_ceil(ROW), input.marks().map(around));
    let draw = |at: usize| row(input, content, at * ROW);
    html! { .hex { (some_rows(total, wanted, most_rows, FIRST_ROWS, draw)) } }
}

/// In halves, which a narrow screen puts one above the other.
pub fn row(input: &Input<'_>, content: &[u8], start: usize) -> Markup {
    let bytes = &content[start..content.len().min(start + ROW)];
    let halves = |class: &str, gap: &str, show: fn(u8) -> String| {
        html! {
            @for (half, bytes) in bytes.chunks(ROW / 2).enumerate() {
                span class={ (class) "-" (half) } {
                    @for (at, byte) in (start + half * ROW / 2..).zip(bytes) {
                        (input.role(at).around(&show(*byte))) (gap)
                    }
                }
            }
        }
    };
    let as_text = |byte: u8| match byte {
        b' '..=b'~' => char::from(byte).to_string(),
        _ => "·".to_owned(),
    };
    html! {
        div {
            span.label { (format!("{start:06x}")) }
            (halves("digits", " ", |byte| format!("{byte:02x}")))
            (halves("letters", "", as_text))
        }
    }
}

/// A few bytes from just before `at`.
pub fn glimpse(input: &Input<'_>, content: &[u8], at: usize) -> Markup {
    const BEFORE: usize = 2;
    const LENGTH: usize = 7;
    let bytes = content.iter().enumerate().skip(at.saturating_sub(BEFORE));
    html! { @for (at, byte) in bytes.take(LENGTH) { (input.role(at).around(&format!("{byte:02x}"))) " " } }
}
