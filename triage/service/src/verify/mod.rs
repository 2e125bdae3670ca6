//! Runs each bug's crashes on a new build, and says what became of the bug.

mod checks;
mod fitness;
mod judge;
mod likeness;
mod lines;
mod reproduce;
mod variants;

pub use reproduce::{Reproduced, Subject};

use crate::batch::WORKER_STACK_BYTES;
use crate::grouping::Grouping;
use crate::life::{enter, life_of, registration};
use crate::trial::Trial;
use crate::{Bug, Definition, Error, Examine, Lives};
use judge::{Doubtful, Judge, Objection};
use parking_lot::Mutex;
use rootward_finding::Finding;
use rootward_store::{BugId, Crash, CrashId, State, TargetName};
use serde::Serialize;
use std::num::NonZeroUsize;
use std::thread;

const PAGE: usize = 500;
/// After this many crashes of one bug have crashed in some way, the rest are run but not traced.
const MOST_TRACED: u64 = 20;
/// So many of a bug's crashes, each of another group, are varied.
const MOST_VARIED: usize = 3;

/// What became of a bug, the best news first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// None of its crashes crashes, nor do variants of them, on a build that could have shown it.
    Fixed,
    /// This build cannot tell.
    Unchecked,
    /// One of its inputs crashes, with another cause.
    CrashingDifferently,
    /// It crashes with its own cause, in some runs only.
    Flaky,
    /// It crashes with its own cause.
    StillCrashing,
}

/// A new build to try, and how.
pub struct Candidate<'a> {
    /// Laid over the target's setup. A command without arguments takes the old ones.
    pub definition: Definition,
    /// How many inputs to examine at once.
    pub jobs: NonZeroUsize,
    /// Examines one input.
    pub examine: Examine<'a>,
}

/// One bug, tried on a new build.
#[derive(Debug)]
pub struct Verified {
    /// The bug, in the state that it was in before.
    pub bug: Bug,
    /// The state that it is in now.
    pub state: State,
    /// What became of it.
    pub verdict: Verdict,
    /// How many of its crashes were run.
    pub checked: u64,
    /// Those that pass now, sorted.
    pub passed: Vec<CrashId>,
    /// How many variants of them were run.
    pub variants: u64,
    /// The crash that decided a verdict other than fixed.
    pub evidence: Option<Evidence>,
}

/// What one crash did on the new build.
#[derive(Debug)]
pub enum Evidence {
    /// It crashed, and triage would put it in this bug.
    Crashed(CrashId, Box<Finding>, BugId),
    /// The same, of a variant that was made from one of the bug's crashes and is now kept with them.
    Variant(CrashId, Box<Finding>, BugId),
    /// It proves nothing, for this reason.
    Inconclusive(CrashId, String),
}

impl Verified {
    /// Whether the build cures some of its crashes and not others, so that it may be two bugs.
    pub fn is_partly_cured(&self) -> bool {
        let still_crashes = matches!(self.evidence, Some(Evidence::Crashed(..)));
        still_crashes && self.verdict != Verdict::Flaky && !self.passed.is_empty()
    }

    /// Whether this is the build that fixes it.
    pub fn is_newly_fixed(&self) -> bool {
        self.verdict == Verdict::Fixed && self.bug.state != State::Fixed
    }
}

struct Progress {
    verified: Verified,
    traced: u64,
    /// One crash of each group.
    samples: Vec<Crash>,
}

struct Verifier<'a> {
    judge: Judge<'a>,
    jobs: NonZeroUsize,
}

impl Lives<'_> {
    /// Tries a target's bugs, but for the ignored ones. It changes their states, and keeps a
    /// variant that still crashes. The build is not registered, and no crash moves.
    pub fn verify(&self, name: &TargetName, new: Candidate<'_>) -> Result<Vec<Verified>, Error> {
        self.verify_some(name, new, &|_| true)
    }

    /// As [`Self::verify`], for those of the bugs that are wanted.
    pub fn verify_some(
        &self,
        name: &TargetName,
        new: Candidate<'_>,
        is_wanted: &dyn Fn(BugId) -> bool,
    ) -> Result<Vec<Verified>, Error> {
        let registered = self.service.target(name)?;
        let targets = self.service.targets();
        let target =
            (self.service).with_corpus(targets.for_verify(&registered, new.definition)?)?;
        let judge = Judge {
            trial: Trial::new(&self.service.store, &target, new.examine)?,
            groups: self.service.store.groups(name)?,
            doubtful: Doubtful::IsTheBug,
        };
        let verifier = Verifier {
            judge,
            jobs: new.jobs,
        };
        let bugs = self.service.bugs(name)?.bugs.into_iter();
        let wanted = bugs.filter(|bug| bug.state != State::Ignored && is_wanted(bug.id));
        let mut all = verifier.try_all(wanted)?;

        let program = target.setup.build.program.path.to_string();
        let is_another_build = target.setup.build.id() != registered.setup.build.id();
        for verified in &mut all {
            let (state, reason) = match (verified.verdict, verified.bug.state) {
                (Verdict::Fixed, _) => (State::Fixed, "no crash"),
                (Verdict::StillCrashing | Verdict::Flaky, State::Fixed) => {
                    (State::Regressed, "it crashed")
                }
                _ => continue,
            };
            let reason = format!("{reason} when {program} was verified");
            verified.state = self.service.store.revise(name, |revision| {
                let life = life_of(revision, &verified.bug)?;
                if life.state == State::Ignored {
                    return Ok(life.state);
                }
                life.awaits_update = registration(&registered).filter(|_| is_another_build);
                enter(revision, verified.bug.id, state, &reason).map(|()| state)
            })?;
        }
        Ok(all)
    }
}

