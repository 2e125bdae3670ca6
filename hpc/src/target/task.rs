//! Waiting for traced threads, and changing their code.

use crate::{Status, sys};
use nix::sys::ptrace::{self, AddressType};
use nix::unistd::Pid;
use std::collections::HashMap;
use std::ffi::{c_int, c_long};

const INT3: u8 = 0xcc;

/// What a traced thread has to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Report {
    Ended(Status),
    /// It has started a thread or a process.
    Started(Pid),
    /// It is about to end, and still has its memory.
    Exiting,
    Signal(c_int),
    Other,
}

/// Waits for one thread.
pub(super) fn wait(task: Pid) -> nix::Result<Report> {
    sys::wait(task.as_raw()).map(|(task, status)| decode(task, status))
}

/// Waits for any thread of a process group.
pub(super) fn wait_in(group: Pid) -> nix::Result<(Pid, Report)> {
    sys::wait(-group.as_raw()).map(|(task, status)| (task, decode(task, status)))
}

fn decode(task: Pid, status: c_int) -> Report {
    if libc::WIFEXITED(status) {
        return Report::Ended(Status::Exited(libc::WEXITSTATUS(status)));
    }
    if libc::WIFSIGNALED(status) {
        return Report::Ended(Status::Signalled(libc::WTERMSIG(status)));
    }
    match status >> 16 {
        0 => Report::Signal(libc::WSTOPSIG(status)),
        libc::PTRACE_EVENT_EXIT => Report::Exiting,
        libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
            let child = ptrace::getevent(task).ok().filter(|id| *id > 0);
            child.map_or(Report::Other, |id| {
                Report::Started(Pid::from_raw(id as i32))
            })
        }
        _ => Report::Other,
    }
}

/// Lets a thread go on as if it were not traced, except that nothing stops it.
pub(super) fn pass(task: Pid, report: Report) {
    match report {
        Report::Ended(_) => {}
        Report::Signal(libc::SIGSTOP | libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU) => {
            sys::resume(task, 0)
        }
        Report::Signal(signal) => sys::resume(task, signal),
        _ => sys::resume(task, 0),
    }
}

pub(super) fn is_fault(signal: c_int) -> bool {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    matches!(
        signal,
        SIGABRT | SIGBUS | SIGFPE | SIGILL | SIGSEGV | SIGSYS | SIGTRAP
    )
}

/// Writes a word of a stopped thread's memory, even its code, and gives what was there.
pub(super) fn swap_word(
    task: Pid,
    address: u64,
    change: impl FnOnce(u64) -> u64,
) -> nix::Result<u64> {
    let old = ptrace::read(task, address as AddressType)? as u64;
    ptrace::write(task, address as AddressType, change(old) as c_long)?;
    Ok(old)
}

fn swap_byte(task: Pid, address: u64, byte: u8) -> nix::Result<u8> {
    let shift = 8 * (address % 8);
    let put = |word: u64| word & !(0xff << shift) | u64::from(byte) << shift;
    swap_word(task, address & !7, put).map(|old| (old >> shift) as u8)
}

/// Breakpoint instructions, which take none of the four slots. Each fires once in a process.
#[derive(Debug, Default)]
pub(super) struct Traps(HashMap<u64, u8>);

impl Traps {
    /// False if that address cannot be trapped.
    pub(super) fn plant(&mut self, task: Pid, address: u64) -> bool {
        if !self.0.contains_key(&address)
            && let Ok(original) = swap_byte(task, address, INT3)
            && original != INT3
        {
            self.0.insert(address, original);
        }
        self.0.contains_key(&address)
    }

    /// If one of the traps has stopped this thread, removes it and gives its address.
    pub(super) fn sprung(&self, task: Pid, report: Report) -> Option<u64> {
        if report != Report::Signal(libc::SIGTRAP) {
            return None;
        }
        let mut registers = ptrace::getregs(task).ok()?;
        registers.rip = registers.rip.wrapping_sub(1);
        swap_byte(task, registers.rip, *self.0.get(&registers.rip)?).ok()?;
        ptrace::setregs(task, registers).ok()?;
        Some(registers.rip)
    }
}
