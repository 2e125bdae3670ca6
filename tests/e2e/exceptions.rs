//! The tests that are known to fail, each with its reason.
//!
//! They still run. One that fails shows as ignored, and one that passes fails until it is removed.

/// A test's full name, such as `faults::null_store::gcc-O2`, and why it fails.
pub const EXCEPTIONS: &[(&str, &str)] = &[(
    "faults::deleted_object::gcc-asan",
    "gcc gives no location for the local that holds the stale pointer, so one of its two readers cannot name it",
)];
