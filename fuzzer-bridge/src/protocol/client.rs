//! The fuzzer's end. Once it is open nothing fails: trouble leaves the fuzzer unguided.

use super::report::{self, Counters, Effort};
use super::weights::{self, Weights};
use super::{lock, open, replace};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub struct Client {
    run: u64,
    report: File,
    weights: PathBuf,
}

impl Client {
    /// Begins a run. Its first report is whole, since `resumed_at` is read once.
    pub fn open(instance: &Path, counters: &Counters) -> io::Result<Self> {
        fs::create_dir_all(super::folder(instance))?;
        let run = RandomState::new().hash_one(instance);
        let header = report::encode_header(run, counters);
        // On a disk without locks the fuzzer looks dead, and its crashes are still found.
        let report = replace(&report::path(instance), &header, |file| {
            lock::hold(file).or(Ok(()))
        })?;
        Ok(Self {
            run,
            report,
            weights: weights::path(instance),
        })
    }

    pub fn run(&self) -> u64 {
        self.run
    }

    /// The weights to obey now, if any. `known` is the last answer, which saves reading the table.
    pub fn weights(&self, known: Option<Weights>) -> Option<Weights> {
        let mut file = open(&self.weights).ok().filter(weights::is_fresh)?;
        let header = Weights::read_header(&mut file).filter(|header| header.run == self.run)?;
        let same = known.filter(|known| known.generation == header.generation);
        same.or_else(|| header.with_table(&mut file))
    }

    pub fn write_counters(&self, counters: &Counters) {
        let header = report::encode_header(self.run, counters);
        let _ = self.report.write_all_at(&header, 0);
    }

    pub fn write_effort(&self, entry: u32, effort: Effort) {
        let _ = report::write_effort(&self.report, entry, effort);
    }
}

/// Rolls against weights, apart from the fuzzer's own random numbers.
pub struct Dice(u64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(seed | 1)
    }

    /// An entry is wanted if its weight is above the roll: always at full weight, never at none.
    pub fn roll(&mut self) -> u8 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 % u64::from(weights::FULL)) as u8
    }
}
