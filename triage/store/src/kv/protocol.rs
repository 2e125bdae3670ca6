//! What a client and the holder say to each other.
//!
//! Each message is JSON after its length in four bytes. The holder starts with its protocol's
//! version; then each request gets one response.

use super::{PATIENCE, socket};
use crate::Error;
use crate::layout::Layout;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

/// Raised with the format too, so that no process is handed records that it cannot read.
pub const VERSION: u32 = 2;
const MAX_MESSAGE: u32 = 64 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    Get(String),
    Scan(Scan),
    Apply(Batch),
    /// Names a file among the store's drafts, for the holder to fill.
    Snapshot(String),
}

/// Asks for the entries whose keys start with `prefix` and come after `after`, in order.
#[derive(Serialize, Deserialize)]
pub struct Scan {
    pub prefix: String,
    pub after: Option<String>,
    pub limit: usize,
}

impl Scan {
    pub const MAX_LIMIT: usize = 500;
}

/// Writes to make all at once, if every key in `expect` has that value. `None` is absence.
#[derive(Default, Serialize, Deserialize)]
pub struct Batch {
    pub expect: BTreeMap<String, Option<String>>,
    pub write: BTreeMap<String, Option<String>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Response {
    Value(Option<String>),
    Entries(Vec<(String, String)>),
    Applied(bool),
    Count(u64),
    Failed(String),
}

impl Response {
    /// The error to report when this is not the kind of response that was wanted.
    pub fn into_error(self) -> Error {
        match self {
            Self::Failed(reason) => Error::Database(reason),
            _ => Error::OtherProtocol,
        }
    }
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), body.as_slice()].concat())
}

pub fn receive<T: DeserializeOwned>(mut stream: &UnixStream) -> io::Result<T> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length);
    if length > MAX_MESSAGE {
        return Err(io::Error::new(ErrorKind::InvalidData, "message too long"));
    }
    let mut body = vec![0; length as usize];
    stream.read_exact(&mut body)?;
    Ok(serde_json::from_slice(&body)?)
}

/// A connection to the holder.
pub struct Client(UnixStream);

impl Client {
    pub fn connect(layout: &Layout) -> Result<Self, Error> {
        let stream = socket::connect(layout)?;
        let version: u32 = stream
            .set_read_timeout(Some(PATIENCE))
            .and_then(|()| stream.set_write_timeout(Some(PATIENCE)))
            .and_then(|()| receive(&stream))
            .map_err(Error::Unreachable)?;
        if version != VERSION {
            return Err(Error::OtherProtocol);
        }
        Ok(Self(stream))
    }

    pub fn call(&mut self, request: &Request) -> io::Result<Response> {
        send(&self.0, request)?;
        receive(&self.0)
    }
}
