//! The code at a place: its source as it was at triage, or else its instructions.

mod highlight;
mod statement;

pub use highlight::Highlighter;

use super::View;
use super::text::Text;
use maud::{Markup, html};
use rootward_finding::Place;
use rootward_report::{Position, clip};
use rootward_service::{Explanation, Instruction};
use std::cell::Cell;
use std::time::{Duration, Instant};

const LONGEST_LINE: usize = 400;
/// How long one page waits for all its colours.
const COLOURING_TIME: Duration = Duration::from_millis(30);

/// The rows that go next to the marked line.
#[derive(Default)]
pub struct Notes {
    above: Markup,
    below: Markup,
    /// How many lines of source lie between the marked one and each of them.
    apart: (u32, u32),
}

/// Shows the code of one crash on one page.
pub struct Excerpts<'a> {
    view: &'a View<'a>,
    pub crash: &'a Explanation,
    deadline: Instant,
    lacks_colours: Cell<bool>,
}

impl<'a> Excerpts<'a> {
    pub fn new(view: &'a View<'a>, crash: &'a Explanation) -> Self {
        Self {
            view,
            crash,
            deadline: Instant::now() + COLOURING_TIME,
            lacks_colours: Cell::new(false),
        }
    }

    /// Whether some source has been shown plain, and will be coloured in a moment.
    pub fn lacks_colours(&self) -> bool {
        self.lacks_colours.get()
    }

    /// The marked line with `reach` more on either side, and a remark under it.
    pub fn at(&self, place: &Place, reach: u32, remark: Option<Markup>) -> Markup {
        let below = html! { @if let Some(remark) = remark { .remark { div { (remark) } } } };
        let notes = Notes {
            below,
            ..Notes::default()
        };
        self.with(place, reach, &notes)
    }

    /// The same, with a row that is not in the source on one side of the marked line's statement.
    pub fn adding(&self, place: &Place, reach: u32, side: Position, words: &Markup) -> Markup {
        let row = html! { .added { span.label aria-hidden="true" { "+" } div { (words) } } };
        let (above, below) = match side {
            Position::Before => (row, html! {}),
            Position::After => (html! {}, row),
        };
        let line = |number| self.crash.source_line(place, number);
        let apart = statement::around(place.line.unwrap_or(0), line);
        let notes = Notes {
            above,
            below,
            apart,
        };
        self.with(place, reach, &notes)
    }

    fn with(&self, place: &Place, reach: u32, notes: &Notes) -> Markup {
        self.source(place, reach, notes).unwrap_or_else(|| {
            let instructions = self.instructions(place, reach as usize);
            html! {
                @if instructions.is_empty() {
                    .code {
                        p.missing { "Neither the source nor the code of this place was kept." } (notes.above) (notes.below)
                    }
                } @else {
                    (listing(&instructions, notes))
                }
            }
        })
    }

    pub fn has_source(&self, place: &Place) -> bool {
        (place.line).is_some_and(|line| self.crash.source_line(place, line).is_some())
    }

    /// A build that cannot be read narrows a page, and does not fail it.
    pub fn instructions(&self, place: &Place, reach: usize) -> Vec<Instruction> {
        let disassembler = &self.view.browser.disassembler;
        let listing = disassembler.around(self.view.service(), self.crash, place, reach);
        listing.unwrap_or_else(|error| {
            tracing::warn!("cannot disassemble {}: {error}", self.crash.crash.id);
            Vec::new()
        })
    }

    fn source(&self, place: &Place, reach: u32, notes: &Notes) -> Option<Markup> {
        let marked = place.line.filter(|line| *line > 0)?;
        let (start, end) = (marked - notes.apart.0, marked.saturating_add(notes.apart.1));
        let first = start.saturating_sub(reach).max(1);
        let lines = self.crash.source_from(place, first);
        let lines = Vec::from_iter(lines.take((end - first) as usize + reach as usize + 1));
        lines.get((marked - first) as usize)?;
        let lines = tidy(&lines);
        let highlighter = &self.view.browser.highlighter;
        let coloured = highlighter.lines(place.file.as_ref()?, &lines, self.deadline);
        let coloured = coloured.unwrap_or_else(|| {
            self.lacks_colours.set(true);
            highlight::plain(&lines).into()
        });
        Some(html! {
            .code {
                @for (number, text) in (first..).zip(coloured.iter()) {
                    @if number == start { (notes.above) }
                    (line(&number.to_string(), text, number == marked))
                    @if number == end { (notes.below) }
                }
            }
        })
    }
}

pub fn listing(instructions: &[Instruction], notes: &Notes) -> Markup {
    html! {
        .code.instructions {
            @for it in instructions {
                @let text = html! {
                    (it.text)
                    @if let Some(callee) = &it.callee { span.comment { "  ; " (Text(&clip(callee, LONGEST_LINE))) } }
                };
                @if it.is_at_place { (notes.above) }
                (line(&format!("{:x}", it.address), &text, it.is_at_place))
                @if it.is_at_place { (notes.below) }
            }
        }
    }
}

fn line(label: &str, text: &Markup, is_marked: bool) -> Markup {
    html! {
        .line.marked[is_marked] {
            span.label { (label) }
            @if is_marked { code { mark { (text) } } } @else { code { (text) } }
        }
    }
}

/// Takes off the indent that all the lines share, and the ends of those that are too long.
fn tidy(lines: &[&str]) -> Vec<String> {
    let expand = |line: &&str| clip(line.trim_end(), LONGEST_LINE).replace('\t', "    ");
    let lines = Vec::from_iter(lines.iter().map(expand));
    let indents = lines.iter().filter_map(|line| line.find(|c| c != ' '));
    let indent = indents.min().unwrap_or(0);
    let rest = |line: &String| line.get(indent..).unwrap_or_default().to_owned();
    lines.iter().map(rest).collect()
}
