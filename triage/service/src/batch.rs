//! Triage of a batch of inputs: intake on the calling thread, examination on workers.

use crate::bug::{Reader, sort_bugs};
use crate::grouping::Traced;
use crate::plan::takes_path;
use crate::sources::{Keeper, Shelf, lock};
use crate::{Error, Listing, Plan, Service, Skipped, identity, read};
use rootward_finding::Outcome;
use rootward_store::{Crash, CrashId, Digest, Group, Report, Standing, Store, Target};
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::thread;

/// The size of the largest input that is taken in.
const MAX_INPUT_BYTES: u64 = 64 << 20;
const WORKER_STACK_BYTES: usize = 16 << 20;

/// Examines one input. An error says that the target cannot be started, and ends the batch.
pub type Examine<'a> = &'a (dyn Fn(&Plan, &[u8]) -> Result<Outcome, String> + Sync);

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
    /// Called once for each of `inputs`, when there is nothing left to do for it.
    pub on_done: &'a (dyn Fn() + Sync),
}

/// What came of one distinct input.
struct Settled {
    crash: Crash,
    group: Option<Group>,
    reused: bool,
}

/// A path as given, and the crash that it holds or the reason why it holds none.
type Taken<'a> = (&'a PathBuf, Result<CrashId, String>);

struct Run<'a> {
    store: &'a Store,
    target: &'a Target,
    batch: &'a Batch<'a>,
    plan: Mutex<Plan>,
    setup: Digest,
    conditions: Digest,
    keeper: Keeper<'a>,
    shelf: Shelf<'a>,
    settled: Mutex<HashMap<CrashId, Settled>>,
    failure: Mutex<Option<Error>>,
}

impl Service {
    /// Triages a batch, storing each result as it comes. The listing has every path once, under
    /// the name given, and no other crashes.
    pub fn triage(&self, target: &Target, batch: &Batch<'_>) -> Result<Listing, Error> {
        let store = &self.store;
        let plan = Plan::new(store, &target.setup)?;
        let setup = store.put_setup(&target.setup)?;
        let run = Run {
            store,
            target,
            batch,
            setup,
            conditions: plan.conditions(&target.setup, setup, batch.engine),
            keeper: Keeper::new(store, target, plan.runs_copy),
            shelf: Shelf::new(store),
            plan: Mutex::new(plan),
            settled: Mutex::default(),
            failure: Mutex::default(),
        };
        let (sender, receiver) = mpsc::channel();
        let receiver = Mutex::new(receiver);
        let taken = thread::scope(|scope| {
            for _ in 0..batch.jobs.get().min(batch.inputs.len()) {
                let worker = thread::Builder::new().stack_size(WORKER_STACK_BYTES);
                if let Err(error) = worker.spawn_scoped(scope, || run.work(&receiver)) {
                    run.fail(Error::Worker(error));
                    break;
                }
            }
            run.take_in(sender)
        });
        if let Some(error) = lock(&run.failure).take() {
            return Err(error);
        }
        run.listing(taken)
    }
}

impl<'a> Run<'a> {
    fn fail(&self, error: Error) {
        lock(&self.failure).get_or_insert(error);
    }

    fn has_failed(&self) -> bool {
        lock(&self.failure).is_some()
    }

