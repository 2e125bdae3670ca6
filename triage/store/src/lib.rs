//! Targets, crashes and bugs on disk. `docs/internals/store-format.md` describes the format.
//!
//! Records live in a journal that sled indexes, and everything large in files named by their content. A method that
//! writes returns only once the write is durable. Any number of processes may open one store.

mod advances;
mod backup;
mod backup_file;
mod builds;
mod check;
mod collections;
mod compact;
mod crashes;
mod dates;
mod error;
mod files;
mod fuzzing;
mod ids;
mod key;
mod kv;
mod layout;
mod lives;
mod loss;
mod membership;
mod mend;
mod mentions;
mod needs;
mod opening;
mod pages;
mod queue;
mod records;
mod staging;
mod targets;
mod text;
mod tokens;
mod traces;
mod transaction;

pub use advances::Advance;
pub use backup::{BackedUp, Contents};
pub use backup_file::BackupFile;
pub use check::Checked;
pub use collections::Collection;
pub use compact::Compacted;
pub use dates::Dates;
pub use error::Error;
pub use fuzzing::{Fuzzing, Settings};
pub use ids::{BugId, CrashId, Digest, IdPrefix, TargetName};
pub use lives::{Change, Event, Life, Pin, Revision, State};
pub use loss::{Loss, MissingFile, Repair, Role};
pub use pages::{CrashLabel, CrashList, CrashPage};
pub use queue::{Arrival, Duty};
pub use records::Ticket;
pub use records::{
    Build, CleanFile, Crash, Group, KeptFile, Past, Report, RunOptions, Setup, SourceMap, Standing,
    Target, Traits, UsedFile,
};
pub use text::{OsText, with_ending};
pub use tokens::{Scope, Token};

use error::At;
use layout::Layout;
use std::io::Write;
use std::path::Path;

/// The time as records hold it, in seconds since 1970.
pub fn now() -> u64 {
    (std::time::UNIX_EPOCH.elapsed()).map_or(0, |time| time.as_secs())
}

/// An open store. It can be shared between threads.
pub struct Store {
    layout: Layout,
    kv: kv::Shared,
    /// Tells [`Self::compact`] that the store is in use.
    _presence: Option<layout::Presence>,
}

impl Store {
    /// Opens the store at `path`, making one if the folder is missing or empty.
    pub fn create(path: &Path) -> Result<Self, Error> {
        Self::connect(Layout::create(path)?)
    }

    /// Opens the store at `path`, or fails with [`Error::Missing`] and makes nothing.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::connect(Layout::open(path)?)
    }

    fn connect(layout: Layout) -> Result<Self, Error> {
        let _presence = Some(layout.attend()?);
        let kv = kv::Shared::open(layout.clone())?;
        let store = Self {
            layout,
            kv,
            _presence,
        };
        // A store on a full disk must still open.
        if let Err(error) = store.update_access() {
            tracing::debug!(%error, "cannot note whether the store has tokens");
        }
        store.warn_of_losses().map(|()| store)
    }

    /// The file whose user and group own the store at `path`, if there is a store.
    pub fn ownership(path: &Path) -> Option<std::fs::Metadata> {
        opening::first_file(path)
    }

    /// How many bytes the store's disk has free, if it says.
    pub fn free_bytes(&self) -> Option<u64> {
        self.layout.free_bytes()
    }

    /// Fails while the store cannot take a write.
    pub fn try_writing(&self) -> Result<(), Error> {
        // A file system may keep a smaller file in its own tables.
        let block = [0; 4096];
        let mut draft = self.layout.draft(0o600)?;
        draft.as_file_mut().write_all(&block).at(self.path())?;
        self.kv.try_writing()
    }

    /// The store's folder, as an absolute path.
    pub fn path(&self) -> &Path {
        self.layout.root()
    }
}

/// The format that this version writes, and the newest that it reads.
pub const FORMAT_VERSION: u64 = 2;
