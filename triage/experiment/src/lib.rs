//! Experiments on a build: what its instructions see when nothing crashes, and what happens when
//! one value or one branch is changed.
//!
//! One run cannot say which of its values is the odd one. A [`Lab`] holds the program just before
//! it first touches its input, and forks it for each trial, so a trial costs about one short run.
//! Runs that pass add to a [`Profile`]. They are live runs, whichever engine recorded the crash.
//!
//! [`Direct`] forks the program in the same way, but measures nothing, and so runs at full speed.

mod direct;
mod lab;
mod meter;
mod neighbours;
mod profile;
mod remains;
mod template;
mod trial;

pub use direct::{Direct, End, Patch, Run, ticks_in};
pub use lab::{Change, Equipment, Lab, Setup};
pub use neighbours::neighbours;
pub use profile::{Profile, Site, Spread};
pub use remains::{Fault, Remains};
pub use trial::Verdict;

/// One value that one instruction meets each time that it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reading {
    /// The instruction.
    pub site: Site,
    /// Which of its values.
    pub aspect: Aspect,
}

/// The values of an instruction that are measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aspect {
    /// None: only whether it runs.
    Reached,
    /// For a branch, 1 if it is taken and 0 if not.
    Taken,
    /// What it loads.
    Loaded,
    /// What it leaves in a general register.
    Result,
    /// What the call just before it has returned.
    Returned,
}
