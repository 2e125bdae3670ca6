//! How a crash is known to repeat another, without an analysis of its own.

use crate::Subject;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// How one plain run crashed. Only crashes with equal keys are held against each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Stands for the kind of fault, the lines of the top frames, and the files that were used.
    pub key: u64,
    /// Stands for the line of the crash alone.
    pub site: u64,
    /// The address that a null pointer led to.
    pub null_address: Option<u64>,
    /// How long the run took, in ticks of processor time.
    pub ticks: u32,
    /// Whether all but the key is of the target's ASan build.
    pub is_of_asan_build: bool,
}

/// A guard as a running program can apply it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cure {
    /// Where the program has the value.
    pub subject: Subject,
    /// The values for which the guard holds.
    pub bad: RangeInclusive<i64>,
    /// What takes their place.
    pub good: i64,
}

/// What shows that a crash has the cause of an earlier one with the same [`Shape`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    /// The guard holds, and with a clean value in its place the crash does not come.
    Cured(Cure),
    /// The guard's pointer is null, and moving it moves the address of the fault as far.
    NullMoved(Cure),
    /// The call whose result is ignored fails in the same way. No other result would cure that.
    SameFailure(Cure),
    /// The same line leaves its object or uses a null untested, through the same calls.
    SameAccess,
    /// The same line uses a block that the same line has freed.
    SameRelease,
}

impl Proof {
    /// The change that it tries. The others follow from the shape alone.
    pub fn cure(&self) -> Option<&Cure> {
        match self {
            Self::Cured(cure) | Self::NullMoved(cure) | Self::SameFailure(cure) => Some(cure),
            Self::SameAccess | Self::SameRelease => None,
        }
    }
}

/// The way in which an analysed crash offers to know its repeats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    /// What a repeat must show.
    pub proof: Proof,
    /// Whether neither the proof nor the confidence settles the cause, so that a second analysis must agree.
    pub is_tentative: bool,
}

/// The crash whose analysis a repeat shares.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Precedent {
    /// Its id.
    pub crash: String,
    /// What the repeat has shown.
    pub proof: Proof,
}
