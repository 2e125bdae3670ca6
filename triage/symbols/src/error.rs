//! Why a file cannot be read as a build.

use std::io;
use std::path::PathBuf;

/// Why a file is no build that can be triaged.
#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    /// It is missing, or cannot be opened.
    #[error("cannot read {path:?}: {source}; check the path and its permissions")]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// It is a script, a folder or some other kind of file.
    #[error("{path:?} is not an ELF program; give the path of the compiled Linux executable")]
    NotElf {
        /// The file.
        path: PathBuf,
    },
    /// It is an object file or a core dump.
    #[error("{path:?} is an object file or a core dump; give the path of the linked executable")]
    NotLinked {
        /// The file.
        path: PathBuf,
    },
    /// It is for another processor.
    #[error("{path:?} is built for {architecture}; rebuild it for x86-64")]
    WrongArchitecture {
        /// The file.
        path: PathBuf,
        /// The processor that it is for.
        architecture: String,
    },
    /// Its headers are cut short or make no sense.
    #[error("{path:?} is damaged ({reason}); rebuild it or copy it again")]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
}
