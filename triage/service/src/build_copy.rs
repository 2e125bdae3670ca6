//! The store's copy of a build, laid out with the files that were beside it.

use crate::Error;
use crate::read::is_packaged;
use crate::setup::{paths_in_argument, paths_in_variable};
use rootward_runner::INSTALLED_PARTS;
use rootward_store::{Build, OsText, Setup, Store, TargetName};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, iter};

pub(crate) fn named_paths(setup: &Setup) -> impl Iterator<Item = PathBuf> {
    let args = setup.args.iter().map(|it| (it, paths_in_argument(&it.0)));
    let values = (setup.options.env.iter()).map(|(_, it)| (it, paths_in_variable(&it.0)));
    args.chain(values).flat_map(|(OsText(word), ranges)| {
        ranges
            .into_iter()
            .map(|range| OsStr::from_bytes(&word.as_bytes()[range]).into())
    })
}

/// The folder in which a build's program finds itself.
pub(crate) fn home_of(build: &Build) -> PathBuf {
    let program = real(build.program.path.path());
    real(program.parent().unwrap_or(&program))
}

/// The folders in which a program in `home` has its files.
pub(crate) fn surroundings(home: &Path) -> impl Iterator<Item = PathBuf> {
    iter::once(home.to_owned()).chain(INSTALLED_PARTS.map(|it| home.with_file_name(it)))
}

pub(crate) fn place_of(name: &Path, folder: &Path) -> PathBuf {
    match name.strip_prefix("..") {
        Ok(rest) => folder.with_file_name(rest),
        Err(_) => folder.join(name),
    }
}

/// Links what the tree lacks of an original. Whatever fails shows later, as a file that is not found.
pub(crate) fn link_missing(tree: &Path, original: &Path, store: &Path) {
    let path = tree.join(relative(original));
    // Nothing must be made through a link, where it would land among the user's files.
    let is_linked = (path.ancestors().take_while(|it| *it != tree)).any(Path::is_symlink);
    if is_linked || original.starts_with(store) || !original.exists() {
        return;
    }
    if path.is_dir() {
        for entry in fs::read_dir(original).into_iter().flatten().flatten() {
            link_missing(tree, &entry.path(), store);
        }
    } else if let Some(folder) = path.parent() {
        let _ = fs::create_dir_all(folder).and_then(|()| symlink(original, &path));
    }
}

pub(crate) fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

/// Without links or `..`, as far as it exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    let by_name = || {
        path.components().fold(PathBuf::new(), |mut done, part| {
            match part {
                std::path::Component::ParentDir => drop(done.pop()),
                part => done.push(part),
            }
            done
        })
    };
    path.canonicalize().unwrap_or_else(|_| by_name())
}

/// Makes a build's copy, and gives its tree and the folder of its program.
pub fn copy_of(
    store: &Store,
    target: &TargetName,
    setup: &Setup,
    build: &Build,
) -> Result<(PathBuf, PathBuf), Error> {
    let home = home_of(build);
    let mirrored = relative(&home);
    let own = (build.files()).map(|it| {
        let name = it.name.path().file_name().unwrap_or_default();
        (mirrored.join(name), it.digest)
    });
    let kept = store.files_beside(target, build)?;
    let kept = (kept.iter()).map(|it| (place_of(it.name.path(), mirrored), it.digest));
    let tree = store.folder_of(&Vec::from_iter(own.chain(kept)))?;
    if !is_packaged(&home) {
        let options = &setup.options;
        let named = (options.allow_read.iter().chain(&options.cwd)).map(|it| it.path().to_owned());
        for original in surroundings(&home).chain(named) {
            link_missing(&tree, &original, store.path());
        }
    }
    let folder = tree.join(mirrored);
    Ok((tree, folder))
}
