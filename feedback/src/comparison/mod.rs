//! Compares strategies with unguided fuzzing on equal CPU. `docs/comparing.md` gives the method.
//!
//! A [`ResultsFolder`] is the folder of one comparison. [`run`] adds trials to it. Their crashes are then
//! triaged together, by the caller, and [`Summary`] says what came of it.

mod cpu;
mod labeller;
mod plot;
mod rank_test;
mod results;
mod summary;
mod trial;

pub use labeller::label;
pub use plot::plot;
pub use rank_test::RankTest;
pub use results::{Arm, Conditions, MAX_TRIALS, ResultsFolder, Trial};
pub use summary::{Advantage, ArmSummary, Bug, BugSummary, Finding, Spread, Summary};
pub use trial::{Guide, Schedule, run};

use rootward_fuzzer_bridge::StartError;
use std::io;
use std::path::{Path, PathBuf};

/// Why a comparison did not go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The fuzzer did not start, or gave up.
    #[error(transparent)]
    Fuzzer(#[from] StartError),
    /// A file or folder could not be read or written.
    #[error("cannot use {path:?}: {reason}; check the path, its permissions and the free space")]
    Io {
        /// Which.
        path: PathBuf,
        /// What the system said.
        reason: io::Error,
    },
    /// The folder holds something else.
    #[error("{0:?} is not empty and holds no comparison; choose another output folder")]
    NotAComparison(PathBuf),
    /// A record is damaged, or from a later release.
    #[error(
        "cannot read {0:?}, which is damaged or from a newer Rootward; remove its folder, or upgrade"
    )]
    Unreadable(PathBuf),
    /// Another comparison runs there.
    #[error("another comparison is running in {0:?}; wait for it, or choose another output folder")]
    InUse(PathBuf),
    /// The trials in the folder are not like those asked for.
    #[error(
        "the trials in {0:?} were run with another {1}; use the same, or choose another output folder"
    )]
    OtherConditions(PathBuf, &'static str),
    /// Trials would have to share a core.
    #[error("each trial needs a core of its own, and there are {0}; lower --jobs")]
    TooFewCores(usize),
    /// The system would not confine a trial to a core.
    #[error("cannot keep a trial to one core: {0}")]
    Affinity(nix::Error),
    /// The labeller failed on a folder.
    #[error("the labeller failed on {0:?}, with {1}")]
    Labeller(PathBuf, std::process::ExitStatus),
    /// A trial failed.
    #[error("trial {trial} failed: {reason}")]
    Trial {
        /// Its name.
        trial: String,
        /// Why.
        reason: String,
    },
}

impl Error {
    /// Whether the remedy is another command line.
    pub fn is_wrong_call(&self) -> bool {
        match self {
            Self::Fuzzer(error) => error.is_wrong_call(),
            Self::NotAComparison(_) | Self::OtherConditions(..) | Self::TooFewCores(_) => true,
            _ => false,
        }
    }

    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        |reason| Self::Io { path, reason }
    }
}
