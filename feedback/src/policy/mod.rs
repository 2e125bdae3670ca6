//! The decisions of a campaign. Nothing here reads a clock, a file or a process: time is passed
//! in, as the span for which the campaign has run.

mod allowance;
mod gate;
mod known_bugs;
mod retraining;
mod shares;
mod strategy;
mod switching;
pub mod tuning;

pub use allowance::Allowance;
pub use gate::{Candidate, Offspring, weigh};
pub use known_bugs::KnownBugs;
pub use retraining::{Retrainer, Stock};
pub use shares::{Claim, Shares};
pub use strategy::{Rank, Stance, Strategy, UnknownStrategy, Wants};
pub use switching::{Switcher, Trigger};
