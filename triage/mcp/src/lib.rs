//! Serves bugs and their recordings to a coding agent, over the Model Context Protocol.
//!
//! The `server` knows the protocol and nothing else. It gives each call to a `worker`, a process of
//! its own that opens the store and runs targets. So a call is cancelled by ending its worker, no
//! fault in one ends the server, and no target comes near standard output. A worker that has
//! recorded a crash stays, for the next question about it.

mod answer;
mod calls;
mod server;
mod worker;

pub use server::{Error, serve};
pub use worker::{Folders, Setting, work};
