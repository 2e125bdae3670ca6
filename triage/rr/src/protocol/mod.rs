//! A client of the GDB remote protocol, with rr's extensions.
//!
//! `packet` knows the framing, `transport` the socket and its deadlines, `request` and `reply` the
//! text of each message, and `client` which messages make up an operation.

mod client;
pub(crate) mod packet;
mod reply;
mod request;
mod transport;

pub(crate) use client::{Checkpoint, Client, Clock, Watch};
pub(crate) use reply::Stop;

use rootward_timeline::Error;
use std::io;

/// The server said something that the protocol does not allow there.
fn unexpected(what: &str, reply: &[u8]) -> Error {
    let shown = reply[..reply.len().min(60)].escape_ascii();
    let message = format!("rr gave \"{shown}\" in place of {what}");
    io::Error::new(io::ErrorKind::InvalidData, message).into()
}
