//! Backing up, restoring, checking and compacting the store.

use crate::{BackedUp, Checked, Compacted, Contents, Error, Loss, Upkeep};
use rootward_store::Store;
use std::io::{Read, Write};
use std::path::Path;

impl Upkeep<'_> {
    /// Writes the whole store as it is at one moment.
    pub fn back_up(&self, out: impl Write) -> Result<BackedUp, Error> {
        Ok(self.store.back_up(out)?)
    }

    /// Reads all of the store, repairs what it can, and says what is missing.
    pub fn check(&self) -> Result<Checked, Error> {
        Ok(self.store.check()?)
    }

    /// Gives up what a check has found missing.
    pub fn accept_loss(&self, checked: &Checked) -> Result<(), Error> {
        Ok(self.store.accept_loss(checked)?)
    }

    /// The losses of records that have not been accepted.
    pub fn losses(&self) -> Result<Vec<Loss>, Error> {
        Ok(self.store.losses()?)
    }

    /// The file whose user and group own the store at `path`, if there is a store.
    pub fn ownership(path: &Path) -> Option<std::fs::Metadata> {
        Store::ownership(path)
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
