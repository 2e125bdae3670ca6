//! The durable queue of a server: inputs go in, and workers triage them, the new-looking first.
//!
//! `intake` takes inputs in, `schedule` says which is next, and `supervisor` has it examined by a
//! `worker`. Workers are processes, so that an analysis which dies or hangs takes nothing with it.
//! `remote` shares the work with other machines.

mod intake;
mod process;
pub mod remote;
mod schedule;
mod supervisor;
mod worker;

pub use intake::{Input, Refusal};

use crate::{Crash, Error, Explanation, Service, TargetName};
use intake::Inbox;
use parking_lot::Mutex;
use remote::RemoteWorkers;
use schedule::Schedule;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

/// How a queue is worked, and when it takes no more.
pub struct QueueOptions {
    /// How many inputs to examine at once. With none, inputs are only stored.
    pub jobs: usize,
    /// How many inputs of one target may wait.
    pub max_queued: u64,
    /// How many bytes to leave free on the store's disk.
    pub min_free: u64,
    /// Starts a process that calls [`Service::work`] on the same store.
    pub worker: Box<dyn Fn() -> std::process::Command + Send + Sync>,
}

/// How one target's queue stands.
#[derive(Clone, Debug)]
pub struct Backlog {
    /// Inputs that wait or are being examined.
    pub queued: u64,
    /// Those that are being examined.
    pub running: u64,
    /// Why the queue is held up, if it is.
    pub problem: Option<String>,
}

/// A queue that is being worked. Its threads run until the process ends.
pub struct Queue {
    shared: Arc<Shared>,
    intake: Inbox,
}

struct Shared {
    service: Arc<Service>,
    options: QueueOptions,
    schedule: Schedule,
    remote_workers: Mutex<Option<RemoteWorkers>>,
    /// See [`Queue::pace`].
    rest: AtomicU32,
    on_triaged: Box<dyn Fn(&Crash) + Send + Sync>,
}

impl Queue {
    /// Starts on whatever the store has queued. `on_triaged` gets each crash once its result is on disk.
    pub fn start(
        service: Arc<Service>,
        options: QueueOptions,
        on_triaged: impl Fn(&Crash) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let reader = Arc::clone(&service);
        let shared = Arc::new(Shared {
            service,
            options,
            schedule: Schedule::default(),
            remote_workers: Mutex::default(),
            rest: AtomicU32::new(0),
            on_triaged: Box::new(move |crash| on_triaged(&reader.shown(crash.clone()))),
        });
        for _ in 0..shared.options.jobs {
            let shared = Arc::clone(&shared);
            let run = move || supervisor::run(&shared);
            thread::Builder::new().spawn(run).map_err(Error::Worker)?;
        }
        Ok(Self {
            intake: Inbox::start(Arc::clone(&shared))?,
            shared,
        })
    }

    /// The service whose store holds the queue.
    pub fn service(&self) -> &Service {
        &self.shared.service
    }

    /// Has each of its own workers rest this many times as long as it has worked.
    pub fn pace(&self, rest: u32) {
        self.shared.rest.store(rest, Ordering::Relaxed);
    }

    /// Queues the analysis of a crash that was filed as a repeat, and says whether it is awaited.
    pub fn ask_for_analysis(&self, shown: &Explanation) -> Result<bool, Error> {
        let (service, crash) = (self.service(), &shown.crash);
        // On another build it would be a new triage, which no mere reader may start.
        let is_due =
            shown.finding.precedent.is_some() && service.intake().is_current_repeat(crash)?;
        // A store that cannot be written can still be read.
        let is_queued = is_due && service.store.requeue(&[crash]).is_ok();
        if is_queued {
            self.shared.schedule.wake();
        }
        Ok(is_queued)
    }

    /// How a target's queue stands.
    pub fn backlog(&self, target: &TargetName) -> Result<Backlog, Error> {
        let status = self.shared.schedule.status(target);
        let queued = self.service().store.queued_count(target)?;
        let relies_on_others = queued > 0 && self.shared.options.jobs == 0;
        let elsewhere =
            self.remote_workers()
                .filter(|_| relies_on_others)
                .and_then(|remote_workers| {
                    let is_alone = remote_workers.capacity() == 0;
                    (is_alone.then(|| "no worker is connected".to_owned())).or(status.kept_back)
                });
        Ok(Backlog {
            queued,
            running: status.running,
            problem: (status.held_up.or(elsewhere))
                .map(|it| self.service().without_secrets(target, it)),
        })
    }

    /// Fails while a new input could not be stored.
    pub fn try_writing(&self) -> Result<(), Refusal> {
        self.shared.require_free(self.shared.options.min_free)?;
        Ok(self.service().store.try_writing()?)
    }

    /// How many bytes the store's disk has free.
    pub fn free_bytes(&self) -> Option<u64> {
        self.service().store.free_bytes()
    }
}

impl Shared {
    /// Half the reserve is for finishing what was accepted.
    fn require_room_to_finish(&self) -> Result<(), Refusal> {
        self.require_free(self.options.min_free / 2)
    }

    fn require_free(&self, needed: u64) -> Result<(), Refusal> {
        match self.service.store.free_bytes() {
            Some(free) if free < needed => Err(Refusal::DiskFull),
            _ => Ok(()),
        }
    }
}
