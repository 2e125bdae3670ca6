//! An input, with the bytes marked that the bad value came from.

mod hex;
mod lines;

use super::text::{count, number};
use super::{View, parts, repeat};
use crate::problem::Problem;
use itertools::Itertools;
use maud::{Markup, html};
use rootward_finding::Finding;
use rootward_service::Crash;
use serde::Deserialize;
use std::collections::BTreeSet;
use std::ops::Range;

const WINDOW: usize = 24 * hex::ROW;
const EXCERPT_ROWS: usize = 12;
const RANGES_NAMED: usize = 8;
const RANGES_GLIMPSED: usize = 2;
/// A bug's page is fetched again at each event, so it reads no larger input than this.
const LARGEST_EXCERPTED: u64 = 1 << 20;

/// What a byte has to do with the crash.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Plain,
    /// The bad value came from it or, if none did, it decided the branches just before the cause.
    Source,
    /// It is behind a likely candidate, or a branch that led to one.
    Steering,
}

impl Role {
    fn around(self, text: &str) -> Markup {
        html! {
            @match self {
                Self::Plain => (text),
                Self::Source => mark { (text) },
                Self::Steering => u { (text) },
            }
        }
    }
}

pub struct Input<'a> {
    crash: &'a Crash,
    sources: &'a [Range<u64>],
    /// The sources only decided branches: the bad value holds none of them.
    only_decide: bool,
    steering: &'a [Range<u64>],
    /// `None` if it was not read.
    content: Option<Vec<u8>>,
    is_text: bool,
}

#[derive(Deserialize)]
struct Selection {
    /// A byte to show.
    offset: Option<usize>,
}

impl<'a> Input<'a> {
    /// An input that cannot be read narrows a page, and does not fail it.
    pub fn new(view: &View<'_>, crash: &'a Crash, finding: Option<&'a Finding>) -> Self {
        let content = (crash.size <= LARGEST_EXCERPTED).then(|| view.service().content(crash));
        let warn = |error: &_| tracing::warn!("cannot read the input of {}: {error}", crash.id);
        let content = content.and_then(|it| it.inspect_err(warn).ok());
        let only_decide = finding.is_some_and(|it| it.input_offsets.is_empty());
        Self {
            crash,
            sources: finding.map_or(&[], |it| match only_decide {
                true => &it.deciding_offsets,
                false => &it.input_offsets,
            }),
            only_decide,
            steering: finding.map_or(&[], |it| &it.cause.fields),
            is_text: content.as_deref().is_some_and(lines::is_text),
            content,
        }
    }

    pub fn is_marked(&self) -> bool {
        !self.sources.is_empty()
    }

    fn role(&self, at: usize) -> Role {
        let is_among = |ranges: &[Range<u64>]| ranges.iter().any(|it| it.contains(&(at as u64)));
        if is_among(self.sources) {
            Role::Source
        } else if is_among(self.steering) {
            Role::Steering
        } else {
            Role::Plain
        }
    }

    /// Cut to the input, and never empty. Those of the bad value come first.
    fn marks(&self) -> impl Iterator<Item = Range<usize>> {
        let cut = |it: &Range<u64>| it.start as usize..it.end.min(self.crash.size) as usize;
        let all = self.sources.iter().chain(self.steering);
        all.map(cut).filter(|it| !it.is_empty())
    }

    /// The first bytes of the bad value, for a box of the picture.
    pub fn glimpse(&self) -> Markup {
        let first = self.content.as_deref().zip(self.marks().next());
        let total: u64 = (self.sources.iter()).fold(0, |sum, it| {
            sum.saturating_add(it.end.saturating_sub(it.start))
        });
        html! {
            @if let Some((content, Range { start, .. })) = first {
                code.glimpse {
                    @if self.is_text { (lines::glimpse(self, content, start)) } @else { (hex::glimpse(self, content, start)) }
                }
            }
            p { @if self.only_decide { "These bytes decide the branches on the way" } @else { "The value comes from these bytes" } }
            span.at {
                span.file {
                    (count(total, "byte")) " of " (number(self.crash.size))
                }
                " "
                span.function {
                    "at " (self.sources.iter().take(RANGES_GLIMPSED).map(spell).join(", "))
                    @if self.sources.len() > RANGES_GLIMPSED { ", …" }
                }
            }
        }
    }

