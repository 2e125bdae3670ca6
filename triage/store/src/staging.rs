//! Files that are written one by one and made durable together, as many uploads at once need.
//!
//! A power cut can leave a staged file torn. No record names it by then, and whoever wants the
//! same content next finds that it does not match its name.

use crate::error::{At, Error};
use crate::files::READ_ONLY;
use crate::layout::{FILES, sync_file};
use crate::{Digest, Store};
use nix::sys::statfs::{self, FsType};
use std::fs::File;
use std::io::{self, Write};

/// Syncing the whole file system costs less than syncing this many files, but also waits for
/// other programs' writes.
const MANY_FILES: usize = 6;
/// Some others, such as FUSE, may answer `syncfs` without doing anything.
const SYNCS_AS_A_WHOLE: [FsType; 4] = [
    statfs::EXT4_SUPER_MAGIC,
    statfs::XFS_SUPER_MAGIC,
    statfs::BTRFS_SUPER_MAGIC,
    statfs::OVERLAYFS_SUPER_MAGIC,
];

impl Store {
    /// Like [`Self::put_file`], but the file is durable only after [`Self::sync_files`].
    pub(crate) fn stage_file(&self, content: &[u8]) -> Result<Digest, Error> {
        let digest = Digest::of(content);
        let path = self.file_path(digest);
        if !path.exists() {
            self.layout.make_parent(&path)?;
            let mut draft = self.layout.draft(READ_ONLY)?;
            draft.as_file_mut().write_all(content).at(self.path())?;
            // It must not take the place of a copy that is durable.
            if draft.persist_noclobber(&path).is_ok() {
                return Ok(digest);
            }
        }
        self.put_file(content)
    }

    pub(crate) fn sync_files(&self, files: &[Digest]) -> Result<(), Error> {
        if files.len() >= MANY_FILES {
            let path = self.layout.join(FILES);
            let folder = File::open(&path).at(&path)?;
            let kind = statfs::fstatfs(&folder).map(|system| system.filesystem_type());
            if kind.is_ok_and(|kind| SYNCS_AS_A_WHOLE.contains(&kind)) {
                return (nix::unistd::syncfs(&folder).map_err(io::Error::from)).at(&path);
            }
        }
        (files.iter()).try_for_each(|digest| sync_file(&self.file_path(*digest)))
    }
}
