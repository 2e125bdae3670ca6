//! Recognising a store's folder, and making one.

use crate::error::{At, Error};
use crate::layout::{FILES, Layout, MARKER, MARKER_DRAFT, OWNER, make_folder, read_version};
use crate::{FORMAT_VERSION, kv};
use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

const RESTORE_DRAFT: &str = ".rootward-format-restore";
const RESTORED_FOLDERS: [&str; 2] = [FILES, kv::INDEX];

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
        let is_private = first_file(path).is_none_or(|file| file.mode() & 0o077 == 0);
        Ok(Self::new(path.canonicalize().at(path)?, is_private))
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
        Ok(Self::new(root, true))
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
        let draft = Self::new(store.join(RESTORE_DRAFT), true);
        if is_interrupted() {
            for name in RESTORED_FOLDERS {
                let _ = fs::remove_dir_all(store.join(name));
            }
        }
        let _ = fs::remove_dir_all(draft.root());
        draft.make_folder(draft.root())?;
        let filled = fill(&draft).and_then(|filled| {
            let synced = nix::unistd::syncfs(folder.as_deref().unwrap_or_else(|folder| folder));
            synced.map_err(std::io::Error::from).at(path)?;
            is_vacant(path)?.then_some(filled).ok_or_else(occupied)
        });
        let filled = filled.inspect_err(|_| drop(fs::remove_dir_all(draft.root())))?;
        // The journal makes the folder a store, so it goes last.
        for name in RESTORED_FOLDERS.into_iter().chain([kv::JOURNAL]) {
            if draft.join(name).exists() {
                fs::rename(draft.join(name), store.join(name)).at(path)?;
            }
        }
        store.mark()?;
        fs::remove_dir_all(draft.root()).at(path).map(|()| filled)
    }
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
