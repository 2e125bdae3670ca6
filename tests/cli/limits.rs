//! What a run may take, and that only the program's own use makes a verdict.

use crate::workdir::{Workdir, assert_has, each};
use serde_json::Value;

fn greedy() -> Workdir {
    let work = Workdir::empty();
    work.write("greedy.c", include_str!("greedy.c"));
    work.shell("cc -g -pthread -o app greedy.c && mkdir out")
        .ok();
    work
}

fn triage(work: &Workdir, options: &str, input: &str) -> Value {
    work.write("input", input);
    work.run(&format!("triage --json {options}")).json()
}

#[track_caller]
fn assert_aborts(report: &Value) {
    assert_eq!(each(&report["bugs"], "kind"), ["abort"], "{report}");
}

#[test]
fn a_run_that_writes_too_much_in_all_is_stopped_and_is_no_bug() {
    let work = greedy();
    let options = "--disk 8M --allow-write out input -- ./app ./out";
    for input in ["w12!", "d12!", "a12!"] {
        let report = triage(&work, options, input);
        assert_has(
            each(&report["unreproduced"], "reason")[0],
            "over 8 MiB; allow more with --disk",
        );
    }
    assert_aborts(&triage(&work, options, "w4"));
    assert_has(work.run("target list").ok(), "--disk 8M");
}

#[test]
fn a_run_with_too_many_processes_or_threads_is_stopped() {
    let work = greedy();
    for (options, input) in [("", "p300!"), ("--processes 2", "t40!")] {
        let report = triage(&work, &format!("{options} input -- ./app"), input);
        assert_has(each(&report["unreproduced"], "reason")[0], "--processes");
    }
}

#[test]
fn memory_that_processes_share_counts_once() {
    assert_aborts(&triage(
        &greedy(),
        "--memory 48M --budget 1ms input -- ./app",
        "s32",
    ));
}

#[test]
fn a_limit_that_only_the_recording_passes_makes_no_verdict() {
    let work = greedy();
    assert_aborts(&triage(&work, "--timeout 500ms input -- ./app", "r0"));
    assert_aborts(&triage(&work, "--memory 16M input -- ./app", "m0"));
}

#[test]
fn waiting_for_a_processor_does_not_count_against_the_time_limit() {
    let work = greedy();
    work.write("input", "c150");
    let rootward = env!("CARGO_BIN_EXE_rootward");
    // Each rival ends when its folder does, should this test fail before it kills them.
    let script = format!(
        "taskset -cp $(taskset -cp $$ | grep -oE '[0-9]+$') $$ >/dev/null
         for n in 1 2 3 4; do (while [ -e input ]; do :; done) & rivals=\"$rivals $!\"; done
         '{rootward}' triage --json --store store --engine native --timeout 400ms --budget 1ms input -- ./app
         kill $rivals"
    );
    assert_aborts(&work.shell(&script).json());
}

#[test]
fn a_timeout_is_not_reused() {
    let work = greedy();
    // The same files are there both times, so only the rule on timeouts can have it run again.
    work.write("gate", "");
    for _ in 0..2 {
        let report = triage(&work, "--timeout 100ms input -- ./app ./gate", "g0");
        assert_eq!(each(&report["bugs"], "kind"), ["timeout"]);
        assert_eq!(report["reused_count"], 0);
    }
}
