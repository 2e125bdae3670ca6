//! Runs each bug's crashes on a new build, and says what became of the bug.

use crate::batch::WORKER_STACK_BYTES;
use crate::grouping::Grouping;
use crate::life::{enter, life_of, registration};
use crate::sources::lock;
use crate::trial::{Crashed, Trial};
use crate::{Bug, Definition, Error, Examine, Service, identity};
use rootward_finding::{Attempts, Confidence, Finding, Outcome};
use rootward_store::{BugId, Crash, CrashId, Group, Standing, State, Store, Target, TargetName};
use serde::Serialize;
use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::thread;

const PAGE: usize = 500;
/// Examinations that an input which crashed only sometimes must pass. Each makes several runs.
const ROUNDS_IF_FLAKY: u32 = 6;
/// After this many crashes of one bug have crashed in some way, the rest are not traced.
const MOST_TRACED: u64 = 20;

/// What became of a bug, the best news first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// None of its crashes crashes.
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
    /// The crash that decided a verdict other than fixed.
    pub evidence: Option<Evidence>,
}

/// What one crash did on the new build.
#[derive(Debug)]
pub enum Evidence {
    /// It crashed, and triage would put it in this bug.
    Crashed(CrashId, Box<Finding>, BugId),
    /// It proves nothing, for this reason.
    Inconclusive(CrashId, String),
}

struct Progress {
    verified: Verified,
    traced: u64,
}

struct Verifier<'a> {
    store: &'a Store,
    target: &'a Target,
    trial: Trial<'a>,
    groups: Vec<Group>,
    jobs: NonZeroUsize,
}

