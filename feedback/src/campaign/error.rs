use rootward_service::{Refusal, StoreError};
use std::io;
use std::path::PathBuf;

/// Why a campaign cannot be run, read or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The target is unknown, or the store failed.
    #[error(transparent)]
    Service(#[from] rootward_service::Error),
    /// The queue takes no more for now.
    #[error("new crashes wait in the fuzzer's folder, because {0}")]
    Refused(#[from] Refusal),
    /// A model could not be read or stored.
    #[error(transparent)]
    Model(#[from] crate::training::Error),
    /// A file or folder could not be used.
    #[error("cannot use {0:?}: {1}; check its permissions and the free space")]
    Unusable(PathBuf, io::Error),
    /// The system refused a thread.
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    /// Another process has the campaign.
    #[error("another Rootward steers the fuzzer in {0:?}; stop it, or choose another folder")]
    Taken(PathBuf),
    /// A later release wrote its records.
    #[error("a newer Rootward ran campaign {0}; use that one, or another output folder")]
    Newer(String),
    /// No campaign has this id.
    #[error("no campaign has an id that starts with {0:?}")]
    UnknownCampaign(String),
    /// Several have.
    #[error("{0:?} starts the ids of several campaigns; give more digits")]
    AmbiguousCampaign(String),
    /// It has no other event set to go to just now.
    #[error("{0}")]
    CannotSwitch(String),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Service(error.into())
    }
}
