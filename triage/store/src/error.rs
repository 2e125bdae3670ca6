use crate::FORMAT_VERSION;
use std::io;
use std::path::{Path, PathBuf};

/// Why the store could not do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no store at this path.
    #[error("there is no store at {}; run `rootward triage` or `rootward target add` first, or name one with --store", .0.display())]
    Missing(PathBuf),
    /// The path holds something else.
    #[error("{} is not a Rootward store and not an empty folder; name another with --store", .0.display())]
    NotAStore(PathBuf),
    /// A later version of Rootward wrote the store.
    #[error(
        "the store at {} has format {version}, and this Rootward reads up to format {FORMAT_VERSION}; upgrade Rootward",
        path.display()
    )]
    NewerFormat {
        /// The store's folder.
        path: PathBuf,
        /// Its format.
        version: u64,
    },
    /// One of the store's files could not be read or written.
    #[error("cannot use {}: {source}{}", path.display(), remedy(source))]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The database failed, here or in the process that holds it.
    #[error("the store's database failed: {0}")]
    Database(String),
    /// The process that holds the database cannot be reached.
    #[error("another process holds the store and does not answer ({0}); resume it or end it")]
    Unreachable(io::Error),
    /// The process that holds the database speaks another protocol.
    #[error("another version of Rootward holds the store; use that version, or end it")]
    OtherProtocol,
    /// Something in the store is not as it was written.
    #[error(
        "the store is damaged: {0}; `rootward check` says what is missing, and repairs what it can"
    )]
    Damaged(String),
    /// Records or files are missing, so it is not known which files are still needed.
    #[error("the store has lost records or files, so nothing was deleted; run `rootward check`")]
    Incomplete,
    /// Root would leave files that the store's owner cannot use.
    #[error("the store at {} belongs to user {owner}; run the command as that user", path.display())]
    OtherOwner {
        /// The store's folder.
        path: PathBuf,
        /// The owner's id.
        owner: u32,
    },
    /// No thread could be started.
    #[error("cannot start a thread for the store: {0}")]
    Thread(io::Error),
    /// A backup would replace something else.
    #[error("{} exists and is not a backup; name another file", .0.display())]
    NotABackup(PathBuf),
    /// A backup's file could not be made.
    #[error("cannot write {}: {}", .0.display(), .1.kind())]
    BackupFile(PathBuf, io::Error),
    /// A backup could not be written.
    #[error("cannot write the backup: {0}")]
    BackupWrite(io::Error),
    /// A backup cannot be restored.
    #[error("cannot restore this backup: {0}")]
    BadBackup(String),
    /// A backup would be restored over something.
    #[error("{} is not empty; name a new folder with --store", .0.display())]
    Occupied(PathBuf),
    /// There is no such target.
    #[error("there is no target named {0}; `rootward target list` shows the known ones")]
    UnknownTarget(crate::TargetName),
}

fn remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            "; a store must be writable, so fix its permissions or name another with --store"
        }
        _ if is_full(error) => "; free some space and run the command again",
        _ => "",
    }
}

pub(crate) fn is_full(error: &io::Error) -> bool {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded)
}

/// Names the file in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io {
            path: path.to_owned(),
            source,
        })
    }
}
