//! Where a check might go: the guard, as a suggestion.

use super::code::Excerpts;
use super::parts;
use super::text::{Prose, sentence};
use maud::{Markup, html};
use rootward_report as report;

const REACH: u32 = 1;

/// Nothing for a finding that has no guard.
pub fn card(excerpts: &Excerpts<'_>) -> Markup {
    let Some(guard) = &excerpts.crash.finding.guard else {
        return html! {};
    };
    let remark = html! { (Prose(&sentence(&report::guard(guard)))) };
    html! {
        section.card.check {
            header { h2 { "Suggested check" (parts::place(&guard.place)) } }
            (excerpts.at(&guard.place, REACH, Some(remark)))
            footer { "A suggestion, from the runs that were seen. It is no proof and no patch." }
        }
    }
}
