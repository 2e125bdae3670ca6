//! A campaign's switches and trainings, each with its reason.

use super::{span, wants};
use crate::pages::text::{Text, sentence};
use itertools::Itertools;
use maud::{Markup, html};
use rootward_feedback::campaign::{Switch, Training};

const MOST_ROWS: usize = 30;

struct Row {
    seconds: f64,
    what: &'static str,
    why: String,
    result: String,
}

pub fn card(switches: &[Switch], trainings: &[Training]) -> Markup {
    let switches = switches.iter().map(|it| {
        let stances = it.stances.iter().copied().map(wants).dedup().join("; ");
        Row {
            seconds: it.seconds,
            what: "Switch",
            why: sentence(&it.reason),
            result: format!("Now wanted: {}", stances.to_lowercase()),
        }
    });
    let trainings = trainings.iter().map(|it| {
        let verdict = if it.adopted { "Put to use" } else { "Not used" };
        Row {
            seconds: it.seconds,
            what: "Training",
            why: sentence(&it.reason),
            result: format!("{verdict}: {}", it.outcome),
        }
    });
    let mut rows = Vec::from_iter(switches.chain(trainings));
    rows.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    html! {
        header {
            h2 { "Switches and trainings" }
            @if rows.len() > MOST_ROWS { span.faint { "The latest " (MOST_ROWS) "; the API has more" } }
        }
        @if rows.is_empty() { p.padded.faint { "None yet." } }
        table.list {
            tbody {
                @for row in rows.iter().take(MOST_ROWS) {
                    tr {
                        td.number.faint { (span(row.seconds)) }
                        td { span.tag { (row.what) } }
                        td.main { (Text(&row.why)) br; span.faint { (Text(&row.result)) } }
                    }
                }
            }
        }
    }
}
