//! Gives a trial one core, and measures how much of it the trial got.

use super::Error;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use std::collections::HashMap;
use std::{fs, iter, process};

const THIS_THREAD: Pid = Pid::from_raw(0);
/// Linux fixes this for x86-64.
const TICKS_PER_SECOND: f64 = 100.0;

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
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    let read = |folder: fs::DirEntry| {
        let id: u32 = folder.file_name().to_str()?.parse().ok()?;
        Some((
            id,
            Process::parse(&fs::read(folder.path().join("stat")).ok()?)?,
        ))
    };
    let all: HashMap<_, _> = folders.filter_map(read).collect();
    let is_ours = |process: &&Process| {
        let mut line = iter::successors(Some(*process), |p| all.get(&p.parent)).take(all.len());
        process.core == core && line.any(|p| p.parent == process::id())
    };
    all.values().filter(is_ours).map(|p| p.ticks).sum::<u64>() as f64 / TICKS_PER_SECOND
}

#[derive(Debug, PartialEq)]
struct Process {
    parent: u32,
    ticks: u64,
    core: usize,
}

impl Process {
    fn parse(stat: &[u8]) -> Option<Self> {
        // The name, which is the second field, may hold anything.
        let rest = stat.rsplit(|&byte| byte == b')').next()?;
        let fields: Vec<_> = str::from_utf8(rest).ok()?.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            parent: field(4)?.try_into().ok()?,
            ticks: (14..=17).map(field).sum::<Option<_>>()?,
            core: field(39)?.try_into().ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_counted_from_the_end_of_the_name() {
        let numbered: String = (4..=52).map(|number| format!(" {number}")).collect();
        let expected = Process {
            parent: 4,
            ticks: 14 + 15 + 16 + 17,
            core: 39,
        };
        let stat = format!("1 (a) 7 (b) R{numbered}\n");
        assert_eq!(Process::parse(stat.as_bytes()), Some(expected));
    }
}