    /// What is around the marks, as text if it is text.
    pub fn excerpt(&self) -> Markup {
        let page = format!("/crashes/{}", self.crash.id);
        html! {
            header {
                h2 { "Input" }
                span.faint { a href={ (page) "#input" } { "All of it in hex" } " (" (count(self.crash.size, "byte")) ")" }
            }
            (self.key(&page))
            @match self.content.as_deref() {
                None if self.crash.size > LARGEST_EXCERPTED => p.padded.faint { "It is too large to show here." },
                None => p.padded.faint { "The store's copy of it cannot be read." },
                Some([]) => p.padded.faint { "The input is empty." },
                Some(content) if self.is_text => (lines::excerpt(self, content, EXCERPT_ROWS)),
                Some(content) => (hex::excerpt(self, content, EXCERPT_ROWS)),
            }
        }
    }

    /// All of it in hex, a window at a time.
    pub fn card(&self, view: &View<'_>) -> Result<Markup, Problem> {
        let (asked, crash): (Selection, _) = (view.query.parse()?, self.crash);
        let _room = view.app.memory.reserve(crash.size)?;
        let content = match &self.content {
            Some(content) => content,
            None => &view.service().content(crash)?,
        };
        let wanted = asked.offset.or(self.marks().next().map(|it| it.start));
        let start = wanted.unwrap_or(0).min(content.len().saturating_sub(1)) / WINDOW * WINDOW;
        let end = content.len().min(start + WINDOW);
        let link = |offset: usize| format!("?offset={offset}#input");
        Ok(html! {
            section #input .card {
                header { h2 { "Input" } (repeat::download(crash)) }
                (self.key(""))
                @if content.is_empty() { p.padded.faint { "The input is empty." } } @else {
                    .hex { @for at in (start..end).step_by(hex::ROW) { (hex::row(self, content, at)) } }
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

    /// What the marks mean, with links to them on the crash's `page`.
    fn key(&self, page: &str) -> Markup {
        let is_source = |it: &Range<u64>| {
            (self.sources.iter()).any(|all| all.start <= it.start && it.end <= all.end)
        };
        let steering = self.steering.iter().filter(|it| !is_source(it)).cloned();
        let steering = Vec::from_iter(steering.sorted_by_key(|it| (it.start, it.end)).dedup());
        let list = |ranges: &[Range<u64>]| {
            html! {
                @for (index, range) in ranges.iter().take(RANGES_NAMED).enumerate() {
                    @if index > 0 { ", " }
                    a.name href={ (page) "?offset=" (range.start) "#input" } { (spell(range)) }
                }
                @if ranges.len() > RANGES_NAMED { " and " (count((ranges.len() - RANGES_NAMED) as u64, "more place")) }
                ". "
            }
        };
        html! {
            @if self.is_marked() || !steering.is_empty() {
                p.aside {
                    @if self.is_marked() && self.only_decide {
                        "The " mark { "marked" } " bytes decide the last branches before the blamed line, at " (list(self.sources))
                    } @else if self.is_marked() {
                        "The bad value comes from the " mark { "marked" } " bytes, at " (list(self.sources))
                    }
                    @if !steering.is_empty() {
                        "The " u { "underlined" } " bytes feed a likely candidate, or a branch on the way to one: " (list(&steering))
                    }
                }
            }
        }
    }
}

/// Up to `most` of `total` rows, with a sign at each gap: those `wanted`, or else the `first` ones.
fn some_rows(
    total: usize,
    wanted: impl Iterator<Item = Range<usize>>,
    most: usize,
    first: usize,
    draw: impl Fn(usize) -> Markup,
) -> Markup {
    let mut shown = BTreeSet::new();
    for rows in wanted {
        let room = most.saturating_sub(shown.len());
        shown.extend((rows.start..rows.end.min(total)).take(room));
    }
    if shown.is_empty() {
        shown.extend(0..total.min(first));
    }
    let is_skipped = |row: usize| row < total && !shown.contains(&row);
    html! {
        @if is_skipped(0) { p.gap { "⋮" } }
        @for &row in &shown {
            (draw(row))
            @if is_skipped(row + 1) { p.gap { "⋮" } }
        }
    }
}

fn spell(range: &Range<u64>) -> String {
    match range.end.saturating_sub(1) {
        last if last > range.start => format!("{:#x}–{last:#x}", range.start),
        _ => format!("{:#x}", range.start),
    }
}
