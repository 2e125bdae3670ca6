//! All of a target's inputs, those that wait and those that did not crash included.

use super::text::{Ago, Text, count, number, sentence};
use super::{Page, Section, View, parts};
use crate::problem::Problem;
use crate::routes::params;
use maud::{Markup, html};
use rootward_service::{Crash, CrashList, CrashPage, Standing};
use serde::Deserialize;

const PAGE_LENGTH: usize = 50;

#[derive(Deserialize)]
struct Selection {
    #[serde(default)]
    standing: Tab,
    after: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Tab {
    #[default]
    All,
    Pending,
    Unreproduced,
}

pub fn page(view: &View<'_>, name: &str) -> Result<Page, Problem> {
    let (name, asked) = (params::target(name)?, view.query.parse::<Selection>()?);
    let tabs = [
        (Tab::All, "?standing=all", "All"),
        (Tab::Pending, "?standing=pending", "Waiting"),
        (
            Tab::Unreproduced,
            "?standing=unreproduced",
            "Not reproduced",
        ),
    ];
    let tally = view.service().tally(&name)?;
    let total = |tab| match tab {
        Tab::All => tally.crashes() + tally.pending + tally.unreproduced,
        Tab::Pending => tally.pending,
        Tab::Unreproduced => tally.unreproduced,
    };
    let (list, nothing) = match asked.standing {
        Tab::All => (CrashList::All, "No inputs yet"),
        Tab::Pending => (CrashList::Pending, "Nothing is waiting"),
        Tab::Unreproduced => (CrashList::Unreproduced, "No input failed to crash"),
    };
    let after = asked.after.as_deref();
    let page = view.service().crashes(&name, list, after, PAGE_LENGTH)?;
    let first = tabs[asked.standing as usize].1;
    let body = html! {
        .heading { h1 { "Inputs of " (name) } }
        #inputs .card data-live {
            nav.tabs aria-label="Standing" {
                @for (tab, href, words) in tabs {
                    a href=(href) aria-current=[(tab == asked.standing).then_some("page")] {
                        (words) " " span.faint { (number(total(tab))) }
                    }
                }
            }
            @if page.crashes.is_empty() {
                (parts::empty(nothing, html! {
                    p {
                        "New inputs come by upload, or from a watched folder. Those that crash are grouped under " a href={ "/targets/" (name) } { "Bugs" } "."
                    }
                }))
            } @else {
                (table(&page.crashes, None, ("Outcome", outcome)))
                (pager(&count(total(asked.standing), "input"), (first, ""), after, &page))
            }
        }
    };
    let page = Page::new(format!("Inputs of {name}"), body).of(&name);
    Ok(page.under(Section::Inputs).refreshed_every(5))
}

fn outcome(crash: &Crash) -> Markup {
    html! {
        @match &crash.standing {
            Standing::Pending => "Waiting",
            Standing::Unreproduced { reason, .. } => (Text(&sentence(reason))),
            Standing::Grouped { attempts, .. } if attempts.crashed < attempts.runs => {
                "Crashed in " (attempts.crashed) " of " (attempts.runs) " runs"
            }
            Standing::Grouped { .. } => "Crashed",
        }
    }
}

/// `form` is the one, if any, for which crashes can be ticked. One column is the caller's.
pub fn table(
    crashes: &[Crash],
    form: Option<&str>,
    (column, outcome): (&str, impl Fn(&Crash) -> Markup),
) -> Markup {
    html! {
        table.list {
            thead { tr {
                @if form.is_some() { th.tick { span.unseen { "Select" } } }
                th.main { "Input" } th { (column) } th.number { "Size" } th { "Received" }
            } }
            tbody {
                @for crash in crashes {
                    @let name = crash.name.to_string();
                    tr id=(crash.id) {
                        @if let Some(form) = form {
                            td.tick {
                                input type="checkbox" form=(form) name="crashes[]" value=(crash.id) aria-label={ "Select " (crash.id) };
                            }
                        }
                        td.main {
                            a.name href={ "/crashes/" (crash.id) } title=(Text(&name)) { (Text(file_name(&name))) }
                        }
                        td.outcome { (outcome(crash)) }
                        td.number { (count(crash.size, "byte")) }
                        td.faint { (Ago(crash.received)) }
                    }
                }
            }
        }
    }
}

/// Most inputs share their folders, so a list leaves those to the tooltip.
fn file_name(name: &str) -> &str {
    let last = name.rsplit('/').find(|part| !part.is_empty());
    last.unwrap_or(name)
}

/// `first` leads to the first page and ends in its query, and `anchor` is the list's place in it.
pub fn pager(
    words: &str,
    (first, anchor): (&str, &str),
    after: Option<&str>,
    page: &CrashPage,
) -> Markup {
    let next = page
        .next
        .as_ref()
        .map(|next| format!("{first}&after={next}{anchor}"));
    let first = after.map(|_| format!("{first}{anchor}"));
    parts::pager(words, [("First", first), ("Next", next)])
}
