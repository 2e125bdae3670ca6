//! Follows a fuzzer's folder while the fuzzer writes to it.
//!
//! It looks again and again, and uses no notifications. Those get lost, miss what other machines
//! write to a shared disk, and come by the thousand each second from AFL++'s `.cur_input`.

mod writers;

use crate::{Collected, Error, collect};
use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Keeps the looking at a large folder to a small part of one CPU.
const PAUSE_PER_LOOK: u32 = 20;

/// How long an unchanged file is left to a process that still has it open for writing.
const WRITERS_TIME: Duration = Duration::from_secs(60);

/// One state of one file. It stays the same when the file or its folder is renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Stamp {
    file: (u64, u64),
    length: u64,
    written: Option<SystemTime>,
    /// Tells a file from a deleted one whose inode it got, with the same length and time.
    born: Option<SystemTime>,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(Metadata::is_file)?;
        Some(Self {
            file: (metadata.dev(), metadata.ino()),
            length: metadata.len(),
            written: metadata.modified().ok(),
            born: metadata.created().ok(),
        })
    }
}

/// A crash file that has stopped changing.
#[derive(Clone, Debug)]
pub struct Settled {
    /// Where it is.
    pub path: PathBuf,
    stamp: Stamp,
}

impl Settled {
    /// Whether it is still as it was. If so after reading it, what was read is whole.
    pub fn is_unchanged(&self) -> bool {
        Stamp::of(&self.path) == Some(self.stamp)
    }
}

/// What one look found.
#[derive(Debug)]
pub struct Look {
    /// The files that are as they were at the last look and have not been taken, the newest first.
    pub settled: Vec<Settled>,
    /// What was left out although the user may have meant it, and why.
    pub skipped: Vec<(PathBuf, String)>,
}

/// Finds the crash files under a path as they come.
pub struct Watcher {
    path: PathBuf,
    last_seen: HashSet<Stamp>,
    taken: HashSet<Stamp>,
    pause: Duration,
}

impl Watcher {
    /// Watches `path`, which need not exist yet.
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.into(),
            last_seen: HashSet::new(),
            taken: HashSet::new(),
            pause: SHORTEST_PAUSE,
        }
    }

    /// Looks at the folder once more.
    pub fn look(&mut self) -> Result<Look, Error> {
        let started = Instant::now();
        let collected = collect(&self.path);
        self.pause = SHORTEST_PAUSE.max(started.elapsed() * PAUSE_PER_LOOK);
        let Collected {
            inputs, skipped, ..
        } = match collected {
            Err(Error::Unreadable { reason, .. }) if reason.kind() == ErrorKind::NotFound => {
                Collected::default()
            }
            collected => collected?,
        };
        let (mut seen, mut settled) = (HashSet::new(), Vec::new());
        for path in inputs {
            let Some(stamp) = Stamp::of(&path) else {
                continue;
            };
            if seen.insert(stamp) && self.last_seen.contains(&stamp) && !self.taken.contains(&stamp)
            {
                settled.push(Settled { path, stamp });
            }
        }
        self.taken.retain(|stamp| seen.contains(stamp));
        self.last_seen = seen;
        leave_to_writers(&mut settled);
        // After a restart, what came meanwhile need not wait for all that is known already.
        settled.sort_by_key(|file| Reverse(file.stamp.written));
        Ok(Look { settled, skipped })
    }

    /// Notes that a file has been dealt with. It is offered again only if it changes.
    pub fn take(&mut self, file: &Settled) {
        self.taken.insert(file.stamp);
    }

    /// How long to wait before the next look.
    pub fn pause(&self) -> Duration {
        self.pause
    }
}

/// A copy that has stalled halfway has stopped changing too.
fn leave_to_writers(files: &mut Vec<Settled>) {
    let is_recent = |file: &Settled| {
        let age = file.stamp.written.and_then(|time| time.elapsed().ok());
        age.is_some_and(|age| age < WRITERS_TIME)
    };
    let recent = files.iter().filter(|file| is_recent(file));
    let names: HashSet<_> = recent.filter_map(|file| file.path.file_name()).collect();
    if !names.is_empty() {
        let open = writers::open_for_writing(&names);
        files.retain(|file| !(is_recent(file) && open.contains(&file.stamp.file)));
    }
}
