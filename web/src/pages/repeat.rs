//! What it takes to see a crash again: its input, the commands, and a smaller input.

use super::text::{Prose, Text, count, sentence};
use super::{View, parts};
use crate::minimizer::{Progress, USUAL_SECONDS};
use maud::{Markup, html};
use rootward_service::{BugId, Crash, Explanation, Scope};

pub fn download(crash: &Crash) -> Markup {
    html! { a.button href={ "/api/v1/crashes/" (crash.id) "/input" } download { "Download" } }
}

pub fn is_minimizing(view: &View<'_>, crash: &Crash) -> bool {
    matches!(view.app.minimizer.progress(crash.id), Progress::Running)
}

/// On a bug's page, it also offers that bug's archive.
pub fn card(view: &View<'_>, explained: &Explanation, bug: Option<BugId>) -> Markup {
    let Explanation { crash, finding, .. } = explained;
    let attempts = finding.attempts;
    html! {
        section #repeat .card data-live {
            header {
                h2 { "Reproduce" }
                a href={ "/crashes/" (crash.id) "#input" } title=(Text(&crash.name.to_string())) {
                    (count(crash.size, "byte"))
                }
            }
            .padded {
                @if attempts.crashed < attempts.runs {
                    p { "It crashed in only " (attempts.crashed) " of " (attempts.runs) " runs." }
                }
                @if finding.needs_asan { p { "Only the ASan build notices it." } }
                div { h3 { "Run it" } (parts::command(&explained.reproduce)) }
                div {
                    h3 { "Debug it, forwards and backwards" } (parts::command(&view.command(&format!("debug {}", crash.id))))
                }
                .actions {
                    (download(crash))
                    @if view.may(Scope::Manage) {
                        form data-post={ "/api/v1/crashes/" (crash.id) "/minimize" } {
                            button disabled[is_minimizing(view, crash)] title="Search for a smaller input with the same cause" {
                                "Minimise"
                            }
                        }
                    }
                }
                (progress(view, crash))
                @if let Some(bug) = bug {
                    div {
                        h3 { "Send it to a maintainer" }
                        a.button #archive href={ "/api/v1/bugs/" (bug) "/archive" } download { "Report and input, as .tar.gz" }
                    }
                }
            }
        }
    }
}

fn progress(view: &View<'_>, crash: &Crash) -> Markup {
    html! {
        @match view.app.minimizer.progress(crash.id) {
            Progress::Idle => {}
            Progress::Running => {
                p.faint role="status" {
                    "Minimising, for up to about " (USUAL_SECONDS) " seconds. You can leave this page."
                }
            }
            Progress::Failed { reason } => {
                p.error role="status" { (Prose(&sentence(&reason))) "." }
            }
            Progress::Done(shrunk) => {
                p role="status" {
                    @if shrunk.size < shrunk.original_size {
                        "Shrank from " (count(shrunk.original_size, "byte")) " to "
                        a href={ "/crashes/" (shrunk.id) } { (count(shrunk.size, "byte")) } "."
                    } @else {
                        "No smaller input was found."
                    }
                    @if !shrunk.complete { " Time ran out, so it may shrink further." }
                }
            }
        }
    }
}
