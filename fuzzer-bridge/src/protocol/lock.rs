//! A fuzzer shows that it lives by a lock, which the kernel drops however the fuzzer ends.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

const SHARED: i32 = 1;
const EXCLUSIVE: i32 = 2;
const WITHOUT_WAITING: i32 = 4;

// SAFETY: this is the C library's signature, and no argument can make it touch memory.
unsafe extern "C" {
    safe fn flock(file: i32, operation: i32) -> i32;
}

fn lock(file: &File, kind: i32) -> io::Result<()> {
    match flock(file.as_raw_fd(), kind | WITHOUT_WAITING) {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Holds the lock until `file` is closed.
pub fn hold(file: &File) -> io::Result<()> {
    lock(file, EXCLUSIVE)
}

/// Whether someone else holds it. Close `file` soon afterwards.
pub fn is_held(file: &File) -> bool {
    lock(file, SHARED).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}
