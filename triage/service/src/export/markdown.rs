//! Markdown for an issue tracker. Each bug's report stands alone, and holds no local path.

use super::repro_kit::ReproKit;
use super::reproduction::{self, Input};
use super::{date, markup, word};
use crate::history::describe;
use crate::sources::respell;
use crate::{Bug, Change, Listing, OsText};
use rootward_finding::{Finding, Place};
use rootward_report as report;
use std::path::Path;

const CONTEXT_LINES: u32 = 2;
const ROWS: usize = 10;
/// A sanitizer prints hundreds of frames for a recursion.
const REPORT_LINES: usize = 120;
const HEAD: &str = "| Bug | State | Severity | Crashes | Kind | Place | Confidence |\n|---|---|---|--:|---|---|---|";

/// One bug's report, or a table and then the reports of any other number of bugs.
#[derive(Default)]
pub struct Document {
    title: Option<String>,
    rows: Vec<String>,
    reports: Vec<String>,
}

impl Document {
    pub fn new(listing: &Listing) -> Self {
        let title = format!("# Bugs in {}", markup::code(listing.target.as_str()));
        Self {
            title: (listing.bugs.len() != 1).then_some(title),
            ..Self::default()
        }
    }

    pub fn add(&mut self, bug: &Bug, repro_kit: &ReproKit, input: Input<'_>) {
        let writer = Writer {
            bug,
            finding: &bug.example.finding,
            repro_kit,
        };
        let level = if self.title.is_some() { "##" } else { "#" };
        self.rows.push(writer.row());
        self.reports.push(writer.report(level, input));
    }

    pub fn finish(self) -> String {
        let table = match self.rows.is_empty() {
            true => "There are none.".to_owned(),
            false => format!("{HEAD}\n{}", self.rows.join("\n")),
        };
        let opening = self.title.map(|title| format!("{title}\n\n{table}"));
        Vec::from_iter(opening.into_iter().chain(self.reports)).join("\n\n") + "\n"
    }
}

/// All text that may hold a path goes through its `code`, `prose`, `block` or `place`.
struct Writer<'a> {
    bug: &'a Bug,
    finding: &'a Finding,
    repro_kit: &'a ReproKit,
}