impl Service {
    /// Tries a target's bugs, but for the ignored ones. It changes their states and nothing else:
    /// the build is not registered, and no crash moves.
    pub fn verify(&self, name: &TargetName, new: Candidate<'_>) -> Result<Vec<Verified>, Error> {
        let registered = self.target(name)?;
        let target = self.with_corpus(self.target_for_verify(&registered, new.definition)?)?;
        let verifier = Verifier {
            store: &self.store,
            target: &target,
            trial: Trial::new(&self.store, &target, new.examine)?,
            groups: self.store.groups(name)?,
            jobs: new.jobs,
        };
        let bugs = self.bugs(name)?.bugs.into_iter();
        let wanted = bugs.filter(|bug| bug.state != State::Ignored);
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
            verified.state = self.store.revise(name, |revision| {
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
    /// One crash settles most bugs that still crash. Only all of them show that one is fixed.
    fn try_all(&self, bugs: impl Iterator<Item = Bug>) -> Result<Vec<Verified>, Error> {
        let all: Vec<_> = bugs.map(Progress::start).collect();
        let example = |bug: &Mutex<Progress>| lock(bug).verified.bug.example.crash.clone();
        self.in_parallel(&all, |bug| self.try_crash(bug, &example(bug)))?;

        let name = &self.target.name;
        let grouping = Grouping::load(self.store, name, &self.groups)?;
        let groups = grouping.bugs(self.groups.iter().cloned());
        for bug in &all {
            let (id, first) = ({ lock(bug).verified.bug.id }, example(bug).id);
            let try_rest = |crashes: &[Crash]| {
                self.in_parallel(crashes, |crash| match crash.id == first {
                    true => Ok(()),
                    false => self.try_crash(bug, crash),
                })
            };
            let Some(groups) = groups.get(&id) else {
                try_rest(grouping.life(id).map_or(&[], |life| &life.witnesses))?;
                continue;
            };
            for group in groups {
                let mut page = Vec::new();
                while !lock(bug).is_settled() {
                    page = self.store.members(name, group.id, page.last(), PAGE)?;
                    if page.is_empty() {
                        break;
                    }
                    try_rest(&page)?;
                }
            }
        }
        let done = all.into_iter().filter_map(|bug| bug.into_inner().ok());
        Ok(done.map(|bug| bug.verified).collect())
    }

    fn try_crash(&self, bug: &Mutex<Progress>, crash: &Crash) -> Result<(), Error> {
        if lock(bug).is_settled() {
            return Ok(());
        }
        let id = lock(bug).verified.bug.id;
        let (verdict, evidence) = self.judge(id, crash)?;
        let mut progress = lock(bug);
        progress.traced += u64::from(verdict > Verdict::Unchecked);
        let verified = &mut progress.verified;
        verified.checked += 1;
        if verdict > verified.verdict {
            (verified.verdict, verified.evidence) = (verdict, evidence);
        }
        Ok(())
    }

    fn judge(&self, bug: BugId, crash: &Crash) -> Result<(Verdict, Option<Evidence>), Error> {
        let unchecked = |why| {
            Ok((
                Verdict::Unchecked,
                Some(Evidence::Inconclusive(crash.id, why)),
            ))
        };
        let Standing::Grouped { report, .. } = crash.standing else {
            return unchecked("it has not crashed before".into());
        };
        let report = self.store.report(report)?;
        let Outcome::Crashed(before) = report.outcome else {
            return unchecked("it has not crashed before".into());
        };
        let input = self.store.read_file(crash.input)?;
        let rounds = match is_flaky(before.attempts) {
            true => ROUNDS_IF_FLAKY,
            false => 1,
        };
        for round in 0..rounds {
            let now = match self.trial.run(&input)? {
                Ok(now) => now,
                Err(Some(why)) => return unchecked(why),
                Err(None) => continue,
            };
            let (is_same, home) = self.place(bug, crash, &before, &now)?;
            let verdict = match is_same {
                true if round > 0 || is_flaky(now.finding.attempts) => Verdict::Flaky,
                true => Verdict::StillCrashing,
                false => Verdict::CrashingDifferently,
            };
            return Ok((
                verdict,
                Some(Evidence::Crashed(crash.id, now.finding, home)),
            ));
        }
        let mut builds = self.target.setup.builds();
        if !builds.any(|build| build.shadow_memory || build.script) {
            let old = self.store.setup(report.setup)?.build;
            if before.needs_asan || old.shadow_memory && before.sanitizer_report.is_some() {
                return unchecked(
                    "only a sanitizer showed it; give such a build with --asan".into(),
                );
            }
        }
        Ok((Verdict::Fixed, None))
    }

    /// Whether a crash has the cause that it had, and the bug that it belongs in now.
    fn place(
        &self,
        bug: BugId,
        crash: &Crash,
        before: &Finding,
        now: &Crashed,
    ) -> Result<(bool, BugId), Error> {
        let new = Group::new(now.traits.clone());
        let groups = self.groups.iter().chain([&new]);
        let grouping = Grouping::load(self.store, &crash.target, groups)?;
        let home = grouping.bug_of(&new);
        let pin = self.store.pin(&crash.target, crash.id)?;
        let is_same = home == grouping.follow(bug)
            || pin.is_some_and(|pin| pin.cause == now.traits.cause)
            || ends_alike(before, &now.finding);
        Ok((is_same, if is_same { bug } else { home }))
    }

    /// Stops at the first error.
    fn in_parallel<T: Sync>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let queue = Mutex::new(items.iter());
        let next = || lock(&queue).next();
        let worker = || {
            let done = std::iter::from_fn(next).try_for_each(&work);
            done.inspect_err(|_| *lock(&queue) = [].iter())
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
        let verified = Verified {
            state: bug.state,
            bug,
            verdict: Verdict::Fixed,
            checked: 0,
            evidence: None,
        };
        Mutex::new(Self {
            verified,
            traced: 0,
        })
    }

    fn is_settled(&self) -> bool {
        self.verified.verdict == Verdict::StillCrashing || self.traced >= MOST_TRACED
    }
}

fn is_flaky(attempts: Attempts) -> bool {
    attempts.crashed < attempts.runs
}

/// Ids can be compared only between sure causes with lines. Otherwise the stack is all there is.
fn ends_alike(before: &Finding, now: &Finding) -> bool {
    let has_lasting_id = |finding: &&Finding| {
        finding.cause.confidence == Confidence::High && finding.cause.place.line.is_some()
    };
    ![before, now].iter().all(has_lasting_id) && identity::end_alike(before, now)
}
