//! The operations. A write goes to the journal, with one flush, and then to the index.

use super::Changes;
use super::index::Index;
use super::journal::Journal;
use super::protocol::{Batch, Request, Response};
use super::recovery::recover;
use crate::layout::Layout;
use crate::{Error, Repair};
use parking_lot::{Mutex, RwLock};
use std::time::{Duration, Instant};

/// How long upkeep that has failed, as on a full disk, waits before it is tried again.
const UPKEEP_PAUSE: Duration = Duration::from_secs(60);

pub struct Database {
    layout: Layout,
    /// Makes a batch's check and its writes one step. It is locked before the index.
    writer: Mutex<Writer>,
    /// `None` once it has failed, until it is next needed. Readers never wait for a flush.
    index: RwLock<Option<Index>>,
}

struct Writer {
    journal: Journal,
    /// Those that no check has reported yet.
    repairs: Vec<Repair>,
    has_failed: bool,
    next_upkeep: Instant,
}

impl Database {
    pub fn open(layout: &Layout) -> Result<Self, Error> {
        let recovered = recover(layout, None, None)?;
        Ok(Self {
            layout: layout.clone(),
            writer: Mutex::new(Writer {
                journal: recovered.journal,
                repairs: recovered.repairs,
                has_failed: false,
                next_upkeep: Instant::now(),
            }),
            index: RwLock::new(Some(recovered.index)),
        })
    }

    pub fn answer(&self, request: &Request) -> Result<Response, Error> {
        Ok(match request {
            Request::Get(key) => Response::Value(self.read(|index| index.get(key))?),
            Request::Scan(scan) => Response::Entries(self.read(|index| index.scan(scan))?),
            Request::Apply(batch) => Response::Applied(self.apply(batch)?),
            Request::LastWrite => Response::Count(self.writer.lock().journal.last()),
            Request::Check => {
                let mut writer = self.writer.lock();
                self.reopen(&mut writer)?;
                Response::Repairs(std::mem::take(&mut writer.repairs))
            }
            Request::Shrink => {
                self.shrink(&mut self.writer.lock())?;
                Response::Done
            }
            Request::TryWriting => {
                let mut writer = self.writer.lock();
                if writer.has_failed || !writer.journal.is_in_place() {
                    self.write(&mut writer, Changes::new())?;
                }
                Response::Done
            }
        })
    }

    fn apply(&self, batch: &Batch) -> Result<bool, Error> {
        let holds = |index: &Index| {
            for (key, expected) in &batch.expect {
                if index.get(key)? != *expected {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        let mut changes = batch.write.clone();
        changes.retain(|key, value| batch.expect.get(key) != Some(value));
        if changes.is_empty() {
            // The index has only what is durable, so there is nothing to flush.
            return self.read(holds);
        }
        let mut writer = self.writer.lock();
        if !self.read_as(&mut writer, holds)? {
            return Ok(false);
        }
        self.write(&mut writer, changes).map(|()| true)
    }

    fn write(&self, writer: &mut Writer, changes: Changes) -> Result<(), Error> {
        writer.has_failed = true;
        if !writer.journal.is_in_place() {
            self.rewrite_journal(writer)?;
            tracing::warn!("{}", Repair::Journal);
        }
        let number = writer.journal.append(&changes)?;
        writer.has_failed = false;
        // The write stands even if the index fails, and will get there from the journal.
        let mut slot = self.index.write();
        slot.take_if(|index| index.apply(number, changes).is_err());
        let is_due = (slot.as_ref())
            .is_some_and(|index| index.is_in_memory() || writer.journal.has_outgrown(index));
        drop(slot);
        if is_due
            && Instant::now() >= writer.next_upkeep
            && let Err(error) = self.shrink(writer)
        {
            tracing::debug!(%error, "the store's upkeep must wait");
            writer.next_upkeep = Instant::now() + UPKEEP_PAUSE;
        }
        Ok(())
    }

    fn rewrite_journal(&self, writer: &mut Writer) -> Result<(), Error> {
        // An index that is older than the journal's base could not stand in for it.
        let rewrite = |journal: &mut Journal| {
            self.look(|index| index.flush().and_then(|()| journal.rewrite(index)))
        };
        match rewrite(&mut writer.journal) {
            Err(Error::Database(_)) => self.reopen(writer)?,
            done => return done,
        }
        rewrite(&mut writer.journal)
    }

    /// Writes the journal and the index afresh, since neither shrinks by itself.
    fn shrink(&self, writer: &mut Writer) -> Result<(), Error> {
        let records = self.read_as(writer, Index::records)?;
        let index = Index::in_memory(records, writer.journal.last());
        writer.journal.rewrite(&index)?;
        // Readers go on from memory meanwhile.
        *self.index.write() = Some(index);
        let index = self.look(|index| index.to_sled(&self.layout))?;
        *self.index.write() = index;
        Ok(())
    }

    /// Lets the index stand in for the journal after a kill, too. A failure shows at the next write.
    pub fn flush_index(&self) {
        let _ = self.look(Index::flush);
    }

    fn read<T>(&self, read: impl Fn(&Index) -> Result<T, Error>) -> Result<T, Error> {
        (self.look(&read)).or_else(|_| self.read_as(&mut self.writer.lock(), read))
    }

    /// If the index fails, it is mended and read again.
    fn read_as<T>(
        &self,
        writer: &mut Writer,
        read: impl Fn(&Index) -> Result<T, Error>,
    ) -> Result<T, Error> {
        (self.look(&read)).or_else(|_| self.reopen(writer).and_then(|()| self.look(&read)))
    }

    fn look<T>(&self, read: impl FnOnce(&Index) -> Result<T, Error>) -> Result<T, Error> {
        let slot = self.index.read();
        read((slot.as_ref()).ok_or_else(|| Error::Database("it is closed".into()))?)
    }

    /// Starts again from what is on disk, which sled's cache would hide.
    fn reopen(&self, writer: &mut Writer) -> Result<(), Error> {
        let mut slot = self.index.write();
        let held = slot.take().filter(Index::is_in_memory);
        let recovered = recover(&self.layout, held, Some(writer.journal.last()))?;
        writer.journal = recovered.journal;
        writer.repairs.extend(recovered.repairs);
        *slot = Some(recovered.index);
        Ok(())
    }
}
