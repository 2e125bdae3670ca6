//! The life of the block that a crash misused, and where in it the access fell.

use super::chart::percent;
use super::parts;
use super::text::{count, number};
use maud::{Markup, html};
use rootward_finding::{Evidence, Fact, Finding, Kind, Step, Storage};
use rootward_service::Explanation;

/// The share of the picture's width that the block takes.
const BLOCK_WIDTH: f64 = 0.5;
const MARGIN: f64 = 0.04;

pub fn is_allocation(fact: &Fact) -> bool {
    matches!(fact, Fact::Allocated { .. } | Fact::AllocatedUnsized)
}

pub fn is_release(fact: &Fact) -> bool {
    matches!(fact, Fact::Released | Fact::Moved | Fact::Poisoned)
}

pub fn is_misuse(fact: &Fact) -> bool {
    matches!(fact, Fact::BadAccess { .. } | Fact::BadRelease { .. })
}

/// Where an access fell, seen from its block.
#[derive(Debug, PartialEq)]
struct Position {
    offset: i64,
    size: u64,
    /// From the heap or a pool, and not a variable.
    is_block: bool,
    is_from_sanitizer: bool,
}

impl Position {
    fn of_step(step: &Step) -> Option<Self> {
        let Fact::BadAccess {
            address,
            object: Some(object),
            ..
        } = step.fact
        else {
            return None;
        };
        Some(Self {
            offset: address.wrapping_sub(object.start) as i64,
            size: object.size,
            is_block: matches!(object.storage, Storage::Heap | Storage::Pool),
            is_from_sanitizer: step.evidence == Evidence::Sanitizer,
        })
    }

    fn in_report(text: &str) -> Option<Self> {
        let report = rootward_sanitizer::parse(text)?;
        let (access, region) = report.access.zip(report.region)?;
        Some(Self {
            offset: access.address.wrapping_sub(region.start) as i64,
            size: region.end.checked_sub(region.start)?,
            is_block: report.label.starts_with("heap-"),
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

/// What a finding says of its block. The numbers are indexes of its steps.
struct Life {
    allocation: Option<usize>,
    release: Option<usize>,
    is_moved: bool,
    is_pooled: bool,
    misuse: Option<usize>,
    position: Option<Position>,
}

impl Life {
    fn of(finding: &Finding) -> Self {
        let first = |is_it: fn(&Fact) -> bool| finding.steps.iter().position(|it| is_it(&it.fact));
        let moved = first(|fact| *fact == Fact::Moved);
        let is_of_pool = |fact: &Fact| match fact {
            Fact::BadAccess { object, .. } => object.is_some_and(|it| it.storage == Storage::Pool),
            _ => *fact == Fact::Poisoned,
        };
        let traced = finding.steps.iter().find_map(Position::of_step);
        Self {
            allocation: first(is_allocation),
            release: moved.or(first(is_release)),
            is_moved: moved.is_some(),
            is_pooled: first(is_of_pool).is_some(),
            misuse: first(is_misuse),
            position: traced.or_else(|| Position::in_report(finding.sanitizer_report.as_ref()?)),
        }
    }

    fn is_block(&self) -> bool {
        let by_position = self.position.as_ref().is_some_and(|it| it.is_block);
        by_position || self.allocation.or(self.release).is_some()
    }

    /// The steps that are part of it, and what to call each.
    fn stages(&self, finding: &Finding) -> impl Iterator<Item = (&str, usize)> {
        let last = finding.steps.len().checked_sub(1);
        let misused = match (finding.kind, self.release) {
            (Kind::DoubleFree, _) => "Freed again",
            (_, Some(_)) => "Used",
            (_, None) => "Accessed",
        };
        let misuse = self.misuse.or(last);
        let (made, released) = match (self.is_pooled, self.is_moved) {
            (true, _) => ("Taken from its pool", "Given back"),
            (false, true) => ("Allocated", "Moved"),
            (false, false) => ("Allocated", "Freed"),
        };
        let stages = [
            (made, self.allocation),
            (released, self.release),
            (misused, misuse),
            ("Noticed", last.filter(|_| misuse != last)),
        ];
        (stages.into_iter()).filter_map(|(words, index)| Some((words, index?)))
    }
}

/// Nothing for a crash that misused no block or object that is known.
pub fn card(Explanation { crash, finding, .. }: &Explanation) -> Markup {
    let life = Life::of(finding);
    if life.position.is_none() && !life.is_block() {
        return html! {};
    }
    let report = finding
        .sanitizer_report
        .as_deref()
        .and_then(rootward_sanitizer::parse);
    html! {
        section.card {
            header { h2 { @if life.is_block() { "The block's life" } @else { "The object" } } }
            .padded {
                @if let Some(position) = &life.position { (picture(position, &life)) }
                ol.life {
                    // No sanitizer says where a pool handed a block out.
                    @if life.is_block() && !life.is_pooled && life.allocation.is_none() {
                        li.unknown {
                            strong { "Allocated" }
                            @if report.is_some_and(|report| !report.allocated.is_empty()) {
                                a href={ "/crashes/" (crash.id) "#report" } { "See the sanitizer's report" }
                            } @else {
                                span.faint { "Not among the steps. An ASan build reports where" }
                            }
                        }
                    }
                    @for (words, index) in life.stages(finding) { (stage(words, index, &finding.steps[index])) }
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

fn picture(position: &Position, life: &Life) -> Markup {
    let is_freed = life.release.is_some();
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
    let size = number(position.size);
    let what = match (life.is_pooled, position.is_block, is_freed) {
        (true, _, true) => format!("{size}-byte pooled block that was given back"),
        (true, _, false) => format!("{size}-byte pooled block"),
        (false, true, true) => format!("freed {size}-byte block"),
        (false, true, false) => format!("{size}-byte block"),
        (false, false, _) => format!("{size}-byte object"),
    };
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
    use rootward_finding::{Access, Object, Place};

    #[test]
    fn a_position_is_read_from_a_step_or_a_report() {
        let words = |position: Option<Position>| position.unwrap().in_words("block");
        let step = |offset| {
            Position::of_step(&Step {
                place: Place::default(),
                variable: None,
                value: None,
                fact: Fact::BadAccess {
                    access: Access::Write,
                    address: 0x1000_u64.wrapping_add_signed(offset),
                    length: None,
                    object: Some(Object {
                        storage: Storage::Heap,
                        start: 0x1000,
                        size: 32,
                        is_gone: false,
                    }),
                    function: None,
                },
                evidence: Evidence::Watchpoint,
            })
        };
        assert_eq!(words(step(47)), "15 bytes past the end of the block");
        assert_eq!(words(step(32)), "just past the end of the block");
        assert_eq!(words(step(-1)), "1 byte before the block");
        let report =
            include_str!("../../../triage/sanitizer/tests/reports/gcc-asan-use-after-free.txt");
        let position = Position::in_report(report).unwrap();
        assert_eq!(
            (position.offset, position.size, position.is_block),
            (4, 16, true)
        );
    }
}
