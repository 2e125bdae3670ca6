//! How many runs an input gets, and what is said of them.

use crate::target::Target;
use rootward_examiner::Examiner;
use rootward_finding::{Attempts, Kind, Method, Obstacle};
use std::fs;

fn tally() -> Target {
    let mut target = Target::build("tally.c", "gcc -g");
    target.launch.access.write.push(target.folder.path().into());
    target
        .launch
        .args
        .push(target.folder.path().join("tally").into());
    target
}

/// How often the program ran since the last call.
fn runs(target: &Target) -> usize {
    let count = fs::read(&target.launch.args[0]).unwrap().len();
    fs::remove_file(&target.launch.args[0]).unwrap();
    count
}

#[test]
fn a_crash_gets_only_the_runs_that_it_needs() {
    let target = tally();
    for (plan, crashed, all) in [
        ("c", 1, 1),
        ("t", 3, 3),
        ("t0t", 4, 5),
        ("00c", 3, 5),
        ("0000c", 1, 5),
    ] {
        let finding = target.finding(plan.as_bytes());
        assert_eq!(finding.attempts, Attempts { crashed, runs: all }, "{plan}");
        assert_eq!(
            (finding.kind, runs(&target)),
            (Kind::NullDereference, all as usize),
            "{plan}"
        );
    }
}

#[test]
fn an_input_that_never_crashes_says_what_it_did() {
    let target = tally();
    assert_eq!(
        target.reason(b"00000c"),
        "exited with status 0 in 5 of 5 runs"
    );
    assert_eq!(runs(&target), 5);
    let both = "exited with status 0 in 3 of 5 runs and status 2 in 2 of 5 runs";
    assert_eq!(target.reason(b"20200"), both);
}

#[test]
fn a_crash_seen_once_and_never_again_is_kept() {
    let finding = tally().finding(b"0c0");
    assert_eq!(
        finding.attempts,
        Attempts {
            crashed: 1,
            runs: 5
        }
    );
    assert_eq!(
        (
            finding.kind,
            &*rootward_report::description(&finding.ending.manner)
        ),
        (Kind::Other, "SIGSEGV")
    );
    assert_eq!(finding.ending.stack, []);
}

#[test]
fn a_crash_that_the_engine_hides_falls_back_to_its_stack() {
    let mut target = Target::build("threads.c", "gcc -g -pthread");
    target.budget = std::time::Duration::MAX;
    let finding = target.finding(b"c");
    assert_eq!(
        (finding.kind, finding.cause.method),
        (Kind::NullDereference, Method::Stack)
    );
    target.assert_at(&finding.cause.place, "crash");
    assert_eq!(
        finding.attempts,
        Attempts {
            crashed: 2,
            runs: 5
        }
    );
    assert_eq!(finding.setbacks, [Obstacle::OnlyPlainRuns.into()]);
}

#[test]
fn a_missing_library_is_named() {
    let target = Target::build("faults.c", "gcc -Wl,--no-as-needed -lm");
    let mut program = fs::read(&target.launch.program).unwrap();
    let name = program
        .windows(7)
        .position(|text| text == b"libm.so")
        .unwrap();
    program[name + 3] = b'_';
    fs::write(&target.launch.program, program).unwrap();
    let reason = target.reason(b"n0");
    assert!(
        reason.contains("status 127") && reason.contains("lib_.so"),
        "{reason}"
    );
}

#[test]
fn a_target_that_cannot_start_is_an_error() {
    let target = Target::build("faults.c", "gcc");
    fs::remove_file(&target.launch.program).unwrap();
    let error = Examiner::new().examine(&target.job(b"")).unwrap_err();
    assert!(error.to_string().starts_with("cannot run "), "{error}");
}

#[test]
fn a_printed_message_is_no_crash() {
    let mut target = tally();
    target.launch = rootward_runner::Launch::new("/bin/cat");
    for text in [
        "==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x10\n",
        "a: a.c:3: main: Assertion `x' failed.\n",
    ] {
        assert_eq!(
            target.reason(text.as_bytes()),
            "exited with status 0 in 5 of 5 runs"
        );
    }
}
