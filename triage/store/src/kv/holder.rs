//! The process that has the database open, and serves it to the others.

use super::database::Database;
use super::protocol::{self, Request, Response};
use super::{RETRY_PAUSE, socket};
use crate::error::Error;
use crate::layout::Layout;
use nix::fcntl::Flock;
use std::fs::File;
use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

const FLUSH_PAUSE: Duration = Duration::from_millis(500);

/// The fields drop in this order: stop serving, close the database, then let the next one in.
pub struct Holder {
    _server: Option<Server>,
    _flusher: Flusher,
    database: Arc<Database>,
    _lock: Flock<File>,
}

impl Holder {
    /// Returns `None` if another process holds the store.
    pub fn try_become(layout: &Layout) -> Result<Option<Self>, Error> {
        let Some(lock) = layout.try_lock("lock")? else {
            return Ok(None);
        };
        // Only now is it known that no earlier release holds the store, and none may from here on.
        layout.upgrade()?;
        layout.sweep_drafts();
        let database = Arc::new(Database::open(layout)?);
        // Some shared file systems have no sockets. One process at a time can still work there.
        let server = Server::start(layout, Arc::clone(&database))
            .inspect_err(|error| tracing::warn!(%error, "cannot share the store"))
            .ok();
        tracing::debug!(store = %layout.root().display(), "holding the store");
        Ok(Some(Self {
            _server: server,
            _flusher: Flusher::start(Arc::clone(&database))?,
            database,
            _lock: lock,
        }))
    }

    pub fn answer(&self, request: &Request) -> Result<Response, Error> {
        self.database.answer(request)
    }
}

/// Flushes the index now and then, until it is dropped.
struct Flusher {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Flusher {
    fn start(database: Arc<Database>) -> Result<Self, Error> {
        let (stop, stopped) = mpsc::channel();
        let flush = move || {
            while stopped.recv_timeout(FLUSH_PAUSE) == Err(RecvTimeoutError::Timeout) {
                database.flush_index();
            }
        };
        let thread = Some(thread::Builder::new().spawn(flush).map_err(Error::Thread)?);
        Ok(Self { stop, thread })
    }
}

impl Drop for Flusher {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        self.thread.take().map(JoinHandle::join);
    }
}

struct Server {
    layout: Layout,
    /// The listening socket, as the type that can shut it down.
    listener: UnixStream,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    fn start(layout: &Layout, database: Arc<Database>) -> io::Result<Self> {
        let listener = socket::listen(layout)?;
        Ok(Self {
            layout: layout.clone(),
            listener: OwnedFd::from(listener.try_clone()?).into(),
            thread: Some(thread::Builder::new().spawn(move || accept(&listener, &database))?),
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        socket::remove(&self.layout);
        if self.listener.shutdown(Shutdown::Both).is_ok() {
            self.thread.take().map(JoinHandle::join);
        }
    }
}

/// Serves each client on a thread until the listener is shut down, then hangs up on them all.
fn accept(listener: &UnixListener, database: &Database) {
    thread::scope(|scope| {
        let mut clients: Vec<Weak<UnixStream>> = Vec::new();
        loop {
            let stream = match listener.accept() {
                Ok((stream, _)) => Arc::new(stream),
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => break,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a client of the store");
                    thread::sleep(RETRY_PAUSE);
                    continue;
                }
            };
            clients.retain(|client| client.strong_count() > 0);
            clients.push(Arc::downgrade(&stream));
            // A client that gets no thread is hung up on, and tries again.
            let _ = thread::Builder::new().spawn_scoped(scope, move || serve(&stream, database));
        }
        for client in clients.iter().filter_map(Weak::upgrade) {
            let _ = client.shutdown(Shutdown::Both);
        }
    });
}

fn serve(stream: &UnixStream, database: &Database) -> io::Result<()> {
    protocol::send(stream, &protocol::VERSION)?;
    loop {
        let response = database.answer(&protocol::receive(stream)?);
        protocol::send(stream, &response.unwrap_or_else(Response::from))?;
    }
}
