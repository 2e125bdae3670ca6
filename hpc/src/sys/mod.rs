//! What has no safe wrapper.

pub(crate) mod libpfm;
mod segment;

pub(crate) use segment::Segment;

use nix::errno::Errno;
use std::os::fd::AsRawFd;

const PERF_EVENT_IOC_REFRESH: libc::Ioctl = 0x2402;

/// Enables a sampling perf event, and has the kernel disable it after so many samples.
pub(crate) fn enable_for(event: &impl AsRawFd, samples: u32) -> nix::Result<()> {
    // SAFETY: this request takes a number, and no pointer.
    let result =
        unsafe { libc::ioctl(event.as_raw_fd(), PERF_EVENT_IOC_REFRESH, samples as usize) };
    Errno::result(result).map(drop)
}
