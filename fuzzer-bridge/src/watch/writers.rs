//! Which files are still being written, as far as `/proc` shows.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, DirEntry};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The device and inode of each file with one of these names that a process has open for writing.
/// Other users' processes and other machines' go unseen.
pub fn open_for_writing(names: &HashSet<&OsStr>) -> HashSet<(u64, u64)> {
    let list = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let written = |descriptor: DirEntry| {
        // The link's own mode is that in which the file was opened.
        descriptor
            .metadata()
            .ok()
            .filter(|link| link.mode() & 0o200 != 0)?;
        // Going by name first leaves alone unrelated files, which may be on a disk that hangs.
        let path = fs::read_link(descriptor.path()).ok()?;
        names.get(path.file_name()?)?;
        let file = fs::metadata(descriptor.path()).ok()?;
        Some((file.dev(), file.ino()))
    };
    let processes = list(Path::new("/proc"));
    let descriptors = processes.flat_map(|process| list(&process.path().join("fd")));
    descriptors.filter_map(written).collect()
}
