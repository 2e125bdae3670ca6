//! What servers and workers say to each other.
//!
//! A message is a line of JSON, and then perhaps some content. Subjects and the stream carry the
//! protocol's number, so that only a [`Presence`] ever reaches a release that speaks another.

use rootward_service::remote::{Content, Digest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Raise it with any change that an earlier release would misread, in a bundle or an answer too.
pub const PROTOCOL: u32 = 2;

pub const PRESENCE_SUBJECT: &str = "rootward.workers";
pub const CONSUMER: &str = "workers";

/// How often a worker says that it is there, and the unit of the server's clock.
pub const BEAT: Duration = Duration::from_secs(1);
/// After this many beats without word, a worker or a job is given up.
pub const LEASE_BEATS: u32 = 10;

/// A larger input goes through the object store.
pub const MAX_ENCLOSED_INPUT_BYTES: u64 = 64 << 10;
pub const MAX_ANSWER_BYTES: u64 = 16 << 20;

pub fn jobs_stream() -> String {
    format!("ROOTWARD_JOBS_{PROTOCOL}")
}

pub fn jobs_subject() -> String {
    format!("rootward.{PROTOCOL}.jobs")
}

/// Where a server takes [`Call`]s.
pub fn server_subject(server: Id) -> String {
    format!("rootward.{PROTOCOL}.server.{server}")
}

/// Names one run of a server or a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Id(pub u64);

impl Id {
    pub fn random() -> Self {
        use std::hash::{BuildHasher, RandomState};
        // The standard library takes these keys from the system's randomness.
        Self(RandomState::new().hash_one(()))
    }
}

impl std::fmt::Display for Id {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JobId {
    pub server: Id,
    pub number: u64,
}

impl JobId {
    /// The name of its answer in the object store. Equal answers must not share an object, because
    /// the server deletes each that it has read.
    pub fn answer_name(self) -> Digest {
        Digest::of_parts([self.server.0, self.number].map(u64::to_le_bytes))
    }
}

/// What the work queue holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub bundle: Content,
    pub input: Content,
    /// Whether the input is this message's content.
    pub is_enclosed: bool,
    pub only_look: bool,
    /// When to give the analysis up as hung.
    pub patience: Duration,
    /// The engine, if the server was asked for one by name.
    pub engine: Option<String>,
}

/// From a worker to the server whose job it has. Each can be made again without harm.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    pub worker: Id,
    pub job: u64,
    pub about: About,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum About {
    /// May I begin?
    Start,
    /// Put this in the object store. `spoilt` names a copy there that is of no use.
    Need {
        content: Content,
        spoilt: Option<String>,
    },
    /// The answer is this message's content, or else is `stored` in the object store.
    Done { stored: Option<Content> },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    /// Begin; or, the answer is safe.
    Yes,
    /// Ask again.
    Wait,
    /// The job is done, withdrawn or another's.
    Unwanted,
    /// The file cannot be had.
    Failed(String),
    /// NATS does not take the file, which is no fault of the job.
    Refused(String),
}

/// What every worker says at each beat. These fields stay the same in every protocol.
#[derive(Debug, Serialize, Deserialize)]
pub struct Presence {
    pub protocol: u32,
    pub id: Id,
    pub name: String,
    pub version: String,
    /// In this protocol, a [`Load`].
    #[serde(default)]
    pub details: serde_json::Value,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Load {
    pub engine: String,
    pub jobs: u64,
    pub held: Vec<JobId>,
    pub is_leaving: bool,
}

pub fn encode(head: &impl Serialize, content: &[u8]) -> Vec<u8> {
    let mut message = serde_json::to_vec(head).expect("messages hold only what JSON can");
    message.push(b'\n');
    message.extend_from_slice(content);
    message
}

pub fn decode<T: DeserializeOwned>(message: &[u8]) -> Option<(T, &[u8])> {
    let mut parts = message.splitn(2, |byte| *byte == b'\n');
    let head = serde_json::from_slice(parts.next()?).ok()?;
    Some((head, parts.next().unwrap_or_default()))
}
