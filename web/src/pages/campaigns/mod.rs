//! A target's campaigns, and one campaign: what it has found, how it steers, and why.

mod history;
mod model;

use super::chart::{self, Series};
use super::text::{Ago, HOUR, MINUTE, Prose, Text, number, sentence};
use super::words::{self, Word};
use super::{Page, Section, View, parts};
use crate::params;
use crate::problem::Problem;
use maud::{Markup, html};
use rootward_feedback::campaign::{self, Journal, Lane, Phase, Status, Switch};
use rootward_feedback::{Stance, Strategy};
use rootward_service::{Scope, TargetName};

/// A campaign stores its status this often.
const REFRESH_SECONDS: u32 = 2;
/// More would hide the line that they mark.
const MOST_MARKS: usize = 60;

pub fn list(view: &View<'_>, name: &str) -> Result<Page, Problem> {
    let name = params::target(name)?;
    let campaigns = campaign::list(view.service(), Some(&name))?;
    let advice = html! {
        p { "A campaign triages a fuzzer's crashes as they come, and steers it by what they teach." }
        (parts::command(&view.command(&format!("fuzz {name} -i seeds -o out -- ./instrumented @@"))))
        p { "Or have this server steer an afl-fuzz that you start yourself:" }
        (parts::command(&view.command(&format!("attach {name}"))))
    };
    let strategies = strategy_words(|strategy| campaigns.iter().any(|it| it.strategy == strategy));
    let body = html! {
        .heading { h1 { "Campaigns of " (name) } }
        #campaigns .card data-live {
            @if campaigns.is_empty() { (parts::empty("No campaigns yet", advice)) } @else { (table(&campaigns)) }
        }
        (words::explained(&Vec::from_iter(strategies.chain([Word::FuzzerQueue, Word::EventSet]))))
    };
    let page = Page::new(format!("Campaigns of {name}"), body).of(&name);
    Ok(page.under(Section::Campaigns).refreshed_every(5))
}

fn table(campaigns: &[Status]) -> Markup {
    html! {
        table.list {
            thead { tr {
                th.main { "Output folder" } th { "State" } th { "Strategy" }
                th.number { "Fuzzed for" } th.number { "Bugs" } th { "Last report" }
            } }
            tbody {
                @for it in campaigns {
                    tr id=(it.id) {
                        td.main { a.name href={ "/campaigns/" (it.id) } { (Text(&it.folder)) } }
                        td { (phase(it)) }
                        td data-label="Strategy" { (Word::Strategy(it.strategy)) }
                        td.number data-label="Fuzzed for" { (span(it.seconds)) }
                        td.number data-label="Bugs" { (number(it.counts.bugs)) }
                        td.faint { (Ago(it.updated)) }
                    }
                }
            }
        }
    }
}

/// Links from the overview to a target's campaigns that are under way.
pub fn under_way(view: &View<'_>, name: &TargetName) -> Result<Markup, Problem> {
    Ok(html! {
        @for it in campaign::under_way(view.service(), name)? {
            @let is_stalled = it.phase == Phase::Stalled;
            a.tag.fixed[!is_stalled].guess[is_stalled] href={ "/campaigns/" (it.id) } title=(Text(&it.folder)) {
                @if is_stalled { "A campaign is stalled" } @else { "A campaign is fuzzing" }
            }
        }
    })
}

pub fn page(view: &View<'_>, id: &str) -> Result<Page, Problem> {
    let status = campaign::find(view.service(), id)?;
    let journal = Journal::of(view.service(), &status);
    let (switches, trainings) = (journal.switches()?, journal.trainings()?);
    let body = html! {
        .heading {
            #about .campaign data-live {
                h1 { "Campaign " span.name { (status.id) } " " (phase(&status)) }
                p.faint {
                    (span(status.seconds)) " of fuzzing · "
                    span.name { (Text(&status.program)) } " in " span.name { (Text(&status.folder)) }
                }
                p { strong { "Strategy " (status.strategy) "." } " " (words::mutates(status.strategy)) }
            }
            @if view.may(Scope::Manage) { (switch_form(&status)) }
        }
        #progress .card data-live { (progress(&status, &switches)) }
        .campaign-columns {
            .stack {
                section #gate .card data-live { (gate(&status)) }
                section #found .card data-live { (found(&status)) }
                section #history .card data-live { (history::card(&switches, &trainings)) }
            }
            #model .stack data-live { (model::cards(&status)) }
        }
        (words::explained(&vocabulary(&status)))
    };
    let page = Page::new(format!("Campaign of {}", status.target), body).of(&status.target);
    let page = page.under(Section::Campaigns);
    Ok(page.refreshed_every(REFRESH_SECONDS))
}

fn strategy_words(is_used: impl Fn(Strategy) -> bool) -> impl Iterator<Item = Word> {
    let used = Strategy::ALL.iter().filter(move |it| is_used(**it));
    used.copied().map(Word::Strategy)
}

fn vocabulary(status: &Status) -> Vec<Word> {
    let strategies = strategy_words(|it| status.instances.iter().any(|lane| lane.strategy == it));
    let others = [
        Word::FuzzerQueue,
        Word::TriageQueue,
        Word::Gate,
        Word::Veto,
        Word::Floor,
        Word::LessEffort,
        Word::Switch,
        Word::EventSet,
        Word::FMeasure,
    ];
    strategies.chain(others).collect()
}

