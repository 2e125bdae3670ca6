//! The file that a backup goes to. It has no name until it is finished, so however the process
//! ends, no draft stays and an earlier backup is unharmed.

use crate::layout::sync_parent;
use crate::{BackedUp, Error, Store, with_ending};
use nix::fcntl::{AT_FDCWD, AtFlags, Flock, FlockArg, OFlag};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{self, Path, PathBuf};

const OWNER_ONLY: u32 = 0o600;

/// A backup that is being written.
pub struct BackupFile {
    path: PathBuf,
    file: File,
    /// Held if the file system has no nameless files, so that the draft has a name from the start.
    named: Option<Flock<File>>,
}

impl BackupFile {
    /// Fails unless `path` is free, empty or an earlier backup.
    pub fn create(path: &Path) -> Result<Self, Error> {
        let is_backup = || File::open(path).is_ok_and(Store::is_backup);
        if (path.metadata()).is_ok_and(|it| !it.is_file() || it.len() > 0 && !is_backup()) {
            return Err(Error::NotABackup(path.to_owned()));
        }
        Self::open(path).map_err(|error| Error::BackupFile(path.to_owned(), error))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let absolute = path::absolute(path)?;
        let mut options = File::options();
        options.write(true).mode(OWNER_ONLY);
        let folder = absolute.parent().unwrap_or(&absolute);
        let nameless = options.custom_flags(OFlag::O_TMPFILE.bits()).open(folder);
        let (file, named) = match nameless {
            Ok(file) => (file, None),
            Err(_) => {
                remove_abandoned(&draft_of(path))?;
                let file = (options.custom_flags(0).create_new(true)).open(draft_of(path))?;
                let named = lock(file.try_clone()?)?;
                (file, Some(named))
            }
        };
        let path = path.to_owned();
        Ok(Self { path, file, named })
    }

    /// Where to write the backup.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Names the backup, and returns the name. One that lacks something goes beside an earlier
    /// backup and not in its place, for that may have what this one lacks.
    pub fn finish(mut self, done: &BackedUp) -> Result<PathBuf, Error> {
        let has_earlier = self.path.metadata().is_ok_and(|it| it.len() > 0);
        let path = match has_earlier && !done.is_whole() {
            true => with_ending(&self.path, ".incomplete"),
            false => self.path.clone(),
        };
        (self.name(&path)).map_err(|error| Error::BackupFile(path.clone(), error))?;
        path::absolute(&path).map_or(Ok(()), |path| sync_parent(&path))?;
        Ok(path)
    }

    fn name(&mut self, path: &Path) -> io::Result<()> {
        self.file.sync_all()?;
        let draft = draft_of(&self.path);
        if self.named.is_none() {
            let own = format!("/proc/self/fd/{}", self.file.as_raw_fd());
            let follow = AtFlags::AT_SYMLINK_FOLLOW;
            let link =
                |to: &Path| nix::unistd::linkat(AT_FDCWD, own.as_str(), AT_FDCWD, to, follow);
            remove_abandoned(&draft)?;
            if link(path).is_ok() {
                return Ok(());
            }
            // A link cannot replace a file, so for an instant the draft has a name.
            let held = lock(self.file.try_clone()?)?;
            link(&draft)?;
            self.named = Some(held);
        }
        fs::rename(draft, path).map(|()| self.named = None)
    }
}

impl Drop for BackupFile {
    fn drop(&mut self) {
        if self.named.is_some() {
            let _ = fs::remove_file(draft_of(&self.path));
        }
    }
}

/// Always the same, so that the next backup finds one that was left.
fn draft_of(path: &Path) -> PathBuf {
    with_ending(path, ".rootward-draft")
}

/// Fails if another backup is writing it.
fn remove_abandoned(draft: &Path) -> io::Result<()> {
    match File::options().write(true).open(draft) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        opened => lock(opened?).and_then(|_held| fs::remove_file(draft)),
    }
}

fn lock(file: File) -> io::Result<Flock<File>> {
    Flock::lock(file, FlockArg::LockExclusiveNonblock).map_err(|_| ErrorKind::ResourceBusy.into())
}
