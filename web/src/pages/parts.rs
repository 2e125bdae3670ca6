//! The small pieces that several pages share.

use super::text::{Text, number, sentence, short_place, word};
use maud::{Markup, html};
use rootward_finding::{Confidence, Finding, Level, Place};
use rootward_report as report;
use rootward_service::{BugId, State, TargetName};

/// Says that there is nothing to show, and what to do next.
pub fn empty(title: &str, advice: Markup) -> Markup {
    html! { .empty { h2 { (title) } (advice) } }
}

/// A shell command, with a button that copies it.
pub fn command(line: &str) -> Markup {
    html! {
        .command {
            code { @for piece in line.split_inclusive([' ', '/']) { span { (Text(piece)) } } }
            button.quiet type="button" data-copy { "Copy" }
        }
    }
}

/// A large number over what it counts. It goes in a `.figures`.
pub fn figure(value: u64, words: &str, href: Option<&str>) -> Markup {
    let content = html! { strong { (number(value)) } " " span { (words) } };
    match href {
        Some(href) => html! { a.figure href=(href) { (content) } },
        None => html! { .figure { (content) } },
    }
}

pub fn upload_button(target: &TargetName) -> Markup {
    html! {
        label.button.upload title="Choose crashing inputs, or drop them on the page" {
            "Upload"
            input type="file" multiple data-upload=(target);
        }
    }
}

/// Of one bug, or of all that the target has.
pub fn export_menu(target: &TargetName, bug: Option<BugId>) -> Markup {
    let formats = [
        ("markdown", "md", "Markdown"),
        ("sarif", "sarif", "SARIF"),
        ("json", "json", "JSON"),
    ];
    let name = bug.map_or_else(|| target.to_string(), |bug| bug.to_string());
    let only = bug.map(|bug| format!("&bug={bug}")).unwrap_or_default();
    html! {
        details.menu {
            summary.button { "Export" }
            div {
                @for (format, extension, words) in formats {
                    a href={ "/api/v1/targets/" (target) "/export?format=" (format) (only) } download={ (name) "." (extension) } {
                        (words)
                    }
                }
            }
        }
    }
}

/// A row for a `.facts` list.
pub fn engine(finding: &Finding) -> Markup {
    html! {
        dt { "Engine" }
        dd { (Text(&finding.engine)) @if let Some(reason) = &report::engine_reason(finding) { " (" (Text(reason)) ")" } }
    }
}

pub fn severity(level: Level) -> Markup {
    let word = word(level);
    html! { span class={ "severity " (word) } { (sentence(&word)) } }
}

pub fn state(state: State) -> Markup {
    html! { span class={ "tag " (state.word()) } { (sentence(state.word())) } }
}

/// Marks a cause that is not sure.
pub fn doubt(confidence: Confidence) -> Markup {
    html! {
        @if confidence != Confidence::High {
            span.tag.doubt.guess[confidence == Confidence::Low] { (sentence(report::label(confidence))) }
        }
    }
}

/// A file, a line and a function. The folder is in the tooltip.
pub fn place(place: &Place) -> Markup {
    html! {
        span.where title=(Text(&place.to_string())) {
            span.file { (Text(&short_place(place))) }
            @if let Some(function) = &place.function { " in " span.function title=(Text(function)) { (Text(&report::short_name(function))) } }
        }
    }
}

/// Links to the pages on either side of this one, where there are any.
pub fn pager(words: &str, links: [(&str, Option<String>); 2]) -> Markup {
    html! {
        nav.pager aria-label="Pages" {
            span { (words) }
            @for (words, href) in links {
                @if let Some(href) = href { a.button href=(href) { (words) } }
            }
        }
    }
}
