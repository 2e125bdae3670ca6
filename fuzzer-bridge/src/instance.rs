//! Rootward's end of the protocol, for one instance of any fuzzer.

use crate::protocol::report::{self, Effort, Report};
use crate::protocol::weights::{self, Weights};
use crate::protocol::{self, MAX_ENTRIES};
use crate::queue::{Crash, Entry, Queue};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A fuzzer fills a file with one call, straight after making it.
const WRITING_TIME: Duration = Duration::from_millis(50);
/// An empty file is more likely to belong to a fuzzer that has lost the CPU.
const EMPTY_WRITING_TIME: Duration = Duration::from_secs(2);

/// What has come since the last look.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct News {
    /// A run has begun, or was seen for the first time. Forget every entry's number and publish
    /// afresh: all entries and crashes are told again, starting with these.
    pub is_new_run: bool,
    /// In the order of their numbers.
    pub entries: Vec<Entry>,
    /// Their parents are among the entries told so far, or about to be.
    pub crashes: Vec<Crash>,
}

/// One fuzzer process, known by its folder. It need not have started, and may end and come back.
#[derive(Debug)]
pub struct Instance {
    folder: PathBuf,
    /// The last run that was seen alive.
    run: Option<u64>,
    told: HashSet<PathBuf>,
    published: Option<(Weights, File)>,
}

impl Instance {
    /// `folder` holds the instance's `queue` and `crashes`.
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            run: None,
            told: HashSet::new(),
            published: None,
        }
    }

    /// The folder as it was given.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The fuzzer's own account. There is none before it first begins to fuzz.
    pub fn report(&self) -> Option<Report> {
        report::read(&self.folder)
    }

    /// Whether its report says that it still runs.
    pub fn is_alive(&self) -> bool {
        self.report().is_some_and(|report| report.is_alive)
    }

    /// The executions in the report, or for an afl-fuzz without the hook, those that it last saved.
    pub fn executions(&self) -> Option<u64> {
        let reported = self.report().map(|report| report.counters.executions);
        reported.or_else(|| crate::afl::executions(&self.folder))
    }

    /// Whether its turns have stages whose work is lost if the turn is ended early.
    pub fn has_long_stages(&self) -> bool {
        crate::afl::has_long_stages(&self.folder)
    }

    /// What the latest run has spent on each entry, by number. Untouched ones at the end are left out.
    pub fn efforts(&self) -> Vec<Effort> {
        report::read_efforts(&self.folder).unwrap_or_default()
    }

    /// Finds the inputs that are new and whole.
    ///
    /// Entries and parents are told only for a run that was seen alive, since one that is starting
    /// may still be numbering them. Crashes are always told.
    pub fn look(&mut self) -> News {
        let mut news = News::default();
        let report = self.report();
        if let Some(report) = report.filter(|r| r.is_alive && Some(r.run) != self.run) {
            *self = Self::new(&self.folder);
            self.run = Some(report.run);
            news.is_new_run = true;
        }
        let is_known_run = report.is_some_and(|report| Some(report.run) == self.run);
        let has_ended = report.is_some_and(|report| !report.is_alive);
        let Queue {
            mut entries,
            mut crashes,
        } = Queue::read(&self.folder);
        let mut is_new = |path: &Path| {
            !self.told.contains(path) && is_whole(path, has_ended) && self.told.insert(path.into())
        };
        entries.retain(|entry| is_known_run && is_new(&entry.path));
        crashes.retain(|crash| is_new(&crash.path));
        for crash in &mut crashes {
            crash.parent = crash.parent.filter(|_| is_known_run);
        }
        (news.entries, news.crashes) = (entries, crashes);
        news
    }

    /// Tells the fuzzer the chance, from 0 to 1, with which to take each entry when it comes up.
    /// `unjudged` is for the entries not listed. This is a [heartbeat](Self::heartbeat) too.
    ///
    /// Returns the generation, which the [report](Self::report) shows once the fuzzer obeys it. It
    /// rises only when the weights differ. It is 0, and nothing is written, until a look has seen a run.
    pub fn publish(&mut self, chances: &HashMap<u32, f64>, unjudged: f64) -> io::Result<u64> {
        let Some(run) = self.run else { return Ok(0) };
        let listed = || chances.iter().filter(|(id, _)| **id < MAX_ENTRIES);
        let length = listed().map(|(id, _)| *id as usize + 1).max().unwrap_or(0);
        let unjudged = to_weight(unjudged);
        let mut table = vec![unjudged; length];
        for (id, chance) in listed() {
            table[*id as usize] = to_weight(*chance);
        }
        if let Some((last, _)) = &self.published
            && (last.unjudged, &last.table) == (unjudged, &table)
        {
            return self.heartbeat().map(|()| last.generation);
        }
        let generation = self.last_generation().saturating_add(1);
        let weights = Weights {
            run,
            generation,
            unjudged,
            table,
        };
        let path = weights::path(&self.folder);
        let file = protocol::replace(&path, &weights.encode(), |_| Ok(()))?;
        self.published = Some((weights, file));
        Ok(generation)
    }

    /// Keeps the weights in force. Call it about once a second, from the thread that decides them:
    /// after five seconds without it the fuzzer is unguided, until the next.
    pub fn heartbeat(&self) -> io::Result<()> {
        let file = self.published.as_ref().map(|(_, file)| file);
        file.map_or(Ok(()), |file| file.set_modified(SystemTime::now()))
    }

    /// From the file, so that a server that has restarted does not use a number twice.
    fn last_generation(&self) -> u64 {
        let file = protocol::open(&weights::path(&self.folder)).ok();
        let header = file.and_then(|mut file| Weights::read_header(&mut file));
        let written = header.map_or(0, |header| header.generation);
        written.max(self.published.as_ref().map_or(0, |(w, _)| w.generation))
    }
}

/// A small chance is not rounded to none, and a number that is none refuses nothing.
fn to_weight(chance: f64) -> u8 {
    if chance.is_nan() {
        return weights::FULL;
    }
    (chance * f64::from(weights::FULL)).ceil() as u8
}

fn is_whole(path: &Path, has_writer_ended: bool) -> bool {
    let Some(metadata) = fs::metadata(path).ok().filter(fs::Metadata::is_file) else {
        return false;
    };
    let needed = match metadata.len() {
        0 => EMPTY_WRITING_TIME,
        _ => WRITING_TIME,
    };
    let age = metadata.modified().ok().and_then(|at| at.elapsed().ok());
    has_writer_ended || age.is_none_or(|age| age >= needed)
}