    fn take_in(&self, queue: mpsc::Sender<Crash>) -> Vec<Taken<'a>> {
        let mut taken = Vec::new();
        let (mut paths, mut queued) = (HashSet::new(), HashSet::new());
        for path in self.batch.inputs.iter().take_while(|_| !self.has_failed()) {
            if !paths.insert(path.as_os_str()) {
                (self.batch.on_done)();
                continue;
            }
            let content = read::bounded(path, MAX_INPUT_BYTES);
            match content.map(|content| {
                self.store
                    .add_crash(&self.target.name, path.into(), &content)
            }) {
                Ok(Ok(crash)) => {
                    taken.push((path, Ok(crash.id)));
                    if !queued.insert(crash.id) || queue.send(crash).is_err() {
                        (self.batch.on_done)();
                    }
                }
                Ok(Err(error)) => self.fail(error.into()),
                Err(unreadable) => {
                    taken.push((path, Err(unreadable.to_string())));
                    (self.batch.on_done)();
                }
            }
        }
        taken
    }

    fn work(&self, queue: &Mutex<mpsc::Receiver<Crash>>) {
        let next = || lock(queue).recv().ok().filter(|_| !self.has_failed());
        while let Some(crash) = next() {
            // A fault of ours on one input leaves that input pending, and the batch goes on.
            match catch_unwind(AssertUnwindSafe(|| self.settle(crash))) {
                Ok(Ok(settled)) => drop(lock(&self.settled).insert(settled.crash.id, settled)),
                Ok(Err(error)) => self.fail(error),
                Err(_) => {}
            }
            (self.batch.on_done)();
        }
    }

    fn settle(&self, mut crash: Crash) -> Result<Settled, Error> {
        // What a script starts can change while the script does not.
        let setup = &self.target.setup;
        let scripted = setup.build.script || setup.asan.as_ref().is_some_and(|asan| asan.script);
        let earlier = match self.batch.fresh || scripted {
            true => None,
            false => self.store.result(&crash, self.conditions)?,
        };
        let (digest, report) = match earlier {
            Some(digest) => (digest, self.store.report(digest)?),
            None => {
                let report = self.examine(&crash)?;
                (self.store.put_report(&report)?, report)
            }
        };
        let (standing, group) = self.classify(digest, report)?;
        if earlier.is_none() || crash.standing != standing {
            crash.standing = standing;
            self.store.settle(&crash, self.conditions, group.as_ref())?;
        }
        Ok(Settled {
            crash,
            group,
            reused: earlier.is_some(),
        })
    }

    fn examine(&self, crash: &Crash) -> Result<Report, Error> {
        let _span = tracing::info_span!("crash", input = %crash.name).entered();
        let input = self.store.read_file(crash.input)?;
        let plan = lock(&self.plan).clone();
        let mut outcome = (self.batch.examine)(&plan, &input);
        if plan.is_stale(&self.target.setup) {
            // The target was rebuilt meanwhile. The batch goes on with the build that it began on.
            let plan = Plan::new(self.store, &self.target.setup)?;
            lock(&self.plan).clone_from(&plan);
            outcome = (self.batch.examine)(&plan, &input);
        }
        let outcome = outcome.map_err(Error::Start)?;
        Ok(Report {
            setup: self.setup,
            sources: match &outcome {
                Outcome::Crashed(finding) => self.keeper.keep(finding)?,
                Outcome::Unreproduced { .. } => Default::default(),
            },
            outcome,
        })
    }

    fn classify(&self, digest: Digest, report: Report) -> Result<(Standing, Option<Group>), Error> {
        let finding = match report.outcome {
            Outcome::Crashed(finding) => *finding,
            Outcome::Unreproduced { reason } => {
                return Ok((
                    Standing::Unreproduced {
                        report: digest,
                        reason,
                    },
                    None,
                ));
            }
        };
        let kept = finding
            .cause
            .place
            .file
            .as_ref()
            .and_then(|file| report.sources.get(file));
        let source = kept.map(|digest| self.shelf.get(*digest)).transpose()?;
        let group = Group::new(identity::traits(
            &self.target.name,
            &finding,
            source.as_deref(),
        ));
        let standing = Standing::Grouped {
            report: digest,
            group: group.id,
            engine: finding.engine,
            attempts: finding.attempts,
        };
        Ok((standing, Some(group)))
    }

    fn listing(&self, taken: Vec<Taken<'_>>) -> Result<Listing, Error> {
        let settled = lock(&self.settled);
        let mut listing = Listing::empty(self.target.name.clone());
        listing.engine = Some(self.batch.engine.clone());
        listing.newer_sources = self.keeper.newer_than_build();
        let plan = lock(&self.plan);
        listing.ran_copy = plan.runs_copy;
        listing.used_standard_input = !takes_path(&plan.launch.args);
        let mut groups = HashMap::<Digest, Group>::new();
        let mut members = HashMap::<Digest, Vec<Crash>>::new();
        for (path, id) in taken {
            let ours = || "Rootward failed while examining it; please report this".to_owned();
            let done = match id.and_then(|id| settled.get(&id).ok_or_else(ours)) {
                Ok(done) => done,
                Err(reason) => {
                    listing.skipped.push(Skipped {
                        input: path.into(),
                        reason,
                    });
                    continue;
                }
            };
            let crash = Crash {
                name: path.into(),
                ..done.crash.clone()
            };
            listing.reused_count += u64::from(done.reused);
            if let Some(group) = &done.group {
                groups
                    .entry(group.id)
                    .or_insert_with(|| group.clone())
                    .count += 1;
                members.entry(group.id).or_default().push(crash);
            } else {
                listing.unreproduced.push(crash);
            }
        }
        listing.unreproduced_count = listing.unreproduced.len() as u64;

        // The batch's untraced crashes may join bugs that earlier batches traced.
        let stored = self.store.groups(&self.target.name)?;
        let traced = Traced::among(stored.iter().chain(groups.values()));
        let mut reader = Reader::new(self.store);
        for (id, groups) in traced.bugs(groups.into_values()) {
            let mut crashes = Vec::new();
            for mut list in groups.iter().filter_map(|group| members.remove(&group.id)) {
                list.sort_by(|a, b| (a.size, a.id, &a.name).cmp(&(b.size, b.id, &b.name)));
                crashes.append(&mut list);
            }
            listing.bugs.extend(reader.bug(id, &groups, crashes)?);
        }
        sort_bugs(&mut listing.bugs);
        Ok(listing)
    }
}
