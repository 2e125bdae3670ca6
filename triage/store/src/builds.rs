//! Runnable copies of builds.

use crate::error::{At, Error};
use crate::files::link;
use crate::layout::sync_parent;
use crate::{Build, Store};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

impl Store {
    /// A folder with each of the build's files under its own name, put together on first use.
    pub fn build_folder(&self, build: &Build) -> Result<PathBuf, Error> {
        let builds = self.layout.join("builds");
        let folder = builds.join(format!("{:016x}", build.id().short()));
        if folder.is_dir() {
            return Ok(folder);
        }
        let draft = self.layout.draft_folder()?;
        for file in build.files() {
            let path = draft
                .path()
                .join(file.name.path().file_name().unwrap_or_default());
            if path.exists() {
                continue;
            }
            link(&self.file_path(file.digest), &path)?;
            // Whoever may read it may run it.
            let mode = fs::metadata(&path).at(&path)?.permissions().mode();
            let runnable = fs::Permissions::from_mode(mode | (mode & 0o444) >> 2);
            fs::set_permissions(&path, runnable).at(&path)?;
            sync_parent(&path)?;
        }
        self.layout.make_folder(&builds)?;
        match fs::rename(draft.path(), &folder) {
            Err(error) if !folder.is_dir() => Err(error).at(&folder),
            _ => sync_parent(&folder).map(|()| folder),
        }
    }
}
