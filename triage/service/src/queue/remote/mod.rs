//! Examining a queue's inputs on other machines. How anything gets there is the caller's business.
//!
//! At the server a [`Dispatcher`] hands out [`Assignment`]s and files their [`Answer`]s. At a
//! worker a [`Bundle`] is unpacked, and an [`AnalysisProcess`] examines inputs on it.

mod analysis_process;
mod answer;
mod bundle;
mod dispatcher;
mod installed;
mod loader;
mod pack;
mod recorder;
mod sent_target;

pub use analysis_process::{AnalysisProcess, Order, Sample};
pub use answer::Answer;
pub use bundle::{Bundle, Content};
pub use dispatcher::{Assignment, Dispatcher};
pub use rootward_store::Digest;

use schemars::JsonSchema;
use serde::Serialize;

/// The workers on other machines, as the server last heard of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RemoteWorkers {
    /// Whether the server can reach whatever carries its jobs.
    pub is_connected: bool,
    /// The workers, by name.
    pub workers: Vec<Member>,
    /// The latest that fell silent without taking leave, the newest first.
    pub lost: Vec<LostMember>,
    /// How many have done so since the server started.
    pub lost_count: u64,
}

/// A worker that has died or been cut off.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "LostWorker")]
pub struct LostMember {
    /// How it stood then.
    #[serde(flatten)]
    pub member: Member,
    /// When it was given up, in seconds since 1970.
    pub time: u64,
}

impl RemoteWorkers {
    /// How many inputs the workers can examine at once.
    pub fn capacity(&self) -> u64 {
        let able = self.workers.iter().filter(|it| it.problem.is_none());
        able.map(|worker| worker.jobs).sum()
    }
}

/// One worker. Its id, name, version and engine hold only letters, digits and `._+-`.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Worker")]
#[non_exhaustive]
pub struct Member {
    /// Differs with each start.
    pub id: String,
    /// What it calls itself.
    pub name: String,
    /// Its release of Rootward.
    pub version: String,
    /// The engine that it tries first.
    pub engine: String,
    /// How many inputs it examines at once.
    pub jobs: u64,
    /// How many of this server's it has in hand.
    pub running: u64,
    /// How many results it has given this server.
    pub results: u64,
    /// Why it gets no jobs.
    pub problem: Option<String>,
    /// Why it last turned a target down, until it examines an input of that target.
    pub declined: Option<String>,
}
