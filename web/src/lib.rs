//! The HTTP API, its clients and the browser. `docs/server.md` is the manual, and `/api/v1/openapi.json` the reference.
//!
//! A request passes `listen`, `access` and one of the `routes` or `pages`, which calls the service
//! on a thread that may block.

mod access;
mod app;
mod body;
mod broadcaster;
mod client;
mod headlines;
mod listen;
mod metrics;
mod minimizer;
mod pages;
mod params;
mod peer;
mod problem;
mod route;
mod routes;
mod sender;
mod sessions;

pub use access::HostName;
pub use client::{Receipt, SendError, Uploader, Url};

use access::Access;
use app::App;
use body::Memory;
use broadcaster::Broadcaster;
use headlines::Headlines;
use metrics::Metrics;
use rootward_service::{Queue, QueueOptions, Service};
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// How to serve.
pub struct Options {
    /// Where to listen.
    pub listen: SocketAddr,
    /// The names by which clients may call the server, beside its addresses and its machine's name.
    pub hosts: Vec<HostName>,
    /// Where to announce new and regressed bugs.
    pub webhook: Option<Url>,
    /// How to work the queue.
    pub queue: QueueOptions,
}

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Others could reach it, and nothing would keep them out.
    #[error(
        "a server that other machines can reach needs tokens; make one with \
         `rootward token add NAME --scope upload|read|manage`"
    )]
    NoTokens,
    /// The address is taken, or not this machine's.
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, io::Error),
    /// The system refused a thread or the like.
    #[error("cannot start the server: {0}")]
    System(#[from] io::Error),
    /// The store failed.
    #[error(transparent)]
    Service(#[from] rootward_service::Error),
}

/// A server that has its address and works its queue, and answers once it is [run](Self::run).
pub struct Server {
    listener: listen::Listener,
    app: Arc<App>,
}

impl Server {
    /// Starts on the service's store.
    pub fn start(service: Service, options: Options) -> Result<Self, Error> {
        let service = Arc::new(service.for_others());
        let mut access = Access::new(&service, options.listen.ip(), options.hosts)?;
        let socket = TcpListener::bind(options.listen)
            .map_err(|error| Error::Listen(options.listen, error))?;
        let listener = listen::Listener::new(socket)?;
        access.learn_owner(listener.address);
        // Both note what is known already, so they start before any worker can add to it.
        let broadcaster = Broadcaster::start(Arc::clone(&service))?;
        if let Some(url) = options.webhook {
            client::start_webhook(Arc::clone(&service), url)?;
        }
        let metrics = Arc::new(Metrics::default());
        let (counter, teller) = (Arc::clone(&metrics), broadcaster.clone());
        let queue = Queue::start(Arc::clone(&service), options.queue, move |crash| {
            counter.count_triaged();
            teller.triaged(crash);
        })?;
        let app = App {
            queue: Arc::new(queue),
            access,
            broadcaster,
            metrics,
            memory: Memory::default(),
            downloads: Memory::default(),
            streams: Arc::new(Semaphore::new(listen::MAX_STREAMS)),
            minimizer: minimizer::Minimizer::default(),
            headlines: Headlines::new(service),
        };
        Ok(Self {
            listener,
            app: Arc::new(app),
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.listener.address
    }

    /// Its queue, for inputs that come by other ways than HTTP.
    pub fn queue(&self) -> Arc<Queue> {
        Arc::clone(&self.app.queue)
    }

    /// Lets clients have inputs minimized. `start` makes the command `rootward minimize --json` for
    /// this store, to which an id and a time are added. Only the first call counts.
    pub fn minimize_with(&self, start: impl Fn() -> Command + Send + Sync + 'static) {
        let _ = self.app.minimizer.starter.set(Box::new(start));
    }

    /// Answers requests until SIGINT or SIGTERM, then lets those under way finish.
    pub fn run(self) {
        self.listener.run(&self.app);
    }
}
