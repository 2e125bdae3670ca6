//! The kernel's accounts of a process, which need no perf events.

use nix::unistd::Pid;
use std::fs;

/// A line of one of the process's files in `/proc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Usage {
    Status(&'static str),
    Io(&'static str),
}

/// Those files, as they were at one moment.
#[derive(Debug)]
pub(crate) struct Accounts {
    status: String,
    io: String,
}

impl Accounts {
    pub(crate) fn of(process: Pid) -> Self {
        // The process chooses its own name, which need not be UTF-8.
        let read = |name| {
            let bytes = fs::read(format!("/proc/{process}/{name}")).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        Self {
            status: read("status"),
            io: read("io"),
        }
    }

    /// Sizes are in bytes.
    pub(crate) fn get(&self, usage: Usage) -> Option<u64> {
        let (text, key) = match usage {
            Usage::Status(key) => (&self.status, key),
            Usage::Io(key) => (&self.io, key),
        };
        let mut lines = text.lines();
        let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
        match value.trim().split_once(' ') {
            Some((kilobytes, _)) => kilobytes.parse::<u64>().ok()?.checked_mul(1024),
            None => value.trim().parse().ok(),
        }
    }
}
