//! The worker's side. Each `slot` is a thread that takes one job after another, `calls` speaks to
//! the job's server, and one task says at each beat what the worker holds.

mod cache;
mod calls;
mod slot;

use crate::link::Link;
use crate::protocol::{self, BEAT, Id, JobId, Load, PRESENCE_SUBJECT, PROTOCOL, Presence};
use crate::{Endpoint, Error};
use async_nats::jetstream::AckKind;
use async_nats::jetstream::message::Acker;
use cache::Cache;
use parking_lot::Mutex;
use rootward_service::remote::{AnalysisProcess, Answer, Digest, Order};
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, thread};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time;

/// Examines inputs for one of a worker's slots.
pub trait Hand {
    /// Carries out an order.
    fn examine(&mut self, order: &Order) -> Answer;

    /// Called now and then while there is nothing to do.
    fn rest(&mut self) {}
}

impl Hand for AnalysisProcess {
    fn examine(&mut self, order: &Order) -> Answer {
        Self::examine(self, order)
    }

    fn rest(&mut self) {
        Self::rest(self);
    }
}

impl<F: FnMut(&Order) -> Answer> Hand for F {
    fn examine(&mut self, order: &Order) -> Answer {
        self(order)
    }
}

/// How to work.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerOptions {
    /// What servers show it as.
    pub name: String,
    /// The engine that its hands try first.
    pub engine: String,
    /// How many inputs to examine at once.
    pub jobs: NonZeroUsize,
    /// Where to keep builds. Several workers can be given one folder.
    pub cache: PathBuf,
    /// How many bytes to keep there.
    pub cache_size: u64,
}

impl WorkerOptions {
    /// One job at a time, with the native engine and a cache of 10 GiB.
    pub fn new(name: String, cache: PathBuf) -> Self {
        Self {
            name,
            engine: "native".to_owned(),
            jobs: NonZeroUsize::MIN,
            cache,
            cache_size: 10 << 30,
        }
    }
}

/// Takes the jobs of every server on a NATS. Dropping it hands back those that it has begun.
pub struct Worker {
    runtime: Arc<Runtime>,
    shared: Arc<Shared>,
}

struct Shared {
    id: Id,
    options: WorkerOptions,
    link: Link,
    cache: Cache,
    /// The jobs that have been taken and not yet acknowledged.
    held: Mutex<HashMap<JobId, Arc<Acker>>>,
    /// The bundles of which the log has said that they cannot run here.
    declined: Mutex<HashSet<Digest>>,
    is_leaving: AtomicBool,
}

/// Why a job got no further.
enum Halt {
    /// Its server has gone, or has no more use for it.
    Unwanted,
    /// One of its files cannot be had.
    Missing(String),
    /// This worker is at fault.
    Unfit(String),
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Unfit(format!("its cache failed: {error}"))
    }
}

impl Worker {
    /// Connects and starts working. `hand` is called once in each slot's thread.
    pub fn start<H: Hand>(
        endpoint: &Endpoint,
        options: WorkerOptions,
        hand: impl Fn() -> H + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let (runtime, link) = Link::open(endpoint, &format!("rootward worker {}", options.name))?;
        let cache = Cache::open(&options.cache, options.cache_size)
            .map_err(|error| Error::Cache(options.cache.clone(), error))?;
        let worker = Self {
            runtime: Arc::new(runtime),
            shared: Arc::new(Shared {
                id: Id::random(),
                options,
                link,
                cache,
                held: Mutex::default(),
                declined: Mutex::default(),
                is_leaving: AtomicBool::new(false),
            }),
        };
        let hand = Arc::new(hand);
        for _ in 0..worker.shared.options.jobs.get() {
            let (runtime, shared) = (Arc::clone(&worker.runtime), Arc::clone(&worker.shared));
            let hand = Arc::clone(&hand);
            thread::Builder::new().spawn(move || slot::run(&runtime, &shared, hand()))?;
        }
        worker
            .runtime
            .spawn(Arc::clone(&worker.shared).keep_beating());
        Ok(worker)
    }

    /// Calls `on_ready`, and works until SIGINT or SIGTERM.
    pub fn run(self, on_ready: impl FnOnce()) -> Result<(), Error> {
        self.runtime.block_on(async {
            let mut interrupt = signal(SignalKind::interrupt())?;
            let mut terminate = signal(SignalKind::terminate())?;
            on_ready();
            tokio::select! {
                _ = interrupt.recv() => Ok(()),
                _ = terminate.recv() => Ok(()),
            }
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let shared = &self.shared;
        shared.is_leaving.store(true, Relaxed);
        let leave = async {
            shared.announce().await;
            shared.tell_queue(AckKind::Nak(None)).await;
            // Only a round trip shows that NATS has read it all.
            shared.link.check_account().await
        };
        let _ = (self.runtime).block_on(async { time::timeout(BEAT * 2, leave).await });
    }
}

impl Shared {
    fn is_leaving(&self) -> bool {
        self.is_leaving.load(Relaxed)
    }

    async fn keep_beating(self: Arc<Self>) {
        while !self.is_leaving() {
            if self.link.is_up() {
                self.announce().await;
                self.tell_queue(AckKind::Progress).await;
            }
            time::sleep(BEAT).await;
        }
    }

    async fn announce(&self) {
        let load = Load {
            engine: self.options.engine.clone(),
            jobs: self.options.jobs.get() as u64,
            held: self.held.lock().keys().copied().collect(),
            is_leaving: self.is_leaving(),
        };
        let presence = Presence {
            protocol: PROTOCOL,
            id: self.id,
            name: self.options.name.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            details: serde_json::to_value(load).unwrap_or_default(),
        };
        let message = protocol::encode(&presence, &[]).into();
        let _ = self.link.client.publish(PRESENCE_SUBJECT, message).await;
    }

    async fn tell_queue(&self, news: AckKind) {
        let jobs: Vec<_> = self.held.lock().values().cloned().collect();
        for job in jobs {
            let _ = job.ack_with(news).await;
        }
    }

    /// Takes a job off the work queue. If that is lost, whoever gets it next is told it is unwanted.
    async fn acknowledge(&self, job: JobId) {
        let held = self.held.lock().remove(&job);
        if let Some(held) = held {
            let _ = held.ack().await;
        }
    }
}
