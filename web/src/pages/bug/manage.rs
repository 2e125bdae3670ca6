//! A bug's history, and the forms that change it.

use super::related::Lookalike;
use crate::pages::text::{Ago, Prose, Text, sentence};
use crate::pages::{View, parts};
use maud::{Markup, html};
use rootward_service::{Bug, Change, Scope, State};

pub fn actions(view: &View<'_>, bug: &Bug) -> Markup {
    let may_manage = view.may(Scope::Manage);
    let off = match bug.state {
        State::Fixed => "Mark fixed",
        State::Ignored => "Ignore",
        State::Open | State::Regressed => "Reopen",
    };
    let button = |state: State, words: &str| {
        html! {
            button.primary[state == State::Fixed] name="state" value=(state.word())
                disabled[words == off] aria-describedby=[(words == off).then_some("state-why")] { (words) }
        }
    };
    html! {
        .controls {
            .actions {
                @if may_manage {
                    // Each button keeps its place, so that a second click cannot land on another.
                    form.actions data-post=(route(bug, "state")) data-with-note {
                        (button(State::Fixed, "Mark fixed")) (button(State::Ignored, "Ignore")) (button(State::Open, "Reopen"))
                    }
                    button type="button" data-opens="merge-dialog" { "Merge…" }
                }
                (parts::export_menu(bug.target(), &parts::Exported::Bug(bug.id)))
            }
            @if may_manage {
                span #state-why .why {
                    "“" (off) "” is off: the bug is " (if bug.state.is_active() { "open" } else { bug.state.word() }) " already."
                }
            } @else {
                (parts::may_only_read("change this bug"))
            }
        }
    }
}

pub fn history(view: &View<'_>, bug: &Bug) -> Markup {
    let may_manage = view.may(Scope::Manage);
    html! {
        section.card {
            header { h2 { "Notes and history" } }
            .padded {
                ol #history .history data-live {
                    @for event in &bug.history {
                        @let words = rootward_service::describe(event);
                        li {
                            @if let Change::Note(_) = event.change { p.note { (Text(&words)) } } @else {
                                p { (Text(&sentence(&words))) }
                            }
                            .meta {
                                (Ago(event.time))
                                @if let Change::Absorbed(other) = event.change {
                                    @if may_manage && bug.merged.contains(&other) {
                                        form data-post={ "/api/v1/bugs/" (other) "/split" } data-then="bug" {
                                            button.link { "Undo the merge" }
                                        }
                                    }
                                }
                            }
                        }
                    }
                    @if bug.history.is_empty() && !may_manage { li.faint { "Nobody has changed this bug." } }
                }
                @if may_manage {
                    form #note .stack data-post=(route(bug, "notes")) {
                        textarea name="text" data-draft=(bug.id) rows="2" required aria-label="Note" placeholder="Write a note" {}
                        p.error role="alert" {}
                        div { button { "Add note" } }
                    }
                }
            }
        }
    }
}

pub fn dialogs(bug: &Bug, lookalikes: &[Lookalike<'_>]) -> Markup {
    let merge = html! {
        p.faint { "Their crashes, now and later, go to this bug. The history has a way to undo it." }
        @for Lookalike { bug: other, headline, .. } in lookalikes {
            label {
                input type="checkbox" name="bugs[]" value=(other.id);
                span { (Prose(&sentence(&headline.summary))) br; (parts::place(&headline.place)) }
            }
        }
        label {
            @if lookalikes.is_empty() { "Their ids" } @else { "Other ids" }
            input name="bugs[]" placeholder="b-3fa9 b-77c1" autocomplete="off" required[lookalikes.is_empty()];
        }
        p.faint { "You can also tick bugs in " a href={ "/targets/" (bug.target()) } { "the list" } "." }
    };
    let split = html! {
        p.faint { "The crashes that are ticked in the list become a new, open bug." }
        label {
            input type="checkbox" name="alike";
            span { "Also take every crash, now or later, with the same cause and top of stack" }
        }
    };
    html! {
        (dialog(bug, "merge", "Merge other bugs into this one", false, merge))
        (dialog(bug, "split", "Split crashes off", true, split))
    }
}

/// With `takes_ticks`, it sends the crashes that are ticked in the list.
fn dialog(bug: &Bug, action: &str, title: &str, takes_ticks: bool, fields: Markup) -> Markup {
    let (ticks, least) = takes_ticks.then_some(("crashes", 1)).unzip();
    html! {
        dialog id={ (action) "-dialog" } aria-label=(title) {
            form id=(action) data-post=(route(bug, action)) data-then="bug" data-ticks=[ticks] data-least=[least] {
                h2 { (title) }
                (fields)
                p.error role="alert" {}
                .actions {
                    button.primary { (sentence(action)) }
                    button formmethod="dialog" formnovalidate { "Cancel" }
                }
            }
        }
    }
}

fn route(bug: &Bug, action: &str) -> String {
    format!("/api/v1/bugs/{}/{action}", bug.id)
}
