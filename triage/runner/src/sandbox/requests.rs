//! Reads which file a waiting call names, and what for.

use super::places;
use crate::{Purpose, Touch};
use libc::c_long;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// The calls whose first argument is a path. `execve` is one too, but has a rule of its own.
pub const BY_PATH: [c_long; 6] = [
    libc::SYS_mkdir,
    libc::SYS_open,
    libc::SYS_creat,
    libc::SYS_stat,
    libc::SYS_lstat,
    libc::SYS_access,
];
/// Those that take a folder and then a path.
pub const BY_FOLDER: [c_long; 8] = [
    libc::SYS_mkdirat,
    libc::SYS_openat,
    libc::SYS_openat2,
    libc::SYS_execveat,
    libc::SYS_newfstatat,
    libc::SYS_statx,
    libc::SYS_faccessat,
    libc::SYS_faccessat2,
];

/// None if the call names no stored file outside `scratch`.
pub fn touch(call: &libc::seccomp_notif, scratch: &Path) -> io::Result<Option<Touch>> {
    let (thread, number, arguments) = (call.pid, c_long::from(call.data.nr), call.data.args);
    let at = usize::from(BY_FOLDER.contains(&number));
    // Runtimes pass a null pointer to learn whether the kernel has a call.
    if arguments[at] == 0 {
        return Ok(None);
    }
    let name = read_path(thread, arguments[at])?;
    let path = match arguments[0] as i32 {
        _ if name.as_os_str().is_empty() => return Ok(None),
        _ if name.is_absolute() => name,
        folder if at == 1 && folder != libc::AT_FDCWD => {
            fs::read_link(format!("/proc/{thread}/fd/{folder}"))?.join(name)
        }
        _ => fs::read_link(format!("/proc/{thread}/cwd"))?.join(name),
    };
    let purpose = match number {
        libc::SYS_open | libc::SYS_openat => purpose(arguments[at + 1] as i32),
        libc::SYS_openat2 => {
            let mut flags = [0; 4];
            memory(thread)?.read_exact_at(&mut flags, arguments[2])?;
            purpose(i32::from_le_bytes(flags))
        }
        libc::SYS_creat => Purpose::Write,
        libc::SYS_mkdir | libc::SYS_mkdirat if !path.exists() => Purpose::Write,
        libc::SYS_execve | libc::SYS_execveat => Purpose::Read,
        _ => Purpose::Look,
    };
    let is_own = || {
        let real = path.ancestors().find_map(|it| it.canonicalize().ok());
        real.is_some_and(|it| it.starts_with(scratch))
    };
    Ok((!places::is_kernels(&path) && !is_own()).then_some(Touch {
        path,
        purpose,
        is_refused: false,
    }))
}

fn purpose(flags: i32) -> Purpose {
    match flags & libc::O_ACCMODE {
        _ if flags & libc::O_PATH != 0 => Purpose::Look,
        libc::O_RDONLY => Purpose::Read,
        libc::O_WRONLY => Purpose::Write,
        _ => Purpose::Update,
    }
}

pub fn read_path(thread: u32, address: u64) -> io::Result<PathBuf> {
    let mut bytes = [0; libc::PATH_MAX as usize];
    let length = memory(thread)?.read_at(&mut bytes, address)?;
    let end = bytes[..length].iter().position(|byte| *byte == 0);
    Ok(OsStr::from_bytes(&bytes[..end.ok_or(io::ErrorKind::InvalidFilename)?]).into())
}

fn memory(thread: u32) -> io::Result<File> {
    File::open(format!("/proc/{thread}/mem"))
}
