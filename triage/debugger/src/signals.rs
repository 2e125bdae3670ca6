//! The protocol numbers signals as gdb does, and not as Linux does.

use gdbstub::common::Signal;

pub(crate) fn from_linux(number: i32) -> Signal {
    match number {
        libc::SIGBUS => Signal::SIGBUS,
        libc::SIGUSR1 => Signal::SIGUSR1,
        libc::SIGUSR2 => Signal::SIGUSR2,
        libc::SIGIO => Signal::SIGIO,
        libc::SIGPWR => Signal::SIGPWR,
        libc::SIGSYS => Signal::SIGSYS,
        // The two agree on these.
        libc::SIGHUP..=libc::SIGTERM | libc::SIGXCPU..=libc::SIGPROF => Signal(number as u8),
        _ => Signal::UNKNOWN,
    }
}
