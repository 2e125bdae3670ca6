//! The shell steps of the example for GitHub Actions, over a project's commits.

use crate::workdir::{Ran, SOURCE, Workdir, assert_has};
use serde_json::Value;
use std::path::Path;

const WORKFLOW: &str = include_str!("../../packaging/github/fuzz.yml");

/// Runs the step of this name as GitHub does.
fn step(work: &Workdir, name: &str) -> Ran {
    let (_, rest) = WORKFLOW.split_once(&format!("- name: {name}\n")).unwrap();
    let lines = rest.split_once("run: |\n").unwrap().1.lines();
    let script = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    work.write("step.sh", &script.join("\n"));
    let tools = Path::new(env!("CARGO_BIN_EXE_rootward")).parent().unwrap();
    let variables = format!("TARGET=app PATH='{}':\"$PATH\"", tools.display());
    work.shell(&format!("env -i {variables} bash -e step.sh"))
}

/// One run of the job, in which the fuzzer finds `crashes`. Gives its check, and the alerts.
fn job(work: &Workdir, source: &str, crashes: &[&str]) -> (Ran, usize) {
    work.build(source);
    work.shell("rm -rf crashes && mkdir crashes").ok();
    for crash in crashes {
        work.write(format!("crashes/crash-{crash}"), crash);
    }
    step(work, "Triage").ok();
    let check = step(work, "Fail on a regression");
    step(work, "Export").ok();
    let log = std::fs::read(work.path("rootward.sarif")).unwrap();
    let log: Value = serde_json::from_slice(&log).unwrap();
    (check, log["runs"][0]["results"].as_array().unwrap().len())
}

#[test]
fn the_job_passes_with_a_new_bug_and_with_its_fix_and_fails_when_it_is_back() {
    let work = Workdir::empty();
    work.write("corpus/1", "c");
    let (found, alerts) = job(&work, SOURCE, &["n"]);
    assert_has(found.ok(), "1 still crashing");
    assert_eq!(alerts, 1);

    let (fixed, alerts) = job(&work, &SOURCE.replace("= NULL", "[0] = 0"), &[]);
    assert_has(fixed.ok(), "1 fixed");
    assert_eq!(alerts, 0);

    let (back, alerts) = job(&work, &format!("\n{SOURCE}"), &[]);
    assert_has(&back.stdout, "regressed");
    assert_eq!((back.code, alerts), (Some(1), 1));
}
