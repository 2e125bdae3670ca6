//! An input in hex, with the bytes that the bad value came from marked.

use crate::pages::text::{count, number};
use crate::pages::{View, parts, repeat};
use crate::problem::Problem;
use maud::{Markup, html};
use rootward_service::Crash;
use serde::Deserialize;
use std::ops::Range;

const ROW: usize = 16;
const WINDOW: usize = 24 * ROW;
const RANGES_NAMED: usize = 8;

#[derive(Deserialize)]
struct Selection {
    /// A byte to show.
    offset: Option<usize>,
}

pub fn card(view: &View<'_>, crash: &Crash, marked: &[Range<u64>]) -> Result<Markup, Problem> {
    let asked: Selection = view.query.parse()?;
    let _room = view.app.memory.reserve(crash.size)?;
    let content = view.service().content(crash)?;
    let wanted = asked.offset.or(marked.first().map(|it| it.start as usize));
    let start = wanted.unwrap_or(0).min(content.len().saturating_sub(1)) / WINDOW * WINDOW;
    let end = content.len().min(start + WINDOW);
    let link = |offset: usize| format!("?offset={offset}#input");
    let is_marked = |at: usize| marked.iter().any(|range| range.contains(&(at as u64)));
    Ok(html! {
        section #input .card {
            header { h2 { "Input" } (repeat::download(crash)) }
            @if !marked.is_empty() {
                p.aside {
                    "The bad value comes from the marked bytes, at "
                    @for (index, range) in marked.iter().take(RANGES_NAMED).enumerate() {
                        @if index > 0 { ", " }
                        a.name href=(link(range.start as usize)) { (spell(range)) }
                    }
                    @if marked.len() > RANGES_NAMED {
                        " and " (count((marked.len() - RANGES_NAMED) as u64, "more place"))
                    }
                    "."
                }
            }
            @if content.is_empty() { p.padded.faint { "The input is empty." } } @else {
                .hex { @for at in (start..end).step_by(ROW) { (row(at, &content[at..end.min(at + ROW)], is_marked)) } }
            }
            @if content.len() > WINDOW {
                (parts::pager(&format!("Bytes {}–{} of {}", number(start as u64), number(end as u64 - 1), number(crash.size)), [
                    ("Previous", start.checked_sub(WINDOW).map(link)),
                    ("Next", (end < content.len()).then(|| link(end))),
                ]))
            }
        }
    })
}

fn spell(range: &Range<u64>) -> String {
    match range.end.saturating_sub(1) {
        last if last > range.start => format!("{:#x}–{last:#x}", range.start),
        _ => format!("{:#x}", range.start),
    }
}

/// In halves, which a narrow screen puts one above the other.
fn row(start: usize, bytes: &[u8], is_marked: impl Fn(usize) -> bool) -> Markup {
    let halves = |class: &str, gap: &str, show: fn(u8) -> String| {
        html! {
            @for (half, bytes) in bytes.chunks(ROW / 2).enumerate() {
                span class={ (class) "-" (half) } {
                    @for (at, byte) in (start + half * ROW / 2..).zip(bytes) {
                        @if is_marked(at) { mark { (show(*byte)) } } @else { (show(*byte)) }
                        (gap)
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
