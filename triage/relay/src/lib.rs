//! Carries a server's jobs to workers on other machines, over NATS. `docs/workers.md` is the manual.
//!
//! The store's queue stays the truth. NATS holds only copies of the jobs in flight, and files that
//! a worker has lately asked for, so all that it holds can be lost at any time.

mod coordinator;
mod endpoint;
mod link;
mod objects;
mod protocol;
mod worker;

pub use coordinator::coordinate;
pub use endpoint::Endpoint;
pub use worker::{Hand, Worker, WorkerOptions};

use std::io;
use std::path::PathBuf;

/// Why a server or a worker could not start on NATS. No message holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL makes no sense.
    #[error(
        "--nats takes nats://HOST:PORT or tls://HOST:PORT, with USER:PASSWORD@ or TOKEN@ before \
         the host if need be; percent-encode any of `,/?#@` in those"
    )]
    Url,
    /// NATS is on another machine, and would have to let anyone in.
    #[error(
        "whoever can use a NATS can run programs on its workers, so one on another machine needs a \
         login; give one in the URL, --nats-creds, --nats-nkey or --nats-cert"
    )]
    NoLogin,
    /// A file of credentials cannot be used.
    #[error("cannot use {}: {}", .0.display(), .1)]
    Credentials(PathBuf, String),
    /// NATS did not let this process in.
    #[error("cannot connect to NATS at {address}: {reason}; {remedy}")]
    Connect {
        /// Its host and port.
        address: String,
        /// What happened.
        reason: String,
        /// What to try.
        remedy: &'static str,
    },
    /// NATS gives this account no streams.
    #[error("cannot use JetStream: {0}; start nats-server with -js, and allow it for this account")]
    JetStream(String),
    /// The worker's cache cannot be opened.
    #[error("cannot keep a cache in {}: {}; choose another folder with --cache", .0.display(), .1)]
    Cache(PathBuf, io::Error),
    /// The system refused a thread or the like.
    #[error("cannot start on NATS: {0}")]
    System(#[from] io::Error),
}

impl Error {
    /// Whether the remedy is another command line.
    pub fn is_wrong_call(&self) -> bool {
        matches!(self, Self::Url | Self::NoLogin | Self::Credentials(..))
    }
}
