//! Where a check might go: a bug's guard, as a suggestion.

use super::code::Excerpts;
use super::parts;
use super::text::{Prose, sentence};
use maud::{Markup, html};
use rootward_service::Bug;

const REACH: u32 = 1;

/// Nothing for a bug that has no guard.
pub fn card(bug: &Bug, excerpts: &Excerpts<'_>) -> Markup {
    let Some(check) = bug.suggested_check() else {
        return html! {};
    };
    let place = &bug.example.finding.cause.place;
    let words = html! { (Prose(&sentence(&check.text))) };
    html! {
        section.card.check {
            header {
                h2 { "Suggested check" }
                span.faint { (check.position.word()) " " (parts::place(place)) }
            }
            (excerpts.adding(place, REACH, check.position, &words))
            footer {
                span.outcome { "It " (check.evidence) "." }
                " This is a suggestion, from the runs that were seen: no proof, and no patch."
            }
        }
    }
}