impl Verifier<'_> {
    /// A bug's example goes first, so that it is the evidence where it can be.
    fn try_all(&self, bugs: impl Iterator<Item = Bug>) -> Result<Vec<Verified>, Error> {
        let all: Vec<_> = bugs.map(Progress::start).collect();
        let example = |bug: &Mutex<Progress>| bug.lock().verified.bug.example.crash.clone();
        self.in_parallel(&all, |bug| self.try_crash(bug, &example(bug)))?;

        let Trial { store, target, .. } = self.judge.trial;
        let groups = &self.judge.groups;
        let grouping = Grouping::load(store, &target.name, groups)?;
        let groups = grouping.bugs(groups.iter().cloned());
        for bug in &all {
            let (id, first) = ({ bug.lock().verified.bug.id }, example(bug).id);
            let sample = |crashes: &[Crash]| {
                let others = crashes.iter().filter(|it| it.id != first);
                bug.lock().samples.extend(others.cloned());
            };
            let try_rest = |crashes: &[Crash]| {
                self.in_parallel(crashes, |crash| match crash.id == first {
                    true => Ok(()),
                    false => self.try_crash(bug, crash),
                })
            };
            let Some(groups) = groups.get(&id) else {
                let witnesses = grouping.life(id).map_or(&[][..], |life| &life.witnesses);
                sample(witnesses);
                try_rest(witnesses)?;
                continue;
            };
            for group in groups {
                let mut page = store.members(&target.name, group.id, None, PAGE)?;
                sample(page.get(..1).unwrap_or_default());
                while !page.is_empty() {
                    try_rest(&page)?;
                    page = store.members(&target.name, group.id, page.last(), PAGE)?;
                }
            }
        }
        self.in_parallel(&all, |bug| self.prove(&mut bug.lock()))?;
        Ok(all.into_iter().map(|it| it.into_inner().verified).collect())
    }

    fn try_crash(&self, bug: &Mutex<Progress>, crash: &Crash) -> Result<(), Error> {
        let (id, is_settled) = ({ bug.lock().verified.bug.id }, { bug.lock().is_settled() });
        let (passes, objection) = match is_settled {
            true => (!self.judge.still_fails(crash)?, None),
            false => self.judge.rerun(id, crash).map(|it| (it.is_none(), it))?,
        };
        let mut progress = bug.lock();
        progress.verified.checked += 1;
        progress.verified.passed.extend(passes.then_some(crash.id));
        progress.note(objection);
        Ok(())
    }

    /// That a bug's inputs pass is not enough: the build must have been able to show it, and
    /// variants must pass too.
    fn prove(&self, bug: &mut Progress) -> Result<(), Error> {
        bug.verified.passed.sort();
        let samples = std::mem::take(&mut bug.samples);
        for crash in samples.iter().take(MOST_VARIED) {
            if bug.verified.verdict == Verdict::Fixed {
                bug.note(self.judge.doubt(crash)?);
            }
            if bug.verified.verdict == Verdict::Fixed {
                let (count, objection) = self.judge.vary(bug.verified.bug.id, crash)?;
                bug.verified.variants += count;
                bug.note(objection);
            }
        }
        Ok(())
    }

    /// Stops at the first error.
    fn in_parallel<T: Sync>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let queue = Mutex::new(items.iter());
        let next = || queue.lock().next();
        let worker = || {
            let done = std::iter::from_fn(next).try_for_each(&work);
            done.inspect_err(|_| *queue.lock() = [].iter())
        };
        thread::scope(|scope| {
            let start = |_| {
                let builder = thread::Builder::new().stack_size(WORKER_STACK_BYTES);
                builder.spawn_scoped(scope, worker).map_err(Error::Worker)
            };
            let workers: Vec<_> = (0..self.jobs.get().min(items.len())).map(start).collect();
            workers.into_iter().try_for_each(|worker| {
                let joined = worker?.join();
                joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }
}

impl Progress {
    fn start(bug: Bug) -> Mutex<Self> {
        Mutex::new(Self {
            samples: vec![bug.example.crash.clone()],
            verified: Verified {
                state: bug.state,
                bug,
                verdict: Verdict::Fixed,
                checked: 0,
                passed: Vec::new(),
                variants: 0,
                evidence: None,
            },
            traced: 0,
        })
    }

    fn note(&mut self, objection: Option<Objection>) {
        let Some((verdict, evidence)) = objection else {
            return;
        };
        self.traced += u64::from(verdict > Verdict::Unchecked);
        if verdict > self.verified.verdict {
            (self.verified.verdict, self.verified.evidence) = (verdict, Some(evidence));
        }
    }

    fn is_settled(&self) -> bool {
        self.verified.verdict == Verdict::StillCrashing || self.traced >= MOST_TRACED
    }
}
