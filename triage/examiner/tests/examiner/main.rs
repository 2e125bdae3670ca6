//! Examines real programs. Tracing has tests of its own, so most of these allow it no time.

mod asan;
mod limits;
mod reports;
mod reproduction;
mod stacks;
mod target;
mod user_code;
