//! Serves `tmpfile` and `mkstemp("/tmp/…")`, which ignore `TMPDIR`, from the scratch directory.
//!
//! Refusing them would turn a harness's unchecked result into a crash that the fuzzer never saw.
//! The run gets a file in its scratch directory, and `/tmp` a link to it while the run lasts.
//! Every other call goes on to Landlock, so nothing here can widen what the run may open.

use crate::sys::{self, Answer};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

const SHARED_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];
const MOST_LINKS: usize = 1000;
const LONGEST_PATH: usize = 300;

#[derive(Debug)]
pub(crate) struct TemporaryFiles {
    listener: OwnedFd,
    /// The run can write the files in this folder, but cannot put others in their place.
    folder: PathBuf,
    made: u64,
    links: Vec<PathBuf>,
}

impl TemporaryFiles {
    pub(crate) fn new(listener: OwnedFd, folder: PathBuf) -> Self {
        Self {
            listener,
            folder,
            made: 0,
            links: Vec::new(),
        }
    }

    /// Answers one waiting call.
    pub(crate) fn serve(&mut self) {
        let Some(call) = sys::next_referral(self.listener.as_fd()) else {
            return;
        };
        let first = usize::from(i64::from(call.data.nr) == libc::SYS_openat);
        let flags = call.data.args[first + 1] as i32;
        let path = read_path(call.pid, call.data.args[first]).unwrap_or_default();
        let is_shared = |path: &Path| SHARED_FOLDERS.iter().any(|it| path == Path::new(it));
        let is_new_name = flags & libc::O_CREAT != 0 && path.file_name().is_some();
        let made = if flags & libc::O_TMPFILE == libc::O_TMPFILE && is_shared(&path) {
            Some(self.make(flags, None))
        } else if is_new_name && path.parent().is_some_and(is_shared) {
            (self.links.len() < MOST_LINKS).then(|| self.make(flags, Some(path)))
        } else {
            None
        };
        let answer = match &made {
            Some(Ok(file)) => Answer::File(file.as_fd(), flags & libc::O_CLOEXEC),
            Some(Err(error)) => Answer::Error(error.raw_os_error().unwrap_or(libc::EACCES)),
            None => Answer::GoOn,
        };
        sys::answer_referral(self.listener.as_fd(), call.id, answer);
    }

    fn make(&mut self, flags: i32, link: Option<PathBuf>) -> io::Result<File> {
        self.made += 1;
        let path = self.folder.join(self.made.to_string());
        let file = File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .mode(0o600)
            .custom_flags(flags & libc::O_APPEND)
            .open(&path)?;
        match link {
            Some(link) => symlink(&path, &link).map(|()| self.links.push(link))?,
            None => fs::remove_file(&path)?,
        }
        Ok(file)
    }
}

impl AsFd for TemporaryFiles {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl Drop for TemporaryFiles {
    fn drop(&mut self) {
        for link in &self.links {
            if fs::read_link(link).is_ok_and(|path| path.starts_with(&self.folder)) {
                let _ = fs::remove_file(link);
            }
        }
    }
}

fn read_path(thread: u32, address: u64) -> Option<PathBuf> {
    let mut bytes = [0; LONGEST_PATH];
    let memory = File::open(format!("/proc/{thread}/mem")).ok()?;
    let length = memory.read_at(&mut bytes, address).ok()?;
    let end = bytes[..length].iter().position(|byte| *byte == 0)?;
    Some(OsStr::from_bytes(&bytes[..end]).into())
}
