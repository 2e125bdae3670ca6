//! sled, at arm's length. On damaged files or a full disk it may fail, panic or never return.

use super::{PATIENCE, RETRY_PAUSE};
use crate::Error;
use crate::layout::children;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, thread};

pub const FOLDER: &str = "records";
/// The file in which sled has its records.
pub const LOG: &str = "db";
const CACHE_BYTES: u64 = 16 << 20;
const TICK: Duration = Duration::from_millis(100);
/// sled shows no progress while it opens, and reads at least this much in a second.
const BYTES_A_SECOND: u64 = 4 << 20;
/// How long sled may show no progress, where giving up on it costs only a rebuild.
pub const STALL: Duration = Duration::from_secs(10);

/// A thread that is stuck in sled holds a lock that all of the process's databases share.
static IS_STUCK: AtomicBool = AtomicBool::new(false);

/// An open database.
pub struct Sled {
    db: Option<sled::Db>,
    config: sled::Config,
    /// Whether a write has failed in a way that sled has not taken note of.
    is_jammed: bool,
    path: PathBuf,
}

impl Sled {
    /// Opens the database, making one if there is none, and folds all of its entries into `state`.
    /// That comes back even if they could not all be read.
    pub fn read<S: Send + 'static>(
        path: &Path,
        stall: Duration,
        mut state: S,
        fold: fn(&mut S, &[u8], &[u8]),
    ) -> (Option<S>, Result<Self, Error>) {
        if IS_STUCK.load(Ordering::Relaxed) {
            return (None, Err(no_answer()));
        }
        remove_torn_snapshots(path);
        let size = fs::metadata(path.join(LOG)).map_or(0, |file| file.len());
        let stall = stall + Duration::from_secs(size / BYTES_A_SECOND);
        let path = path.to_owned();
        let read = watched(stall, move |is_alive| {
            let opened = Self::open(path, is_alive).and_then(|sled| {
                sled.call(|db| {
                    for entry in db.iter() {
                        let (key, value) = entry?;
                        fold(&mut state, &key, &value);
                        is_alive.store(true, Ordering::Relaxed);
                    }
                    Ok(())
                })?;
                Ok(sled)
            });
            (Some(state), opened)
        });
        read.unwrap_or_else(|error| (None, Err(error)))
    }

    fn open(path: PathBuf, is_alive: &AtomicBool) -> Result<Self, Error> {
        let give_up = Instant::now() + PATIENCE;
        // sled's own flushing thread writes too, and so could jam it unseen.
        let config = sled::Config::new().path(&path).flush_every_ms(None);
        let config = config.cache_capacity(CACHE_BYTES);
        let db = caught(&path, || {
            loop {
                match config.open() {
                    // sled's own lock lingers while the last holder's threads and forks wind down.
                    Err(sled::Error::Io(error))
                        if error.to_string().contains("could not acquire lock")
                            && Instant::now() < give_up =>
                    {
                        is_alive.store(true, Ordering::Relaxed);
                        thread::sleep(RETRY_PAUSE);
                    }
                    opened => return opened,
                }
            }
        })?;
        Ok(Self {
            db: Some(db),
            config,
            is_jammed: false,
            path,
        })
    }

    pub fn call<T>(&self, act: impl FnOnce(&sled::Db) -> sled::Result<T>) -> Result<T, Error> {
        let db = self.db.as_ref().expect("only dropping takes the database");
        caught(&self.path, || act(db))
    }

    /// After a failure nothing may be done but to drop this.
    pub fn write(&mut self, act: impl FnOnce(&sled::Db) -> sled::Result<()>) -> Result<(), Error> {
        let written = self.call(act);
        self.is_jammed = written.is_err() && self.config.global_error().is_ok();
        written
    }
}

impl Drop for Sled {
    fn drop(&mut self) {
        let db = self.db.take();
        if self.is_jammed {
            // Once a large page has found no room, closing waits for it for ever. The file stays
            // open and locked, so it gives up its space and its name.
            std::mem::forget(db);
            let _ = fs::write(self.path.join(LOG), "");
            let _ = fs::remove_dir_all(&self.path);
        } else {
            // What it fails to flush is in the journal.
            let _ = watched(STALL, move |_| drop(db));
        }
    }
}

/// sled takes a snapshot that it never finished for its newest, and then says it is corrupt.
fn remove_torn_snapshots(path: &Path) {
    for torn in children(path).filter(|it| it.extension() == Some("generating".as_ref())) {
        let _ = fs::remove_file(torn);
    }
}

/// Gives [`Error::Io`] if the machine is at fault, and [`Error::Database`] if the files are.
fn caught<T>(path: &Path, act: impl FnOnce() -> sled::Result<T>) -> Result<T, Error> {
    use ErrorKind::{InvalidData, InvalidInput, NotFound, UnexpectedEof};
    match catch_unwind(AssertUnwindSafe(act)) {
        Ok(Ok(done)) => Ok(done),
        Ok(Err(sled::Error::Io(source)))
            if ![InvalidData, InvalidInput, NotFound, UnexpectedEof].contains(&source.kind()) =>
        {
            let path = path.to_owned();
            Err(Error::Io { path, source })
        }
        Ok(Err(sled::Error::Corruption { .. })) | Err(_) => {
            Err(Error::Database("it is corrupt".into()))
        }
        Ok(Err(error)) => Err(Error::Database(error.to_string())),
    }
}

/// Runs `work` on a thread, which is abandoned if it does not set its flag for too long.
fn watched<T: Send + 'static>(
    stall: Duration,
    work: impl FnOnce(&AtomicBool) -> T + Send + 'static,
) -> Result<T, Error> {
    let (sender, done) = mpsc::channel();
    let is_alive = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_alive);
    let started = thread::Builder::new().spawn(move || drop(sender.send(work(&flag))));
    started.map_err(Error::Thread)?;
    // Ticks are counted, because the clock runs on while a process is stopped.
    let mut silence = Duration::ZERO;
    while silence < stall {
        match done.recv_timeout(TICK) {
            Ok(done) => return Ok(done),
            Err(RecvTimeoutError::Disconnected) => return Err(no_answer()),
            Err(_) if is_alive.swap(false, Ordering::Relaxed) => silence = Duration::ZERO,
            Err(_) => silence += TICK,
        }
    }
    IS_STUCK.store(true, Ordering::Relaxed);
    Err(no_answer())
}

fn no_answer() -> Error {
    Error::Database("it does not answer".into())
}
