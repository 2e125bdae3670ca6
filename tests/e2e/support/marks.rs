//! Compares a report with what a program's comments say.

use super::report::Place;
use super::{Bug, Mark, Outcome, Program, Report};
use std::collections::BTreeSet;

/// How much of each marked bug a report must get right.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Depth {
    /// Its kind, and which inputs belong to it.
    Groups,
    /// One of its marked lines too.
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
        let has_line = depth == Depth::Groups || !mark.lines.is_empty();
        ensure!(has_line, "no line is marked `// cause: {}`", mark.name);
        if let Some(bug) = report
            .bugs
            .iter()
            .find(|bug| fits(program, mark, bug, depth))
        {
            check_site(program, mark, bug)?;
            continue;
        }
        let names: Vec<_> = mark.inputs.iter().map(|input| &*input.name).collect();
        let (kinds, place) = (mark.kinds.join("|"), expected_place(program, mark));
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

fn expected_place(program: &Program, mark: &Mark) -> String {
    if mark.lines.is_empty() {
        return String::new();
    }
    let lines: Vec<_> = mark.lines.iter().map(u32::to_string).collect();
    format!(" at {}:{}", program.file_name(), lines.join("|"))
}

fn check_site(program: &Program, mark: &Mark, bug: &Bug) -> Outcome {
    let Some(line) = mark.site else {
        return Ok(());
    };
    let sites: BTreeSet<_> = bug.sites.iter().map(Place::to_string).collect();
    ensure_eq!(
        sites,
        BTreeSet::from([format!("{}:{line}", program.file_name())])
    );
    Ok(())
}

fn fits(program: &Program, mark: &Mark, bug: &Bug, depth: Depth) -> bool {
    let is_on_line = mark
        .lines
        .iter()
        .any(|&line| bug.cause.place.is_at(program.file_name(), line));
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
