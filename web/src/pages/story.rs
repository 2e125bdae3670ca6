//! The cause, and the steps from there to the crash.

use super::code::Excerpts;
use super::parts;
use super::text::{Prose, Text, clip, sentence};
use maud::{Markup, html};
use rootward_finding::{Evidence, Finding, Kind, Method, Step};

const CAUSE_REACH: u32 = 4;
const STEP_REACH: u32 = 1;
const LONGEST_VALUE: usize = 24;

pub fn is_traced(finding: &Finding) -> bool {
    finding.cause.method == Method::ReverseExecution
}

/// The index of the step that is the cause. Several steps may be on its line.
fn cause_step(Finding { cause, steps, .. }: &Finding) -> Option<usize> {
    let at_cause = || (steps.iter().enumerate()).filter(|(_, step)| step.place == cause.place);
    let worded = at_cause().find(|(_, step)| step.note == cause.summary);
    worded.or_else(|| at_cause().next()).map(|(index, _)| index)
}

/// The line to look at, why, and what comes of it.
pub fn cause(excerpts: &Excerpts<'_>) -> Markup {
    let finding = &excerpts.crash.finding;
    let (cause, is_traced) = (&finding.cause, is_traced(finding));
    let index = cause_step(finding);
    let remark = html! {
        strong { (Prose(&sentence(&cause.summary))) }
        @if let Some(index) = index { (value(&finding.steps[index])) }
    };
    let how = match finding.kind {
        Kind::StackExhaustion if is_traced => "seen as a cycle in the stack",
        _ => parts::how_known(cause.method),
    };
    html! {
        section #cause .card.cause.guessed[!is_traced] data-live {
            header {
                h2 { @if is_traced { "The cause" } @else { "A guess" } (parts::place(&cause.place)) }
                span.tag.traced[is_traced].guess[!is_traced] { (sentence(how)) }
            }
            @if let Some(reason) = &finding.fallback_reason {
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
                    span.outcome { (Prose(&last.note)) } " at " (parts::place(&last.place))
                }
            }
        }
    }
}

pub fn steps(excerpts: &Excerpts<'_>) -> Markup {
    let finding = &excerpts.crash.finding;
    let (cause, is_traced) = (cause_step(finding), is_traced(finding));
    html! {
        ol.steps.guessed[!is_traced] {
            @for (index, step) in finding.steps.iter().enumerate() {
                @let (is_cause, is_last) = (cause == Some(index), index + 1 == finding.steps.len());
                @let (how, meaning) = evidence(step.evidence);
                li.cause[is_cause].last[is_last] id={ "step-" (index + 1) } {
                    span.count { (index + 1) }
                    p {
                        @if is_cause { span.role { @if is_traced { "Cause" } @else { "Guess" } } " " }
                        @else if is_last { span.role { "Crash" } " " }
                        (Prose(&sentence(&step.note))) (value(step))
                    }
                    .meta { (parts::place(&step.place)) span.evidence title=(meaning) { (how) } }
                    (excerpts.at(&step.place, STEP_REACH, None))
                }
            }
        }
    }
}

fn value(step: &Step) -> Markup {
    html! {
        @if step.variable.is_some() || step.value.is_some() {
            " "
            code.value {
                (Text(step.variable.as_deref().unwrap_or("value")))
                @if let Some(value) = &step.value {
                    " = " b title=(Text(value)) { (Text(&clip(value, LONGEST_VALUE))) }
                }
            }
        }
    }
}

/// How a step is known, in brief and in full.
fn evidence(evidence: Evidence) -> (&'static str, &'static str) {
    match evidence {
        Evidence::Watchpoint => (
            "seen by a watchpoint",
            "A hardware watchpoint saw this write",
        ),
        Evidence::Breakpoint => ("seen by a breakpoint", "A hardware breakpoint saw this run"),
        Evidence::Disassembly => (
            "inferred from the code",
            "This lies on the only path to an instruction that was seen to run",
        ),
        Evidence::SystemCall => (
            "from a system call",
            "The log of system calls holds this write",
        ),
        Evidence::Fault => (
            "reported by the fault",
            "The processor or the kernel reported this as the run ended",
        ),
        Evidence::Stack => ("read from the stack", "This was read from a call stack"),
        Evidence::Sanitizer => ("reported by a sanitizer", "A sanitizer's report says so"),
    }
}
