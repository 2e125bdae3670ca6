//! SARIF 2.1.0: a result for each bug, at its cause, with the steps as a code flow.

use super::{file_of, word};
use crate::{Bug, Change, Explanation, Listing, State};
use rootward_finding::{Kind, Level, Place};
use rootward_report as report;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "SRCROOT";
const ROWS: usize = 20;

pub fn log(listing: &Listing, root: Option<&Path>) -> Value {
    // A scanner's service closes an alert when its result stops coming.
    let bugs = || listing.bugs.iter().filter(|bug| bug.state != State::Fixed);
    let mut worst = BTreeMap::new();
    for bug in bugs() {
        let level = worst.entry(bug.example.finding.kind).or_insert(Level::Low);
        *level = bug.severity.level.max(*level);
    }
    let mut run = json!({
        "tool": {"driver": {
            "name": "Rootward",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": Vec::from_iter(worst.into_iter().map(rule)),
        }},
        "automationDetails": {"id": format!("rootward/{}/", listing.target)},
        "results": Vec::from_iter(bugs().map(|bug| result(bug, root))),
    });
    if let Some(root) = root {
        let uri = format!("file://{}/", encode(root).trim_end_matches('/'));
        run["originalUriBaseIds"] = json!({ROOT: {"uri": uri}});
    }
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})
}

fn rule((kind, level): (Kind, Level)) -> Value {
    let score = match level {
        Level::Low => "3.0",
        Level::Medium => "5.5",
        Level::High => "8.0",
        Level::Critical => "9.5",
    };
    json!({
        "id": kind,
        "shortDescription": message(kind.words()),
        "fullDescription": message(&sentence(report::meaning(kind))),
        "help": message(&format!(
            "{} `rootward show ID` has the evidence, and `rootward debug ID` opens the crash in gdb.",
            sentence(report::remedy(kind))
        )),
        "properties": {"tags": ["security"], "security-severity": score},
    })
}

fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().map(|it| it.to_ascii_uppercase());
    first.into_iter().chain(letters).chain(['.']).collect()
}

fn result(bug: &Bug, root: Option<&Path>) -> Value {
    let Explanation { finding, .. } = &bug.example;
    let at = |place| location(&bug.example, place, root);
    // GitHub asks for a line even where there is none.
    let mut primary = at(&finding.cause.place);
    if primary["physicalLocation"].get("region").is_none() {
        primary["physicalLocation"]["region"] = json!({"startLine": 1});
    }
    let said = |place, text: &str| {
        let mut location = at(place);
        location["message"] = message(text);
        location
    };
    let sites = bug.sites.iter().take(ROWS);
    let sites = sites.map(|it| {
        (
            &it.place,
            format!("crashes that ended here: {}", it.crash_count),
        )
    });
    let others = finding.other_causes.iter().take(ROWS).map(|other| {
        let text = report::other_cause(finding.kind, other);
        (&other.place, format!("another possible cause: {text}"))
    });
    let guard =
        (finding.guard.iter()).map(|it| (&it.place, format!("guard: {}", report::guard(it))));
    let check = bug.suggested_check().map(|it| it.sentence());
    let suggestion = (check.iter()).map(|it| (&finding.cause.place, format!("suggestion: {it}")));
    let related = sites
        .chain(others)
        .chain(guard)
        .chain(suggestion)
        .enumerate()
        .map(|(id, (place, text))| {
            let mut location = said(place, &text);
            location["id"] = id.into();
            location
        });
    let how = report::standing(finding.kind, &finding.cause);
    let mut result = json!({
        "ruleId": finding.kind,
        "level": if bug.severity.level == Level::Low { "warning" } else { "error" },
        "message": message(&format!("{} ({how})", bug.example.title())),
        "locations": [primary],
        "relatedLocations": Vec::from_iter(related),
        // GitHub matches alerts by the second, and would otherwise take two bugs on a line for one.
        "partialFingerprints": {"rootwardBug/v1": bug.id, "primaryLocationLineHash": bug.id},
        "occurrenceCount": bug.crash_count.max(1),
        "properties": {
            "state": bug.state,
            "method": finding.cause.method,
            "confidence": finding.cause.confidence,
            "support": Vec::from_iter(finding.cause.support.iter().map(report::support)),
            "guard": finding.guard.as_ref().map(report::guard),
            "suggestedCheck": check,
            "related": Vec::from_iter(bug.related.iter().map(|other| other.id)),
            "severity": bug.severity.level,
            "reproduce": bug.example.reproduce,
        },
    });
    if !finding.steps.is_empty() {
        let steps = finding.steps.iter().enumerate().map(|(index, step)| {
            let text = format!(
                "{} ({})",
                report::note(finding.kind, step),
                word(step.evidence)
            );
            let is_cause = finding.cause.step == Some(index);
            let importance = if is_cause { "essential" } else { "important" };
            json!({"location": said(&step.place, &text), "importance": importance})
        });
        result["codeFlows"] = json!([{"threadFlows": [{"locations": Vec::from_iter(steps)}]}]);
    }
    if !finding.ending.stack.is_empty() {
        let frames = finding.ending.stack.iter();
        let frames = Vec::from_iter(frames.map(|place| json!({"location": at(place)})));
        let how_it_ended = message(&report::description(&finding.ending.manner));
        result["stacks"] = json!([{"message": how_it_ended, "frames": frames}]);
    }
    if bug.state == State::Ignored {
        let last_note = bug.history.iter().rev().find_map(|it| match &it.change {
            Change::Note(text) => Some(text.as_str()),
            _ => None,
        });
        let why = last_note.unwrap_or("ignored in Rootward");
        result["suppressions"] =
            json!([{"kind": "external", "status": "accepted", "justification": why}]);
    }
    result
}

