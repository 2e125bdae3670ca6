//! One sled database, shared between processes.
//!
//! sled admits one process. The one that wins the store's lock is the *holder*: it opens the
//! database and serves it on a socket. The others are its clients, and race for the lock again
//! when it goes.

mod database;
mod holder;
mod protocol;
mod snapshot;
mod socket;

pub(crate) use protocol::{Batch, Scan};
pub(crate) use snapshot::{entries, load};

use crate::Error;
use crate::layout::Layout;
use holder::Holder;
use protocol::{Client, Request, Response};
use std::io::{self, ErrorKind};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// How long a holder may stay silent, or keep the lock without listening.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(5);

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

    /// Fills the draft of this name with every record, and returns their number.
    pub fn snapshot(&self, draft: String) -> Result<u64, Error> {
        match self.call(&Request::Snapshot(draft))? {
            Response::Count(count) => Ok(count),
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
        let mut slot = self.client.lock().unwrap_or_else(PoisonError::into_inner);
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