impl Writer<'_> {
    fn row(&self) -> String {
        let Self { bug, finding, .. } = self;
        let cells = [
            format!("`{}`", bug.id),
            bug.state.word().to_owned(),
            word(bug.severity.level),
            bug.crash_count.to_string(),
            finding.kind.words().to_owned(),
            // A table is cut into cells before code spans are read.
            (self.place(&finding.cause.place).replace('\\', r"\\")).replace('|', r"\|"),
            word(finding.cause.confidence),
        ];
        format!("| {} |", cells.join(" | "))
    }

    fn report(&self, level: &str, input: Input<'_>) -> String {
        let Self { bug, repro_kit, .. } = self;
        let title = format!("{level} {}", self.prose(&bug.example.title()));
        let mut parts = vec![title, self.facts().join("\n")];
        parts.extend(self.excerpt());
        let mut section = |title: &str, items: Vec<String>, separator: &str| {
            if !items.is_empty() {
                parts.extend([format!("{level}# {title}"), items.join(separator)]);
            }
        };
        section("From cause to crash", self.steps(), "\n");
        let others = self.finding.other_causes.iter().take(ROWS).map(|other| {
            let text = self.prose(&report::other_cause(self.finding.kind, other));
            format!("- {}: {text}", self.place(&other.place))
        });
        section("Other possible causes", others.collect(), "\n");
        let paragraphs = reproduction::paragraphs(bug, repro_kit, input);
        section("To reproduce", paragraphs, "\n\n");
        for (title, text) in report::quotes(&repro_kit.finding.ending) {
            section(title, vec![self.block(text)], "");
        }
        match &repro_kit.finding.sanitizer_report {
            Some(text) => section("The sanitizer's report", vec![self.block(&cut(text))], ""),
            None => section("The stack", self.stack(), ""),
        }
        let sites = bug.sites.iter().take(ROWS);
        let sites = sites.map(|it| format!("- {}: {}", self.place(&it.place), it.crash_count));
        section("Crash sites", sites.collect(), "\n");
        let inputs = bug.crashes.iter().take(ROWS).map(|crash| {
            let name = markup::code(&self.name(crash.name.path()));
            format!("- `{}` {name}, size {}", crash.id, crash.size)
        });
        section("Inputs", inputs.collect(), "\n");
        let history = bug.history.iter().map(|event| match &event.change {
            Change::Note(text) => format!("{}, a note:\n\n{}", date(event.time), self.block(text)),
            _ => format!("{}: {}", date(event.time), self.code(&describe(event))),
        });
        section("History", history.collect(), "\n\n");
        parts.join("\n\n")
    }

    fn facts(&self) -> Vec<String> {
        let Self { bug, finding, .. } = self;
        let cause = &finding.cause;
        let mut facts = Vec::new();
        let mut fact = |title: &str, text: String| facts.push(format!("- **{title}:** {text}"));
        let (id, target) = (bug.id, markup::code(bug.target().as_str()));
        fact("Bug", format!("`{id}` in {target}, {}", bug.state.word()));
        let standing = report::standing(finding.kind, cause);
        fact("Place", format!("{}, {standing}", self.place(&cause.place)));
        fact("Confidence", word(cause.confidence));
        let harm = self.prose(report::harm(&bug.severity.harm));
        fact("Severity", format!("{} ({harm})", word(bug.severity.level)));
        let ending = report::description(&self.repro_kit.finding.ending.manner);
        fact("Ending", self.code(&ending));
        fact("Crashes", bug.crash_count.to_string());
        if let Some(reason) = report::fallback_reason(&finding.setbacks) {
            fact("Not traced", self.code(&reason));
        }
        for lack in &finding.lacks {
            fact("Warning", self.code(&report::lack(lack)));
        }
        for support in &cause.support {
            fact("Evidence", self.prose(&report::support(support)));
        }
        if let Some(guard) = &finding.guard {
            let text = self.prose(&report::guard(guard));
            fact("Guard", format!("{}: {text}", self.place(&guard.place)));
        }
        if let Some(check) = bug.suggested_check() {
            let (at, text) = (self.place(&cause.place), self.prose(&check.sentence()));
            fact("Suggestion", format!("{at}: {text}"));
        }
        if let Some(precedent) = &finding.precedent {
            fact("Note", report::precedent(precedent));
        }
        if finding.partly_replayed {
            fact("Note", report::PARTLY_REPLAYED.to_owned());
        }
        for other in &bug.related {
            fact("Related", format!("`{}` {}", other.id, other.describe()));
        }
        facts
    }

    /// The source is the reader's own, and stays as it is.
    fn excerpt(&self) -> Option<String> {
        let place = &self.finding.cause.place;
        let line = place.line?;
        let numbers = line.saturating_sub(CONTEXT_LINES)..=line.saturating_add(CONTEXT_LINES);
        let lines = Vec::from_iter(numbers.filter_map(|number| {
            let text = self.bug.example.source_line(place, number)?;
            let mark = if number == line { '>' } else { ' ' };
            Some(format!("{mark}{number:5} | {}", markup::clip(text)))
        }));
        (!lines.is_empty()).then(|| markup::block("text", &lines.join("\n")))
    }

    fn steps(&self) -> Vec<String> {
        let Finding { kind, cause, .. } = self.finding;
        let steps = self.finding.steps.iter().zip(1_usize..);
        Vec::from_iter(steps.map(|(step, number)| {
            let value = report::step_value(step).map(|it| format!(", value {}", self.code(&it)));
            let (note, at) = (report::note(*kind, step), self.place(&step.place));
            let (value, evidence) = (value.unwrap_or_default(), word(step.evidence));
            let mark = match cause.step == Some(number - 1) {
                true => format!(", **{}**", report::heading(cause.confidence)),
                false => String::new(),
            };
            let note = self.prose(&note);
            format!("{number}. {at}: {note}{value} ({evidence}){mark}")
        }))
    }

    fn stack(&self) -> Vec<String> {
        let scrub = |text: &str| self.repro_kit.paths.scrub(text);
        let frames = report::frames(&self.repro_kit.finding.ending).into_iter();
        let lines = Vec::from_iter(frames.map(|piece| match piece {
            report::Frames::One(depth, place) => {
                let function = scrub(place.function.as_deref().unwrap_or("??"));
                format!("#{depth} {} {}", markup::clip(&function), self.line(place))
            }
            report::Frames::Folded(_, words) => format!("({words})"),
        }));
        let block = || markup::block("text", &cut(&lines.join("\n")));
        Vec::from_iter((!lines.is_empty()).then(block))
    }

    fn name(&self, path: &Path) -> String {
        OsText::from(self.repro_kit.paths.name(path)).to_string()
    }

    fn line(&self, place: &Place) -> String {
        match (&place.file, place.line) {
            (Some(file), Some(line)) => format!("{}:{line}", self.name(&respell(file.as_ref()))),
            _ => self.repro_kit.paths.scrub(&place.to_string()),
        }
    }

    fn place(&self, place: &Place) -> String {
        let at = markup::code(&self.line(place));
        match &place.function {
            Some(function) => format!("{at} in {}", self.code(function)),
            None => at,
        }
    }

    fn code(&self, text: &str) -> String {
        markup::code(&self.repro_kit.paths.scrub(text))
    }

    fn prose(&self, text: &str) -> String {
        markup::prose(&self.repro_kit.paths.scrub(text))
    }

    fn block(&self, text: &str) -> String {
        markup::block("text", &self.repro_kit.paths.scrub(text))
    }
}

/// Long text without its middle.
fn cut(text: &str) -> String {
    let lines = Vec::from_iter(text.lines());
    let Some(surplus @ 2..) = lines.len().checked_sub(REPORT_LINES) else {
        return text.to_owned();
    };
    let (head, rest) = lines.split_at(REPORT_LINES * 3 / 4);
    let gap = format!("[{surplus} lines left out]");
    [head, &[&gap], &rest[surplus..]].concat().join("\n")
}
