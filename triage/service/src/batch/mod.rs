//! Triage of a batch of inputs, in three stages: intake, examination and filing.
//!
//! The first and last wait for the disk, so each has a thread of its own and the workers between
//! them never do.

mod examination;
mod filing;
mod summary;

use crate::sources::lock;
use crate::{Error, Listing, Plan, Service, Tried, read};
pub(crate) use examination::{Examination, Examined};
pub(crate) use filing::{Filed, Filer};
use rootward_finding::Outcome;
use rootward_store::{Crash, CrashId, Store, Target};
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread;
use std::time::Duration;

pub(crate) const MAX_INPUT_BYTES: u64 = 64 << 20;
pub(crate) const WORKER_STACK_BYTES: usize = 16 << 20;
/// Enough to carry the workers over a slow flush, and little to lose to a SIGKILL.
const UNFILED_RESULTS: usize = 32;

/// Examines one input. An error says that the target cannot be started, and ends the batch.
pub type Examine<'a> = &'a (dyn Fn(&Plan, &[u8]) -> Result<Tried, String> + Sync);

/// The engine behind an [`Examine`].
#[derive(Clone, Debug)]
pub struct Engine {
    /// Its name, or `none` if runs cannot be recorded.
    pub name: &'static str,
    /// Why it was chosen, and how it works here.
    pub reason: String,
    /// Whether it can run a crash backwards here.
    pub has_watchpoints: bool,
}

/// Inputs to triage, and how.
pub struct Batch<'a> {
    /// The inputs' paths.
    pub inputs: &'a [PathBuf],
    /// How many to examine at once.
    pub jobs: NonZeroUsize,
    /// Whether to run inputs again although their results are stored.
    pub fresh: bool,
    /// The engine that `examine` uses.
    pub engine: &'a Engine,
    /// Examines one input.
    pub examine: Examine<'a>,
    /// Called once for each of `inputs`, when its result is on disk or it has been skipped.
    pub on_done: &'a (dyn Fn() + Sync),
}

/// What an input is called, where it was unpacked to another place.
pub type NameOf<'a> = &'a (dyn Fn(&Path) -> PathBuf + Sync);

/// An input's name, and the crash that it holds or the reason why it holds none.
type Taken = (PathBuf, Result<CrashId, String>);

struct Stages<'a> {
    store: &'a Store,
    target: &'a Target,
    batch: &'a Batch<'a>,
    name_of: NameOf<'a>,
    examination: &'a Examination<'a>,
    /// The first error, after which no more inputs are started.
    failure: Mutex<Option<Error>>,
}

impl Service {
    /// Triages a batch, storing each result as it comes. The listing has each of its inputs under
    /// the name given, and no other crashes.
    pub fn triage(&self, target: &Target, batch: &Batch<'_>) -> Result<Listing, Error> {
        self.triage_as(target, batch, &Path::to_owned)
    }

    /// Whether an input crashes. It is neither traced nor stored.
    pub fn is_crash(
        &self,
        target: &Target,
        examine: Examine<'_>,
        input: &[u8],
    ) -> Result<bool, Error> {
        let mut plan = Plan::new(&self.store, &target.name, &target.setup)?;
        plan.budget = Duration::ZERO;
        let tried = examine(&plan, input).map_err(Error::Start)?;
        Ok(matches!(tried.outcome, Outcome::Crashed(_)))
    }

    /// As [`Self::triage`], with other names for the inputs than their paths.
    pub fn triage_as(
        &self,
        target: &Target,
        batch: &Batch<'_>,
        name_of: NameOf<'_>,
    ) -> Result<Listing, Error> {
        let target = &self.with_corpus(target.clone())?;
        let examination = Examination::new(&self.store, target, batch)?;
        let stages = Stages {
            store: &self.store,
            target,
            batch,
            name_of,
            examination: &examination,
            failure: Mutex::default(),
        };
        let (taken, filed) = stages.run()?;
        let mut listing = summary::list(&self.store, &target.name, taken, &filed)?;
        examination.annotate(&mut listing);
        Ok(listing)
    }
}

impl Stages<'_> {
    fn run(&self) -> Result<(Vec<Taken>, HashMap<CrashId, Filed>), Error> {
        let filer = Filer::refiling(self.store, self.examination.conditions, &self.target.name)?;
        let jobs = self.batch.jobs.get().min(self.batch.inputs.len());
        let (to_workers, queue) = mpsc::channel();
        let queue = &Mutex::new(queue);
        let (to_filer, results) = mpsc::sync_channel(UNFILED_RESULTS);
        let mut taken = Vec::new();
        let filed = thread::scope(|scope| {
            let start = || thread::Builder::new().stack_size(WORKER_STACK_BYTES);
            let intake = start().spawn_scoped(scope, || taken = self.take_in(to_workers));
            let workers = std::iter::repeat_n(to_filer, jobs)
                .map(|to_filer| start().spawn_scoped(scope, move || self.work(queue, &to_filer)));
            if let Some(error) = [intake].into_iter().chain(workers).find_map(Result::err) {
                self.fail(Error::Worker(error));
            }
            self.file(&filer, results)
        });
        lock(&self.failure).take().map_or(Ok((taken, filed)), Err)
    }

    fn fail(&self, error: Error) {
        lock(&self.failure).get_or_insert(error);
    }

    fn has_failed(&self) -> bool {
        lock(&self.failure).is_some()
    }

    fn take_in(&self, queue: Sender<Crash>) -> Vec<Taken> {
        let mut taken = Vec::new();
        let mut queued = HashSet::new();
        for path in self.batch.inputs.iter().take_while(|_| !self.has_failed()) {
            let name = (self.name_of)(path);
            let add = |content: Vec<u8>| {
                self.store
                    .add_crash(&self.target.name, (&name).into(), &content)
            };
            match read::input(path).map(add) {
                Ok(Ok(crash)) => {
                    taken.push((name, Ok(crash.id)));
                    if !queued.insert(crash.id) || queue.send(crash).is_err() {
                        (self.batch.on_done)();
                    }
                }
                Ok(Err(error)) => self.fail(error.into()),
                Err(unreadable) => {
                    taken.push((name, Err(unreadable.to_string())));
                    (self.batch.on_done)();
                }
            }
        }
        taken
    }

    fn work(&self, queue: &Mutex<Receiver<Crash>>, filer: &SyncSender<Examined>) {
        let next = || lock(queue).recv().ok().filter(|_| !self.has_failed());
        while let Some(crash) = next() {
            match catch_unwind(AssertUnwindSafe(|| self.examination.examine(crash))) {
                Ok(Ok(examined)) => drop(filer.send(examined)),
                Ok(Err(error)) => self.fail(error),
                // A fault of ours on one input leaves that input pending, and the batch goes on.
                Err(_) => (self.batch.on_done)(),
            }
        }
    }

    /// Goes on after a failure, so that what was examined is not lost.
    fn file(&self, filer: &Filer<'_>, results: Receiver<Examined>) -> HashMap<CrashId, Filed> {
        let mut all = HashMap::new();
        for examined in results {
            match filer.file(examined) {
                Ok(filed) => drop(all.insert(filed.crash.id, filed)),
                Err(error) => self.fail(error),
            }
            (self.batch.on_done)();
        }
        all
    }
}
