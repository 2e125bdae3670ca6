//! The tests that are known to fail, each with its reason.
//!
//! They still run. One that fails shows as ignored, and one that passes fails until it is removed.

use std::ops::Range;
use std::process::Command;

/// Why a test fails with the compilers at hand, if it is known to.
pub fn reason(test: &str) -> Option<&'static str> {
    let always = EXCEPTIONS.iter().find(|it| it.0 == test).map(|it| it.1);
    let holds = |it: &&(_, Range<u32>, _)| {
        it.0 == test && version(test).is_some_and(|major| it.1.contains(&major))
    };
    always.or_else(|| Some(BY_VERSION.iter().find(holds)?.2))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    (EXCEPTIONS.iter().map(|it| it.0)).chain(BY_VERSION.iter().map(|it| it.0))
}

/// The major version of the compiler that a test's build names.
fn version(test: &str) -> Option<u32> {
    let (compiler, _) = test.rsplit("::").next()?.split_once('-')?;
    let printed = Command::new(compiler).arg("-dumpversion").output().ok()?;
    let printed = String::from_utf8_lossy(&printed.stdout);
    printed.trim().split('.').next()?.parse().ok()
}

/// Those that fail only with some major versions of their compiler.
const BY_VERSION: &[(&str, Range<u32>, &str)] = &[
    (
        "faults::containers::clang-O0",
        23..u32::MAX,
        "libstdc++ checks the index itself, and that assertion outweighs where the index was read",
    ),
    (
        "faults::error_code::gcc-asan",
        16..u32::MAX,
        "the budget runs out while ASan's check of a 4 GB `memset` is played again",
    ),
    (
        "faults::off_by_one::gcc-O2",
        16..u32::MAX,
        "the loop is unrolled and peeled, so its condition is not found and the write is blamed",
    ),
    (
        "faults::wrong_tag::gcc-O2",
        0..16,
        "the tag's test is not found among the branches, so the read of the member is blamed",
    ),
];

/// A test's full name, such as `faults::null_store::gcc-O2`, and why it fails.
const EXCEPTIONS: &[(&str, &str)] = &[
    (
        "faults::empty_container::gcc-O2",
        "the line table gives the load the line after its own",
    ),
    (
        "faults::loop_bound::clang-O2",
        "the vectorised loops have bounds of their own, which are blamed before the count",
    ),
    (
        "faults::off_by_one::clang-O2",
        "the vectoriser does all four turns in straight code, so no loop runs and the write is blamed",
    ),
    (
        "faults::overflow_then_panic::rustc-O0-unwind",
        "the copy that spoils the field is not seen as stray, so the panic's line is blamed",
    ),
    (
        "faults::panics::rustc-O3-unwind",
        "the three arms share one read, which has the line of the `match`",
    ),
    (
        "faults::panics::rustc-O3-abort",
        "the three arms share one read, which has the line of the `match`",
    ),
    (
        "faults::spoilt_length::gcc-O2",
        "`memset` is expanded in place, so its length counts as an index and the write is blamed",
    ),
    (
        "faults::unsafe_fault::rustc-O0-unwind",
        "the debug check for null panics, and the store of null is not found behind it",
    ),
    (
        "faults::unsafe_fault::rustc-O0-abort",
        "the debug check for null panics, and the store of null is not found behind it",
    ),
    (
        "faults::wrong_tag::clang-lines-asan",
        "without types no union is known, so the number's own origin is blamed",
    ),
];
