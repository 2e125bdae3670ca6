//! Lines of an input that is text.

use super::{Input, some_rows};
use maud::{Markup, html};
use std::ops::Range;

/// A line with more is read more easily in hex, where its offsets show.
const LONGEST_LINE: usize = 400;
const REACH: usize = 2;

/// Whether each byte is one character that shows, on a line of a bearable length.
pub fn is_text(content: &[u8]) -> bool {
    let shows = |byte: &u8| matches!(byte, b' '..=b'~' | b'\t' | b'\r' | b'\n');
    content.iter().all(shows) && lines(content).all(|line| line.len() <= LONGEST_LINE)
}

/// Each with its line feed.
fn lines(content: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let lines = content.split_inclusive(|byte| *byte == b'\n');
    lines.scan(0, |end, line| {
        Some(std::mem::replace(end, *end + line.len())..*end)
    })
}

/// All of a short input, or else the lines around the marks.
pub fn excerpt(input: &Input<'_>, content: &[u8], most_lines: usize) -> Markup {
    let lines = Vec::from_iter(lines(content));
    let line_of = |at: usize| lines.partition_point(|line| line.end <= at);
    let marks = input.marks().filter(|_| lines.len() > most_lines);
    let wanted =
        marks.map(|it| line_of(it.start).saturating_sub(REACH)..line_of(it.end - 1) + REACH + 1);
    let draw = |line: usize| {
        html! { .line { span.label { (line + 1) } code { (marked(input, content, lines[line].clone())) } } }
    };
    html! { .code.text { (some_rows(lines.len(), wanted, most_lines, most_lines, draw)) } }
}

/// The line that holds `at`, or the part of it around there.
pub fn glimpse(input: &Input<'_>, content: &[u8], at: usize) -> Markup {
    const BEFORE: usize = 12;
    const LENGTH: usize = 32;
    let line = lines(content)
        .find(|line| line.contains(&at))
        .unwrap_or_default();
    let start = line.start.max(at.saturating_sub(BEFORE));
    let end = line.end.min(start + LENGTH);
    html! { @if start > line.start { "…" } (marked(input, content, start..end)) @if end < line.end { "…" } }
}

/// A line's end shows only if it is marked.
fn marked(input: &Input<'_>, content: &[u8], range: Range<usize>) -> Markup {
    let bytes = Vec::from_iter(range.map(|at| (input.role(at), content[at])));
    let spell = |&(role, byte): &(super::Role, u8)| match byte {
        b'\n' | b'\r' if role == super::Role::Plain => None,
        b'\n' => Some('↵'),
        b'\r' => Some('␍'),
        _ => Some(char::from(byte)),
    };
    html! {
        @for run in bytes.chunk_by(|a, b| a.0 == b.0) {
            (run[0].0.around(&String::from_iter(run.iter().filter_map(spell))))
        }
    }
}
