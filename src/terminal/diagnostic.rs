//! One bug or crash, laid out as a compiler lays out an error.

use super::page::{Page, style, width};
use super::words::{self, clip, count, place_in_function, short_place};
use rootward_finding::{Confidence, Place, Severity, Step};
use rootward_report as report;
use rootward_service::{Bug, BugId, Explanation, Site, State};

const LINE_CHARS: usize = 120;
/// A brief report keeps this many steps from the cause on, and as many up to the crash.
const STEPS_AT_EACH_END: usize = 4;
const SITES_NAMED: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    Brief,
    Full,
}

impl Length {
    /// How many of a list to give.
    fn rows(self) -> usize {
        match self {
            Self::Brief => 2,
            Self::Full => usize::MAX,
        }
    }
}

pub fn bug(page: &mut Page, bug: &Bug, length: Length) {
    let mut diagnostic = Diagnostic::start(page, format!("bug[{}]", bug.id), &bug.example, length);
    if length == Length::Full {
        diagnostic.guard();
    }
    if let Some(check) = bug.suggested_check() {
        diagnostic.suggestion(&check);
    }
    diagnostic.others(length);
    let site = |site: &Site| match bug.sites.len() {
        1 => short_place(&site.place),
        _ => format!("{} ({})", short_place(&site.place), site.crash_count),
    };
    diagnostic.field("explains").line(format_args!(
        "{} at {}: {}",
        count(bug.crash_count, "crash"),
        count(bug.sites.len() as u64, "site"),
        words::some_of(bug.sites.iter().map(site), SITES_NAMED)
    ));
    if bug.state != State::Open {
        let (style, word) = super::life::state(bug.state);
        diagnostic.field("state").put(style, word).end();
    }
    if bug.flaky_count > 0 && bug.crash_count > 1 {
        let flaky = bug.flaky_count;
        diagnostic
            .field("flaky")
            .line(format_args!("{flaky} of them seen only in some runs"));
    }
    for other in bug.related.iter().take(length.rows()) {
        (diagnostic.field("related")).line(format_args!("{} {}", other.id, other.describe()));
    }
    for hidden in bug.hides.iter().take(length.rows()) {
        (diagnostic.field("hides")).line(format_args!("{} ({})", hidden.describe(), hidden.crash));
    }
    diagnostic.finish(&bug.severity);
}

pub fn crash(page: &mut Page, crash: &Explanation, bug: BugId) {
    let label = format!("crash[{}]", crash.crash.id);
    let mut diagnostic = Diagnostic::start(page, label, crash, Length::Full);
    diagnostic.guard();
    diagnostic.others(Length::Full);
    diagnostic
        .field("bug")
        .line(format_args!("{bug}, of {}", crash.crash.target));
    diagnostic.finish(&crash.finding.severity);
}

struct Diagnostic<'a> {
    page: &'a mut Page,
    subject: &'a Explanation,
    /// Blank, and as wide as the cause's line number.
    margin: String,
}

impl<'a> Diagnostic<'a> {
    /// Writes the title, the cause and the steps.
    fn start(page: &'a mut Page, label: String, subject: &'a Explanation, length: Length) -> Self {
        page.put(style::BAD, label)
            .put(style::STRONG, format_args!(": {}", subject.title()))
            .end();
        let line = subject.finding.cause.place.line.unwrap_or(0);
        let mut diagnostic = Self {
            page,
            subject,
            margin: " ".repeat(line.to_string().len()),
        };
        diagnostic.cause(length);
        diagnostic.steps(length);
        for support in &subject.finding.cause.support {
            diagnostic.field("evidence").line(report::support(support));
        }
        diagnostic
    }

    fn suggestion(&mut self, check: &report::Check) {
        let side = check.position.word();
        let place = short_place(&self.subject.finding.cause.place);
        self.field("suggestion")
            .line(format_args!("{side} {place}, {}", check.text));
        self.aside(&format!("it {}", check.evidence));
    }

    fn guard(&mut self) {
        if let Some(guard) = &self.subject.finding.guard {
            let (place, text) = (short_place(&guard.place), report::guard(guard));
            self.field("guard").line(format_args!("at {place}, {text}"));
        }
    }

    /// Where else to look.
    fn others(&mut self, length: Length) {
        let finding = &self.subject.finding;
        // A brief report of a sure cause has no need of the runners-up.
        if length == Length::Brief && finding.cause.confidence == Confidence::High {
            return;
        }
        for other in finding.other_causes.iter().take(length.rows()) {
            let place = place_in_function(&other.place);
            let text = report::other_cause(finding.kind, other);
            self.field("or else").line(format_args!("{place}: {text}"));
            if let Some(source) = self.source(&other.place).filter(|_| length == Length::Full) {
                self.aside(&clip(source.trim(), LINE_CHARS));
            }
        }
    }

