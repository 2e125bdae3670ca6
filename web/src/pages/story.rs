//! The cause, and the steps from there to the crash.

use super::code::Excerpts;
use super::text::{Prose, Text, sentence};
use super::{contrast, parts};
use maud::{Markup, html};
use rootward_finding::{Confidence, Finding, Method, OtherCause, Step, Support};
use rootward_report::{self as report, clip};

const CAUSE_REACH: u32 = 4;
const STEP_REACH: u32 = 1;
const MOST_OTHERS: usize = 10;
const LONGEST_VALUE: usize = 24;

pub fn is_traced(finding: &Finding) -> bool {
    finding.cause.method == Method::ReverseExecution
}

pub fn is_guess(finding: &Finding) -> bool {
    finding.cause.confidence == Confidence::Low
}

/// What the cause may be called, as a small label.
pub fn role(finding: &Finding) -> Markup {
    html! { span.role { (sentence(report::label(finding.cause.confidence))) } }
}

/// The line to look at, why, and what comes of it.
pub fn cause(excerpts: &Excerpts<'_>) -> Markup {
    let finding = &excerpts.crash.finding;
    let (cause, is_guess) = (&finding.cause, is_guess(finding));
    let index = finding.cause.step;
    let remark = html! {
        strong { (Prose(&sentence(&report::summary(finding.kind, cause)))) }
        @if let Some(step) = finding.cause_step() { (value(step)) }
    };
    let how = report::how_known(finding.kind, cause.method);
    html! {
        section #cause .card.cause.guessed[is_guess] data-live {
            header {
                h2 { (sentence(report::heading(cause.confidence))) (parts::place(&cause.place)) }
                span.tag.traced[cause.confidence == Confidence::High].guess[is_guess] { (sentence(how)) }
            }
            @if let Some(reason) = &report::fallback_reason(&finding.setbacks) {
                p.notice { strong { "Not traced: " } (Prose(reason)) "." @if is_guess { " The fault may have begun before this line." } }
            }
            (excerpts.at(&cause.place, CAUSE_REACH, Some(remark)))
            (grounds(finding))
            @if !excerpts.has_source(&cause.place) {
                footer {
                    @if cause.place.file.is_some() {
                        "The source was not found at triage. If it has moved, triage again with " code { "--source-map FROM=TO" } "."
                    } @else {
                        "The build has no debug info for this place. Build it with " code { "-g" } " to see source."
                    }
                }
            }
            @if let Some(last) = finding.steps.last().filter(|_| index != Some(finding.steps.len() - 1)) {
                footer {
                    a href={ "#step-" (finding.steps.len()) } { "The crash" } ": "
                    span.outcome { (Prose(&report::note(finding.kind, last))) } " at " (parts::place(&last.place))
                }
            }
        }
    }
}

/// What the confidence rests on, and what limits it.
pub fn grounds(finding: &Finding) -> Markup {
    let is_drawn = |it: &&Support| matches!(it, Support::Contrast { .. });
    let (drawn, support): (Vec<_>, Vec<_>) = finding.cause.support.iter().partition(is_drawn);
    html! {
        @for one in drawn { (contrast::figure(one)) }
        @if !support.is_empty() || finding.partly_replayed || !finding.lacks.is_empty() || finding.precedent.is_some() {
            dl.facts.grounds {
                @for one in support { dt { "Evidence" } dd { (Prose(&sentence(&report::support(one)))) } }
                @for lack in &finding.lacks { dt { "Warning" } dd { (sentence(&report::lack(lack))) } }
                @if let Some(precedent) = &finding.precedent { dt { "Repeat" } dd { (sentence(&report::precedent(precedent))) } }
                @if finding.partly_replayed { dt { "Limit" } dd { (sentence(report::PARTLY_REPLAYED)) } }
            }
        }
    }
}

/// What to call one of the other causes. The cause itself is the first candidate.
pub fn rank(index: usize) -> String {
    format!("Candidate {}", index + 2)
}

/// Whether a candidate is one of the steps, as the line that crashes often is.
pub fn is_same(other: &OtherCause, step: &Step) -> bool {
    other.fact == step.fact && other.place.to_string() == step.place.to_string()
}

pub fn other_causes(excerpts: &Excerpts<'_>) -> Markup {
    let finding = &excerpts.crash.finding;
    html! {
        @if !finding.other_causes.is_empty() {
            section.card {
                header { h2 { "Other possible causes" } span.faint { "the likeliest first" } }
                ol.steps.others {
                    @for (index, other) in finding.other_causes.iter().enumerate().take(MOST_OTHERS) {
                        li id={ "candidate-" (index + 2) } {
                            p { span.role { (rank(index)) } " " (Prose(&sentence(&report::other_cause(finding.kind, other)))) }
                            .meta {
                                (parts::place(&other.place))
                                @let own = finding.steps.iter().position(|step| is_same(other, step));
                                @if let Some(step) = own.or(other.joins).filter(|it| *it < finding.steps.len()) {
                                    a.joins href={ "#step-" (step + 1) } { @if own.is_none() { "leads to " } "step " (step + 1) }
                                }
                            }
                            (excerpts.at(&other.place, 0, None))
                        }
                    }
                }
            }
        }
    }
}

/// What the program said as it stopped.
pub fn quotes(finding: &Finding) -> Markup {
    html! {
        @for (title, text) in report::quotes(&finding.ending) {
            section.card { header { h2 { (title) } } pre.printed { (Text(text)) } }
        }
    }
}

pub fn steps(excerpts: &Excerpts<'_>) -> Markup {
    let finding = &excerpts.crash.finding;
    let cause = finding.cause.step;
    html! {
        ol.steps.guessed[is_guess(finding)] {
            @for (index, step) in finding.steps.iter().enumerate() {
                @let (is_cause, is_last) = (cause == Some(index), index + 1 == finding.steps.len());
                @let (how, meaning) = report::evidence_in_full(step.evidence);
                li.cause[is_cause].last[is_last] id={ "step-" (index + 1) } {
                    span.count { (index + 1) }
                    p {
                        @if is_cause { (role(finding)) " " }
                        @else if is_last { span.role { "Crash" } " " }
                        (Prose(&sentence(&report::note(finding.kind, step)))) (value(step))
                    }
                    .meta { (parts::place(&step.place)) span.evidence title=(meaning) { (how) } }
                    (excerpts.at(&step.place, STEP_REACH, None))
                }
            }
        }
    }
}

fn value(step: &Step) -> Markup {
    let value = report::step_value(step);
    html! {
        @if step.variable.is_some() || value.is_some() {
            " "
            code.value {
                (Text(step.variable.as_deref().unwrap_or("value")))
                @if let Some(value) = &value {
                    " = " b title=(Text(value)) { (Text(&clip(value, LONGEST_VALUE))) }
                }
            }
        }
    }
}
