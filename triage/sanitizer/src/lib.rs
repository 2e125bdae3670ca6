//! Reads the reports that sanitizers and language runtimes print.
//!
//! The text is the target's, so nothing about it is trusted: it may be cut off, coloured or mixed
//! with other output. Whatever is missing narrows the report.

mod frame;
mod last_words;
mod report;
mod runtimes;
mod sanitizers;
mod text;
mod undefined;

pub use frame::{Frame, SourceLocation};
pub use last_words::{excerpt, last_words};
pub use report::{Access, Report, Tool};
pub use runtimes::{unannounced_exception, unannounced_panic};
pub use undefined::trapped_check;

use rootward_finding::Kind;

/// Finds the report that explains the end of a run, in all that the run printed.
///
/// A memory error comes first, since all that follows may be its consequence. Next is whatever
/// stopped the program, then an error that it survived, and last a leak.
pub fn parse(output: &str) -> Option<Report> {
    let output = frame::rejoin(&text::without_colours(output));
    let mut reports = all_reports(&output.lines().collect::<Vec<_>>());
    if let Some(index) = reports.iter().position(Report::is_memory_error) {
        return Some(reports.swap_remove(index));
    }
    let is_last_word = |report: &Report| !report.is_survivable() && !runtimes::is_echo(report);
    if let Some(index) = reports.iter().rposition(is_last_word) {
        reports.truncate(index + 1);
        let last = reports.pop()?;
        return Some(with_reason(last, reports));
    }
    reports
        .into_iter()
        .min_by_key(|report| report.kind == Kind::Leak)
}

/// A signal handler's report of an abort has the stack, but the message before it has the reason.
fn with_reason(last: Report, earlier: Vec<Report>) -> Report {
    let is_abort = matches!(
        last.label.as_str(),
        "ABRT" | "ILL" | "TRAP" | "deadly-signal"
    );
    let reason = earlier
        .into_iter()
        .rfind(|report| is_abort && report.tool.is_runtime() && !runtimes::is_echo(report));
    let Some(mut reason) = reason else {
        return last;
    };
    reason.text = format!("{}\n{}", reason.text, last.text);
    reason.is_confirmed = true;
    if !last.stack.is_empty() {
        reason.stack = last.stack;
    }
    reason
}

/// Each report runs from its headline to the next one at most.
fn all_reports(lines: &[&str]) -> Vec<Report> {
    let headline = |line| {
        sanitizers::headline(line)
            .or_else(|| undefined::headline(line))
            .or_else(|| runtimes::headline(line))
    };
    let mut end = lines.len();
    let mut reports = Vec::new();
    for (start, line) in lines.iter().enumerate().rev() {
        let Some(mut report) = headline(line) else {
            continue;
        };
        let body = &lines[start + 1..end];
        let used = match report.tool {
            tool if tool.is_runtime() => runtimes::read_body(&mut report, body),
            _ if report.kind == Kind::UndefinedBehavior => undefined::read_body(&mut report, body),
            _ => sanitizers::read_body(&mut report, body),
        };
        if undefined::is_lookalike(&report, used) {
            continue;
        }
        for line in body.iter().take(used) {
            report.text.push('\n');
            report.text.push_str(line);
        }
        report.text.truncate(report.text.trim_end().len());
        reports.push(report);
        end = start;
    }
    reports.reverse();
    reports
}
