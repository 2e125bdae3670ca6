//! The cause, and the steps from there to the crash.

use super::code::Excerpts;
use super::parts;
use super::text::{Prose, Text, clip, sentence};
use maud::{Markup, html};
use rootward_finding::{Finding, Method, Step};
use rootward_report as report;

const CAUSE_REACH: u32 = 4;
const STEP_REACH: u32 = 1;
const LONGEST_VALUE: usize = 24;

pub fn is_traced(finding: &Finding) -> bool {
    finding.cause.method == Method::ReverseExecution
}

/// The line to look at, why, and what comes of it.
pub fn cause(excerpts: &Excerpts<'_>) -> Markup {
    let finding = &excerpts.crash.finding;
    let (cause, is_traced) = (&finding.cause, is_traced(finding));
    let index = finding.cause.step;
    let remark = html! {
        strong { (Prose(&sentence(&report::summary(finding.kind, cause)))) }
        @if let Some(step) = finding.cause_step() { (value(step)) }
    };
    let how = report::how_known(finding.kind, cause.method);
    html! {
        section #cause .card.cause.guessed[!is_traced] data-live {
            header {
                h2 { (sentence(report::heading(cause.confidence))) (parts::place(&cause.place)) }
                span.tag.traced[is_traced].guess[!is_traced] { (sentence(how)) }
            }
            @if let Some(reason) = &report::fallback_reason(&finding.setbacks) {
                p.notice { strong { "Not traced: " } (Prose(reason)) ". The fault may have begun before this line." }
            }
            (excerpts.at(&cause.place, CAUSE_REACH, Some(remark)))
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

pub fn steps(excerpts: &Excerpts<'_>) -> Markup {
    let finding = &excerpts.crash.finding;
    let (cause, is_traced) = (finding.cause.step, is_traced(finding));
    html! {
        ol.steps.guessed[!is_traced] {
            @for (index, step) in finding.steps.iter().enumerate() {
                @let (is_cause, is_last) = (cause == Some(index), index + 1 == finding.steps.len());
                @let (how, meaning) = report::evidence_in_full(step.evidence);
                li.cause[is_cause].last[is_last] id={ "step-" (index + 1) } {
                    span.count { (index + 1) }
                    p {
                        @if is_cause { span.role { @if is_traced { "Cause" } @else { "Guess" } } " " }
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