fn location(example: &Explanation, place: &Place, root: Option<&Path>) -> Value {
    let mut location = json!({});
    if let Some(file) = file_of(place, root).filter(|it| !it.as_os_str().is_empty()) {
        let artifact = match (file.is_absolute(), root) {
            (true, _) => json!({"uri": format!("file://{}", encode(&file))}),
            (false, Some(_)) => json!({"uri": encode(&file), "uriBaseId": ROOT}),
            (false, None) => json!({"uri": encode(&file)}),
        };
        location["physicalLocation"] = json!({"artifactLocation": artifact});
        if let Some(line) = place.line.filter(|line| *line > 0) {
            let region = &mut location["physicalLocation"]["region"];
            *region = json!({"startLine": line});
            if let Some(text) = example.source_line(place, line) {
                region["snippet"] = json!({"text": text});
            }
        }
    } else if !place.module.is_empty() {
        location["physicalLocation"] = json!({
            "artifactLocation": {"uri": encode(Path::new(&place.module))},
            "address": {"absoluteAddress": place.offset, "kind": "instruction"},
        });
    } else {
        // GitHub refuses a whole file for one location that names nothing.
        let program = Path::new(example.crash.target.as_str());
        location["physicalLocation"] = json!({"artifactLocation": {"uri": encode(program)}});
    }
    if let Some(function) = &place.function {
        location["logicalLocations"] = json!([{"name": function, "kind": "function"}]);
    }
    location
}

/// In a message, `[text](target)` is a link and `{0}` a placeholder.
fn message(text: &str) -> Value {
    let may_link = text.contains("](");
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '[' | ']' | '\\' if may_link => escaped.push('\\'),
            '{' | '}' => escaped.push(c),
            _ => {}
        }
        escaped.push(c);
    }
    json!({"text": escaped})
}

fn encode(path: &Path) -> String {
    let mut uri = String::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            true => uri.push(byte.into()),
            false => drop(write!(uri, "%{byte:02X}")),
        }
    }
    uri
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_neither_links_nor_schemes() {
        assert_eq!(message("[a](b) {0}")["text"], r"\[a\](b) {{0}}");
        assert_eq!(message("buf[i]")["text"], "buf[i]");
        assert_eq!(encode("js:a b/é#".as_ref()), "js%3Aa%20b/%C3%A9%23");
    }
}
