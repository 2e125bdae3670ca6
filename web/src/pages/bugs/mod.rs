//! A target's bugs, as a table to search, filter and sort.

mod selection;

use super::list_links::{ListQuery, PAGE_LENGTH};
use super::parts::Exported;
use super::text::{Ago, DAY, Prose, count, number, sentence, word};
use super::words::{self, Word};
use super::{Page, Section, View, parts};
use crate::app::App;
use crate::params::{self, Query};
use crate::problem::Problem;
use maud::{Markup, html};
use rootward_finding::{Level, Method};
use rootward_service::{BugId, Scope, Sketch, TargetName, now};
use selection::{Column, Selection, States};
use serde::Serialize;
use std::collections::BTreeMap;

pub fn page(view: &View<'_>, name: &str) -> Result<Page, Problem> {
    let name = params::target(name)?;
    let asked: Selection = view.query.parse()?;
    let target = view.service().target(&name)?;
    let queued = view.app.queue.backlog(&target.name)?.queued;
    let all = view.service().survey(&name)?;
    let found = select(view.app, &name, &all, &asked)?;
    let body = html! {
        .heading {
            h1 { "Bugs of " (name) }
            .actions {
                @if view.may(Scope::Manage) {
                    form #merge .actions data-post="/api/v1/bugs/{first}/merge" data-then="bug" data-ticks="bugs" data-least="2" {
                        (parts::ticks("merge", "Tick two or more bugs to merge them."))
                        button data-needs-ticks disabled aria-describedby="merge-why" { "Merge" }
                    }
                } @else {
                    (parts::may_only_read("merge bugs"))
                }
                #export data-live { (parts::export_menu(&name, &Exported::List(&asked.for_export(), found.len()))) }
            }
        }
        (filters(&all, &asked))
        #bugs .card data-live {
            @if all.is_empty() {
                (none_yet(view, &name, queued))
            } @else if found.is_empty() {
                (parts::empty("No bug matches", html! {
                    p {
                        (name) " has " (count(all.len() as u64, "bug")) ", which the search and the filters leave out."
                    }
                    a.button href="?state=all" { "Show them all" }
                }))
            } @else {
                (table(view, &name, &found, &asked)?)
            }
            @if queued > 0 && !all.is_empty() { footer { (waiting(&name, queued)) } }
        }
        (words::explained(&[Word::LikelyCause, Word::Guess, Word::TriageQueue]))
    };
    let page = Page::new(format!("Bugs of {name}"), body);
    Ok(page.of(&name).under(Section::Bugs))
}

pub fn is_new(bug: &Sketch) -> bool {
    (bug.first_seen()).is_some_and(|time| now().saturating_sub(time) < DAY)
}

fn waiting(name: &TargetName, queued: u64) -> Markup {
    html! {
        a href={ "/targets/" (name) "/inputs?standing=pending" } { (count(queued, "input")) } " in the " (Word::TriageQueue) "."
    }
}

/// Stands in for the bugs of a target that has none.
pub fn none_yet(view: &View<'_>, name: &TargetName, queued: u64) -> Markup {
    let inputs = format!("/targets/{name}/inputs");
    if queued > 0 {
        let advice = html! { p { (waiting(name, queued)) " Bugs appear here as they are found." } };
        return parts::empty("Triaging…", advice);
    }
    let advice = html! {
        p {
            @if view.may(Scope::Upload) { "Drop crashing inputs here, or triage" } @else { "Triage" }
            " a fuzzer's folder:"
        }
        (parts::command(&view.command(&format!("triage --target {name} FOLDER"))))
        p { "What was sent and did not crash is under " a href={ (inputs) "?standing=unreproduced" } { "Inputs" } "." }
    };
    parts::empty("No bugs yet", advice)
}

/// The bugs on all the pages of the list with this query, in its order.
pub fn listed_bugs(app: &App, name: &TargetName, query: &Query) -> Result<Vec<BugId>, Problem> {
    let all = app.service().survey(name)?;
    let found = select(app, name, &all, &query.parse()?)?;
    Ok(found.iter().map(|bug| bug.id).collect())
}

fn select<'a>(
    app: &App,
    name: &TargetName,
    all: &'a [Sketch],
    asked: &Selection,
) -> Result<Vec<&'a Sketch>, Problem> {
    let search = asked.q.to_lowercase();
    let terms = Vec::from_iter(search.split_whitespace());
    let mut found = Vec::new();
    for bug in all.iter().filter(|bug| asked.admits(bug)) {
        if terms.is_empty()
            || (app.headlines.recall(name, bug)?)
                .is_some_and(|it| terms.iter().all(|term| it.words.contains(term)))
        {
            found.push(bug);
        }
    }
    found.sort_by(|a, b| asked.compare(a, b));
    Ok(found)
}

