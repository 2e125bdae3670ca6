//! The life of the block that a crash misused, and where in it the access fell.
//!
//! A finding has these facts only in its steps' notes and its sanitizer's report. Reading them there
//! serves the results of every release.

use super::chart::percent;
use super::parts;
use super::text::{count, number};
use maud::{Markup, html};
use rootward_finding::{Kind, Step};
use rootward_service::Explanation;

/// The share of the picture's width that the block takes.
const BLOCK_WIDTH: f64 = 0.5;
const MARGIN: f64 = 0.04;

/// Where an access fell, seen from its block.
#[derive(Debug, PartialEq)]
struct Position {
    offset: i64,
    size: u64,
    is_on_heap: bool,
    is_from_sanitizer: bool,
}

impl Position {
    fn in_note(note: &str) -> Option<Self> {
        let (offset, rest) = note.split_once("at offset ")?.1.split_once(" of a ")?;
        let (size, noun) = rest.split_once("-byte ")?;
        Some(Self {
            offset: offset.parse().ok()?,
            size: size.parse().ok()?,
            is_on_heap: noun == "block",
            is_from_sanitizer: false,
        })
    }

    fn in_report(text: &str) -> Option<Self> {
        let report = rootward_sanitizer::parse(text)?;
        let (access, region) = report.access.zip(report.region)?;
        Some(Self {
            offset: access.address.wrapping_sub(region.start) as i64,
            size: region.end.checked_sub(region.start)?,
            is_on_heap: report.label.starts_with("heap-"),
            is_from_sanitizer: true,
        })
    }

    fn in_words(&self, block: &str) -> String {
        let before = || count(self.offset.unsigned_abs(), "byte");
        match u64::try_from(self.offset).map(|offset| offset.checked_sub(self.size)) {
            Err(_) => format!("{} before the {block}", before()),
            Ok(None) => format!("within the {block}"),
            Ok(Some(0)) => format!("just past the end of the {block}"),
            Ok(Some(past)) => format!("{} past the end of the {block}", count(past, "byte")),
        }
    }
}

/// Nothing for a crash that misused no block or object that is known.
pub fn card(Explanation { crash, finding, .. }: &Explanation) -> Markup {
    let step = |is_it: fn(&str) -> bool| finding.steps.iter().position(|step| is_it(&step.note));
    let allocation = step(|note| {
        note.starts_with("the block is allocated") || note.starts_with("a block is too small")
    });
    let release = step(|note| note.contains("block is freed") || note.contains("block is moved"));
    let misuse = step(|note| note.contains("at offset ") || note.contains("no longer belongs"));
    let traced = misuse.and_then(|index| Position::in_note(&finding.steps[index].note));
    let position = traced.or_else(|| Position::in_report(finding.sanitizer_report.as_ref()?));
    let is_on_heap =
        allocation.or(release).is_some() || position.as_ref().is_some_and(|it| it.is_on_heap);
    if position.is_none()
        && release.is_none()
        && (allocation.is_none() || finding.kind != Kind::OutOfBounds)
    {
        return html! {};
    }
    let last = finding.steps.len().checked_sub(1);
    let misused = match finding.kind {
        Kind::DoubleFree => "Freed again",
        _ if release.is_some() => "Used",
        _ => "Accessed",
    };
    let is_moved = release.is_some_and(|index| finding.steps[index].note.contains("is moved"));
    let stages = [
        ("Allocated", allocation),
        (if is_moved { "Moved" } else { "Freed" }, release),
        (misused, misuse.or(last)),
        (
            "Noticed",
            last.filter(|last| misuse.is_some_and(|it| it != *last)),
        ),
    ];
    html! {
        section #block .card {
            header { h2 { @if is_on_heap { "The block's life" } @else { "The object" } } }
            .padded {
                @if let Some(position) = &position { (picture(position, release.is_some())) }
                ol.life {
                    @if is_on_heap && allocation.is_none() {
                        li.unknown {
                            strong { "Allocated" }
                            @if finding.sanitizer_report.as_ref().is_some_and(|it| it.contains("allocated by")) {
                                a href={ "/crashes/" (crash.id) "#report" } { "See the sanitizer's report" }
                            } @else {
                                span.faint { "Not among the steps. An ASan build reports where" }
                            }
                        }
                    }
                    @for (words, index) in stages {
                        @if let Some(index) = index { (stage(words, index, &finding.steps[index])) }
                    }
                }
            }
        }
    }
}

fn stage(words: &str, index: usize, step: &Step) -> Markup {
    html! {
        li {
            div { strong { (words) } " " a href={ "#step-" (index + 1) } { "step " (index + 1) } }
            (parts::place(&step.place))
        }
    }
}

fn picture(position: &Position, is_freed: bool) -> Markup {
    let start = match position.offset {
        ..0 => 1.0 - MARGIN - BLOCK_WIDTH,
        _ => MARGIN,
    };
    let to_scale = start + BLOCK_WIDTH * position.offset as f64 / position.size.max(1) as f64;
    let at = to_scale.clamp(MARGIN, 1.0 - MARGIN);
    let anchor = match at {
        ..0.25 => "start",
        0.75.. => "end",
        _ => "middle",
    };
    let noun = if position.is_on_heap {
        "block"
    } else {
        "object"
    };
    let freed = if is_freed { "freed " } else { "" };
    let what = format!("{freed}{}-byte {noun}", number(position.size));
    html! {
        figure.block {
            svg aria-hidden="true" {
                line.ground.broken[at != to_scale] x1="0" x2="100%" y1="38" y2="38" {}
                rect.extent.freed[is_freed] x=(percent(start)) width=(percent(BLOCK_WIDTH)) y="24" height="28" rx="3" {}
                text x=(percent(start)) y="68" { "0" }
                text x=(percent(start + BLOCK_WIDTH)) y="68" text-anchor="end" { (number(position.size)) }
                line.access x1=(percent(at)) x2=(percent(at)) y1="18" y2="56" {}
                text.access x=(percent(at)) y="12" text-anchor=(anchor) { "offset " (position.offset) }
            }
            figcaption {
                "The access fell " strong { (position.in_words(&what)) }
                @if position.is_from_sanitizer { ", as the sanitizer reports" } "."
                @if at != to_scale { span.faint { " Not to scale." } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_is_read_from_a_note_or_a_report() {
        let words = |position: Option<Position>| position.unwrap().in_words("block");
        let note =
            |offset| Position::in_note(&format!("writes at offset {offset} of a 32-byte block"));
        assert_eq!(words(note(47)), "15 bytes past the end of the block");
        assert_eq!(words(note(32)), "just past the end of the block");
        assert_eq!(words(note(-1)), "1 byte before the block");
        let report =
            include_str!("../../../triage/sanitizer/tests/reports/gcc-asan-use-after-free.txt");
        let position = Position::in_report(report).unwrap();
        assert_eq!(
            (position.offset, position.size, position.is_on_heap),
            (4, 16, true)
        );
    }
}
