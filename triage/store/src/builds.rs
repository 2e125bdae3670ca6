//! Runnable copies of builds, and the files that were kept beside them.

use crate::error::{At, Error};
use crate::layout::{BUILDS, children, link, sync_parent};
use crate::{Build, Digest, KeptFile, Store, TargetName, key};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

impl Store {
    /// A folder with each of the build's files under its own name, put together on first use.
    pub fn build_folder(&self, build: &Build) -> Result<PathBuf, Error> {
        let files = build.files().map(|file| {
            let name = file.name.path().file_name().unwrap_or_default();
            (PathBuf::from(name), file.digest)
        });
        self.folder_of(&Vec::from_iter(files))
    }

    /// A folder with each file at its relative path. Of two with one path, the first counts.
    pub fn folder_of(&self, files: &[(PathBuf, Digest)]) -> Result<PathBuf, Error> {
        let parts = (files.iter())
            .flat_map(|(path, digest)| [path.as_os_str().as_encoded_bytes(), digest.as_ref()]);
        let builds = self.layout.join(BUILDS);
        let folder = builds.join(format!("{:016x}", Digest::of_parts(parts).short()));
        if folder.is_dir() {
            return Ok(folder);
        }
        let draft = self.layout.draft_folder()?;
        for (name, digest) in files {
            let path = draft.path().join(name);
            let stays_inside = (name.components()).all(|it| matches!(it, Component::Normal(_)));
            if !stays_inside || path.exists() || path.ancestors().any(Path::is_file) {
                continue;
            }
            self.layout.make_parent(&path)?;
            link(&self.file_path(*digest), &path)?;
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

    /// The data files and plugins that were kept for a build. Each is named from the program's folder.
    pub fn files_beside(&self, target: &TargetName, build: &Build) -> Result<Vec<KeptFile>, Error> {
        let mut files: Vec<KeptFile> = self.scan(&key::beside(target, build), None, usize::MAX)?;
        files.retain(|file| self.file_path(file.digest).is_file());
        Ok(files)
    }

    /// Adds to those, or replaces some by name. They last as long as the program's copy does.
    pub fn keep_beside(
        &self,
        target: &TargetName,
        build: &Build,
        files: &[KeptFile],
    ) -> Result<(), Error> {
        let prefix = key::beside(target, build);
        self.transact(|transaction| {
            transaction.require(target)?;
            for file in files {
                let id = Digest::of(file.name.0.as_encoded_bytes());
                transaction.put(format!("{prefix}{id}"), file);
            }
            Ok(())
        })
    }
}

/// The copies in a runnable build. Its links lead to files that are not the store's.
pub(crate) fn copies_in(build: &Path) -> Vec<PathBuf> {
    let (mut copies, mut pending) = (Vec::new(), vec![build.to_owned()]);
    while let Some(path) = pending.pop() {
        match path.symlink_metadata() {
            Ok(it) if it.is_dir() => pending.extend(children(&path)),
            Ok(it) if it.is_symlink() => {}
            _ => copies.push(path),
        }
    }
    copies
}
