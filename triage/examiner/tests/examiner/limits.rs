//! A run that hits a limit is placed at its loop, wherever it happened to be stopped.

use crate::target::{Target, identity};
use rootward_finding::{Kind, Method};
use std::time::Duration;

fn stuck(compiler: &str) -> Target {
    let mut target = Target::build("stuck.c", &format!("{compiler} -g -pthread"));
    target.launch.limits.time = Duration::from_secs(1);
    target
}

fn check(target: &Target, input: &[u8], kind: Kind, mark: &str) -> String {
    let finding = target.finding(input);
    assert_eq!((finding.kind, finding.cause.method), (kind, Method::Stack));
    target.assert_at(&finding.cause.place, mark);
    identity(&finding)
}

#[test]
fn a_hang_belongs_to_the_loop_and_not_to_what_it_calls() {
    for compiler in ["gcc", "clang -O2"] {
        let target = stuck(compiler);
        let inputs: [&[u8]; 3] = [b"c\x00", b"c\x10", b"t"];
        let bugs = inputs.map(|input| check(&target, input, Kind::Timeout, "outer"));
        assert!(bugs.iter().all(|bug| *bug == bugs[0]), "{bugs:?}");
    }
}

#[test]
fn two_loops_of_one_function_are_two_bugs() {
    let target = stuck("gcc -O2");
    check(&target, b"2\x01", Kind::Timeout, "inlined");
    check(&target, b"2\x00", Kind::Timeout, "second");
}

#[test]
fn a_hang_may_be_a_recursion_or_a_wait() {
    let target = stuck("gcc").wrapped();
    check(&target, b"r\x01", Kind::Timeout, "branch");
    check(&target, b"d", Kind::Timeout, "lock");
}

#[test]
fn libfuzzers_own_time_limit_counts_too() {
    let mut target = stuck("clang -DFUZZER -fsanitize=fuzzer");
    target.launch.limits.time = Duration::from_secs(20);
    target.launch.args.insert(0, "-timeout=1".into());
    check(&target, b"c\x08", Kind::Timeout, "outer");
}

#[test]
fn memory_is_filled_by_a_loop() {
    let mut target = stuck("gcc");
    target.launch.limits.time = Duration::from_secs(60);
    target.launch.limits.memory = 128 << 20;
    for input in [b"m\x01", b"m\x40"] {
        check(&target, input, Kind::OutOfMemory, "hoard");
    }
}
