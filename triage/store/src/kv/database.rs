//! The operations, on sled itself.

use super::protocol::{Batch, Request, Response, Scan};
use super::{PATIENCE, RETRY_PAUSE};
use crate::Error;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};
use std::thread;
use std::time::Instant;

const CACHE_BYTES: u64 = 16 << 20;

pub struct Database {
    db: sled::Db,
    drafts: PathBuf,
    /// Makes a batch's check and its writes one step, and keeps scans from seeing half of them.
    turn: RwLock<()>,
}

impl Database {
    pub fn open(path: &Path, drafts: PathBuf) -> Result<Self, Error> {
        let give_up = Instant::now() + PATIENCE;
        loop {
            match config(path).open() {
                // sled's own lock lingers while the last holder's threads and forks wind down.
                Err(sled::Error::Io(error))
                    if error.to_string().contains("could not acquire lock")
                        && Instant::now() < give_up =>
                {
                    thread::sleep(RETRY_PAUSE);
                }
                opened => {
                    return Ok(Self {
                        db: opened?,
                        drafts,
                        turn: RwLock::new(()),
                    });
                }
            }
        }
    }

    pub fn answer(&self, request: &Request) -> Result<Response, Error> {
        Ok(match request {
            Request::Get(key) => Response::Value(self.db.get(key)?.as_deref().map(text)),
            Request::Scan(scan) => Response::Entries(self.scan(scan)?),
            Request::Apply(batch) => Response::Applied(self.apply(batch)?),
            Request::Snapshot(draft) => {
                let name = Path::new(draft).file_name().unwrap_or_default();
                let _turn = self.turn.read().unwrap_or_else(PoisonError::into_inner);
                Response::Count(super::snapshot::save(&self.db, &self.drafts.join(name))?)
            }
        })
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<(String, String)>, Error> {
        let start = match &scan.after {
            Some(after) if *after >= scan.prefix => Bound::Excluded(after.as_str()),
            _ => Bound::Included(scan.prefix.as_str()),
        };
        let _turn = self.turn.read().unwrap_or_else(PoisonError::into_inner);
        let mut entries = Vec::new();
        let range = self.db.range::<&str, _>((start, Bound::Unbounded));
        for entry in range.take(scan.limit.min(Scan::MAX_LIMIT)) {
            let (key, value) = entry?;
            if !key.starts_with(scan.prefix.as_bytes()) {
                break;
            }
            entries.push((text(&key), text(&value)));
        }
        Ok(entries)
    }

    fn apply(&self, batch: &Batch) -> Result<bool, Error> {
        let turn = self.turn.write().unwrap_or_else(PoisonError::into_inner);
        for (key, expected) in &batch.expect {
            if self.db.get(key)?.as_deref() != expected.as_deref().map(str::as_bytes) {
                return Ok(false);
            }
        }
        let mut writes = sled::Batch::default();
        let mut changes = false;
        for (key, value) in &batch.write {
            if batch.expect.get(key) == Some(value) {
                continue;
            }
            changes = true;
            match value {
                Some(value) => writes.insert(key.as_str(), value.as_str()),
                None => writes.remove(key.as_str()),
            }
        }
        if changes {
            self.db.apply_batch(writes)?;
        }
        // Outside the lock, so that writers share a flush. A batch that changed nothing flushes
        // too: what it read may be another's write that is not yet durable.
        drop(turn);
        self.db.flush()?;
        Ok(true)
    }
}

pub fn config(path: &Path) -> sled::Config {
    sled::Config::new().path(path).cache_capacity(CACHE_BYTES)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