/// Says what came of the last press, or why the button does not work.
fn switch_form(status: &Status) -> Markup {
    let bar = status.bar_to_switching();
    html! {
        form #switch .actions data-live data-post={ "/api/v1/campaigns/" (status.id) "/switch" } {
            span #switch-why .why role="status" {
                @if status.is_switch_asked {
                    "A switch was asked for, and the campaign has not made it yet."
                } @else if let Some(bar) = &bar {
                    (sentence(bar)) "."
                } @else if let Some(last) = &status.last_switch {
                    "Switch " (number(last.number)) " was " (Ago(last.time)) ": " (Text(&last.reason)) "."
                }
            }
            button disabled[bar.is_some() || status.is_switch_asked] aria-describedby="switch-why" { "Switch now" }
        }
    }
}

fn phase(status: &Status) -> Markup {
    html! {
        @match status.phase {
            Phase::Fuzzing => span.tag.fixed { "Fuzzing" },
            Phase::Finishing => span.tag.open { "Triaging its last crashes" },
            Phase::Stalled => span.tag.guess { "Stalled" },
            _ => span.tag { "Stopped" },
        }
    }
}

fn progress(status: &Status, switches: &[Switch]) -> Markup {
    let counts = &status.counts;
    let bugs = Series::new("Bugs", status.found.iter().map(|find| (find.time, 1)));
    let mark = |it: &Switch| (it.time, format!("Switched: {}", it.reason));
    let marks = Vec::from_iter(switches.iter().rev().take(MOST_MARKS).map(mark));
    let first = status.found.iter().map(|find| find.time).min();
    let start = first.map_or(status.started, |first| first.min(status.started));
    let start = start.saturating_sub(1);
    let figure = |value, one, many| parts::figure(value, if value == 1 { one } else { many }, None);
    html! {
        header {
            .figures {
                (figure(counts.bugs, "bug", "bugs"))
                (figure(counts.crashes, "crash", "crashes"))
                @if counts.pending > 0 { (parts::figure(counts.pending, Word::TriageQueue.spelt("in the triage queue"), None)) }
                @if counts.unreproduced > 0 {
                    (parts::figure(counts.unreproduced, "not reproduced", Some(&format!("/targets/{}/inputs?standing=unreproduced", status.target))))
                }
                (parts::figure(counts.queue, Word::FuzzerQueue.spelt("in the fuzzer's queue"), None))
                (parts::figure(counts.executions, "executions", None))
                @if status.phase == Phase::Fuzzing { (parts::figure(counts.executions_per_second as u64, "a second", None)) }
                (parts::figure(counts.vetoes, Word::Veto.spelt(if counts.vetoes == 1 { "veto" } else { "vetoes" }), None))
            }
            @if !marks.is_empty() { span.faint { "Dashed lines mark " @if switches.len() > MOST_MARKS { "the latest " } "switches" } }
        }
        @if status.phase == Phase::Stalled {
            p.notice {
                "The process that steers it still runs, but last reported " (Ago(status.updated)) ". It may be suspended, or wait for its disk. "
                "Meanwhile the fuzzer is unguided, and its crashes wait in its folder."
            }
        }
        @if let Some(problem) = &status.problem { p.notice { (Text(&sentence(problem))) } }
        .padded { (chart::over_time(&[bugs], start..status.updated.max(start + 2), &marks)) }
    }
}

fn gate(status: &Status) -> Markup {
    let accepted = |lane: &Lane| 1.0 - lane.vetoed as f64 / lane.queue.max(1) as f64;
    html! {
        header {
            h2 { (Word::Gate.spelt("Gate")) }
            span.faint { (number(status.counts.measured)) " of " (number(status.counts.queue)) " entries measured" }
        }
        table.list {
            thead { tr {
                th { "Instance" } th.main { "Wants" } th.number { "Accepted" }
                th.number { (Word::Floor.spelt("By the floor")) }
                th.number { (Word::LessEffort.spelt("Less effort")) }
            } }
            tbody {
                @for lane in &status.instances {
                    tr {
                        td.name { (Text(&lane.name)) }
                        td.main {
                            @if status.strategy == Strategy::Portfolio { (Word::Strategy(lane.strategy)) ": " }
                            (wants(lane.stance))
                        }
                        td.number data-label="Accepted" { (format!("{:.0}%", 100.0 * accepted(lane))) }
                        td.number data-label="By the floor" { (number(lane.floored)) }
                        td.number data-label="Less effort" { (number(lane.damped)) }
                    }
                }
            }
        }
    }
}

fn wants(stance: Option<Stance>) -> String {
    stance.map_or("Every entry".to_owned(), |it| format!("Entries {it}"))
}

fn found(status: &Status) -> Markup {
    html! {
        header { h2 { "Bugs, as they were found" } }
        @if status.found.is_empty() { p.padded.faint { "None yet." } }
        table.list {
            tbody {
                @for find in &status.found {
                    tr id=(find.id) {
                        td.number.faint { (span(find.seconds)) }
                        td.main { a href={ "/bugs/" (find.id) } { (Prose(&sentence(&find.title))) } }
                    }
                }
            }
        }
    }
}

/// A length of time, by its two largest units.
fn span(seconds: f64) -> String {
    match seconds as u64 {
        whole @ ..MINUTE => format!("{whole} s"),
        whole @ ..HOUR => format!("{} min {} s", whole / MINUTE, whole % MINUTE),
        whole => format!("{} h {} min", whole / HOUR, whole % HOUR / MINUTE),
    }
}
