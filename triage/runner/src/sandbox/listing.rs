//! Lets a run list a folder, and not the hidden folders in it.
//!
//! Landlock's right to list a folder reaches all that is below it. It is checked only as a folder
//! is opened, so the broker opens such a folder and hands it over.

use std::fs::{File, Metadata};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Opens the folder that a thread names, if it is one of `listed`. `base` is the `dirfd` of its call.
pub(super) fn open(
    thread: u32,
    (base, path, flags): (i32, &Path, i32),
    listed: &[PathBuf],
) -> Option<File> {
    if flags & (libc::O_ACCMODE | libc::O_PATH | libc::O_CREAT) != 0 {
        return None;
    }
    // The run may have mounts of its own.
    let (start, rest) = match path.strip_prefix("/") {
        Ok(rest) => ("root".to_owned(), rest),
        Err(_) if base == libc::AT_FDCWD => ("cwd".to_owned(), path),
        Err(_) => (format!("fd/{base}"), path),
    };
    let folder = File::options()
        .read(true)
        .custom_flags(libc::O_DIRECTORY | (flags & libc::O_NOFOLLOW))
        .open(Path::new(&format!("/proc/{thread}/{start}")).join(rest))
        .ok()?;
    // Only what was opened counts, so the run gains nothing by changing a link meanwhile.
    let identity = |it: Metadata| (it.dev(), it.ino());
    let opened = identity(folder.metadata().ok()?);
    let is_it = |path: &PathBuf| {
        path.symlink_metadata()
            .is_ok_and(|it| identity(it) == opened)
    };
    listed.iter().any(is_it).then_some(folder)
}
