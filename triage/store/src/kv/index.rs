//! The records in the order of their keys: in sled, or in memory while sled cannot be written.
//!
//! Every write to sled also changes a stamp, so sled shows by itself whether it is whole and
//! which write it had last.

use super::Changes;
use super::isolated::{FOLDER, LOG, STALL, Sled};
use super::protocol::Scan;
use crate::Digest;
use crate::error::{At, Error};
use crate::layout::Layout;
use crate::records::{Records, encode};
use serde::{Deserialize, Serialize};
use std::ops::Bound;
use std::{fs, io};

/// It is not UTF-8, so it is no record's key, and it sorts after them all.
pub const STAMP: &[u8] = b"\xffstamp";
/// sled takes its room in large pieces.
const LEAST_ROOM: u64 = 2 << 20;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Stamp {
    write: u64,
    totals: Totals,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Totals {
    records: u64,
    bytes: u64,
    /// The exclusive or of every record's hash.
    hash: u64,
}

impl Totals {
    /// Counts a record in with a `sign` of 1, or out with -1.
    fn count(&mut self, sign: i64, key: &[u8], value: &[u8]) {
        let bytes = (key.len() + value.len()) as i64;
        self.records = self.records.wrapping_add_signed(sign);
        self.bytes = self.bytes.wrapping_add_signed(sign * bytes);
        self.hash ^= Digest::of_parts([key, value]).short();
    }
}

pub struct Index {
    place: Place,
    stamp: Stamp,
}

enum Place {
    Sled(Sled),
    Memory(Records),
}

impl Index {
    /// Opens sled's files, if every record in them is as it was written.
    pub fn open(layout: &Layout) -> Result<Self, Error> {
        let path = layout.join(FOLDER);
        if !path.join(LOG).exists() {
            return Err(Error::Database("it is missing".into()));
        }
        let start = (None::<Stamp>, Totals::default());
        let (read, sled) = Sled::read(&path, STALL, start, |(stamp, totals), key, value| {
            match key {
                STAMP => *stamp = serde_json::from_slice(value).ok(),
                _ => totals.count(1, key, value),
            };
        });
        let place = Place::Sled(sled?);
        match read {
            Some((Some(stamp), totals)) if stamp.totals == totals => Ok(Self { place, stamp }),
            _ => Err(Error::Database("it lacks records".into())),
        }
    }

    /// `write` is the number of the last write that the records include.
    pub fn in_memory(records: Records, write: u64) -> Self {
        let mut totals = Totals::default();
        for (key, value) in &records {
            totals.count(1, key.as_bytes(), value.as_bytes());
        }
        Self {
            place: Place::Memory(records),
            stamp: Stamp { write, totals },
        }
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.place, Place::Memory(_))
    }

    /// Replaces sled's files by new ones with the records in memory. The journal must be sound.
    pub fn to_sled(&self, layout: &Layout) -> Result<Option<Self>, Error> {
        let Place::Memory(records) = &self.place else {
            return Ok(None);
        };
        let path = layout.join(FOLDER);
        match fs::remove_dir_all(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.at(&path)?,
        }
        // The journal has the first claim to what room there is.
        if (layout.free_bytes()).is_some_and(|free| free < self.bytes() * 2 + LEAST_ROOM) {
            return Err(io::Error::from(io::ErrorKind::StorageFull)).at(&path);
        }
        layout.make_folder(&path)?;
        let filled = Sled::read(&path, STALL, (), |(), _, _| {}).1;
        let filled = filled.and_then(|mut sled| {
            sled.write(|db| {
                for (key, value) in records {
                    db.insert(key, value.as_str())?;
                }
                db.insert(STAMP, encode(&self.stamp))?;
                db.flush().map(drop)
            })?;
            Ok(sled)
        });
        Ok(Some(Self {
            place: Place::Sled(filled.inspect_err(|_| drop(fs::remove_dir_all(&path)))?),
            stamp: self.stamp,
        }))
    }

    /// Brings sled's files up to date, so that they can stand in for the journal.
    pub fn flush(&self) -> Result<(), Error> {
        match &self.place {
            Place::Sled(sled) => sled.call(|db| db.flush().map(drop)),
            Place::Memory(_) => Ok(()),
        }
    }

    /// The number of the last write.
    pub fn last(&self) -> u64 {
        self.stamp.write
    }

    pub fn count(&self) -> u64 {
        self.stamp.totals.records
    }

    pub fn bytes(&self) -> u64 {
        self.stamp.totals.bytes
    }

    pub fn get(&self, key: &str) -> Result<Option<String>, Error> {
        match &self.place {
            Place::Sled(sled) => sled.call(|db| Ok(db.get(key)?.as_deref().map(text))),
            Place::Memory(records) => Ok(records.get(key).cloned()),
        }
    }

    pub fn scan(&self, scan: &Scan) -> Result<Vec<(String, String)>, Error> {
        let start = match &scan.after {
            Some(after) if *after >= scan.prefix => Bound::Excluded(after.as_str()),
            _ => Bound::Included(scan.prefix.as_str()),
        };
        let (range, limit) = ((start, Bound::Unbounded), scan.limit.min(Scan::MAX_LIMIT));
        let is_wanted = |key: &[u8]| key != STAMP && key.starts_with(scan.prefix.as_bytes());
        match &self.place {
            Place::Sled(sled) => sled.call(|db| {
                (db.range::<&str, _>(range).take(limit))
                    .take_while(|entry| entry.as_ref().map_or(true, |(key, _)| is_wanted(key)))
                    .map(|entry| entry.map(|(key, value)| (text(&key), text(&value))))
                    .collect()
            }),
            Place::Memory(records) => Ok((records.range::<str, _>(range).take(limit))
                .take_while(|(key, _)| is_wanted(key.as_bytes()))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()),
        }
    }

    /// Hands over every record, and fails if they are not those that were written.
    pub fn each(
        &self,
        mut visit: impl FnMut(&str, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut totals = Totals::default();
        let mut scan = Scan {
            prefix: String::new(),
            after: None,
            limit: Scan::MAX_LIMIT,
        };
        loop {
            let mut page = self.scan(&scan)?;
            for (key, value) in &page {
                totals.count(1, key.as_bytes(), value.as_bytes());
                visit(key, value)?;
            }
            match page.pop() {
                Some((key, _)) => scan.after = Some(key),
                None if totals == self.stamp.totals => return Ok(()),
                None => return Err(Error::Database("it lacks records".into())),
            }
        }
    }

    pub fn records(&self) -> Result<Records, Error> {
        let mut records = Records::new();
        self.each(|key, value| {
            records.insert(key.to_owned(), value.to_owned());
            Ok(())
        })?;
        Ok(records)
    }

    /// Makes the write of this number. After a failure the index must be opened again.
    pub fn apply(&mut self, write: u64, changes: Changes) -> Result<(), Error> {
        let mut totals = self.stamp.totals;
        for (key, new) in &changes {
            for (sign, value) in [(-1, &self.get(key)?), (1, new)] {
                if let Some(value) = value {
                    totals.count(sign, key.as_bytes(), value.as_bytes());
                }
            }
        }
        let stamp = Stamp { write, totals };
        match &mut self.place {
            Place::Sled(sled) => {
                let mut batch = sled::Batch::default();
                for (key, value) in changes {
                    match value {
                        Some(value) => batch.insert(key.into_bytes(), value.into_bytes()),
                        None => batch.remove(key.into_bytes()),
                    }
                }
                batch.insert(STAMP, encode(&stamp));
                sled.write(|db| db.apply_batch(batch))?;
            }
            Place::Memory(records) => super::change(records, changes),
        }
        self.stamp = stamp;
        Ok(())
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
