//! Files in NATS' object store, named by their hash.

use crate::link::Link;
use async_nats::jetstream::object_store::{Config, InfoErrorKind, ObjectMetadata, ObjectStore};
use async_nats::jetstream::stream::DirectGetErrorKind;
use rootward_service::remote::{Content, Digest};
use std::io::{self, Write};
use std::time::Duration;
use tokio::io::AsyncRead;

const BUCKET: &str = "rootward-files";
/// Workers keep what they fetch, and the server puts a file back whenever one asks for it.
const LIFETIME: Duration = Duration::from_secs(3600);
const MAX_CHUNK_BYTES: usize = 512 << 10;

/// Why an object was not read.
pub enum Miss {
    /// It is not there, or NATS did not answer.
    Absent,
    /// The copy with this id is cut short, or is not what its name says.
    Spoilt(String),
    /// It could not be written down.
    Sink(io::Error),
}

pub async fn set_up(link: &Link) -> Result<(), async_nats::Error> {
    if bucket(link).await.is_err() {
        let config = Config {
            bucket: BUCKET.to_owned(),
            max_age: LIFETIME,
            ..Config::default()
        };
        link.streams.create_object_store(config).await?;
    }
    Ok(())
}

async fn bucket(link: &Link) -> Result<ObjectStore, async_nats::Error> {
    Ok(link.streams.get_object_store(BUCKET).await?)
}

/// Stores an object, unless there is a copy of it other than the `spoilt` one.
pub async fn put(
    link: &Link,
    digest: Digest,
    spoilt: Option<String>,
    mut content: impl AsyncRead + Unpin,
) -> Result<(), async_nats::Error> {
    let (bucket, name) = (bucket(link).await?, digest.to_string());
    match bucket.info(&name).await {
        Ok(copy) if !copy.deleted && Some(&copy.nuid) != spoilt.as_ref() => return Ok(()),
        Err(error) if error.kind() == InfoErrorKind::TimedOut => return Err(error.into()),
        _ => {}
    }
    let object = ObjectMetadata {
        chunk_size: Some(link.message_room().min(MAX_CHUNK_BYTES)),
        ..name.as_str().into()
    };
    bucket.put(object, &mut content).await?;
    Ok(())
}

/// Writes out exactly `content.size` bytes, and returns the id of the copy that they came from.
/// The caller checks their hash. A copy that is known to be `spoilt` counts as absent.
///
/// The client's own reader panics if NATS goes away meanwhile, and follows links without end.
pub async fn get(
    link: &Link,
    content: Content,
    spoilt: Option<&str>,
    sink: &mut impl Write,
) -> Result<String, Miss> {
    let bucket = bucket(link).await.map_err(|_| Miss::Absent)?;
    let copy = bucket.info(content.digest.to_string()).await.ok();
    let copy = copy
        .filter(|copy| !copy.deleted && Some(copy.nuid.as_str()) != spoilt)
        .ok_or(Miss::Absent)?;
    let stream = link.streams.get_stream_no_info(format!("OBJ_{BUCKET}"));
    let stream = stream.await.map_err(|_| Miss::Absent)?;
    let subject = format!("$O.{BUCKET}.C.{}", copy.nuid);
    let (mut next, mut missing) = (1, content.size);
    while missing > 0 {
        let chunk = match stream
            .direct_get_next_for_subject(&subject, Some(next))
            .await
        {
            Ok(chunk) if (1..=missing).contains(&(chunk.payload.len() as u64)) => chunk,
            Err(error) if is_outage(&error.kind()) => return Err(Miss::Absent),
            _ => return Err(Miss::Spoilt(copy.nuid)),
        };
        sink.write_all(&chunk.payload).map_err(Miss::Sink)?;
        next = chunk.sequence.saturating_add(1);
        missing -= chunk.payload.len() as u64;
    }
    Ok(copy.nuid)
}

fn is_outage(kind: &DirectGetErrorKind) -> bool {
    !matches!(
        kind,
        DirectGetErrorKind::NotFound | DirectGetErrorKind::InvalidSubject
    )
}

/// An object that stays only takes room until its lifetime is over.
pub async fn remove(link: &Link, digest: Digest) {
    if let Ok(bucket) = bucket(link).await {
        let _ = bucket.delete(digest.to_string()).await;
    }
}