fn filters(all: &[Sketch], asked: &Selection) -> Markup {
    let kinds = all.iter().map(|bug| bug.kind).chain(asked.kind);
    let kinds = BTreeMap::from_iter(kinds.map(|kind| (kind.words(), kind)));
    let kinds = Vec::from_iter(kinds.into_iter().map(|(words, kind)| (kind, words)));
    let states = [
        (States::Open, "open"),
        (States::Regressed, "regressed"),
        (States::Fixed, "fixed"),
        (States::Ignored, "ignored"),
        (States::All, "any state"),
    ];
    let levels = [
        (Level::Medium, "medium or worse"),
        (Level::High, "high or worse"),
        (Level::Critical, "critical"),
    ];
    let methods = [
        (Method::ReverseExecution, "traced"),
        (Method::Sanitizer, "guessed from a sanitizer"),
        (Method::Stack, "guessed from the stack"),
    ];
    html! {
        form.filters role="search" data-filters {
            (parts::search(&asked.q, "Search causes, files, functions and ids"))
            (choice("state", "Awaiting a fix", &states, asked.state))
            (choice("kind", "Any kind", &kinds, asked.kind))
            (choice("severity", "Any severity", &levels, asked.severity))
            (choice("method", "Traced or guessed", &methods, asked.method))
            @if let Some(column) = asked.sort { input type="hidden" name="sort" value=(word(column)); }
            @if asked.reverse { input type="hidden" name="reverse" value="true"; }
            noscript { button { "Apply" } }
        }
    }
}

fn choice<T: Copy + PartialEq + Serialize>(
    name: &str,
    unset: &str,
    options: &[(T, &str)],
    chosen: Option<T>,
) -> Markup {
    html! {
        select id=(name) data-live name=(name) aria-label=(sentence(name)) {
            option value="" { (unset) }
            @for (value, words) in options {
                option value=(word(value)) selected[chosen == Some(*value)] { (sentence(words)) }
            }
        }
    }
}

fn table(
    view: &View<'_>,
    name: &TargetName,
    found: &[&Sketch],
    asked: &Selection,
) -> Result<Markup, Problem> {
    let pages = found.len().div_ceil(PAGE_LENGTH);
    let page = asked.page.unwrap_or(1).clamp(1, pages);
    let start = (page - 1) * PAGE_LENGTH;
    let shown = &found[start..found.len().min(start + PAGE_LENGTH)];
    let heading = |column, words| match column {
        Column::Kind | Column::State => asked.heading(column, words, "", true),
        Column::Crashes => asked.heading(column, words, "number", false),
        _ => asked.heading(column, words, "", false),
    };
    Ok(html! {
        table.list.bugs {
            thead { tr {
                @if view.may(Scope::Manage) { th.tick { span.unseen { "Select" } } }
                th.main { "Cause" }
                (heading(Column::Kind, "Kind"))
                (heading(Column::Severity, "Severity"))
                (heading(Column::Crashes, "Crashes"))
                (heading(Column::FirstSeen, "First seen"))
                (heading(Column::LastSeen, "Last seen"))
                (heading(Column::State, "State"))
            } }
            tbody { @for bug in shown { (row(view, name, bug)?) } }
        }
        (asked.pager("bug", found.len(), page))
    })
}

fn row(view: &View<'_>, name: &TargetName, bug: &Sketch) -> Result<Markup, Problem> {
    let Some(headline) = view.app.headlines.read(name, bug)? else {
        return Ok(html! {});
    };
    let seen = |label, time: Option<u64>| {
        html! { td.faint data-label=(label) { @if let Some(time) = time { (Ago(time)) } @else { "–" } } }
    };
    Ok(html! {
        tr id=(bug.id) {
            @if view.may(Scope::Manage) {
                td.tick {
                    input type="checkbox" value=(bug.id) aria-label={ "Select " (bug.id) };
                }
            }
            td.main {
                a.title href={ "/bugs/" (bug.id) } { (Prose(&sentence(&headline.summary))) }
                .meta { (parts::doubt(bug.confidence)) (parts::place(&headline.place)) }
            }
            td { (sentence(bug.kind.words())) }
            td { (parts::severity(bug.level)) }
            td.number data-label="Crashes" { (number(bug.crash_count())) }
            (seen("First", bug.first_seen()))
            (seen("Last", bug.last_seen()))
            td { (parts::state(bug.state)) }
        }
    })
}
