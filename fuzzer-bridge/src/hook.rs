//! The hook for AFL++, as `build.rs` compiled it from `hook/`.

use crate::{StartError, protocol};
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

pub const VARIABLE: &str = "AFL_CUSTOM_MUTATOR_LIBRARY";
/// AFL++ splits the variable at any of these.
const SEPARATORS: &[u8] = b";:,";
pub const NAME: &str = "rootward-hook.so";
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/hook.so"));

/// Writes it into `folder`. A fuzzer that has an older one loaded keeps that.
pub fn install(folder: &Path) -> Result<PathBuf, StartError> {
    let path = folder.join(NAME);
    let mut bytes = path.as_os_str().as_bytes().iter();
    if bytes.any(|byte| SEPARATORS.contains(byte)) {
        return Err(StartError::UnloadablePath(folder.into()));
    }
    write_out(&path, LIBRARY).map_err(StartError::writing(folder))?;
    Ok(path)
}

/// Leaves the file alone if it is that library already.
pub fn write_out(path: &Path, library: &[u8]) -> io::Result<()> {
    if !fs::read(path).is_ok_and(|present| present == library) {
        protocol::replace(path, library, |_| Ok(()))?;
    }
    Ok(())
}

/// As a file that a child can load whatever the output folder is called, and however it is mounted.
pub fn in_memory(name: &str, library: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC)?);
    file.write_all(library)?;
    Ok(file)
}

/// Where a process finds the files that it has inherited.
pub const INHERITED: &str = "/proc/self/fd/";

/// The path of such a file in a child that has inherited it.
pub fn inherited_path(file: &File) -> PathBuf {
    format!("{INHERITED}{}", file.as_raw_fd()).into()
}

/// The user's libraries, less any copy of the hook, and then `hook`: last, so that it sees only the
/// entries and executions that the others let through.
pub fn libraries(theirs: &OsStr, hook: Option<&Path>) -> OsString {
    let theirs = theirs.as_bytes().split(|byte| SEPARATORS.contains(byte));
    let kept = theirs.filter(|path| !path.is_empty() && !path.ends_with(NAME.as_bytes()));
    let hook = hook.map(|hook| hook.as_os_str().as_bytes());
    OsString::from_vec(kept.chain(hook).collect::<Vec<_>>().join(&b';'))
}
