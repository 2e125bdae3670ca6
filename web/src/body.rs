//! Reads requests' bodies within limits on size, time and the memory that all of them take.

use crate::problem::Problem;
use bytes::{Buf, Bytes};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use warp::http::StatusCode;
use warp::{Filter, Rejection};

const MEMORY_BYTES: usize = 160 << 20;
const MAX_JSON_BYTES: u64 = 128 << 10;
/// How long a client may send nothing.
pub const STALL: Duration = Duration::from_secs(10);
/// The slowest that a body may come on average, so that a trickle cannot hold memory for ever.
const LEAST_BYTES_PER_SECOND: u64 = 8 << 10;

/// The memory for the inputs that are coming, or for those that are going.
pub struct Memory(Arc<Semaphore>);

impl Default for Memory {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MEMORY_BYTES)))
    }
}

impl Memory {
    /// Fails at once if there is too little: uploads that waited could each hold what another needs.
    pub fn reserve(&self, bytes: u64) -> Result<OwnedSemaphorePermit, Problem> {
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        let permit = Arc::clone(&self.0).try_acquire_many_owned(bytes);
        permit.map_err(|_| Problem::busy("large transfers under way"))
    }
}

/// Bytes that count against the [`Memory`] until they are dropped.
pub struct Counted {
    pub bytes: Vec<u8>,
    pub permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// A body that has not been read.
pub struct Body {
    declared: Option<u64>,
    chunks: BoxStream<'static, Result<Bytes, warp::Error>>,
}

pub fn body() -> impl Filter<Extract = (Body,), Error = Rejection> + Copy {
    let length = warp::header::optional("content-length");
    length.and(warp::body::stream()).map(Body::new)
}

impl Body {
    fn new<B: Buf + 'static>(
        declared: Option<u64>,
        chunks: impl futures_util::Stream<Item = Result<B, warp::Error>> + Send + 'static,
    ) -> Self {
        let chunks = chunks.map_ok(|mut chunk| chunk.copy_to_bytes(chunk.remaining()));
        Self {
            declared,
            chunks: chunks.boxed(),
        }
    }

    pub fn is_small(&self) -> bool {
        self.declared.is_some_and(|size| size <= MAX_JSON_BYTES)
    }

    pub async fn read(mut self, limit: u64, memory: &Memory) -> Result<Bytes, Problem> {
        let check_size = |size: u64| match size <= limit {
            true => Ok(()),
            false => Err(too_large(limit)),
        };
        check_size(self.declared.unwrap_or(0))?;
        let started = Instant::now();
        let mut read = Counted {
            // Pages that are reserved and not yet written take no memory.
            bytes: Vec::with_capacity(self.declared.unwrap_or(0) as usize),
            permit: memory.reserve(0)?,
        };
        loop {
            let size = read.bytes.len() as u64;
            let earned = Duration::from_secs(size / LEAST_BYTES_PER_SECOND);
            let deadline = Instant::now().min(started + earned) + STALL;
            let next = timeout_at(deadline, self.chunks.try_next()).await;
            let broken = |error| Problem::bad_request(format!("the body broke off: {error}"));
            let Some(chunk) = next.map_err(|_| stalled())?.map_err(broken)? else {
                return Ok(Bytes::from_owner(read));
            };
            check_size(size + chunk.len() as u64)?;
            read.permit.merge(memory.reserve(chunk.len() as u64)?);
            read.bytes.extend_from_slice(&chunk);
        }
    }

    pub async fn json<T: DeserializeOwned>(self, memory: &Memory) -> Result<T, Problem> {
        let bytes = self.read(MAX_JSON_BYTES, memory).await?;
        serde_json::from_slice(&bytes).map_err(|error| {
            Problem::bad_request(format!("the body is not the JSON that this takes: {error}"))
        })
    }
}

fn too_large(limit: u64) -> Problem {
    let limit = match limit >> 20 {
        0 => format!("{} KiB", limit >> 10),
        mebibytes => format!("{mebibytes} MiB"),
    };
    let message = format!("the body is over the limit of {limit}");
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}

fn stalled() -> Problem {
    let (seconds, rate) = (STALL.as_secs(), LEAST_BYTES_PER_SECOND >> 10);
    let message = format!("the body stalled for {seconds} seconds, or came at under {rate} KiB/s");
    Problem::new(StatusCode::REQUEST_TIMEOUT, message)
}
