//! The model that a campaign steers by: its quality, and each event's score.

use crate::pages::chart;
use crate::pages::text::{Ago, Text, count, sentence};
use crate::pages::words::Word;
use itertools::Itertools;
use maud::{Markup, html};
use rootward_feedback::Strategy;
use rootward_feedback::campaign::{EventScore, ModelSummary, SetSummary, Status};

pub fn cards(status: &Status) -> Markup {
    let Some(model) = &status.model else {
        let why = match (&status.unguided, status.strategy) {
            (Some(why), _) => format!("The gate is open, because {why}."),
            (None, Strategy::Even | Strategy::Off) => "This strategy uses none.".to_owned(),
            (None, _) => "None was put to use.".to_owned(),
        };
        return html! { section.card { header { h2 { "Model" } } p.padded.faint { (Text(&why)) } } };
    };
    html! {
        section.card {
            header {
                h2 { "Model" }
                span.faint {
                    (count(model.crashes, "crash")) ", " (count(model.clean, "clean input")) " · "
                    @if status.is_training { "retraining" } @else { (Ago(model.trained)) }
                }
            }
            .padded { @for it in &model.sets { (set(status, it)) } }
        }
        section.card { (scores(model)) }
    }
}

fn set(status: &Status, set: &SetSummary) -> Markup {
    let mut stances = status.instances.iter().filter_map(|lane| lane.stance);
    html! {
        .event-set {
            p {
                strong { (sentence(set.rank.word())) " " (Word::EventSet) } " "
                @if stances.any(|stance| stance.set == set.rank) { span.tag.fixed { "Active" } }
                @if !set.usable { span.tag.guess { "Too poor to use" } }
                span.quality { (Word::FMeasure) " " strong { (format!("{:.2}", set.f_measure)) } }
            }
            (chart::bar(set.f_measure))
            ul { @for event in &set.events { li.name { (Text(&event.name)) } } }
            p.faint { "Counted by " (Text(&set.sources())) }
        }
    }
}

fn scores(model: &ModelSummary) -> Markup {
    let in_sets = || model.sets.iter().flat_map(|set| &set.events);
    let is_shown = |it: &&EventScore| it.score > 0.0 || in_sets().any(|other| other == *it);
    let (shown, others): (Vec<_>, Vec<_>) = model.scores.iter().partition(is_shown);
    html! {
        header { h2 { "Each event's score" } span.faint { "How often selection chose it" } }
        .padded {
            (score_list(&shown))
            @if !others.is_empty() {
                p.faint {
                    "Never chosen: "
                    (Text(&others.iter().map(|it| &it.name).join(", ")))
                }
            }
        }
    }
}

fn score_list(events: &[&EventScore]) -> Markup {
    html! {
        .event-scores {
            @for event in events {
                span.name { (Text(&event.name)) }
                span.faint { (Text(&event.source)) }
                (chart::bar(event.score))
                span { (format!("{:.2}", event.score)) }
            }
        }
    }
}