    fn finish(mut self, severity: &Severity) {
        let Explanation {
            crash,
            finding,
            reproduce,
            ..
        } = self.subject;
        if let Some(reason) = report::fallback_reason(&finding.setbacks) {
            self.field("not traced").line(reason);
        }
        for lack in &finding.lacks {
            self.field("warning").line(rootward_report::lack(lack));
        }
        if let Some(precedent) = &finding.precedent {
            self.field("note").line(report::precedent(precedent));
        }
        if finding.partly_replayed {
            self.field("note").line(report::PARTLY_REPLAYED);
        }
        if let Some(reason) = report::engine_reason(finding) {
            self.field("engine")
                .line(format_args!("{} ({reason})", finding.engine));
        }
        let (level_style, level) = words::level(severity.level);
        let reason = report::harm(&severity.harm);
        self.field("severity")
            .put(level_style, level)
            .line(format_args!(" ({reason})"));

        let mut facts = vec![count(crash.size, "byte")];
        if !finding.input_offsets.is_empty() {
            facts.push(format!(
                "the bad value comes from {}",
                words::offsets(&finding.input_offsets)
            ));
        } else if !finding.deciding_offsets.is_empty() {
            let bytes = words::offsets(&finding.deciding_offsets);
            facts.push(format!("the way to this line is decided by {bytes}"));
        }
        let attempts = finding.attempts;
        if attempts.crashed < attempts.runs {
            facts.push(format!(
                "crashed in {} of {} runs",
                attempts.crashed, attempts.runs
            ));
        }
        if finding.needs_asan {
            facts.push("only the ASan build notices".to_owned());
        }
        self.field("input")
            .line(format_args!("{} ({})", crash.name, facts.join("; ")));
        self.field("reproduce").line(reproduce);
    }

    /// A faint line under a field.
    fn aside(&mut self, text: &str) {
        let text = format!("     {text}");
        self.page.text(&self.margin).put(style::FAINT, text).end();
    }

    fn gutter(&mut self, sign: &str) -> &mut Page {
        self.page.text(&self.margin).put(style::MARGIN, sign)
    }

    fn field(&mut self, name: &str) -> &mut Page {
        self.gutter(" = ")
            .put(style::STRONG, format_args!("{name}: "))
    }

    fn source(&self, place: &Place) -> Option<&'a str> {
        self.subject.source_at(place)
    }

    fn cause(&mut self, length: Length) {
        let cause = &self.subject.finding.cause;
        let how = report::standing(self.subject.finding.kind, cause);
        let (mark_style, mark) = match cause.confidence {
            Confidence::High => (style::BAD, "^"),
            Confidence::Medium => (style::WARNING, "^"),
            Confidence::Low => (style::WARNING, "-"),
        };
        self.gutter("--> ").text(words::full_place(&cause.place));
        let (Some(number), Some(text)) = (cause.place.line, self.source(&cause.place)) else {
            self.page.text(": ").put(mark_style, how).end();
            return;
        };
        self.page.end();
        self.gutter(" |").end();
        let before = if length == Length::Full { 3 } else { 0 };
        for number in number.saturating_sub(before)..=number {
            if let Some(text) = self.subject.source_line(&cause.place, number) {
                let number = format!("{number:>0$} |", self.margin.len());
                let text = format!(" {}", clip(text, LINE_CHARS));
                self.page.put(style::MARGIN, number).line(text.trim_end());
            }
        }
        let text = clip(text, LINE_CHARS);
        let indent = " ".repeat(width(&text) - width(text.trim_start()));
        let marks = mark.repeat(width(text.trim()).max(1));
        self.gutter(" | ")
            .text(indent)
            .put(mark_style, format_args!("{marks} {how}"))
            .end();
        self.gutter(" |").end();
    }

    fn steps(&mut self, length: Length) {
        let finding = &self.subject.finding;
        let steps = &finding.steps;
        let cause = finding.cause.step.filter(|index| *index < steps.len());
        let hidden =
            cause.unwrap_or(0) + STEPS_AT_EACH_END..steps.len().saturating_sub(STEPS_AT_EACH_END);
        let digits = steps.len().to_string().len();
        for (index, step) in steps.iter().enumerate() {
            if length == Length::Full || hidden.len() < 2 || !hidden.contains(&index) {
                self.step(
                    &format!("{:>digits$}. ", index + 1),
                    step,
                    cause == Some(index),
                );
            } else if index == hidden.start {
                let more = format!("… {} more steps, which `rootward show` lists", hidden.len());
                self.gutter(" | ").put(style::FAINT, more).end();
            }
        }
        if !steps.is_empty() {
            self.gutter(" |").end();
        }
    }

    fn step(&mut self, number: &str, step: &Step, is_cause: bool) {
        let finding = &self.subject.finding;
        let (kind, confidence) = (finding.kind, finding.cause.confidence);
        let source = self.source(&step.place);
        let place = place_in_function(&step.place);
        let number_style = if is_cause { style::BAD } else { style::MARGIN };
        let page = self.gutter(" | ").put(number_style, number);
        if source.is_none() {
            page.put(style::FAINT, format_args!("{place}: "));
        }
        page.text(report::note(kind, step));
        if let Some(detail) = report::unsaid(kind, step) {
            page.text(format_args!(" ({detail})"));
        }
        let evidence = report::evidence(step.evidence);
        page.put(style::FAINT, format_args!(" [{evidence}]"));
        if is_cause {
            page.put(
                number_style,
                format_args!(" <- {}", report::label(confidence)),
            );
        }
        page.end();
        if let Some(source) = source {
            let page = self.gutter(" | ").text(" ".repeat(number.len()));
            page.put(style::FAINT, format_args!("{place}:  "));
            page.line(clip(source.trim(), LINE_CHARS));
        }
    }
}
