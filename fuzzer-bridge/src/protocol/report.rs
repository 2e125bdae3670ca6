//! From the fuzzer to Rootward: what it has done in this run.

use super::{MAX_ENTRIES, VERSION, WORD, lock, to_bytes, to_words};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MAGIC: u64 = u64::from_le_bytes(*b"RWREPORT");
const HEADER: usize = 16 * WORD;
const RECORD: usize = 2 * WORD;

pub fn path(instance: &Path) -> PathBuf {
    super::folder(instance).join("report")
}

/// What a fuzzer has done since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Runs of the target.
    pub executions: u64,
    /// How often an entry came up while there were weights to obey.
    pub asked: u64,
    /// How many of those were refused, at once or in the middle of their turn.
    pub vetoed: u64,
    /// Turns that a refused entry got, because the fuzzer would otherwise have starved.
    pub floor_turns: u64,
    /// The generation of weights that it obeys, or 0 while it is unguided.
    pub generation: u64,
    /// The executions of its earlier runs, by its own count. 0 if it does not say.
    pub resumed_at: u64,
}

/// What a fuzzer has spent on one entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effort {
    /// How often it was picked for mutation.
    pub turns: u64,
    /// Runs of the target in those turns.
    pub executions: u64,
}

/// A fuzzer's account of its latest run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Differs each time the fuzzer starts. Entries may then be numbered afresh.
    pub run: u64,
    /// Whether the fuzzer still runs.
    pub is_alive: bool,
    /// At most a moment old while it does.
    pub counters: Counters,
}

pub fn encode_header(run: u64, counters: &Counters) -> Vec<u8> {
    let mut bytes = to_bytes(&[
        MAGIC,
        VERSION,
        run,
        counters.executions,
        counters.asked,
        counters.vetoed,
        counters.floor_turns,
        counters.generation,
        counters.resumed_at,
    ]);
    bytes.resize(HEADER, 0);
    bytes
}

pub fn write_effort(file: &File, entry: u32, effort: Effort) -> io::Result<()> {
    let offset = HEADER + entry as usize * RECORD;
    file.write_all_at(&to_bytes(&[effort.turns, effort.executions]), offset as u64)
}

pub fn read(instance: &Path) -> Option<Report> {
    const TRIES: usize = 4;
    let file = super::open(&path(instance)).ok()?;
    let is_alive = lock::is_held(&file);
    // The header is rewritten in place, so a reading counts when the next one agrees.
    let (mut header, mut again) = ([0; HEADER], [0; HEADER]);
    for _ in 0..TRIES {
        file.read_exact_at(&mut header, 0).ok()?;
        file.read_exact_at(&mut again, 0).ok()?;
        if header == again {
            break;
        }
    }
    let [MAGIC, VERSION, run, counters @ ..] = to_words::<9>(&header) else {
        return None;
    };
    let [
        executions,
        asked,
        vetoed,
        floor_turns,
        generation,
        resumed_at,
    ] = counters;
    let counters = Counters {
        executions,
        asked,
        vetoed,
        floor_turns,
        generation,
        resumed_at,
    };
    Some(Report {
        run,
        is_alive,
        counters,
    })
}

pub fn read_efforts(instance: &Path) -> io::Result<Vec<Effort>> {
    let limit = HEADER + MAX_ENTRIES as usize * RECORD;
    let mut bytes = Vec::new();
    let file = super::open(&path(instance))?;
    file.take(limit as u64).read_to_end(&mut bytes)?;
    let records = bytes.get(HEADER..).unwrap_or_default().chunks_exact(RECORD);
    let effort = |[turns, executions]: [u64; 2]| Effort { turns, executions };
    Ok(records.map(to_words).map(effort).collect())
}
