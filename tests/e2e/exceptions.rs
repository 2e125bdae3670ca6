//! The tests that are known to fail, each with its reason.
//!
//! They still run. One that fails shows as ignored, and one that passes fails until it is removed.

/// A test's full name, such as `faults::null_store::gcc-O2`, and why it fails.
pub const EXCEPTIONS: &[(&str, &str)] = &[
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
        "faults::wrong_tag::gcc-O2",
        "the tag's test is not found among the branches, so the read of the member is blamed",
    ),
    (
        "faults::wrong_tag::clang-lines-asan",
        "without types no union is known, so the number's own origin is blamed",
    ),
];
