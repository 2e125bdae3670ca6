//! What the end of a run says by itself.

use crate::target::{Target, identity};
use rootward_finding::Level::{Critical, High, Low, Medium};
use rootward_finding::{Confidence, Evidence, Kind, Manner, Method, Obstacle};

#[test]
fn each_signal_has_its_kind_and_severity() {
    for compiler in ["gcc -g", "clang -g -O2"] {
        let target = Target::build("faults.c", compiler);
        for (input, kind, level, description) in [
            ("n\x10", Kind::NullDereference, Low, "SIGSEGV writing 0x10"),
            (
                "w\x01",
                Kind::WildPointer,
                High,
                "SIGSEGV writing 0x123400000001",
            ),
            (
                "r\x41",
                Kind::WildPointer,
                Medium,
                "SIGSEGV reading 0x4141414141414141",
            ),
            (
                "j\x01",
                Kind::WildPointer,
                Critical,
                "SIGSEGV jumping to 0x123400000001",
            ),
            ("/\x01", Kind::DivisionByZero, Low, "SIGFPE"),
            (
                "a\x01",
                Kind::Assertion,
                Low,
                "assertion `value < 0` failed",
            ),
            ("h\x01", Kind::Abort, Low, "SIGABRT"),
            (
                "s\x01",
                Kind::StackExhaustion,
                Low,
                "SIGSEGV at the end of the stack",
            ),
            (
                "d\x01",
                Kind::DoubleFree,
                High,
                "free(): double free detected in tcache 2",
            ),
        ] {
            let finding = target.finding(input.as_bytes());
            let found = (
                finding.kind,
                finding.severity.level,
                &*rootward_report::description(&finding.ending.manner),
            );
            assert_eq!(found, (kind, level, description), "{compiler}");
        }
    }
}

#[test]
fn a_guess_is_labelled_as_one() {
    let target = Target::build("faults.c", "gcc -g");
    let finding = target.finding(b"n\x10");
    assert_eq!(
        (finding.cause.method, &*finding.engine),
        (Method::Stack, "native")
    );
    assert_eq!(finding.setbacks, [Obstacle::OutOfTime.into()]);
    assert_eq!(finding.cause.confidence, Confidence::Low);
    assert!(
        finding
            .steps
            .iter()
            .all(|step| step.evidence == Evidence::Stack)
    );
    target.assert_at(&finding.ending.site, "store");
    assert_eq!(finding.ending.registers["rax"], 0x10);
    assert_eq!(finding.ending.signature, "null dereference in store");
}

#[test]
fn an_inputs_numbers_do_not_split_a_bug() {
    let target = Target::build("faults.c", "gcc -g -O2");
    for fault in *b"nwrjmas" {
        let [one, other] = [1, 200].map(|amount| identity(&target.finding(&[fault, amount])));
        assert_eq!(one, other);
    }
}

#[test]
fn a_recursion_is_one_bug_wherever_the_stack_ends() {
    let target = Target::build("faults.c", "gcc -g");
    let findings = [0, 1, 2, 3].map(|padding| target.finding(&[b's', padding]));
    assert!(
        findings
            .iter()
            .any(|it| it.ending.site.function != findings[0].ending.site.function)
    );
    for finding in findings {
        target.assert_at(&finding.cause.place, "ping");
        assert_eq!(finding.ending.signature, "stack exhaustion in ping, pong");
    }
}

#[test]
fn the_process_behind_a_script_is_the_one_examined() {
    let target = Target::build("faults.c", "gcc -g").wrapped();
    let finding = target.finding(b"n0");
    target.assert_at(&finding.cause.place, "store");
    assert_eq!(finding.attempts.crashed, finding.attempts.runs);
}

#[test]
fn an_exception_is_placed_outside_the_standard_library() {
    for compiler in ["g++ -g", "clang++ -g -O2", "g++ -g -O2 -static"] {
        let target = Target::build("throws.cpp", compiler);
        for (input, mark, class) in [
            ("t", "throw", "std::runtime_error"),
            ("9", "at", "std::out_of_range"),
        ] {
            let finding = target.finding(input.as_bytes());
            assert_eq!(finding.kind, Kind::UncaughtException);
            target.assert_at(&finding.cause.place, mark);
            assert!(finding.ending.signature.contains(class));
        }
    }
}

#[test]
fn panics_are_told_apart_under_unwind_and_abort() {
    for compiler in [
        "rustc -g",
        "rustc -O -Cdebuginfo=line-tables-only -Cpanic=abort",
    ] {
        let target = Target::build("panics.rs", compiler);
        let [index, other_index, unwrap] =
            ["i5", "iz!", "u"].map(|input| target.finding(input.as_bytes()));
        assert_eq!((index.kind, unwrap.kind), (Kind::Panic, Kind::Panic));
        target.assert_at(&index.cause.place, "index");
        target.assert_at(&unwrap.cause.place, "unwrap");
        assert_eq!(identity(&index), identity(&other_index));
        assert_eq!(index.cause.place.function.as_deref(), Some("panics::pick"));
    }
}

#[test]
fn a_caught_panic_is_no_crash() {
    let reason = Target::build("panics.rs", "rustc").reason(b"caught");
    assert_eq!(reason, "exited with status 0 in 5 of 5 runs");
}

#[test]
fn a_panics_message_is_whole_and_names_the_site() {
    let target = Target::build("merged.rs", "rustc --edition 2021 -O -g");
    for (input, mark) in [(b"l\x09", "load"), (b"s\x09", "store")] {
        target.assert_at(&target.finding(input).ending.site, mark);
    }
    let message = "assertion `left == right` failed: a gap\n\nfollows\n  left: 7\n right: 0";
    assert_eq!(
        target.finding(b"=\x07").ending.manner,
        Manner::Panic(message.into())
    );
}

#[test]
fn two_messages_from_one_line_have_one_signature() {
    let target = Target::build("merged.rs", "rustc --edition 2021 -O -g");
    let [short, long] = [b"[\x00", b"[\x40"].map(|input| target.finding(input));
    assert_ne!(short.ending.manner, long.ending.manner);
    assert_eq!(identity(&short), identity(&long));
}

#[test]
fn the_last_words_before_an_abort_are_kept() {
    let mut target = Target::build("faults.c", "gcc");
    target.launch.program = "/bin/sh".into();
    target.launch.args = vec!["-c".into(), "echo bad tag >&2; kill -ABRT $$".into()];
    assert_eq!(target.finding(b"").ending.last_words.unwrap(), "bad tag");
}
