//! What a client and the holder say to each other.
//!
//! Each message is JSON after its length in four bytes. The holder starts with its protocol's
//! version; then each request gets one response.

use super::{Changes, PATIENCE, socket};
use crate::layout::Layout;
use crate::{Error, OsText, Repair};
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
    /// Asks for the number of the last write, up to which the journal can be read.
    LastWrite,
    /// Has the journal and the index checked and mended.
    Check,
    /// Has both written afresh.
    Shrink,
    /// Fails if the last write did, and another does now.
    TryWriting,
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
    pub write: Changes,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Response {
    Value(Option<String>),
    Entries(Vec<(String, String)>),
    Applied(bool),
    Count(u64),
    Repairs(Vec<Repair>),
    Done,
    /// There was no room for this file.
    Full(OsText),
    Failed(String),
}

impl Response {
    /// The error to report when this is not the kind of response that was wanted.
    pub fn into_error(self) -> Error {
        match self {
            Self::Full(path) => Error::Io {
                path: path.path().to_owned(),
                source: ErrorKind::StorageFull.into(),
            },
            Self::Failed(reason) => Error::Database(reason),
            _ => Error::OtherProtocol,
        }
    }
}

impl From<Error> for Response {
    fn from(error: Error) -> Self {
        match error {
            Error::Io { path, source } if crate::error::is_full(&source) => {
                Self::Full(path.as_os_str().into())
            }
            Error::Database(reason) => Self::Failed(reason),
            error => Self::Failed(error.to_string()),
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
