//! The tests that are known to fail, each with its reason.
//!
//! They still run. One that fails shows as ignored, and one that passes fails until it is removed.

/// A test's full name, such as `faults::null_store::gcc-O2`, and why it fails.
pub const EXCEPTIONS: &[(&str, &str)] = &[(
    "faults::off_by_one::clang-O2",
    "the vectoriser does all four turns in straight code, so no loop runs and the block's size is blamed",
)];
