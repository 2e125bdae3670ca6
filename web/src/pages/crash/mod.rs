//! One crash: the state in which it ended, what it printed, and its input.

mod machine;

use super::bytes::Input;
use super::code::Excerpts;
use super::text::{Ago, Prose, Text, count, sentence};
use super::{Page, Section, View, block, parts, repeat, slice, story, words};
use crate::params;
use crate::problem::Problem;
use maud::{Markup, html};
use rootward_finding::Hindrance;
use rootward_report as report;
use rootward_service::{BugId, Crash, Explanation, Found, Standing};

const SITE_REACH: u32 = 3;

pub fn page(view: &View<'_>, id: &str) -> Result<Page, Problem> {
    let found = view.service().find(&params::crash(id)?)?;
    let (crash, body, is_changing) = match &found {
        Found::Crash(explained, bug) => {
            let excerpts = Excerpts::new(view, explained);
            let body = crashed(view, &excerpts, *bug)?;
            let crash = &explained.crash;
            let is_awaited = view.app.queue.ask_for_analysis(explained)?;
            let is_busy = excerpts.lacks_colours() || repeat::is_minimizing(view, crash);
            (crash, body, is_awaited || is_busy)
        }
        Found::Input(input) => (
            input,
            uncrashed(view, input)?,
            input.standing == Standing::Pending,
        ),
        Found::Bug(_) => return Err(Problem::not_found("there is no such crash")),
    };
    // An input that waits turns into a crash before the reader's eyes, so all of it is live.
    let body = html! { #crash .stack data-live { (body) } };
    let page = Page::new(crash.id.to_string(), body).of(&crash.target);
    Ok(page.under(Section::Inputs).changing(is_changing))
}

fn heading(crash: &Crash, what: &str, title: &str) -> Markup {
    html! {
        .heading { div {
            .meta.over { strong { (what) } span.name { (crash.id) } }
            h1 { (Prose(&sentence(title))) }
        } }
    }
}

fn facts(crash: &Crash, more: Markup) -> Markup {
    html! {
        section.card aria-label="Facts" {
            dl.facts {
                dt { "Name" } dd #name .name { (Text(&crash.name.to_string())) }
                dt { "Size" } dd { (count(crash.size, "byte")) }
                dt { "Received" } dd { (Ago(crash.received)) }
                (more)
            }
        }
    }
}

fn crashed(view: &View<'_>, excerpts: &Excerpts<'_>, bug: BugId) -> Result<Markup, Problem> {
    let Explanation { crash, finding, .. } = excerpts.crash;
    let ending = &finding.ending;
    let report = finding.sanitizer_report.as_deref();
    let output = before_report(&ending.output, report);
    let input = Input::new(view, crash, Some(finding));
    Ok(html! {
        (heading(crash, "Crash", &report::description(&ending.manner)))
        (slice::card(excerpts.crash, &input))
        .columns {
            .stack {
                section.card.cause.guessed[story::is_guess(finding)] {
                    header {
                        h2 { (sentence(report::heading(finding.cause.confidence))) (parts::place(&finding.cause.place)) }
                        a.button #bug href={ "/bugs/" (bug) } { "Open the bug" }
                    }
                    details {
                        summary {
                            (Prose(&sentence(&report::summary(finding.kind, &finding.cause)))) " " span.tag {
                                (count(finding.steps.len() as u64, "step"))
                            }
                        }
                        (story::steps(excerpts))
                    }
                    (story::grounds(finding))
                    @if let Some(guard) = &finding.guard {
                        footer {
                            "At " (parts::place(&guard.place)) ", " span.outcome { (Prose(&report::guard(guard))) } "."
                        }
                    }
                }
                (story::other_causes(excerpts))
                (story::quotes(finding))
                section #stack .card {
                    header { h2 { "Stack" } }
                    @if excerpts.has_source(&ending.site) { (excerpts.at(&ending.site, SITE_REACH, None)) }
                    (machine::stack(ending))
                }
                (machine::fault(excerpts))
                (block::card(excerpts.crash))
                (input.card(view)?)
                @if let Some(report) = report { (printed("report", "The sanitizer's report", report)) }
                @if report.is_none() || !output.is_empty() {
                    (printed("output", "The end of the program's output", output))
                }
            }
            aside.stack {
                (facts(crash, parts::engine(finding)))
                (repeat::card(view, excerpts.crash, None))
            }
        }
        (words::explained(&words::of_finding(finding)))
    })
}

/// The report has a card of its own, in which it is symbolised.
fn before_report<'a>(output: &'a str, report: Option<&str>) -> &'a str {
    let headline = report.and_then(|report| report.lines().find(|line| !line.is_empty()));
    match headline.and_then(|headline| output.split_once(headline)) {
        Some((before, _)) => before.trim_end().trim_end_matches('=').trim_end(),
        None => output.trim_end(),
    }
}

fn printed(id: &str, title: &str, text: &str) -> Markup {
    html! {
        section.card id=(id) {
            header { h2 { (title) } }
            @if text.is_empty() { p.padded.faint { "It printed nothing." } } @else { pre.printed { (Text(text)) } }
        }
    }
}

fn uncrashed(view: &View<'_>, crash: &Crash) -> Result<Markup, Problem> {
    let update = view.command(&format!("target update {} --asan BIN", crash.target));
    let again = view.command(&format!("triage --target {} FILE", crash.target));
    let (title, advice) = match &crash.standing {
        Standing::Unreproduced {
            reason,
            hindrance: Some(Hindrance::SetAside),
            ..
        } => (
            "Set aside",
            html! {
                p { (Text(&sentence(reason))) "." }
                p.faint { "To try again, download the input and triage it." }
                (parts::command(&again))
            },
        ),
        Standing::Unreproduced { reason, .. } => (
            "Not reproduced",
            html! {
                p { (Text(&sentence(reason))) "." }
                p.faint {
                    "An ASan build may notice what this one does not. Give the target one, then triage the input again."
                }
                (parts::command(&update))
            },
        ),
        _ => (
            "Waiting to be triaged…",
            html! {
                p {
                    "The result appears here when it is ready. The " a href="/" { "overview" } " says if the triage queue is held up."
                }
            },
        ),
    };
    Ok(html! {
        (heading(crash, "Input", title))
        .columns {
            .stack { .card.padded { (advice) } (Input::new(view, crash, None).card(view)?) }
            aside.stack { (facts(crash, html! {})) }
        }
    })
}
