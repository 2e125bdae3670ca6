//! What triage gives back to the fuzzer: which queue entries deserve its time, and which bugs it need
//! not find again.
//!
//! A `campaign` follows one fuzzing run. At each step it reads the fuzzer's folder, queues new crashes
//! for triage, and writes a weight for each entry and the guards of known bugs. `policy` decides those
//! weights, and when to train or switch; it does no I/O, so it is tested on made-up histories.
//! `training` makes the optional model, and `comparison` measures whether any of this helps.

pub mod campaign;
pub mod comparison;
mod policy;
pub mod training;

pub use policy::{KnownBugs, Rank, Stance, Strategy, UnknownStrategy, Wants};
