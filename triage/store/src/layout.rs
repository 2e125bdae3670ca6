//! The store's folder: recognising one, making one, and where things are in it.

use crate::FORMAT_VERSION;
use crate::error::{At, Error};
use crate::{Digest, kv};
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
pub(crate) const FILES: &str = "files";
pub(crate) const BUILDS: &str = "builds";
pub(crate) const INPUTS: &str = "inputs";
pub(crate) const TRACES: &str = "traces";

const OWNER: u32 = 0o700;
const MARKER: &str = "format";
const MARKER_TEXT: &str = "rootward store ";
const MARKER_DRAFT: &str = ".rootward-format";
const RESTORE_DRAFT: &str = ".rootward-format-restore";
const RESTORED_FOLDERS: [&str; 2] = [FILES, kv::INDEX];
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
    pub fn open(path: &Path) -> Result<Self, Error> {
        // The marker is a store's first file, so listing first cannot mistake a store that
        // another process is making for someone's folder.
        let vacant = is_vacant(path)?;
        match read_version(path)? {
            Some(version) if version > FORMAT_VERSION => {
                let path = path.to_owned();
                return Err(Error::NewerFormat { path, version });
            }
            Some(_) => {}
            None if vacant => return Err(Error::Missing(path.to_owned())),
            // Only the marker is damaged.
            None if kv::has_journal(path) => {}
            None => return Err(Error::NotAStore(path.to_owned())),
        }
        if let Some(owner) = first_file(path).filter(|owner| owner.uid() != 0)
            && nix::unistd::geteuid().is_root()
        {
            let (path, owner) = (path.to_owned(), owner.uid());
            return Err(Error::OtherOwner { path, owner });
        }
        Ok(Self {
            root: path.canonicalize().at(path)?,
            is_private: first_file(path).is_none_or(|file| file.mode() & 0o077 == 0),
        })
    }

    pub fn create(path: &Path) -> Result<Self, Error> {
        match Self::open(path) {
            Err(Error::Missing(_)) => {}
            opened => return opened,
        }
        Self::found(path)?.mark()?;
        Self::open(path)
    }

    /// Makes the folder if it is missing, and closes it to other users.
    fn found(path: &Path) -> Result<Self, Error> {
        let root = std::path::absolute(path).at(path)?;
        (root.parent().map(|parent| make_folder(parent, 0o777))).transpose()?;
        make_folder(&root, OWNER)?;
        // This fails on another user's folder. What is put in it is closed in any case.
        let _ = fs::set_permissions(&root, fs::Permissions::from_mode(OWNER));
        Ok(Self {
            root,
            is_private: true,
        })
    }

    /// Fills a missing or empty folder. It becomes a store only once `fill` has succeeded.
    pub fn assemble<T>(
        path: &Path,
        fill: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let occupied = || Error::Occupied(path.to_owned());
        let is_interrupted =
            || path.join(RESTORE_DRAFT).join(kv::JOURNAL).exists() && first_file(path).is_none();
        if !is_interrupted() && !is_vacant(path)? {
            return Err(occupied());
        }
        let store = Self::found(path)?;
        let folder = File::open(path).at(path)?;
        // Where folders cannot be locked, only a second restore at the same time goes unnoticed.
        let folder = match Flock::lock(folder, FlockArg::LockExclusiveNonblock) {
            Err((_, Errno::EWOULDBLOCK)) => return Err(occupied()),
            locked => locked.map_err(|(folder, _)| folder),
        };
        let draft = Self {
            root: store.join(RESTORE_DRAFT),
            is_private: true,
        };
        if is_interrupted() {
            for name in RESTORED_FOLDERS {
                let _ = fs::remove_dir_all(store.join(name));
            }
        }
        let _ = fs::remove_dir_all(&draft.root);
        draft.make_folder(&draft.root)?;
        let filled = fill(&draft).and_then(|filled| {
            let synced = nix::unistd::syncfs(folder.as_deref().unwrap_or_else(|folder| folder));
            synced.map_err(std::io::Error::from).at(path)?;
            is_vacant(path)?.then_some(filled).ok_or_else(occupied)
        });
        let filled = filled.inspect_err(|_| drop(fs::remove_dir_all(&draft.root)))?;
        // The journal makes the folder a store, so it goes last.
        for name in RESTORED_FOLDERS.into_iter().chain([kv::JOURNAL]) {
            if draft.join(name).exists() {
                fs::rename(draft.join(name), store.join(name)).at(path)?;
            }
        }
        store.mark()?;
        fs::remove_dir_all(&draft.root).at(path).map(|()| filled)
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

    fn mark(&self) -> Result<(), Error> {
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

    /// Where files are written before they are renamed into place.
    pub fn drafts(&self) -> Result<PathBuf, Error> {
        let folder = self.join("tmp");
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
        for draft in children(&self.join("tmp")) {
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

/// The file whose owner and mode are the store's.
pub(crate) fn first_file(path: &Path) -> Option<fs::Metadata> {
    let mut files = [MARKER, kv::JOURNAL].into_iter();
    files.find_map(|name| path.join(name).metadata().ok())
}

fn is_vacant(path: &Path) -> Result<bool, Error> {
    match fs::read_dir(path) {
        Ok(entries) => Ok(entries.flatten().all(|entry| {
            let name = entry.file_name();
            name == "lost+found" || name.as_encoded_bytes().starts_with(MARKER_DRAFT.as_bytes())
        })),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(false),
        Err(error) => Err(error).at(path),
    }
}

fn read_version(root: &Path) -> Result<Option<u64>, Error> {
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

fn make_folder(path: &Path, mode: u32) -> Result<(), Error> {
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
