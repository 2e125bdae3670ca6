//! What has no safe wrapper.

pub(crate) mod libpfm;
mod segment;

pub(crate) use segment::Segment;

use nix::errno::Errno;
use nix::unistd::Pid;
use std::ffi::c_int;
use std::os::fd::AsRawFd;

const PERF_EVENT_IOC_REFRESH: libc::Ioctl = 0x2402;

/// Waits for a task that this thread traces, or for any in a group if `which` is negative.
/// Gives its id and its wait status, as nix cannot express real-time signals.
pub(crate) fn wait(which: i32) -> nix::Result<(Pid, c_int)> {
    let mut status = 0;
    loop {
        // SAFETY: `status` is a valid place for the result.
        let task = unsafe { libc::waitpid(which, &mut status, libc::__WALL | libc::__WNOTHREAD) };
        match Errno::result(task) {
            Err(Errno::EINTR) => {}
            task => return Ok((Pid::from_raw(task?), status)),
        }
    }
}

/// Lets a stopped task run on, with a signal unless that is 0. A task that was killed meanwhile
/// says so in the next wait.
pub(crate) fn resume(task: Pid, signal: c_int) {
    // SAFETY: this request takes no pointers.
    unsafe { libc::ptrace(libc::PTRACE_CONT, task.as_raw(), 0_usize, signal as usize) };
}

/// Enables a sampling perf event, and has the kernel disable it after so many samples.
pub(crate) fn enable_for(event: &impl AsRawFd, samples: u32) -> nix::Result<()> {
    // SAFETY: this request takes a number, and no pointer.
    let result =
        unsafe { libc::ioctl(event.as_raw_fd(), PERF_EVENT_IOC_REFRESH, samples as usize) };
    Errno::result(result).map(drop)
}
