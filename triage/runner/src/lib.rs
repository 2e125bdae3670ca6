//! Starts programs under limits, and leaves nothing of them behind.
mod launch;
pub use launch::{Launch, Limits};
