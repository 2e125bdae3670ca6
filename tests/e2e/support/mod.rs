//! What the tests share.

/// Fails the test with a message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::support::Stop::Fail(format!($($message)+)));
        }
    };
}

/// Fails the test unless what was found, the first argument, is what was expected.
macro_rules! ensure_eq {
    ($found:expr, $expected:expr) => {
        match (&$found, &$expected) {
            (found, expected) => ensure!(
                found == expected,
                "{}\n  expected {expected:?}\n  found    {found:?}",
                stringify!($found)
            ),
        }
    };
}

/// Registers functions under their own names, in a group.
macro_rules! tests {
    ($suite:expr, $group:literal: $($test:ident),+ $(,)?) => {
        $($suite.add(concat!($group, "::", stringify!($test)), $test);)+
    };
}

mod build;
mod marks;
mod matrix;
mod process;
mod program;
mod report;
mod suite;
mod triage;
mod wording;

pub use build::{Build, Compiler};
pub use marks::{Depth, check_marks};
pub use matrix::{C_BUILDS, builds_among, builds_of};
pub use process::{Running, run_tool, wait_until};
pub use program::{Input, Mark, Program};
pub use report::{Bug, Report};
pub use suite::{Bench, Outcome, Stop, Suite};
pub use triage::Triage;
pub use wording::check_wording;
