//! Serves a recording to gdb, which can then run it in both directions.
//!
//! `link` carries the bytes, gdbstub parses them, `session` runs the conversation, and `target`
//! answers from the engine's playhead. [`Gdb`] starts a gdb that is set up for it.
//! `docs/debugging.md` describes the result for users.

mod gdb;
mod link;
mod listen;
mod session;
mod signals;
mod target;
mod x86;

pub use gdb::{Gdb, Running};
pub use link::Stream;
pub use listen::Listener;

use rootward_native::Recording;
use rootward_timeline::{Moment, Timeline};
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// What triage knows of a recording, for the `monitor` commands.
#[derive(Clone, Debug)]
pub struct Guide {
    /// Where a session starts.
    pub crash: Moment,
    /// The chain that ends at the crash, oldest first.
    pub steps: Vec<Waypoint>,
    /// The index of the step that is the traced cause.
    pub cause: Option<usize>,
}

/// One step of the chain.
#[derive(Clone, Debug)]
pub struct Waypoint {
    /// One line, ready to print.
    pub text: String,
    /// Just before it happens, if that is known.
    pub moment: Option<Moment>,
}

/// Why debugging could not start or go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no gdb.
    #[error("cannot find {}; install gdb, name one with --gdb, or use --listen", .0.display())]
    Missing(PathBuf),
    /// It would not run.
    #[error("cannot start {}: {}", .0.display(), .1)]
    Start(PathBuf, io::Error),
    /// Anyone who connects can read the program's memory.
    #[error("{0} is not a loopback address; use 127.0.0.1, and reach it through ssh -L")]
    NotLoopback(SocketAddr),
    /// The address is taken or forbidden.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    /// The client sent what no gdb would.
    #[error("the debugger broke the protocol: {0}")]
    Protocol(String),
    /// The engine failed.
    #[error(transparent)]
    Engine(#[from] rootward_timeline::Error),
    /// A socket or a temporary file failed.
    #[error("cannot talk to the debugger: {0}")]
    Io(#[from] io::Error),
}

/// Serves a recording from its end, until the client leaves.
pub fn serve(recording: &mut Recording, stream: impl Stream) -> Result<(), Error> {
    let guide = Guide {
        crash: recording.end().0,
        steps: Vec::new(),
        cause: None,
    };
    session::run(recording, &guide, None, stream)
}
