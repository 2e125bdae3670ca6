//! Markdown for an issue tracker.
//!
//! Names, source and notes go in code spans and blocks: escaping alone would leave a tracker's
//! `@mentions`, `#references` and bare links live.

use super::{date, describe, file_of, word};
use crate::shell::is_unprintable;
use crate::{Bug, Change, Listing, OsText};
use rootward_finding::Place;
use rootward_report as report;
use std::path::Path;

const CONTEXT_LINES: u32 = 2;
const ROWS: usize = 10;
const LINE_CHARS: usize = 1000;

pub fn document(listing: &Listing, root: Option<&Path>) -> String {
    let mut parts = vec![format!("# Bugs in {}", code(listing.target.as_str()))];
    let row = |bug: &Bug| {
        let finding = &bug.example.finding;
        let cells = [
            code(&bug.id.to_string()),
            bug.state.word().to_owned(),
            word(bug.severity.level),
            bug.crash_count.to_string(),
            finding.kind.words().to_owned(),
            // A table is cut into cells before code spans are read.
            place(&finding.cause.place, root)
                .replace('\\', r"\\")
                .replace('|', r"\|"),
            word(finding.cause.confidence),
        ];
        format!("\n| {} |", cells.join(" | "))
    };
    let head = "| Bug | State | Severity | Crashes | Kind | Place | Confidence |\n|---|---|---|--:|---|---|---|";
    parts.push(match listing.bugs.is_empty() {
        true => "There are none.".to_owned(),
        false => head.to_owned() + &String::from_iter(listing.bugs.iter().map(row)),
    });
    for bug in &listing.bugs {
        section(&mut parts, bug, root);
    }
    parts.join("\n\n") + "\n"
}

fn section(parts: &mut Vec<String>, bug: &Bug, root: Option<&Path>) {
    let finding = &bug.example.finding;
    let cause = &finding.cause;
    parts.push(format!("## {}", prose(&bug.example.title())));
    let mut facts = vec![
        format!("- **Bug:** `{}`, {}", bug.id, bug.state.word()),
        format!(
            "- **Place:** {}, {}",
            place(&cause.place, root),
            report::standing(finding.kind, cause)
        ),
        format!(
            "- **Severity:** {} ({})",
            word(bug.severity.level),
            prose(report::harm(&bug.severity.harm))
        ),
        format!(
            "- **Ending:** {}",
            code(&report::description(&finding.ending.manner))
        ),
        format!("- **Crashes:** {}", bug.crash_count),
    ];
    let reason = report::fallback_reason(&finding.setbacks);
    facts.extend(reason.map(|reason| format!("- **Not traced:** {}", code(&reason))));
    let lacks = finding.lacks.iter().map(rootward_report::lack);
    facts.extend(lacks.map(|text| format!("- **Warning:** {}", code(&text))));
    let tried = cause.support.iter().map(report::support);
    facts.extend(tried.map(|text| format!("- **Evidence:** {}", prose(&text))));
    facts.extend(finding.guard.iter().map(|guard| {
        format!(
            "- **Guard:** {}: {}",
            place(&guard.place, root),
            prose(&report::guard(guard))
        )
    }));
    facts.extend(
        (finding.partly_replayed).then(|| format!("- **Note:** {}", report::PARTLY_REPLAYED)),
    );
    facts.extend(
        bug.related
            .iter()
            .map(|it| format!("- **Related:** `{}` {}", it.id, it.describe())),
    );
    parts.push(facts.join("\n"));

    if let Some(line) = cause.place.line {
        let numbers = line.saturating_sub(CONTEXT_LINES)..=line.saturating_add(CONTEXT_LINES);
        let lines = numbers.filter_map(|number| {
            let text = bug.example.source_line(&cause.place, number)?;
            let mark = if number == line { '>' } else { ' ' };
            Some(format!("{mark}{number:5} | {}", clip(text)))
        });
        let lines = Vec::from_iter(lines);
        parts.extend((!lines.is_empty()).then(|| block("text", &lines.join("\n"))));
    }

    let mut list = |title: &str, items: Vec<String>, separator: &str| {
        if !items.is_empty() {
            parts.extend([format!("### {title}"), items.join(separator)]);
        }
    };
    let steps = finding.steps.iter().zip(1_usize..).map(|(step, number)| {
        let value = report::step_value(step).map(|it| format!(", value {}", code(&it)));
        let (note, at) = (
            prose(&report::note(finding.kind, step)),
            place(&step.place, root),
        );
        let (value, evidence) = (value.unwrap_or_default(), word(step.evidence));
        let mark = match cause.step == Some(number - 1) {
            true => format!(", **{}**", report::heading(cause.confidence)),
            false => String::new(),
        };
        format!("{number}. {at}: {note}{value} ({evidence}){mark}")
    });
    list("From cause to crash", steps.collect(), "\n");
    let others = finding.other_causes.iter().take(ROWS).map(|other| {
        let text = prose(&report::other_cause(finding.kind, other));
        format!("- {}: {text}", place(&other.place, root))
    });
    list("Other possible causes", others.collect(), "\n");
    for (title, text) in report::quotes(&finding.ending) {
        list(title, vec![block("text", text)], "");
    }
    let sites = bug.sites.iter().take(ROWS);
    let sites = sites.map(|site| format!("- {}: {}", place(&site.place, root), site.crash_count));
    list("Crash sites", sites.collect(), "\n");
    list(
        "To reproduce",
        vec![block("sh", &bug.example.reproduce)],
        "",
    );
    let inputs = bug.crashes.iter().take(ROWS).map(|crash| {
        let name = code(&crash.name.to_string());
        format!("- `{}` {name}, size {}", crash.id, crash.size)
    });
    list("Inputs", inputs.collect(), "\n");
    let history = bug.history.iter().map(|event| match &event.change {
        Change::Note(text) => format!("{}, a note:\n\n{}", date(event.time), block("text", text)),
        _ => format!("{}: {}", date(event.time), code(&describe(event))),
    });
    list("History", history.collect(), "\n\n");
}

