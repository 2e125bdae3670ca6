//! Opens, on a run's behalf, the files that no Landlock rule can describe.
//!
//! `tmpfile` and `mkstemp("/tmp/…")` ignore `TMPDIR`. Refusing them would turn a harness's unchecked
//! result into a crash that the fuzzer never saw. The run gets a file in its scratch directory, and
//! `/tmp` a link to it while the run lasts.
//!
//! rr writes the memory of the run's own processes through `/proc`, whose entries do not exist yet
//! when the rules are made.
//!
//! Some folders may be listed while those in them may not, and a server may be given its one client.
//!
//! Every other call goes on to Landlock, so a run gains nothing by changing a path once it is read.

use super::calls::{ACCEPTING, MEMORY_FLAGS};
use super::own_tmp::SHARED_FOLDERS;
use super::{listing, real, requests};
use crate::Touch;
use crate::scratch::Scratch;
use crate::sys::{self, Answer};
use nix::unistd::{Pid, getpgid};
use std::fs::{self, File};
use std::io;
use std::num::NonZeroU32;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

const MOST_LINKS: usize = 1000;

/// What a broker is there for.
#[derive(Debug)]
pub(crate) struct Duties {
    pub makes_files: bool,
    /// Then the run makes its temporary files itself.
    pub has_own_tmp: bool,
    pub notes_files: bool,
    /// The folders that it opens for listing.
    pub listed: Vec<PathBuf>,
    /// The connection that a server has yet to accept.
    pub client: Option<OwnedFd>,
}

#[derive(Debug)]
pub(crate) struct Broker {
    listener: OwnedFd,
    duties: Duties,
    scratch: PathBuf,
    /// The run can write the files in this folder, but cannot put others in their place.
    folder: PathBuf,
    made: u64,
    links: Vec<PathBuf>,
}

impl Broker {
    pub(crate) fn new(listener: OwnedFd, scratch: &Scratch, duties: Duties) -> Self {
        Self {
            listener,
            duties,
            scratch: real(scratch.root()),
            folder: scratch.temporary.clone(),
            made: 0,
            links: Vec::new(),
        }
    }

    /// Answers one waiting call, and gives the file that it names if those are noted.
    pub(crate) fn serve(&mut self) -> io::Result<Option<Touch>> {
        let Some(call) = sys::next_referral(self.listener.as_fd()) else {
            return Ok(None);
        };
        if ACCEPTING.contains(&call.data.nr.into()) {
            let client = self.duties.client.take();
            let give = client.as_ref().map(|it| Answer::File(it.as_fd(), 0));
            let answer = give.unwrap_or(Answer::Error(libc::EACCES));
            sys::answer_referral(self.listener.as_fd(), call.id, answer);
            return Ok(None);
        }
        let opens = [libc::SYS_open, libc::SYS_openat].contains(&call.data.nr.into());
        let made = (opens && self.duties.makes_files).then(|| self.open(&call));
        let listed = (opens && matches!(made, Some(None))).then(|| self.list(&call));
        let listed = listed.flatten();
        let pass = match &listed {
            Some((folder, flags)) => Answer::File(folder.as_fd(), *flags),
            None => Answer::GoOn,
        };
        let (answer, touch) = match &made {
            Some(Some((Ok(file), flags))) => (Answer::File(file.as_fd(), *flags), Ok(None)),
            Some(Some((Err(error), _))) => {
                let errno = error.raw_os_error().unwrap_or(libc::EACCES);
                (Answer::Error(errno), Ok(None))
            }
            _ if self.duties.notes_files => (pass, requests::touch(&call, &self.scratch)),
            _ => (pass, Ok(None)),
        };
        sys::answer_referral(self.listener.as_fd(), call.id, answer);
        touch
    }

    /// The file and its descriptor's flags, if this is one that Rootward opens.
    fn open(&mut self, call: &libc::seccomp_notif) -> Option<(io::Result<File>, i32)> {
        let first = usize::from(i64::from(call.data.nr) == libc::SYS_openat);
        let flags = call.data.args[first + 1] as i32;
        if flags & libc::O_EXCL == 0 && flags != MEMORY_FLAGS {
            return None;
        }
        let path = requests::read_path(call.pid, call.data.args[first]).ok()?;
        let is_shared = |path: &Path| {
            !self.duties.has_own_tmp && SHARED_FOLDERS.iter().any(|it| path == Path::new(it))
        };
        let is_new_name = flags & libc::O_CREAT != 0 && path.file_name().is_some();
        let made = if flags & libc::O_TMPFILE == libc::O_TMPFILE && is_shared(&path) {
            Some(self.make(flags, None))
        } else if is_new_name && path.parent().is_some_and(is_shared) {
            (self.links.len() < MOST_LINKS).then(|| self.make(flags, Some(path)))
        } else if first == 1 && flags == MEMORY_FLAGS && path == Path::new("mem") {
            own_memory(call.pid, call.data.args[0] as i32).map(Ok)
        } else {
            None
        };
        Some((made?, flags & libc::O_CLOEXEC))
    }

    /// The same for a folder that may be listed.
    fn list(&self, call: &libc::seccomp_notif) -> Option<(File, i32)> {
        let (base, [path, flags]) = match (i64::from(call.data.nr), call.data.args) {
            (libc::SYS_openat, [base, path, flags, ..]) => (base as i32, [path, flags]),
            (_, [path, flags, ..]) => (libc::AT_FDCWD, [path, flags]),
        };
        let flags = Some(flags as i32).filter(|it| it & libc::O_DIRECTORY != 0)?;
        let path = requests::read_path(call.pid, path).ok()?;
        let folder = listing::open(call.pid, (base, &path, flags), &self.duties.listed)?;
        Some((folder, flags & libc::O_CLOEXEC))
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

impl AsFd for Broker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        for link in &self.links {
            if fs::read_link(link).is_ok_and(|path| path.starts_with(&self.folder)) {
                let _ = fs::remove_file(link);
            }
        }
    }
}

/// The memory of the process whose `/proc` entry a thread has open, if both are in one run.
fn own_memory(thread: u32, folder: i32) -> Option<File> {
    let entry = fs::read_link(format!("/proc/{thread}/fd/{folder}")).ok()?;
    let owner: NonZeroU32 = entry.to_str()?.strip_prefix("/proc/")?.parse().ok()?;
    let group = |id: u32| getpgid(Some(Pid::from_raw(id.try_into().ok()?))).ok();
    let run = group(thread)?;
    let is_own = || group(owner.get()) == Some(run);
    let open = || {
        File::options()
            .read(true)
            .write(true)
            .open(format!("/proc/{owner}/mem"))
    };
    // The id could pass to another process on either side of the opening.
    is_own().then(open)?.ok().filter(|_| is_own())
}
