//! The records, shared between processes. They are kept twice: in a journal, and in sled.
//!
//! sled admits one process. The one that wins the store's lock is the *holder*: it opens the
//! database and serves it on a socket. The others are its clients, and race for the lock again
//! when it goes.

mod database;
mod holder;
mod index;
mod isolated;
mod journal;
mod protocol;
mod recovery;
mod socket;
mod unjournaled;

pub(crate) use isolated::FOLDER as INDEX;
pub(crate) use journal::{NAME as JOURNAL, is_in as has_journal};
pub(crate) use protocol::{Batch, Scan};

use crate::layout::Layout;
use crate::records::{Records, decode};
use crate::{Error, Loss, Repair, key};
use holder::Holder;
use index::Index;
use journal::{Journal, Survey};
use parking_lot::Mutex;
use protocol::{Client, Request, Response};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

/// How long a holder may stay silent, or keep the lock without listening.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(5);

/// Keys and their new values. `None` removes one.
pub(crate) type Changes = BTreeMap<String, Option<String>>;

fn change(records: &mut Records, changes: Changes) {
    for (key, value) in changes {
        match value {
            Some(value) => records.insert(key, value),
            None => records.remove(&key),
        };
    }
}

/// The losses that the user has not accepted yet.
pub(crate) fn losses_in(records: &Records) -> Result<Vec<Loss>, Error> {
    let text = records.get(key::LOSSES);
    text.map_or(Ok(Vec::new()), |it| decode(key::LOSSES, it.as_bytes()))
}

/// Gives a folder that is to become a store its records.
pub(crate) fn load(layout: &Layout, records: Records) -> Result<(), Error> {
    let index = Index::in_memory(records, 0);
    Journal::unwritten(layout, 0).rewrite(&index)?;
    index.to_sled(layout).map(drop)
}

pub(crate) struct Shared {
    layout: Layout,
    /// Set once this process holds the database, which it then does until it closes the store.
    holder: OnceLock<Holder>,
    client: Mutex<Option<Client>>,
}

impl Shared {
    pub fn open(layout: Layout) -> Result<Self, Error> {
        let shared = Self {
            layout,
            holder: OnceLock::new(),
            client: Mutex::new(None),
        };
        shared.get("")?;
        Ok(shared)
    }

    pub fn get(&self, key: &str) -> Result<Option<String>, Error> {
        match self.call(&Request::Get(key.to_owned()))? {
            Response::Value(value) => Ok(value),
            other => Err(other.into_error()),
        }
    }

    pub fn scan(&self, scan: Scan) -> Result<Vec<(String, String)>, Error> {
        match self.call(&Request::Scan(scan))? {
            Response::Entries(entries) => Ok(entries),
            other => Err(other.into_error()),
        }
    }

    /// Applies the batch durably, or returns false if its expectations do not hold.
    pub fn apply(&self, batch: Batch) -> Result<bool, Error> {
        match self.call(&Request::Apply(batch))? {
            Response::Applied(applied) => Ok(applied),
            other => Err(other.into_error()),
        }
    }

    /// Every record at one moment. They come from the journal, so no writer waits.
    pub fn snapshot(&self) -> Result<Records, Error> {
        if let Some(records) = self.read_journal()? {
            return Ok(records);
        }
        self.check()?;
        (self.read_journal()?).ok_or_else(|| Error::Damaged("its journal lacks records".into()))
    }

    fn read_journal(&self) -> Result<Option<Records>, Error> {
        let last = match self.call(&Request::LastWrite)? {
            Response::Count(last) => last,
            other => return Err(other.into_error()),
        };
        let survey = Survey::of(&self.layout)?;
        (survey.is_sound(last).then(|| survey.records(last))).transpose()
    }

    /// Mends the journal and the index. Returns what that, or opening them, has taken.
    pub fn check(&self) -> Result<Vec<Repair>, Error> {
        match self.call(&Request::Check)? {
            Response::Repairs(repairs) => Ok(repairs),
            other => Err(other.into_error()),
        }
    }

    /// Gives back the space of replaced and removed records.
    pub fn shrink(&self) -> Result<(), Error> {
        self.order(&Request::Shrink)
    }

    /// Fails while records cannot be written.
    pub fn try_writing(&self) -> Result<(), Error> {
        self.order(&Request::TryWriting)
    }

    fn order(&self, request: &Request) -> Result<(), Error> {
        match self.call(request)? {
            Response::Done => Ok(()),
            other => Err(other.into_error()),
        }
    }

    fn call(&self, request: &Request) -> Result<Response, Error> {
        let mut give_up = None;
        loop {
            if let Some(holder) = self.holder.get() {
                return holder.answer(request);
            }
            match self.call_elsewhere(request) {
                Ok(Some(response)) => return Ok(response),
                Ok(None) => {}
                Err(Error::Unreachable(error))
                    if is_handover(&error)
                        && Instant::now() < *give_up.get_or_insert(Instant::now() + PATIENCE) =>
                {
                    thread::sleep(RETRY_PAUSE);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Asks the holder, or returns `None` if that is now this process.
    fn call_elsewhere(&self, request: &Request) -> Result<Option<Response>, Error> {
        let mut slot = self.client.lock();
        if self.holder.get().is_some() {
            return Ok(None);
        }
        let mut client = match slot.take() {
            Some(client) => client,
            None => match Holder::try_become(&self.layout)? {
                Some(holder) => {
                    self.holder.get_or_init(|| holder);
                    return Ok(None);
                }
                None => Client::connect(&self.layout)?,
            },
        };
        let response = client.call(request).map_err(Error::Unreachable)?;
        *slot = Some(client);
        Ok(Some(response))
    }
}

/// Whether the error is one that a holder's coming or going explains.
fn is_handover(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
    matches!(
        error.kind(),
        NotFound | ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof
    )
}
