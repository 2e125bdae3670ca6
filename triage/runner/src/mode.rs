//! What a program is started for.

use crate::Channel;
use std::os::fd::BorrowedFd;

/// Whether the calling thread traces the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The program runs at once.
    Plain,
    /// The program stops after its `execve`, traced by the calling thread. `rdtsc` faults.
    Traced,
}

/// What a program is started for.
#[derive(Clone, Copy)]
pub(crate) enum Role<'a> {
    Once(Mode),
    Surveyed,
    /// Its `accept` gives it this connection.
    Server(BorrowedFd<'a>),
    Resident(Option<Channel<'a>>),
}
