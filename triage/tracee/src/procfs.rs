//! What `/proc` says about a tracee.
//!
//! The `procfs` crate takes `maps` and `status` for UTF-8, which a target's names need not be.

use crate::Tracee;
use nix::unistd::Pid;
use procfs::process::{Process, Stat};
use rootward_timeline::Mapping;
use std::fs;
use std::io;
use std::path::PathBuf;

/// A file in its folder there.
pub fn path(tracee: Tracee, entry: &str) -> PathBuf {
    format!("/proc/{}/{entry}", tracee.0).into()
}

/// Its address space, in order of address.
pub fn mappings(tracee: Tracee) -> io::Result<Vec<Mapping>> {
    Ok(Mapping::list(&fs::read(path(tracee, "maps"))?))
}

/// The mappings that a fork does not copy but shares.
pub fn shared_mappings(tracee: Tracee) -> io::Result<Vec<Mapping>> {
    let maps = fs::read(path(tracee, "maps"))?;
    Ok(Mapping::list_shared(&maps))
}

/// The numbers of its open files.
pub fn descriptors(tracee: Tracee) -> io::Result<Vec<u64>> {
    let entries = fs::read_dir(path(tracee, "fd"))?.flatten();
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    Ok(entries.filter_map(number).collect())
}

/// Where the next read of an open file would start.
pub fn file_position(tracee: Tracee, descriptor: i32) -> Option<u64> {
    let info = fs::read_to_string(path(tracee, &format!("fdinfo/{descriptor}"))).ok()?;
    field(&info, "pos:")?.parse().ok()
}

/// What a signal would do to a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    /// A handler runs.
    Handled,
    /// Nothing that matters to a traced run.
    Harmless,
    /// The process dies.
    Fatal,
}

/// What this signal would do to it now.
pub fn disposition(tracee: Tracee, signal: i32) -> io::Result<Disposition> {
    use libc::{SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    let status = fs::read(path(tracee, "status"))?;
    let status = String::from_utf8_lossy(&status);
    let listed = |name| {
        let set = field(&status, name).and_then(|set| u64::from_str_radix(set, 16).ok());
        set.is_some_and(|set| set >> (signal - 1) & 1 == 1)
    };
    Ok(match signal {
        _ if listed("SigCgt:") => Disposition::Handled,
        _ if listed("SigIgn:") => Disposition::Harmless,
        SIGCHLD | SIGCONT | SIGURG | SIGWINCH => Disposition::Harmless,
        SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU => Disposition::Harmless,
        _ => Disposition::Fatal,
    })
}

/// The scheduler's letter for a thread, such as `S` for asleep. `X` if it is gone.
pub fn state(tracee: Tracee) -> u8 {
    stat(tracee).map_or(b'X', |it| it.state as u8)
}

/// The clock ticks for which this one thread has run.
pub fn ticks(tracee: Tracee) -> Option<u64> {
    stat(tracee).map(|it| it.utime + it.stime)
}

/// The process that a thread belongs to.
pub fn process(tracee: Tracee) -> Option<Pid> {
    let status = fs::read(path(tracee, "status")).ok()?;
    let id = field(&String::from_utf8_lossy(&status), "Tgid:")?.parse();
    id.ok().map(Pid::from_raw)
}

fn stat(tracee: Tracee) -> Option<Stat> {
    let id = tracee.0.as_raw();
    Process::new(id).ok()?.task_from_tid(id).ok()?.stat().ok()
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines()
        .find_map(|line| line.strip_prefix(name))
        .map(str::trim)
}
