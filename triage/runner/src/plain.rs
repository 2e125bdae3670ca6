//! One run at full speed.

use crate::{Breach, Confined, Error, Launch, Mode, Quota, sys};
use nix::errno::Errno;
use nix::sys::wait::{Id, WaitPidFlag, waitid};

/// The status with which a Rust program exits when its main thread panics.
pub const RUST_PANIC_STATUS: i32 = 101;

/// What a run did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// How it ended.
    pub status: Status,
    /// Standard output and standard error together. Past 256 KiB, the middle is left out.
    pub output: String,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It exited with this status.
    Exited(i32),
    /// This signal killed it.
    Signalled(i32),
    /// It passed the time limit.
    Timeout,
    /// It passed the memory limit.
    OutOfMemory,
    /// It wrote too much, or started too many processes.
    OverQuota(Quota),
}

impl Status {
    /// Whether a limit ended the run.
    pub fn is_cut_off(self) -> bool {
        !matches!(self, Self::Exited(_) | Self::Signalled(_))
    }
}

impl From<Breach> for Status {
    fn from(breach: Breach) -> Self {
        match breach {
            Breach::Time => Self::Timeout,
            Breach::Memory => Self::OutOfMemory,
            Breach::Quota(quota) => Self::OverQuota(quota),
        }
    }
}

/// Runs a program once on an input, untraced. The run ends when its first process does.
pub fn run(launch: &Launch, input: &[u8]) -> Result<Run, Error> {
    finish(&mut Confined::start(launch, input, Mode::Plain)?)
}

pub(crate) fn finish(confined: &mut Confined) -> Result<Run, Error> {
    let pid = confined.pid();
    // Left as a zombie, the process keeps its group's id taken until the group has been killed.
    let ended = WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT;
    while waitid(Id::Pid(pid), ended) == Err(Errno::EINTR) {}
    confined.kill();
    let output = confined.take_output();
    let status = sys::wait(pid).ok_or(Errno::ECHILD)?;

    let signal = libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status));
    let status = match (signal, confined.watch().breach()) {
        (Some(libc::SIGKILL), Some(breach)) => breach.into(),
        (Some(signal), _) => Status::Signalled(signal),
        (None, _) => Status::Exited(libc::WEXITSTATUS(status)),
    };
    Ok(Run { status, output })
}
