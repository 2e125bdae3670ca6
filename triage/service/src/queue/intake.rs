//! Takes inputs in, durably.
//!
//! Each caller writes its own files. One thread then syncs and records all that has gathered
//! meanwhile, so many uploads share their flushes.

use super::{Queue, Shared};
use crate::batch::MAX_INPUT_BYTES;
use crate::{Arrival, Crash, CrashId, Error, OsText, StoreError, Target, TargetName};
use rootward_store::Digest;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::{io, thread};

const MOST_CRASHES_PER_FLUSH: usize = 1000;

/// An input on its way in.
#[derive(Clone, Debug)]
pub struct Input<C> {
    /// What its sender calls it.
    pub name: OsText,
    /// Its bytes.
    pub content: C,
}

/// Why inputs were not taken in.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// An input is over the limit.
    #[error("the input is over the limit of {} MiB", MAX_INPUT_BYTES >> 20)]
    TooLarge,
    /// Too many of the target's inputs wait already.
    #[error("the queue of {0} is full at {1} inputs; try again later, or raise --max-queue")]
    QueueFull(TargetName, u64),
    /// The store's disk is full, or nearly.
    #[error("the store's disk is nearly full; free some space, or lower --min-free")]
    DiskFull,
    /// The target is unknown, or the store failed.
    #[error(transparent)]
    Failed(#[from] Error),
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

struct Waiting {
    crashes: Vec<Crash>,
    answer: SyncSender<Result<Vec<Arrival>, StoreError>>,
}

pub(super) struct Inbox(Sender<Waiting>);

impl Inbox {
    pub fn start(shared: Arc<Shared>) -> Result<Self, Error> {
        let (sender, waiting) = mpsc::channel();
        let record = move || record(&shared, &waiting);
        thread::Builder::new()
            .spawn(record)
            .map_err(Error::Worker)?;
        Ok(Self(sender))
    }
}

impl Queue {
    /// The size of the largest input.
    pub const MAX_INPUT_BYTES: u64 = MAX_INPUT_BYTES;

    /// Takes in all of the inputs or none, and returns once they are on disk. One that was last run
    /// with another build or other options is run again.
    pub fn submit(
        &self,
        target: &TargetName,
        inputs: &[Input<impl AsRef<[u8]>>],
    ) -> Result<Vec<Arrival>, Refusal> {
        self.take_in(&self.service().target(target)?, inputs, |_| true)
    }

    /// The same for inputs that are named by their paths in a fuzzer's folder. All of those are read
    /// again after a restart, so only one that was written since the target's update is run again.
    pub fn submit_files(
        &self,
        target: &TargetName,
        inputs: &[Input<impl AsRef<[u8]>>],
    ) -> Result<Vec<Arrival>, Refusal> {
        let target = self.service().target(target)?;
        let is_fresh = |name: &OsText| {
            let written = name.path().metadata().map(|file| file.mtime());
            written.is_ok_and(|time| time >= target.updated.cast_signed())
        };
        self.take_in(&target, inputs, is_fresh)
    }

    fn take_in(
        &self,
        registered: &Target,
        inputs: &[Input<impl AsRef<[u8]>>],
        may_run_again: impl Fn(&OsText) -> bool,
    ) -> Result<Vec<Arrival>, Refusal> {
        let target = &registered.name;
        let contents: Vec<_> = inputs.iter().map(|input| input.content.as_ref()).collect();
        let is_due = |index: usize, crash: &Crash| {
            may_run_again(&inputs[index].name) && self.is_outdated(crash, registered)
        };
        self.check_limits(target, &contents, is_due)?;
        let store = &self.service().store;
        let crashes = (inputs.iter().zip(contents))
            .map(|(input, content)| store.prepare_crash(target, input.name.clone(), content))
            .collect::<Result<_, _>>()?;
        let (answer, answered) = mpsc::sync_channel(1);
        // If the thread has gone, so has `answer`, and that is the error.
        let _ = self.intake.0.send(Waiting { crashes, answer });
        let gone = |error| Error::Worker(io::Error::other(error));
        let arrivals = answered.recv().map_err(gone)??;
        let known = arrivals.iter().enumerate().filter(|(_, it)| !it.is_new);
        let due = known.filter(|(index, it)| is_due(*index, &it.crash));
        let due = Vec::from_iter(due.map(|(_, it)| &it.crash));
        if !due.is_empty() {
            store.requeue(&due)?;
            self.shared.schedule.wake();
        }
        Ok(arrivals)
    }

    /// Whether a crash's result is of another setup than the target's, or cannot be read.
    fn is_outdated(&self, crash: &Crash, target: &Target) -> bool {
        let Ok(setup) = self.service().store.setup_of(crash) else {
            return true;
        };
        setup.is_some_and(|mut setup| {
            // A fuzzer's corpus stands in for clean inputs, and grows without any update.
            if target.setup.options.clean.is_none() {
                setup.options.clean = None;
            }
            setup != target.setup
        })
    }

    /// Inputs that the store has already, and that are not due to run again, take no room. So a
    /// sender can always learn that it has them.
    fn check_limits(
        &self,
        target: &TargetName,
        contents: &[&[u8]],
        is_due: impl Fn(usize, &Crash) -> bool,
    ) -> Result<(), Refusal> {
        if contents.iter().any(|it| it.len() as u64 > MAX_INPUT_BYTES) {
            return Err(Refusal::TooLarge);
        }
        if self.check_room(target, contents).is_ok() {
            return Ok(());
        }
        let mut new = Vec::new();
        for (index, content) in contents.iter().enumerate() {
            let id = CrashId::of(target, Digest::of(content));
            if (self.service().store.crash(id)?).is_none_or(|it| is_due(index, &it)) {
                new.push(*content);
            }
        }
        match new.is_empty() {
            true => Ok(()),
            false => self.check_room(target, &new),
        }
    }

    fn check_room(&self, target: &TargetName, contents: &[&[u8]]) -> Result<(), Refusal> {
        let options = &self.shared.options;
        let bytes = contents.iter().map(|content| content.len() as u64).sum();
        self.shared
            .require_free(options.min_free.saturating_add(bytes))?;
        let queued = self.service().store.queued_count(target)?;
        if queued + contents.len() as u64 > options.max_queued {
            return Err(Refusal::QueueFull(target.clone(), options.max_queued));
        }
        Ok(())
    }
}

fn record(shared: &Shared, waiting: &Receiver<Waiting>) {
    let store = &shared.service.store;
    let enqueue = |group: &[Waiting]| {
        let crashes: Vec<_> = group.iter().flat_map(|one| &one.crashes).collect();
        store.enqueue(&crashes)
    };
    while let Ok(first) = waiting.recv() {
        let mut count = first.crashes.len();
        let mut group = vec![first];
        while count < MOST_CRASHES_PER_FLUSH
            && let Ok(next) = waiting.try_recv()
        {
            count += next.crashes.len();
            group.push(next);
        }
        let mut together = enqueue(&group).ok().map(Vec::into_iter);
        for one in &group {
            let arrivals = match &mut together {
                Some(all) => Ok(all.take(one.crashes.len()).collect()),
                // One caller's fault, such as a target removed just now, must not fail the others.
                None => enqueue(std::slice::from_ref(one)),
            };
            let _ = one.answer.send(arrivals);
        }
        shared.schedule.wake();
    }
}
