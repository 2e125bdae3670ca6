use crate::Event;
use std::io;

/// Why a target could not be measured.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The runner could not start it.
    #[error(transparent)]
    Start(#[from] rootward_runner::Error),
    /// It ended, or passed a limit, before it could be given an input.
    #[error("the target {0}; check that it runs by hand")]
    NotReady(String),
    /// An event cannot be counted for this target on this machine.
    #[error("cannot count {}: {reason}", event.name)]
    Uncountable {
        /// The first such event.
        event: Event,
        /// Why, and the remedy if there is one.
        reason: String,
    },
    /// The system refused something that measuring needs, or a process vanished.
    #[error("cannot measure the target: {0}")]
    System(#[from] io::Error),
}

impl From<nix::Error> for Error {
    fn from(errno: nix::Error) -> Self {
        Self::System(errno.into())
    }
}
