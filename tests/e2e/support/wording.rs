//! Compares what `rootward show` prints with what a program's comments say.

use super::{Bench, Outcome, Program, Report};

/// The report must have been made in `store`.
pub fn check_wording(bench: &Bench, store: &str, program: &Program, report: &Report) -> Outcome {
    for mark in &program.bugs {
        if mark.says.is_empty() && mark.never_says.is_empty() {
            continue;
        }
        let bug = report.bug_of(&mark.inputs[0].name)?;
        let shown = bench.rootward(&["show", "--store", store, &bug.id])?;
        let has = |text: &str| plain(&shown).contains(&plain(text));
        for text in &mark.says {
            ensure!(has(text), "expected `{text}` in\n{shown}");
        }
        for text in &mark.never_says {
            ensure!(!has(text), "expected no `{text}` in\n{shown}");
        }
    }
    Ok(())
}

/// Without the capitals, alignment and line breaks that a layout may add.
fn plain(text: &str) -> String {
    Vec::from_iter(text.split_whitespace())
        .join(" ")
        .to_lowercase()
}
