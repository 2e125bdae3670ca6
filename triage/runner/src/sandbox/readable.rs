//! Everything but what is hidden, as a list of paths.
//!
//! A target may need any file, as a wrapper script may start any program. Landlock can only allow,
//! so each folder on the way to a hidden one is replaced by its other entries.

use crate::{Launch, guardian, scratch};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Disks can be read through `/dev`, and terminals typed into.
const SYSTEM_SECRETS: [&str; 3] = ["/dev", "/run/secrets", "/run/credentials"];
const HOME_SECRETS: [&str; 12] = [
    ".aws",
    ".azure",
    ".cargo/credentials.toml",
    ".config/gcloud",
    ".config/gh",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".password-store",
    ".ssh",
];
/// A rule for each entry of a larger folder would slow every run.
const CROWDED: usize = 1000;

/// `hidden` holds paths without links.
pub fn paths(launch: &Launch, mut hidden: Vec<PathBuf>) -> Vec<PathBuf> {
    let home = env::var_os("HOME").map(PathBuf::from);
    let in_home = home
        .iter()
        .flat_map(|home| HOME_SECRETS.map(|it| home.join(it)));
    let secrets = in_home.chain(SYSTEM_SECRETS.map(PathBuf::from));
    let present = secrets.filter(|path| path.exists());
    hidden.extend(present.filter_map(|path| path.canonicalize().ok()));
    let temporary = guardian::temporary_folder().canonicalize().ok();

    // What `/dev/shm` holds is as ordinary as what `/tmp` does.
    let mut pending = vec![PathBuf::from("/"), PathBuf::from("/dev/shm")];
    let mut paths = Vec::new();
    while let Some(path) = pending.pop() {
        let is_scratch = path.parent() == temporary.as_deref()
            && path.file_name().is_some_and(scratch::is_scratch_name);
        if is_scratch || hidden.contains(&path) {
            continue;
        }
        match hidden
            .iter()
            .chain(&temporary)
            .any(|it| it.starts_with(&path))
        {
            true => pending.extend(entries(&path).unwrap_or_else(|| named_entries(&path, launch))),
            false => paths.push(path),
        }
    }
    paths
}

/// None if the folder is crowded or cannot be listed. A link needs no rule of its own.
fn entries(folder: &Path) -> Option<Vec<PathBuf>> {
    let all: Vec<_> = fs::read_dir(folder)
        .ok()?
        .take(CROWDED + 1)
        .flatten()
        .collect();
    let real = all
        .iter()
        .filter(|it| it.file_type().is_ok_and(|kind| !kind.is_symlink()));
    (all.len() <= CROWDED).then(|| real.map(fs::DirEntry::path).collect())
}

/// The entries of a folder that lead to the paths in a launch.
fn named_entries(folder: &Path, launch: &Launch) -> Vec<PathBuf> {
    let words = launch.args.iter().chain(launch.env.values());
    let parts = words.flat_map(|word| word.as_bytes().split(|byte| b":=,".contains(byte)));
    let cwd = launch.cwd.as_deref().unwrap_or(Path::new("/"));
    let named = parts.map(|part| cwd.join(OsStr::from_bytes(part)));
    let given = [&launch.program].into_iter().chain(&launch.cwd);
    let entries: BTreeSet<_> = named
        .chain(given.cloned())
        .filter_map(|path| path.canonicalize().ok())
        .filter_map(|path| Some(folder.join(path.strip_prefix(folder).ok()?.iter().next()?)))
        .collect();
    entries.into_iter().collect()
}
