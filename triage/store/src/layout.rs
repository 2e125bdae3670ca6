//! The store's folder: recognising one, making one, and where things are in it.

use crate::Digest;
use crate::error::{At, Error};
use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::NamedTempFile;

/// The format that this version writes, and the newest that it reads.
pub const FORMAT_VERSION: u64 = 2;

const MARKER: &str = "format";
const MARKER_TEXT: &str = "rootward store ";
const MARKER_DRAFT: &str = ".rootward-format";
const PRESENCE: &str = "users.lock";
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// Held by each process that has the store open.
pub(crate) type Presence = Flock<File>;

/// A folder known to be a store in a format that this version reads.
#[derive(Clone)]
pub(crate) struct Layout {
    root: PathBuf,
}

impl Layout {
    pub fn open(path: &Path) -> Result<Self, Error> {
        // The marker is a store's first file, so listing first cannot mistake a store that
        // another process is making for someone's folder.
        let vacant = is_vacant(path)?;
        match read_version(path)? {
            Some(version) if version > FORMAT_VERSION => Err(Error::NewerFormat {
                path: path.to_owned(),
                version,
            }),
            Some(_) => Ok(Self {
                root: path.canonicalize().at(path)?,
            }),
            None if vacant => Err(Error::Missing(path.to_owned())),
            None => Err(Error::NotAStore(path.to_owned())),
        }
    }

    pub fn create(path: &Path) -> Result<Self, Error> {
        match Self::open(path) {
            Err(Error::Missing(_)) => {}
            opened => return opened,
        }
        make_folder(&std::path::absolute(path).at(path)?)?;
        mark(path)?;
        Self::open(path)
    }

    /// Fills a missing or empty folder. It becomes a store only once `fill` has succeeded.
    pub fn assemble<T>(
        path: &Path,
        fill: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let require_vacant = || match is_vacant(path)? {
            true => Ok(()),
            false => Err(Error::Occupied(path.to_owned())),
        };
        require_vacant()?;
        let root = std::path::absolute(path).at(path)?;
        make_folder(&root)?;
        let draft = tempfile::TempDir::with_prefix_in(MARKER_DRAFT, &root).at(path)?;
        let filled = fill(&Self {
            root: draft.path().to_owned(),
        })?;
        let sync = || File::open(path).and_then(|folder| Ok(nix::unistd::syncfs(folder)?));
        sync().at(path)?;
        require_vacant()?;
        for entry in fs::read_dir(&draft).at(path)? {
            let entry = entry.at(path)?;
            fs::rename(entry.path(), root.join(entry.file_name())).at(path)?;
        }
        mark(path).map(|()| filled)
    }

    /// Brings an earlier format up to date. What format 1 holds is read as it is, so this only
    /// keeps earlier releases from meeting what they cannot read.
    pub fn upgrade(&self) -> Result<(), Error> {
        match read_version(&self.root)? {
            Some(..FORMAT_VERSION) => mark(&self.root),
            _ => Ok(()),
        }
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
        self.join("files").join(&hex[..2]).join(&hex)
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
        make_folder(&folder)?;
        Ok(folder)
    }

    /// A new file that is deleted unless it is given to [`publish`].
    pub fn draft(&self, mode: u32) -> Result<NamedTempFile, Error> {
        draft_in(&self.drafts()?, "draft", mode)
    }

    /// Deletes the drafts that killed processes left. One that resists only wastes space.
    pub fn sweep_drafts(&self) {
        for entry in fs::read_dir(self.join("tmp"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let written = entry.metadata().and_then(|metadata| metadata.modified());
            if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
                let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
            }
        }
    }
}

fn mark(path: &Path) -> Result<(), Error> {
    let mut marker = draft_in(path, MARKER_DRAFT, 0o666)?;
    writeln!(marker, "{MARKER_TEXT}{FORMAT_VERSION}").at(path)?;
    publish(marker, &path.join(MARKER))?;
    fs::write(path.join(".gitignore"), "*\n").at(path)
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

/// Makes a folder and its parents, durably.
pub(crate) fn make_folder(path: &Path) -> Result<(), Error> {
    if path.is_dir() {
        return Ok(());
    }
    if let Some(parent) = path.parent() {
        make_folder(parent)?;
    }
    match fs::create_dir(path) {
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
