//! When to retrain, which strategy, and when to switch event sets.

pub mod campaign;
pub mod comparison;
mod policy;
pub mod training;

pub use policy::{KnownBugs, Rank, Stance, Strategy, UnknownStrategy, Wants};
