//! Programs as compilers, sanitizers and fuzzers build them.

use crate::support::{Inspect, Program};
use rootward_native::Recording;
use rootward_timeline::{End, Timeline};

/// Every harness stores the input's bytes in `seen`, and then goes wrong.
fn check(program: &Program, arguments: &[&str], printed: &str) -> Recording {
    let mut run = program.record(arguments, b"abc");
    assert!(run.output().contains(printed), "{}", run.output());
    assert_eq!(run.history("seen"), b"cba".map(u64::from));
    run
}

fn check_crash(compiler: &str, arguments: &[&str], signal: i32, printed: &str) {
    let end = check(&Program::build(compiler, "harness.c"), arguments, printed)
        .end()
        .1;
    assert!(
        matches!(end, End::Signal { number, .. } if number == signal),
        "{compiler}: {end:?}"
    );
}

#[test]
fn plain_builds() {
    for compiler in [
        "gcc -O2 -no-pie",
        "gcc -static",
        "gcc -static-pie",
        "clang -O2 -pie -fPIE",
    ] {
        check_crash(compiler, &[], libc::SIGSEGV, "");
    }
}

#[test]
fn sanitized_builds() {
    for compiler in ["gcc -fsanitize=address", "clang -fsanitize=address"] {
        check_crash(compiler, &[], libc::SIGABRT, "heap-buffer-overflow");
    }
    check_crash(
        "clang -fsanitize=memory",
        &[],
        libc::SIGSEGV,
        "MemorySanitizer",
    );
}

#[test]
fn libfuzzer_builds() {
    let fuzzer = "clang -DLIBFUZZER -fsanitize=fuzzer";
    check_crash(fuzzer, &["@@"], libc::SIGSEGV, "SEGV");
    check_crash(
        &format!("{fuzzer},address"),
        &["@@"],
        libc::SIGABRT,
        "heap-buffer-overflow",
    );
}

#[test]
fn a_persistent_afl_build() {
    check_crash("afl-clang-fast", &[], libc::SIGSEGV, "");
}

#[test]
fn rust_programs() {
    let program = Program::build("rustc --edition=2021", "panic.rs");
    assert_eq!(check(&program, &[], "panicked").end().1, End::Exit(101));
    let end = check(&program, &["recurse"], "overflowed its stack")
        .end()
        .1;
    assert!(
        matches!(
            end,
            End::Signal {
                number: libc::SIGSEGV,
                ..
            }
        ),
        "{end:?}"
    );
}
