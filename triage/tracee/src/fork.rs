//! Copies of a traced process.

use crate::{Gadget, RawRegisters, Tracee, procfs};
use nix::unistd::Pid;
use std::cell::RefCell;
use std::io;
use std::marker::PhantomData;

/// Killed copies are reaped this many kills later, when their memory has long been freed.
const UNREAPED: usize = 4;
const LARGEST_UNSHARED: u64 = 64 << 20;

thread_local! {
    static DYING: RefCell<Vec<Tracee>> = const { RefCell::new(Vec::new()) };
}

/// Whose child a copy is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parent {
    /// The original's parent.
    Shared,
    /// The original.
    Original,
    /// The original, whose `wait` does not see it.
    Unaware,
}

/// A stopped, single-threaded copy of a process. Dropping it kills it.
#[derive(Debug)]
pub struct Fork {
    /// Its one thread.
    pub tracee: Tracee,
    /// Only the thread that made a copy can trace it.
    _bound: PhantomData<*const ()>,
}

impl Fork {
    /// Copies a process. This spoils the registers of both.
    pub fn of(
        original: Tracee,
        gadget: Gadget,
        template: &RawRegisters,
        parent: Parent,
    ) -> io::Result<Self> {
        let kinship = match parent {
            Parent::Shared => libc::CLONE_PARENT,
            Parent::Original => libc::SIGCHLD,
            Parent::Unaware => 0,
        };
        // Together these attach the copy without the cost of an event.
        let flags = libc::CLONE_PTRACE | libc::CLONE_UNTRACED | kinship;
        let pid = gadget.call(original, template, libc::SYS_clone, &[flags as u64])?;
        let fork = Self::adopt(Tracee(Pid::from_raw(pid as i32)));
        fork.tracee.wait()?;
        Ok(fork)
    }

    /// Copies a process that is being recorded, which notices nothing.
    pub fn of_live(original: Tracee, gadget: Gadget, parent: Parent) -> io::Result<Self> {
        let registers = original.registers()?;
        let mask = original.swap_signal_mask(!(1 << (libc::SIGTRAP - 1)))?;
        let fork = Self::of(original, gadget, &registers, parent);
        original.swap_signal_mask(mask)?;
        original.set_registers(&registers)?;
        let fork = fork?;

        // A pipe that a copy held open would never end for its reader.
        let close =
            |number, arguments: &[u64]| gadget.call(fork.tracee, &registers, number, arguments);
        if close(libc::SYS_close_range, &[0, u32::MAX.into()]).is_err() {
            for descriptor in procfs::descriptors(fork.tracee)? {
                close(libc::SYS_close, &[descriptor])?;
            }
        }
        Ok(fork)
    }

    /// Replaces each mapping that others could write to with a private copy of it.
    pub fn unshare_memory(&self, gadget: Gadget) -> io::Result<()> {
        let registers = self.tracee.registers()?;
        let access = (libc::PROT_READ | libc::PROT_WRITE) as u64;
        let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED) as u64;
        for mapping in procfs::shared_mappings(self.tracee)? {
            let (address, length) = (mapping.range.start, mapping.range.end - mapping.range.start);
            if mapping.writable && !mapping.executable && length <= LARGEST_UNSHARED {
                let bytes = self.tracee.bytes(address, length)?;
                let arguments = [address, length, access, flags, u64::MAX];
                gadget.call(self.tracee, &registers, libc::SYS_mmap, &arguments)?;
                self.tracee.write(address, &bytes)?;
            }
        }
        Ok(())
    }

    fn adopt(tracee: Tracee) -> Self {
        let _bound = PhantomData;
        Self { tracee, _bound }
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        // The id of a copy that was already reaped may be someone else's by now.
        let is_ours = (self.tracee.poll()).is_ok_and(|stop| !stop.is_some_and(|s| s.is_death()));
        if is_ours && self.tracee.send(libc::SIGKILL).is_ok() {
            let _ = DYING.try_with(|dying| dying.borrow_mut().push(self.tracee));
            reap_down_to(UNREAPED);
        }
    }
}

/// Waits for all the tracees of a group that has been killed, and for this thread's dropped copies.
pub fn reap_group(group: Pid) {
    while let Ok((tracee, stop)) = Tracee::wait_in_group(group) {
        tracee.pass(stop);
    }
    reap_down_to(0);
}

fn reap_down_to(count: usize) {
    let _ = DYING.try_with(|dying| {
        let mut dying = dying.borrow_mut();
        let excess = dying.len().saturating_sub(count);
        for tracee in dying.drain(..excess) {
            while tracee.wait().is_ok_and(|stop| !stop.is_death()) {}
        }
    });
}
