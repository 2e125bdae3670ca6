//! Where things are in the store's folder, and how they are written there.

use crate::error::{At, Error};
use crate::{Digest, FORMAT_VERSION};
use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::{NamedTempFile, TempDir};

/// The folder for what damage leaves. Nothing ever deletes from it.
pub(crate) const DAMAGED: &str = "damaged";
/// Where files are written before they are renamed into place.
pub(crate) const DRAFTS: &str = "tmp";
pub(crate) const FILES: &str = "files";
pub(crate) const BUILDS: &str = "builds";
pub(crate) const INPUTS: &str = "inputs";
pub(crate) const TRACES: &str = "traces";

pub(crate) const OWNER: u32 = 0o700;
pub(crate) const MARKER: &str = "format";
const MARKER_TEXT: &str = "rootward store ";
pub(crate) const MARKER_DRAFT: &str = ".rootward-format";
const PRESENCE: &str = "users.lock";
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// Held by each process that has the store open.
pub(crate) type Presence = Flock<File>;

/// A folder known to be a store in a format that this version reads.
#[derive(Clone)]
pub(crate) struct Layout {
    root: PathBuf,
    /// Whether new files are for the owner alone. If not, the umask decides.
    is_private: bool,
}

impl Layout {
    pub fn new(root: PathBuf, is_private: bool) -> Self {
        Self { root, is_private }
    }

    /// Marks the store with this format, which keeps earlier releases from changing its index
    /// behind the journal's back.
    pub fn upgrade(&self) -> Result<(), Error> {
        if read_version(&self.root)? == Some(FORMAT_VERSION) {
            return Ok(());
        }
        // Whoever cannot write to a store cannot use it, and so has no need to read it.
        let mode = self.root.metadata().at(&self.root)?.mode();
        let unable = [(0o020, 0o070), (0o002, 0o007)]
            .into_iter()
            .filter(|(write, _)| mode & write == 0);
        let closed = unable.fold(mode, |mode, (_, all)| mode & !all);
        let _ = fs::set_permissions(&self.root, fs::Permissions::from_mode(closed));
        self.mark()
    }

    pub fn mark(&self) -> Result<(), Error> {
        let path = &self.root;
        let mut marker = draft_in(path, MARKER_DRAFT, self.mode(0o666))?;
        writeln!(marker.as_file_mut(), "{MARKER_TEXT}{FORMAT_VERSION}").at(path)?;
        publish(marker, &path.join(MARKER))?;
        fs::write(path.join(".gitignore"), "*\n").at(path)
    }

    /// What a new file or folder gets of this mode.
    pub fn mode(&self, mode: u32) -> u32 {
        if self.is_private { mode & OWNER } else { mode }
    }

    /// Makes a folder and its parents, durably.
    pub fn make_folder(&self, path: &Path) -> Result<(), Error> {
        make_folder(path, self.mode(0o777))
    }

    pub fn make_parent(&self, path: &Path) -> Result<(), Error> {
        (path.parent()).map_or(Ok(()), |folder| self.make_folder(folder))
    }

