//! The order of methods when the target has an ASan build.

use crate::target::Target;
use rootward_finding::{Kind, Method};
use std::time::Duration;

fn with_asan() -> Target {
    let mut target = Target::build("faults.c", "gcc -g");
    target.asan = Some(Target::build("faults.c", "gcc -g -fsanitize=address").into());
    target
}

#[test]
fn what_only_asan_sees_says_so() {
    let target = with_asan();
    let finding = target.finding(b"o0");
    assert_eq!(
        (finding.kind, finding.needs_asan),
        (Kind::OutOfBounds, true)
    );
    assert_eq!(target.reason(b"--"), "exited with status 0 in 5 of 5 runs");
}

#[test]
fn a_trace_comes_before_a_report_and_a_report_before_a_stack() {
    let mut target = with_asan();
    let reported = target.finding(b"d0");
    assert_eq!(
        (reported.cause.method, reported.needs_asan),
        (Method::Sanitizer, false)
    );
    target.assert_at(&reported.cause.place, "free");
    assert_eq!(target.finding(b"n0").cause.method, Method::Stack);

    target.budget = Duration::from_secs(60);
    let traced = target.finding(b"d0");
    assert_eq!(
        (
            traced.cause.method,
            rootward_report::fallback_reason(&traced.setbacks)
        ),
        (Method::ReverseExecution, None)
    );
    assert!(rootward_report::description(&traced.ending.manner).starts_with("AddressSanitizer"));
    assert!(traced.sanitizer_report.unwrap().contains("double-free"));
}

#[test]
fn an_asan_build_that_cannot_start_loses_nothing() {
    let target = with_asan();
    std::fs::remove_file(&target.asan.as_ref().unwrap().launch.program).unwrap();
    assert_eq!(target.finding(b"n0").kind, Kind::NullDereference);
    assert!(
        target
            .reason(b"o0")
            .contains("the ASan build did not start")
    );
}
