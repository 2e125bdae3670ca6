//! Compares a report with what a program's comments say.

use super::{Bug, Mark, Outcome, Program, Report};

/// How much of each marked bug a report must get right.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Depth {
    /// Its kind, and which inputs belong to it.
    Groups,
    /// Its marked line too.
    Lines,
    /// That line, found by running backwards.
    Traced,
}

pub fn check_marks(program: &Program, report: &Report, depth: Depth) -> Outcome {
    ensure!(
        !program.bugs.is_empty(),
        "{} marks no bug",
        program.file_name()
    );
    let mut lines = Vec::new();
    for mark in &program.bugs {
        let has_line = depth == Depth::Groups || mark.line.is_some();
        ensure!(has_line, "no line is marked `// cause: {}`", mark.name);
        if report
            .bugs
            .iter()
            .any(|bug| fits(program, mark, bug, depth))
        {
            continue;
        }
        let names: Vec<_> = mark.inputs.iter().map(|input| &*input.name).collect();
        let place = mark
            .line
            .map(|line| format!(" at {}:{line}", program.file_name()));
        let (kinds, place) = (mark.kinds.join("|"), place.unwrap_or_default());
        lines.push(format!("  expected {kinds}{place} [{}]", names.join(" ")));
        lines.extend(names.iter().flat_map(|name| findings(report, name)));
    }
    for input in &program.clean {
        if !report
            .unreproduced
            .iter()
            .any(|entry| entry.name() == input.name)
        {
            lines.push(format!("  expected no crash [{}]", input.name));
            lines.extend(findings(report, &input.name));
        }
    }
    lines.dedup();
    ensure!(lines.is_empty(), "{}", lines.join("\n"));

    let crashes: usize = report.bugs.iter().map(|bug| bug.crashes.len()).sum();
    let is_once_each = crashes + report.unreproduced.len() == program.inputs().count();
    ensure!(is_once_each, "expected each input exactly once\n{report}");
    Ok(())
}

fn fits(program: &Program, mark: &Mark, bug: &Bug, depth: Depth) -> bool {
    let is_on_line = mark
        .line
        .is_some_and(|line| bug.cause.place.is_at(program.file_name(), line));
    // A runaway recursion has no bad value to follow: its stack is the whole evidence.
    let is_traced = bug.is_traced() || bug.kind == "stack-exhaustion";
    bug.inputs() == mark.inputs.iter().map(|input| &*input.name).collect()
        && mark.kinds.contains(&bug.kind)
        && (depth < Depth::Lines || is_on_line)
        && (depth < Depth::Traced || is_traced)
}

/// What the report says of one input.
fn findings(report: &Report, input: &str) -> Option<String> {
    if let Ok(bug) = report.bug_of(input) {
        return Some(format!("  found    {bug}"));
    }
    let entry = report
        .unreproduced
        .iter()
        .find(|entry| entry.name() == input)?;
    Some(format!(
        "  found    no crash [{input}]: {}",
        entry.reason.as_deref()?
    ))
}
