//! Backing up, restoring and compacting the store.

use crate::{Compacted, Contents, Error, Service};
use rootward_store::Store;
use std::io::{Read, Write};
use std::path::Path;

impl Service {
    /// Writes the whole store as it is at one moment.
    pub fn back_up(&self, out: impl Write) -> Result<Contents, Error> {
        Ok(self.store.back_up(out)?)
    }

    /// Whether what `file` holds starts as a backup does.
    pub fn is_backup(file: impl Read) -> bool {
        Store::is_backup(file)
    }

    /// Makes a store from a backup, in a missing or empty folder.
    pub fn restore(path: &Path, backup: impl Read) -> Result<Contents, Error> {
        Ok(Store::restore(path, backup)?)
    }

    /// Gives back the space of what nothing needs any more.
    pub fn compact(path: &Path) -> Result<Compacted, Error> {
        Ok(Store::compact(path)?)
    }
}
