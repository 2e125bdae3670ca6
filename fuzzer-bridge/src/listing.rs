//! The entries of a folder, and their names.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Sorted by name.
pub(crate) fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let paths = entries.take(MAX_ENTRIES).map(|entry| entry.path());
    let mut paths: Vec<_> = paths.collect();
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths
}

pub(crate) fn name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}

pub(crate) fn is_hidden(path: &Path) -> bool {
    name(path).starts_with(b".")
}

/// Ends the walk of a whole disk that was named by mistake.
pub const MAX_ENTRIES: usize = 1_000_000;
