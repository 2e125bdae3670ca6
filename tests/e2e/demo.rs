//! The demo's source carries no marks, since users read it. Its answers are kept here.

use crate::support::{Bench, Outcome, Program, Report, Suite};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/demo/demo.c");

/// The text of each cause's line, and the numbers of its crashes.
const BUGS: [(&str, &[&str]); 4] = [
    ("layer->cells = NULL;", &["01", "03", "06", "09"]),
    ("sketch->pen = find_pen(", &["02", "07"]),
    ("WIDTH / columns;", &["04", "10"]),
    ("free(top->cells);", &["05", "08"]),
];

pub fn register(suite: &mut Suite) {
    tests!(suite, "demo": finds_its_four_bugs);
}

fn finds_its_four_bugs(bench: &Bench) -> Outcome {
    let program = Program::load(SOURCE)?;
    let json = bench.rootward(&["demo", "--json", "--store", "store"])?;
    let report: Report = serde_json::from_str(&json)?;
    for (text, numbers) in BUGS {
        let names: Vec<_> = numbers.iter().map(|n| format!("{n}.sketch")).collect();
        let (bug, line) = (report.bug_of(&names[0])?, program.line_of(text)?);
        let is_right = bug.is_traced()
            && bug.cause.place.is_at(program.file_name(), line)
            && bug.inputs().into_iter().eq(&names);
        ensure!(is_right, "  expected demo.c:{line} {names:?}\n{report}");
    }
    Ok(())
}
