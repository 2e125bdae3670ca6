//! Why a fuzzer did not start, or did not go on.

use std::io;
use std::path::{Path, PathBuf};

/// Why a fuzzer did not start, or did not go on. Each message gives the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// afl-fuzz was not found.
    #[error(
        "cannot find {0:?}; install AFL++ (on Debian or Ubuntu: apt install afl++) or add its folder to PATH"
    )]
    NoFuzzer(PathBuf),
    /// The program to fuzz was not found.
    #[error(
        "cannot run {0:?}; give the path of the instrumented program, such as ./program, and check its permissions"
    )]
    NoTarget(PathBuf),
    /// There is nothing to start from.
    #[error(
        "there are no seeds in {0:?}; name a folder with at least one input that is not empty and does not crash"
    )]
    NoSeeds(PathBuf),
    /// One of the fuzzer's own options cannot be passed on.
    #[error("the fuzzer's option {option} cannot be used: {remedy}")]
    Option {
        /// As given.
        option: String,
        /// Why not, and what to do.
        remedy: &'static str,
    },
    /// Another fuzzer works there.
    #[error("another fuzzer is at work in {0:?}; stop it, or choose another output folder")]
    OutputInUse(PathBuf),
    /// The output folder has files of the user's, which would then pass for a fuzzer's notes.
    #[error("{0:?} holds other files; give the fuzzer an output folder of its own")]
    OutputHasFiles(PathBuf),
    /// AFL++ would take the hook's path for several.
    #[error(
        "AFL++ cannot load a library from {0:?}, because the path has a comma, colon or semicolon; use a folder without them"
    )]
    UnloadablePath(PathBuf),
    /// A folder could not be written to.
    #[error(
        "cannot write in {path:?}: {reason}; check the folder's permissions and the free space"
    )]
    Unwritable {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        reason: io::Error,
    },
    /// The system would not start or watch a process.
    #[error("cannot run the fuzzer: {0}")]
    Spawn(io::Error),
    /// The fuzzer gave up.
    #[error("{fuzzer} stopped: {said}; {remedy} (its output is in {log:?})")]
    Stopped {
        /// Which fuzzer.
        fuzzer: &'static str,
        /// Its reason, without control characters.
        said: String,
        /// What to do.
        remedy: &'static str,
        /// All that it printed.
        log: PathBuf,
    },
}

impl StartError {
    /// Whether the user's command line is at fault, rather than the machine.
    pub fn is_wrong_call(&self) -> bool {
        matches!(
            self,
            Self::NoTarget(_) | Self::NoSeeds(_) | Self::OutputHasFiles(_) | Self::Option { .. }
        )
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        |reason| Self::Unwritable { path, reason }
    }
}
