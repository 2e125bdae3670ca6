//! All of a target's inputs, those that wait and those that did not crash included.

mod index;
mod selection;

pub use index::Indexes;

use super::list_links::ListQuery;
use super::text::{Ago, Prose, Text, count, number, sentence, word};
use super::words::{self, Word};
use super::{Page, Section, View, parts};
use crate::params;
use crate::problem::Problem;
use index::{Counts, Pile};
use maud::{Markup, html};
use rootward_service::{Crash, Sketch, Standing, TargetName};
use selection::{Column, MOST_TERMS, Matches, Owners, Selection, Tab};

const TABS: [(Tab, &str); 3] = [
    (Tab::All, "All"),
    (Tab::Pending, "Waiting"),
    (Tab::Unreproduced, "Not reproduced"),
];

pub fn page(view: &View<'_>, name: &str) -> Result<Page, Problem> {
    let (name, asked) = (params::target(name)?, view.query.parse::<Selection>()?);
    if asked.q.split_whitespace().count() > MOST_TERMS {
        let message = format!("a search takes up to {MOST_TERMS} words");
        return Err(Problem::bad_request(message));
    }
    let bugs = view.service().survey(&view.service().target(&name)?.name)?;
    let counts = index::counts(view.service(), &name, &bugs)?;
    let (matches, crashes) = select(view, &name, &bugs, &counts, &asked)?;
    let total = |tab: Tab| -> u64 {
        let held = counts.iter().filter(|(pile, _)| tab.holds(**pile));
        held.map(|(_, count)| count).sum()
    };
    let chosen = asked.standing.unwrap_or_default();
    let body = html! {
        .heading { h1 { "Inputs of " (name) } }
        form.filters role="search" data-filters {
            (parts::search(&asked.q, "Search names, ids and causes"))
            @if let Some(tab) = asked.standing { input type="hidden" name="standing" value=(word(tab)); }
            @if let Some(column) = asked.sort { input type="hidden" name="sort" value=(word(column)); }
            @if asked.reverse { input type="hidden" name="reverse" value="true"; }
            noscript { button { "Search" } }
        }
        #inputs .card data-live {
            nav.tabs aria-label="Standing" {
                @for (tab, words) in TABS {
                    a href=(asked.under(tab)) aria-current=[(tab == chosen).then_some("page")] {
                        (words) " " span.faint { (number(total(tab))) }
                    }
                }
            }
            @if total(chosen) == 0 {
                (nothing(&name, chosen))
            } @else if crashes.is_empty() {
                (parts::empty("No input matches", html! {
                    p { "Each word must be in an input's path or id, or in its bug's id or cause." }
                }))
            } @else {
                (table(view, &bugs, &crashes, &asked)?)
                (asked.pager("input", matches.total, matches.page))
            }
        }
        (words::explained(&[Word::TriageQueue, Word::NotReproduced]))
    };
    let page = Page::new(format!("Inputs of {name}"), body).of(&name);
    Ok(page.under(Section::Inputs).refreshed_every(5))
}

/// The index only chooses the rows. What they show is read afresh.
fn select(
    view: &View<'_>,
    name: &TargetName,
    bugs: &[Sketch],
    counts: &Counts,
    asked: &Selection,
) -> Result<(Matches, Vec<Crash>), Problem> {
    let (service, browser) = (view.service(), view.browser);
    let headline = |bug| match asked.q.trim() {
        "" => Ok(None),
        _ => view.app.headlines.recall(name, bug),
    };
    let headlines: Vec<_> = bugs.iter().map(headline).collect::<Result<_, _>>()?;
    let mut owners = Owners::new();
    for (bug, headline) in bugs.iter().zip(&headlines) {
        let words = headline.as_ref().map_or("", |it| &it.words);
        let piles = bug.groups.iter().map(|(group, _)| Pile::Group(group.id));
        owners.extend(piles.map(|pile| (pile, (bug.id, words))));
    }
    let matches = (browser.inputs).with(service, name, counts, |it| asked.find(it, &owners))?;
    let (mut crashes, mut has_moved) = (Vec::new(), false);
    for (id, pile) in &matches.shown {
        let crash = service.crash_with_id(*id)?;
        has_moved |= crash
            .as_ref()
            .is_none_or(|it| Pile::of(&it.standing) != *pile);
        crashes.extend(crash);
    }
    // While triage runs, an input may move between two reads. The counts then show that too.
    if has_moved && index::counts(service, name, &service.survey(name)?)? == *counts {
        browser.inputs.forget(name);
    }
    Ok((matches, crashes))
}

fn nothing(name: &TargetName, tab: Tab) -> Markup {
    let title = match tab {
        Tab::All => "No inputs yet",
        Tab::Pending => "Nothing is waiting",
        Tab::Unreproduced => "No input failed to crash",
    };
    let advice = html! {
        p {
            "New inputs come by upload, or from a watched folder. Those that crash are grouped under " a href={ "/targets/" (name) } { "Bugs" } "."
        }
    };
    parts::empty(title, advice)
}

fn table(
    view: &View<'_>,
    bugs: &[Sketch],
    crashes: &[Crash],
    asked: &Selection,
) -> Result<Markup, Problem> {
    let heading = |column, words| match column {
        Column::Name | Column::Bug => asked.heading(column, words, "half", true),
        Column::Size => asked.heading(column, words, "number", true),
        Column::Received => asked.heading(column, words, "", false),
    };
    Ok(html! {
        table.list {
            thead { tr {
                (heading(Column::Name, "Input"))
                (heading(Column::Bug, "Bug"))
                (heading(Column::Size, "Size"))
                (heading(Column::Received, "Received"))
            } }
            tbody {
                @for crash in crashes {
                    tr id=(crash.id) {
                        td.main.half { (parts::input_link(crash)) }
                        td.half.result { (outcome(view, bugs, crash)?) }
                        td.number { (count(crash.size, "byte")) }
                        td.faint { (Ago(crash.received)) }
                    }
                }
            }
        }
    })
}

fn outcome(view: &View<'_>, bugs: &[Sketch], crash: &Crash) -> Result<Markup, Problem> {
    let (group, attempts) = match &crash.standing {
        Standing::Pending => {
            return Ok(html! { span.faint { "Waiting in the " (Word::TriageQueue) } });
        }
        Standing::Unreproduced { reason, .. } => {
            return Ok(html! { span.faint { "None: " (Text(reason)) } });
        }
        Standing::Grouped {
            group, attempts, ..
        } => (group, attempts),
    };
    let bug = (bugs.iter()).find(|bug| bug.groups.iter().any(|(it, _)| it.id == *group));
    Ok(html! {
        @if let Some(bug) = bug && let Some(headline) = view.app.headlines.recall(&crash.target, bug)? {
            a href={ "/bugs/" (bug.id) } { (Prose(&sentence(&headline.summary))) }
            .meta {
                (parts::doubt(bug.confidence))
                @if !bug.state.is_active() { (parts::state(bug.state)) }
                (parts::place(&headline.place))
            }
        } @else {
            "Crashed"
        }
        @if attempts.crashed < attempts.runs {
            .meta { "Crashed in " (attempts.crashed) " of " (attempts.runs) " runs" }
        }
    })
}