    /// Waits while a process compacts the store alone.
    pub fn attend(&self) -> Result<Presence, Error> {
        let path = self.join(PRESENCE);
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path);
        let lock = Flock::lock(file.at(&path)?, FlockArg::LockShared);
        lock.map_err(|(_, errno)| std::io::Error::from(errno))
            .at(&path)
    }

    /// Keeps other processes out if none is here. Also says whether one is.
    pub fn attend_alone(&self) -> Result<(Presence, bool), Error> {
        match self.try_lock(PRESENCE)? {
            Some(alone) => Ok((alone, false)),
            None => Ok((self.attend()?, true)),
        }
    }

    pub fn file_path(&self, digest: Digest) -> PathBuf {
        let hex = digest.to_string();
        self.join(FILES).join(&hex[..2]).join(&hex)
    }

    pub fn free_bytes(&self) -> Option<u64> {
        let disk = nix::sys::statvfs::statvfs(&self.root).ok()?;
        // Some file systems report no size at all.
        (disk.blocks() > 0).then(|| disk.blocks_available().saturating_mul(disk.fragment_size()))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    /// Locks the file of this name, unless another process has.
    pub fn try_lock(&self, name: &str) -> Result<Option<Flock<File>>, Error> {
        let path = self.join(name);
        let file = File::options().append(true).create(true).open(&path);
        match Flock::lock(file.at(&path)?, FlockArg::LockExclusiveNonblock) {
            Ok(lock) => Ok(Some(lock)),
            Err((_, Errno::EWOULDBLOCK)) => Ok(None),
            Err((_, errno)) => Err(std::io::Error::from(errno)).at(&path),
        }
    }

    pub fn drafts(&self) -> Result<PathBuf, Error> {
        let folder = self.join(DRAFTS);
        self.make_folder(&folder)?;
        Ok(folder)
    }

    /// A new file that is deleted unless it is given to [`publish`].
    pub fn draft(&self, mode: u32) -> Result<NamedTempFile, Error> {
        draft_in(&self.drafts()?, "draft", self.mode(mode))
    }

    /// A new folder that is deleted unless it is renamed.
    pub fn draft_folder(&self) -> Result<TempDir, Error> {
        let drafts = self.drafts()?;
        tempfile::tempdir_in(&drafts).at(&drafts)
    }

    /// Deletes the drafts that killed processes left. One that resists only wastes space.
    pub fn sweep_drafts(&self) {
        for draft in children(&self.join(DRAFTS)) {
            let written = draft.symlink_metadata().and_then(|it| it.modified());
            if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
                remove_draft(&draft);
            }
        }
    }
}

pub(crate) fn remove_draft(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

pub(crate) fn read_version(root: &Path) -> Result<Option<u64>, Error> {
    let path = root.join(MARKER);
    if !path.is_file() {
        return Ok(None);
    }
    let mut text = Vec::new();
    let marker = File::open(&path).at(&path)?;
    marker.take(64).read_to_end(&mut text).at(&path)?;
    Ok(String::from_utf8_lossy(&text)
        .lines()
        .next()
        .and_then(|line| line.strip_prefix(MARKER_TEXT)?.parse().ok()))
}

fn draft_in(folder: &Path, prefix: &str, mode: u32) -> Result<NamedTempFile, Error> {
    tempfile::Builder::new()
        .prefix(prefix)
        .permissions(fs::Permissions::from_mode(mode))
        .tempfile_in(folder)
        .at(folder)
}

/// Renames a draft into place, durably.
pub(crate) fn publish(draft: NamedTempFile, path: &Path) -> Result<(), Error> {
    draft.as_file().sync_all().at(path)?;
    draft
        .persist(path)
        .map_err(|failed| failed.error)
        .at(path)?;
    sync_parent(path)
}

pub(crate) fn make_folder(path: &Path, mode: u32) -> Result<(), Error> {
    if path.is_dir() {
        return Ok(());
    }
    if let Some(parent) = path.parent() {
        make_folder(parent, mode)?;
    }
    match fs::DirBuilder::new().mode(mode).create(path) {
        Err(error) if !path.is_dir() => Err(error).at(path),
        _ => sync_parent(path),
    }
}

/// Makes a file durable, with its name.
pub(crate) fn sync_file(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|file| file.sync_all()).at(path)?;
    sync_parent(path)
}

pub(crate) fn sync_parent(path: &Path) -> Result<(), Error> {
    let parent = path.parent().unwrap_or(path);
    match File::open(parent) {
        // A folder can be writable yet not readable, and then cannot be synced.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        opened => opened.and_then(|folder| folder.sync_all()).at(parent),
    }
}

/// A folder that cannot be listed has none.
pub(crate) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// Gives a file a second name, or copies it where the file system has no hard links.
pub(crate) fn link(from: &Path, to: &Path) -> Result<(), Error> {
    fs::hard_link(from, to)
        .or_else(|_| fs::copy(from, to).and_then(|_| File::open(to)?.sync_all()))
        .at(to)
}
