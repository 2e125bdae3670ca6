//! What the processes of a run have taken of the machine.

mod disk;
mod memory;
mod schedule;

pub(crate) use disk::Disk;
pub use memory::resident_bytes;

use crate::{Breach, Limits, Quota};
use nix::unistd::{Pid, getpgid};
use procfs::{Current, LoadAverage};
use schedule::Schedule;
use std::fs;
use std::time::Duration;

/// A process may have this many threads for the price of one.
const THREADS_A_PROCESS: u64 = 16;
/// In a container the last process id may be made up, so the search is repeated in any case.
const CHECKS_PER_SEARCH: u64 = 10;

pub(crate) struct Usage {
    group: Pid,
    members: Vec<Pid>,
    last_id: Option<u32>,
    checks: u64,
    disk: Disk,
    schedule: Schedule,
}

impl Usage {
    pub fn new(group: Pid, disk: Disk) -> Self {
        Self {
            group,
            members: vec![group],
            last_id: None,
            checks: 0,
            disk,
            schedule: Schedule::default(),
        }
    }

    /// Measures all but the `exempt` processes, and names a limit other than time that they have passed.
    pub fn check(&mut self, limits: Limits, exempt: &[Pid]) -> Option<Breach> {
        self.find_members();
        let mut counted = self.members.clone();
        counted.retain(|it| !exempt.contains(it));
        let too_many = Some(Breach::Quota(Quota::Processes));
        if counted.len() as u64 > limits.processes {
            return too_many;
        }
        let threads = self.schedule.update(&counted);
        if threads > limits.processes.saturating_mul(THREADS_A_PROCESS) {
            too_many
        } else if memory::exceeds(&counted, limits.memory) {
            Some(Breach::Memory)
        } else {
            (self.disk.exceeds(&counted, limits.disk)).then_some(Breach::Quota(Quota::Disk))
        }
    }

    /// How long the run would have taken so far on an idle machine.
    pub fn without_load(&self, elapsed: Duration) -> Duration {
        self.schedule.without_load(elapsed)
    }

    /// Going through all of `/proc` is needless while no process has been started anywhere.
    fn find_members(&mut self) {
        let last_id = LoadAverage::current().ok().map(|it| it.latest_pid);
        self.checks += 1;
        if self.last_id != last_id || self.checks.is_multiple_of(CHECKS_PER_SEARCH) {
            self.last_id = last_id;
            let is_member = |it: &Pid| getpgid(Some(*it)) == Ok(self.group);
            // procfs would open each one's folder, which costs more than all the rest of a check.
            let all = fs::read_dir("/proc").into_iter().flatten().flatten();
            let ids = all.filter_map(|it| it.file_name().to_str()?.parse().ok());
            self.members = ids.map(Pid::from_raw).filter(is_member).collect();
        }
    }
}

/// The numbers after some names in a process's file under `/proc`. None once it is gone.
fn fields<const N: usize>(process: Pid, file: &str, names: [&str; N]) -> [Option<u64>; N] {
    let text = fs::read(format!("/proc/{process}/{file}")).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    names.map(|name| {
        let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
        rest.split_whitespace().next()?.parse().ok()
    })
}
