//! Each sanitizer's reports are classified, and grouped on the line that matters.

use crate::target::{Target, identity};
use rootward_finding::{Attempts, Confidence, Fact, Finding, Kind, Level, Method};

fn check(target: &Target, input: &[u8], kind: Kind, mark: &str) -> Finding {
    let finding = target.finding(input);
    assert_eq!(
        (finding.kind, finding.cause.method),
        (kind, Method::Sanitizer)
    );
    target.assert_at(&finding.cause.place, mark);
    finding
}

#[test]
fn asan_blames_the_access_or_the_release() {
    for compiler in ["gcc", "clang"] {
        let target = Target::build("faults.c", &format!("{compiler} -g -fsanitize=address"));
        let overflow = check(&target, b"o0", Kind::OutOfBounds, "store");
        assert_eq!(overflow.severity.level, Level::High);
        target.assert_at(&overflow.steps[0].place, "overflowed");
        assert!(matches!(overflow.steps[0].fact, Fact::Allocated { .. }));
        assert_eq!(overflow.cause.confidence, Confidence::Low);
        let text = overflow.sanitizer_report.unwrap();
        assert!(
            text.contains(&format!("#0 store {}", overflow.cause.place)),
            "{text}"
        );

        let uses =
            [b"u\x00", b"u\x01"].map(|input| check(&target, input, Kind::UseAfterFree, "free"));
        assert_eq!(uses[0].cause.confidence, Confidence::High);
        assert_eq!(uses[0].cause_step().unwrap().fact, Fact::Released);
        assert_ne!(uses[0].ending.site, uses[1].ending.site);
        assert_eq!(identity(&uses[0]), identity(&uses[1]));
        check(&target, b"d0", Kind::DoubleFree, "free");
    }
}

#[test]
fn a_leak_is_steady_although_only_plain_runs_show_it() {
    let target = Target::build("faults.c", "clang -g -fsanitize=address");
    let leak = check(&target, b"l9", Kind::Leak, "leaked");
    assert_eq!(
        leak.attempts,
        Attempts {
            crashed: 1,
            runs: 1
        }
    );
}

#[test]
fn two_undefined_operations_on_a_line_are_two_bugs() {
    for compiler in ["gcc", "clang -fno-sanitize-recover=all"] {
        let target = Target::build("faults.c", &format!("{compiler} -g -fsanitize=undefined"));
        let bug = |input| identity(&check(&target, input, Kind::UndefinedBehavior, "undefined"));
        assert_eq!(bug(b"+5"), bug(b"+9"));
        assert_ne!(bug(b"+5"), bug(b"+\x01"));
    }
}

#[test]
fn msan_blames_the_origin_when_it_knows_one() {
    let compiler = "clang -g -fsanitize=memory -fsanitize-memory-track-origins";
    check(
        &Target::build("faults.c", compiler),
        b"i0",
        Kind::UninitializedValue,
        "unset",
    );
}

#[test]
fn a_data_race_is_one_bug_whichever_thread_comes_first() {
    let target = Target::build("threads.c", "clang -g -fsanitize=thread");
    let [one, other] = [b"a", b"b"].map(|input| check(&target, input, Kind::Other, "add"));
    assert_ne!(one.ending.site, other.ending.site);
    assert_eq!(identity(&one), identity(&other));
}

#[test]
fn libfuzzer_counts_an_exit_as_a_crash() {
    let target = Target::build("faults.c", "clang -g -DFUZZER -fsanitize=fuzzer");
    check(&target, b"x\x00", Kind::Abort, "exit");
}
