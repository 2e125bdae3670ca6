//! Gives a trial one core, and measures how much of it the trial got.

use super::Error;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use procfs::process::{Stat, all_processes};
use std::collections::HashMap;
use std::{iter, process};

const THIS_THREAD: Pid = Pid::from_raw(0);

/// The cores that this thread may use.
pub fn cores() -> Result<Vec<usize>, Error> {
    let allowed = sched_getaffinity(THIS_THREAD).map_err(Error::Affinity)?;
    let is_allowed = |core: &usize| allowed.is_set(*core) == Ok(true);
    Ok((0..CpuSet::count()).filter(is_allowed).collect())
}

/// Every thread and process that this thread starts from now on inherits that.
pub fn keep_to(core: usize) -> Result<(), Error> {
    let mut only = CpuSet::new();
    let kept = only
        .set(core)
        .and_then(|()| sched_setaffinity(THIS_THREAD, &only));
    kept.map_err(Error::Affinity)
}

/// The CPU time of this process's living descendants on `core`, and of all that they have reaped.
///
/// The accounts that `wait` gives at the end will not do: a fuzzer kills its fork server, and the
/// time of the targets under that is lost.
pub fn seconds_on(core: usize) -> f64 {
    let all = all_processes().into_iter().flatten().flatten();
    let all: HashMap<_, _> = all
        .filter_map(|it| Some((it.pid, it.stat().ok()?)))
        .collect();
    let is_ours = |stat: &&Stat| {
        let mut line = iter::successors(Some(*stat), |it| all.get(&it.ppid)).take(all.len());
        stat.processor == Some(core as i32) && line.any(|it| it.ppid == process::id() as i32)
    };
    let ticks = |it: &Stat| (it.utime + it.stime) as f64 + (it.cutime + it.cstime) as f64;
    all.values().filter(is_ours).map(ticks).sum::<f64>() / procfs::ticks_per_second() as f64
}