fn place(place: &Place, root: Option<&Path>) -> String {
    let at = match (file_of(place, root), place.line) {
        (Some(file), Some(line)) => code(&format!("{}:{line}", OsText::from(file))),
        _ => code(&place.to_string()),
    };
    match &place.function {
        Some(function) => format!("{at} in {}", code(function)),
        None => at,
    }
}

/// One of our own sentences, in which names stand between backticks.
fn prose(text: &str) -> String {
    let is_ours = |c: char| c.is_ascii_alphanumeric() || " ,.:;'()-+".contains(c);
    let parts: Vec<_> = text.split('`').collect();
    let mut words = parts.iter().step_by(2);
    let are_apart = !text.contains("``") && parts.len() % 2 == 1;
    if !are_apart || !words.all(|words| words.chars().all(is_ours) && !words.contains("www.")) {
        return code(text);
    }
    let spell = |(index, part): (usize, &&str)| match index % 2 {
        0 => (*part).to_owned(),
        _ => code(part),
    };
    parts.iter().enumerate().map(spell).collect()
}

fn code(text: &str) -> String {
    let text = printable(&clip(text));
    let fence = "`".repeat(longest_fence(&text) + 1);
    let pad = if text.is_empty() || fence.len() > 1 {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn block(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_fence(text).max(2) + 1);
    let lines: Vec<_> = text.lines().map(printable).collect();
    format!("{fence}{language}\n{}\n{fence}", lines.join("\n"))
}

fn longest_fence(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

fn clip(text: &str) -> String {
    text.chars().take(LINE_CHARS).collect()
}

fn printable(text: &str) -> String {
    let spell = |c: char| match is_unprintable(c) && c != '\t' {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_breaks_out_of_a_span_or_a_block() {
        assert_eq!(code("a`` <b>\n# c"), r"``` a`` <b>\n# c ```");
        assert_eq!(block("", "```\r@all"), "````\n```\\r@all\n````");
    }

    #[test]
    fn a_sentence_with_markup_outside_its_names_is_quoted_whole() {
        assert_eq!(prose("`a->b[i]` is null"), "`a->b[i]` is null");
        assert_eq!(prose("`a` <img> `b`"), "`` `a` <img> `b` ``");
        assert_eq!(prose("in `a`b`"), "`` in `a`b` ``");
    }
}
