//! A run's memory, with each page counted once.

use super::fields;
use crate::sys;
use nix::unistd::Pid;
use procfs::process::Process;

/// The memory that a process has in RAM. Zero if it is gone.
pub fn resident_bytes(process: Pid) -> u64 {
    let sizes = Process::new(process.as_raw()).and_then(|it| it.statm());
    sizes.map_or(0, |it| it.resident * procfs::page_size())
}

pub fn exceeds(processes: &[Pid], limit: u64) -> bool {
    let sizes = Vec::from_iter(processes.iter().map(|it| resident_bytes(*it)));
    if sizes.iter().any(|size| *size > limit) {
        return true;
    } else if sizes.iter().sum::<u64>() <= limit {
        return false;
    }
    // Only now is it worth having the kernel go through their pages.
    let owners = processes.iter().filter(|it| !borrows_memory(**it));
    let shares = Vec::from_iter(owners.map(|&it| (it, fields(it, "smaps_rollup", ["Pss:"]))));
    // One that has ended meanwhile has left its share to those that were read after it.
    let held = |&(process, [share]): &(Pid, [Option<u64>; 1])| {
        resident_bytes(process).min(share.map_or(u64::MAX, |kibibytes| kibibytes << 10))
    };
    shares.iter().map(held).sum::<u64>() > limit
}

/// As the child of `vfork` does, and the leak checker's helper.
fn borrows_memory(process: Pid) -> bool {
    let stat = Process::new(process.as_raw()).and_then(|it| it.stat());
    stat.is_ok_and(|it| sys::share_memory(process, Pid::from_raw(it.ppid)))
}
