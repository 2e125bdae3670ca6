//! When to retrain, which strategy, and when to switch event sets.

#[allow(dead_code, unused_imports)]
mod policy;
pub mod training;

pub use policy::{Rank, Stance, Strategy, UnknownStrategy, Wants};
