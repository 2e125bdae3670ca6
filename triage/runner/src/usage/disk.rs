//! The space that a run's files take.

use super::fields;
use nix::unistd::Pid;
use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// An empty file costs an inode, and those run out too.
const LEAST_BYTES: u64 = 4096;
/// The kernel dates files by its last tick, so one that is written at once seems older than the run.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(20);

pub(crate) struct Disk {
    scratch: PathBuf,
    /// The other places that it may write, which hold other people's files too.
    allowed: Vec<PathBuf>,
    input_bytes: u64,
    started: SystemTime,
}

/// Adds up files, each once.
#[derive(Default)]
struct Tally {
    seen: HashSet<(u64, u64)>,
    bytes: u64,
}

impl Disk {
    pub fn new(scratch: PathBuf, allowed: Vec<PathBuf>, input_bytes: u64) -> Self {
        Self {
            scratch,
            allowed,
            input_bytes,
            started: SystemTime::now() - FILE_CLOCK_LAG,
        }
    }

    pub fn exceeds(&self, processes: &[Pid], limit: u64) -> bool {
        let limit = limit.saturating_add(self.input_bytes);
        let mut tally = Tally::default();
        let is_all_seen = tally.add_tree(self.scratch.clone(), limit, |_| true);
        for process in processes {
            let open = fs::read_dir(format!("/proc/{process}/fd")).into_iter();
            let files = open.flatten().flatten().flat_map(|it| it.path().metadata());
            // A deleted file takes its space for as long as it is open.
            files
                .filter(|it| it.is_file() && it.nlink() == 0)
                .for_each(|it| tally.add(&it));
        }
        // The kernel's count includes pipes and files that are gone, so it only says when to look closer.
        if tally.bytes <= limit && written(processes) > limit - tally.bytes {
            let is_new = |it: &Metadata| it.modified().is_ok_and(|time| time >= self.started);
            for path in &self.allowed {
                tally.add_tree(path.clone(), limit, is_new);
            }
            return !is_all_seen || tally.bytes > limit;
        }
        tally.bytes > limit
    }
}

impl Tally {
    fn add(&mut self, file: &Metadata) {
        if self.seen.insert((file.dev(), file.ino())) {
            self.bytes += (file.blocks() * 512).max(LEAST_BYTES);
        }
    }

    /// Stops past `limit`. False if a folder could not be listed.
    fn add_tree(&mut self, root: PathBuf, limit: u64, counts: impl Fn(&Metadata) -> bool) -> bool {
        let (mut pending, mut is_all_seen) = (vec![root], true);
        while let Some(path) = pending.pop().filter(|_| self.bytes <= limit) {
            let mut visit = || {
                let file = path.symlink_metadata()?;
                if counts(&file) {
                    self.add(&file);
                }
                if file.is_dir() {
                    pending.extend(fs::read_dir(&path)?.flatten().map(|it| it.path()));
                }
                io::Result::Ok(())
            };
            is_all_seen &= !visit().is_err_and(|it| it.kind() != io::ErrorKind::NotFound);
        }
        is_all_seen
    }
}

/// It includes the children that a process has waited for.
fn written(processes: &[Pid]) -> u64 {
    let counts = |it: &Pid| fields(*it, "io", ["wchar:", "write_bytes:"]);
    (processes
        .iter()
        .map(counts)
        .filter_map(|[calls, pages]| calls.max(pages)))
    .sum()
}
