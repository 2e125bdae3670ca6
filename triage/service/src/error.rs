use crate::{IdPrefix, StoreError, TargetError, TargetName};

/// Why the service could not do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The program cannot be a target.
    #[error(transparent)]
    Target(#[from] TargetError),
    /// A bug cannot be changed as was asked.
    #[error(transparent)]
    Life(#[from] crate::LifeError),
    /// The target passed its checks, yet could not be started.
    #[error("{0}")]
    Start(String),
    /// No worker thread could be started.
    #[error("cannot start a worker: {0}; lower --jobs")]
    Worker(std::io::Error),
    /// The system gave no random bytes.
    #[error("cannot read /dev/urandom: {0}")]
    Random(std::io::Error),
    /// A report could not be packed.
    #[error("cannot make the archive: {0}")]
    Archive(std::io::Error),
    /// A token has this name already.
    #[error("there is already a token named {0}; remove it first, or choose another name")]
    TokenExists(String),
    /// No token has this name.
    #[error("there is no token named {0}; `rootward token list` shows the known ones")]
    UnknownToken(String),
    /// A folder that the target is to write overlaps the store.
    #[error("--allow-write {} would open the store to the target; allow another folder, or move the store with --store", .0.display())]
    ExposesStore(std::path::PathBuf),
    /// The input would have to be written among the user's files.
    #[error("--input-name puts the input in the run's scratch folder, so it cannot go with --cwd")]
    InputNameInCwd,
    /// The name is taken.
    #[error("there is already a target named {0}; change it with `rootward target update {0}`")]
    TargetExists(TargetName),
    /// A new target was given no program.
    #[error("there is no program to run; end the command with `-- TARGET [ARG...]`")]
    NoProgram,
    /// Nothing has this id.
    #[error("no bug or crash has an id that starts with {0}; `rootward bugs NAME` lists them")]
    UnknownId(IdPrefix),
    /// Several things have this id.
    #[error("{prefix} starts several ids, such as {first} and {second}; give more digits")]
    AmbiguousId {
        /// What was asked for.
        prefix: IdPrefix,
        /// One id that it starts.
        first: String,
        /// Another.
        second: String,
    },
}

impl Error {
    /// Whether the request was wrong, and not the machine or the store.
    pub fn is_wrong_call(&self) -> bool {
        use StoreError::{Missing, NotABackup, NotAStore, Occupied, UnknownTarget};
        match self {
            Self::Store(error) => matches!(
                error,
                Missing(_) | NotABackup(_) | NotAStore(_) | Occupied(_) | UnknownTarget(_)
            ),
            Self::Life(error) => !matches!(error, crate::LifeError::NotRepeatable(_)),
            Self::Start(_) | Self::Worker(_) | Self::Random(_) | Self::Archive(_) => false,
            _ => true,
        }
    }

    pub(crate) fn start(error: rootward_runner::Error) -> Self {
        Self::Start(error.to_string())
    }
}
