//! A run's own directory.

use crate::cleaner::{self, Cleanup};
use crate::{Error, Launch};
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

const PREFIX: &str = "rootward-run-";

/// Whether an entry of the folder for temporary files is some run's directory.
pub(crate) fn is_scratch_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

/// A private directory that holds the input. Its path has one length in every run, because the
/// path is on the program's stack and would otherwise move everything there.
#[derive(Debug)]
pub(crate) struct Scratch {
    root: PathBuf,
    pub(crate) home: PathBuf,
    pub(crate) input: PathBuf,
    /// Holds the files that the program asked for in `/tmp`.
    pub(crate) temporary: PathBuf,
    _cleanup: Cleanup,
}

impl Scratch {
    /// Holds the input under the name that the launch asks for.
    pub(crate) fn of(launch: &Launch, input: &[u8]) -> Result<Self, Error> {
        let mut scratch = Self::new(input, &launch.input_suffix)?;
        let Some(name) = launch.input_name.as_ref().filter(|it| it.is_relative()) else {
            return Ok(scratch);
        };
        if !(name.components()).all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::Invalid(
                "the input's name must be a relative path without `..`, such as data/app.cfg",
            ));
        }
        // By way of the root, because the name may start with the one that it has now.
        let (aside, path) = (scratch.root.join("input"), scratch.home.join(name));
        fs::rename(&scratch.input, &aside)?;
        fs::create_dir_all(path.parent().unwrap_or(&scratch.home))?;
        fs::rename(aside, &path)?;
        scratch.input = path;
        Ok(scratch)
    }

    pub(crate) fn new(input: &[u8], suffix: &str) -> Result<Self, Error> {
        if suffix.contains(['/', '\0']) || suffix.len() > 200 {
            return Err(Error::Invalid(
                "the input suffix must be a short end of a file name, such as .png",
            ));
        }
        Self::create(input, suffix).map_err(|source| Error::Scratch {
            path: cleaner::temporary_folder().to_owned(),
            source,
        })
    }

    fn create(input: &[u8], suffix: &str) -> io::Result<Self> {
        let root = tempfile::Builder::new()
            .prefix(PREFIX)
            .rand_bytes(10)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(cleaner::temporary_folder())?
            .keep();
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let home = root.join("run");
        let scratch = Self {
            _cleanup: Cleanup::new(name.into_owned()),
            input: home.join(format!("input{suffix}")),
            temporary: root.join("tmp"),
            home,
            root,
        };
        fs::create_dir(&scratch.home)?;
        fs::create_dir(&scratch.temporary)?;
        fs::write(&scratch.input, input)?;
        Ok(scratch)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }
}

/// A private directory for files that several runs share. It is removed however Rootward ends.
#[derive(Debug)]
pub struct SharedFolder(Scratch);

impl SharedFolder {
    /// Makes one in the folder for temporary files.
    pub fn new() -> Result<Self, Error> {
        Scratch::new(&[], "").map(Self)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.root()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.root).is_err() {
            unlock(&self.root);
            let _ = fs::remove_dir_all(&self.root);
        }
    }
}

/// Gives back the permissions that a program took from the directories it made.
fn unlock(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(directory) = pending.pop() {
        let _ = fs::set_permissions(&directory, Permissions::from_mode(0o700));
        let entries = fs::read_dir(&directory).into_iter().flatten().flatten();
        let directories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(directories.map(|entry| entry.path()));
    }
}
