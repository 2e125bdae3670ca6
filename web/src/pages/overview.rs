//! Every target: what is open, what is new, what waits, and how it has grown.

use super::chart::{self, Series};
use super::text::{Ago, DAY, MINUTE, Prose, Text, sentence};
use super::words::{self, Word};
use super::{Page, Section, View, bugs, campaigns, parts, workers};
use crate::problem::Problem;
use itertools::Itertools;
use maud::{Markup, html};
use rootward_service::{Scope, Sketch, TargetName, now};
use std::cmp::Reverse;
use std::collections::HashMap;

const NEWEST_SHOWN: usize = 4;
/// An upload changes the queue with no event to say so.
const REFRESH_SECONDS: u32 = 5;

pub fn page(view: &View<'_>) -> Result<Page, Problem> {
    let names = view.service().target_names()?;
    let losses = view.service().upkeep().losses()?;
    let body = html! {
        h1.unseen { "Overview" }
        #targets .stack data-live {
            @if !losses.is_empty() {
                p.card.notice {
                    "The store is damaged, and has lost " (losses.iter().join(" and ")) ". "
                    code { (Text(&view.command("check"))) } " says more."
                }
            }
            @for name in &names { (target(view, name)?) }
            @if names.is_empty() { .card { (no_targets(view)) } }
            (workers::card(view))
        }
        (words::explained(&[Word::TriageQueue, Word::Stack, Word::LikelyCause, Word::Guess]))
    };
    let page = Page::new("Overview", body).under(Section::Overview);
    Ok(page.refreshed_every(REFRESH_SECONDS))
}

fn no_targets(view: &View<'_>) -> Markup {
    let advice = html! {
        p { "A target is a program and how to run it. Add yours, then upload its crashes here:" }
        (parts::command(&view.command("target add NAME -- ./program @@")))
        p { "Or see what a result looks like first:" }
        (parts::command(&view.command("demo")))
    };
    parts::empty("No targets yet", advice)
}

fn target(view: &View<'_>, name: &TargetName) -> Result<Markup, Problem> {
    let backlog = view.app.queue.backlog(name)?;
    let bugs = view.service().survey(name)?;
    let open = bugs.iter().filter(|bug| bug.state.is_active());
    let new = open.clone().filter(|bug| bugs::is_new(bug));
    let list = format!("/targets/{name}");
    let may_upload = view.may(Scope::Upload);
    Ok(html! {
        section.card.target data-drop=[may_upload.then_some(name)] {
            header {
                h2 { a href=(list) { (name) } }
                (campaigns::under_way(view, name)?)
                .figures {
                    (parts::figure(open.count() as u64, "open", Some(&list)))
                    (parts::figure(new.count() as u64, "new in 24 h", Some(&format!("{list}?sort=first-seen"))))
                    (parts::figure(backlog.queued, "in the triage queue", Some(&format!("{list}/inputs?standing=pending"))))
                }
                @if may_upload { (parts::upload_button(name)) }
            }
            @if let Some(problem) = &backlog.problem {
                p.notice { "The triage queue is held up, and is tried again every few seconds: " (Text(problem)) }
            }
            @if bugs.is_empty() {
                (bugs::none_yet(view, name, backlog.queued))
            } @else {
                .halves {
                    (growth(&bugs))
                    (newest(view, name, &bugs)?)
                }
            }
        }
    })
}

/// Crashes, the distinct stacks that they end in, and the bugs behind them.
fn growth(bugs: &[Sketch]) -> Markup {
    let groups = || bugs.iter().flat_map(|bug| &bug.groups);
    let mut stacks = HashMap::new();
    for (group, dates) in groups() {
        let Some(first) = dates.first() else { continue };
        let stack = (&group.traits.signature, &group.traits.site);
        let earliest = stacks.entry(stack).or_insert(first);
        *earliest = first.min(*earliest);
    }
    let crashes = groups().flat_map(|(_, dates)| dates.counts().iter().copied());
    let firsts = || bugs.iter().filter_map(Sketch::first_seen);
    let series = [
        Series::new("Crashes", crashes),
        Series::new("Distinct stacks", stacks.values().map(|time| (*time, 1))),
        Series::new("Bugs", firsts().map(|time| (time, 1))),
    ];
    let first = firsts().min().unwrap_or_else(now);
    let last = bugs.iter().filter_map(Sketch::last_seen).max();
    let last = last.unwrap_or(first);
    // The chart runs on to now, unless a long silence would squeeze all that happened into a corner.
    let busy = (last - first).max(MINUTE);
    let end = now().clamp(last + 1, last + busy.min(DAY));
    let start = first.saturating_sub((end - first).div_ceil(20));
    chart::over_time(&series, start..end, &[])
}

fn newest(view: &View<'_>, name: &TargetName, bugs: &[Sketch]) -> Result<Markup, Problem> {
    let mut open = Vec::from_iter(bugs.iter().filter(|bug| bug.state.is_active()));
    open.sort_by_key(|bug| Reverse((bug.first_seen(), bug.level)));
    Ok(html! {
        .newest {
            h3 { "Newest open bugs" }
            @if open.is_empty() {
                p.faint { "None is open. " a href={ "/targets/" (name) "?state=all" } { "See the closed ones" } "." }
            }
            ul {
                @for bug in open.iter().take(NEWEST_SHOWN) {
                    @if let Some(headline) = view.app.headlines.read(name, bug)? {
                        li {
                            a href={ "/bugs/" (bug.id) } { (Prose(&sentence(&headline.summary))) }
                            .meta {
                                (parts::severity(bug.level))
                                (parts::doubt(bug.confidence))
                                (parts::place(&headline.place))
                                @if let Some(time) = bug.first_seen() { (Ago(time)) }
                            }
                        }
                    }
                }
            }
        }
    })
}
