//! From Rootward to the fuzzer: how much each entry is wanted.

use super::{MAX_ENTRIES, VERSION, WORD, to_bytes, to_words};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const MAGIC: u64 = u64::from_le_bytes(*b"RWWEIGHT");
const HEADER: usize = 5 * WORD;

/// The weight of an entry that is always fuzzed.
pub const FULL: u8 = u8::MAX;

/// Weights that have not been touched for this long are not obeyed.
pub const LIFETIME: Duration = Duration::from_secs(5);

pub fn path(instance: &Path) -> PathBuf {
    super::folder(instance).join("weights")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Weights {
    /// The run whose numbering of entries they use.
    pub run: u64,
    pub generation: u64,
    /// For entries beyond the table.
    pub unjudged: u8,
    pub table: Vec<u8>,
}

impl Weights {
    pub fn of(&self, entry: u32) -> u8 {
        let listed = self.table.get(entry as usize);
        listed.copied().unwrap_or(self.unjudged)
    }

    pub fn encode(&self) -> Vec<u8> {
        let unjudged = self.unjudged.into();
        let mut bytes = to_bytes(&[MAGIC, VERSION, self.run, self.generation, unjudged]);
        bytes.extend(&self.table);
        bytes
    }

    /// Reads all but the table.
    pub fn read_header(file: &mut impl Read) -> Option<Self> {
        let mut header = [0; HEADER];
        file.read_exact(&mut header).ok()?;
        let [MAGIC, VERSION, run, generation @ 1..=u64::MAX, unjudged] = to_words(&header) else {
            return None;
        };
        Some(Self {
            run,
            generation,
            unjudged: unjudged.try_into().ok()?,
            table: Vec::new(),
        })
    }

    /// Reads on from the header.
    pub fn with_table(mut self, file: &mut impl Read) -> Option<Self> {
        let mut table = file.take(MAX_ENTRIES.into());
        table.read_to_end(&mut self.table).ok()?;
        Some(self)
    }
}

/// A time far ahead is no heartbeat either: the clock has been set back.
pub fn is_fresh(file: &File) -> bool {
    let touched = file.metadata().and_then(|metadata| metadata.modified());
    touched.is_ok_and(|touched| {
        let distance = SystemTime::now().duration_since(touched);
        distance.unwrap_or_else(|ahead| ahead.duration()) < LIFETIME
    })
}
