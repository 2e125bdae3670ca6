//! Triage of a batch of inputs, in three stages: intake, examination and filing.
//!
//! `rounds` says which crashes the workers analyse, and which they file as repeats. Filing waits
//! for the disk, so it has a thread of its own.

mod examination;
mod filing;
mod precedents;
mod repeats;
mod rounds;
mod summary;

pub use precedents::{Screen, Screens};

use crate::engine::Engine;
use crate::{Error, Intake, Listing, Plan, Tried, read};
pub(crate) use examination::{Examination, Examined};
pub(crate) use filing::{Filed, Filer};
use parking_lot::Mutex;
use rootward_finding::Outcome;
use rootward_store::{Crash, CrashId, Store, Target};
use rounds::{Done, Task, Workers};
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread;
use std::time::Duration;

pub(crate) const MAX_INPUT_BYTES: u64 = 64 << 20;
/// The stack of a thread that analyses crashes.
pub const WORKER_STACK_BYTES: usize = 16 << 20;
/// Enough to carry the workers over a slow flush, and little to lose to a SIGKILL.
const UNFILED_RESULTS: usize = 32;
/// How many inputs, or repeats, share one flush.
const AT_ONCE: usize = 256;

/// Examines one input. An error says that the target cannot be started, and ends the batch.
pub type Examine<'a> = &'a (dyn Fn(&Plan, &[u8]) -> Result<Tried, String> + Sync);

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
    /// Files repeats of known bugs at once. Without it every crash is analysed.
    pub screen: Option<&'a dyn Screens>,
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

impl Intake<'_> {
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
        let mut plan = Plan::new(&self.service.store, &target.name, &target.setup)?;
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
        let target = &self.service.with_corpus(target.clone())?;
        let examination = Examination::new(&self.service.store, target, batch)?;
        let stages = Stages {
            store: &self.service.store,
            target,
            batch,
            name_of,
            examination: &examination,
            failure: Mutex::default(),
        };
        let (taken, filed) = stages.run()?;
        let mut listing = summary::list(&self.service.store, &target.name, taken, &filed)?;
        examination.annotate(&mut listing);
        Ok(listing)
    }
}

impl Stages<'_> {
    fn run(&self) -> Result<(Vec<Taken>, HashMap<CrashId, Filed>), Error> {
        let filer = Filer::refiling(self.store, self.examination.conditions, &self.target.name)?;
        let (taken, crashes) = self.take_in()?;
        let jobs = self.batch.jobs.get().min(crashes.len());
        let (tasks, queue) = mpsc::channel();
        let queue = &Mutex::new(queue);
        let (answer, answers) = mpsc::channel();
        let (results, unfiled) = mpsc::sync_channel(UNFILED_RESULTS);
        let filed = thread::scope(|scope| {
            let mut threads = Threads {
                tasks,
                answers,
                results,
                count: jobs,
                under_way: 0,
            };
            let start = || thread::Builder::new().stack_size(WORKER_STACK_BYTES);
            let filing = start().spawn_scoped(scope, || self.file(&filer, unfiled));
            let filing = filing.map_err(Error::Worker)?;
            for answer in std::iter::repeat_n(answer, jobs) {
                let worker = start().spawn_scoped(scope, move || self.work(queue, &answer));
                worker.map_err(Error::Worker)?;
            }
            if let Err(error) = rounds::run(crashes, self.examination, &mut threads) {
                self.fail(error);
            }
            drop(threads);
            Ok::<_, Error>(filing.join().unwrap_or_else(|fault| resume_unwind(fault)))
        })?;
        self.failure.lock().take().map_or(Ok((taken, filed)), Err)
    }

    fn fail(&self, error: Error) {
        self.failure.lock().get_or_insert(error);
    }

    fn has_failed(&self) -> bool {
        self.failure.lock().is_some()
    }

    /// Stores the inputs, and gives each different one's crash.
    fn take_in(&self) -> Result<(Vec<Taken>, Vec<Crash>), Error> {
        let (mut taken, mut crashes, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for paths in self.batch.inputs.chunks(AT_ONCE) {
            let mut new = Vec::new();
            for path in paths {
                let name = (self.name_of)(path);
                let prepare = |content: Vec<u8>| {
                    (self.store).prepare_crash(&self.target.name, (&name).into(), &content)
                };
                let crash = match read::input(path) {
                    Ok(content) => Ok(prepare(content)?),
                    Err(unreadable) => Err(unreadable.to_string()),
                };
                taken.push((name, crash.as_ref().map(|it| it.id).map_err(String::clone)));
                match crash {
                    Ok(crash) if seen.insert(crash.id) => new.push(crash),
                    _ => (self.batch.on_done)(),
                }
            }
            crashes.extend(self.store.add_crashes(&new)?);
        }
        Ok((taken, crashes))
    }

    fn work(&self, queue: &Mutex<Receiver<(Crash, Task)>>, answers: &Sender<Answer>) {
        let (examination, mut screen) = (self.examination, None);
        let next = || queue.lock().recv().ok();
        while let Some((crash, task)) = next() {
            let shape = task.shape();
            let run = || {
                if screen.is_none() || examination.is_stale() {
                    screen = examination.screen()?;
                }
                task.run(crash, examination, screen.as_deref_mut())
            };
            let done = match (!self.has_failed()).then(|| catch_unwind(AssertUnwindSafe(run))) {
                Some(Ok(Ok(done))) => done,
                Some(Ok(Err(error))) => {
                    self.fail(error);
                    Done::Failed
                }
                // A fault of ours on one input leaves that input pending, and the batch goes on.
                Some(Err(_)) => {
                    (self.batch.on_done)();
                    Done::Failed
                }
                None => Done::Failed,
            };
            let _ = answers.send((shape, done));
        }
    }

    /// Goes on after a failure, so that what was examined is not lost.
    fn file(&self, filer: &Filer<'_>, results: Receiver<Examined>) -> HashMap<CrashId, Filed> {
        let (mut all, mut ahead) = (HashMap::new(), None);
        while let Some(first) = ahead.take().or_else(|| results.recv().ok()) {
            // Repeats bring no new evidence, so those that wait can share a flush.
            let mut together = vec![first];
            while together[0].report.is_repeat()
                && together.len() < AT_ONCE
                && ahead.is_none()
                && let Ok(next) = results.try_recv()
            {
                match next.report.is_repeat() {
                    true => together.push(next),
                    false => ahead = Some(next),
                }
            }
            let count = together.len();
            match filer.file(together.into_iter()) {
                Ok(filed) => all.extend(filed.into_iter().map(|it| (it.crash.id, it))),
                Err(error) => self.fail(error),
            }
            (0..count).for_each(|_| (self.batch.on_done)());
        }
        all
    }
}

type Answer = (Option<u64>, Done);

/// The threads of a batch. They end once this is dropped.
struct Threads {
    tasks: Sender<(Crash, Task)>,
    answers: Receiver<Answer>,
    results: SyncSender<Examined>,
    count: usize,
    /// The tasks that were given and not yet taken back.
    under_way: usize,
}

impl Workers for Threads {
    fn give(&mut self, crash: Crash, task: Task) {
        self.under_way += 1;
        let _ = self.tasks.send((crash, task));
    }

    fn count(&self) -> usize {
        self.count
    }

    fn has_idle(&self) -> bool {
        self.under_way < self.count
    }

    fn take(&mut self) -> Answer {
        self.under_way -= 1;
        self.answers.recv().expect("each task is answered")
    }

    fn file(&mut self, examined: Examined) {
        let _ = self.results.send(examined);
    }
}
