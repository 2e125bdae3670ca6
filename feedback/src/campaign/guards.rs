//! Keeps the guards of known bugs in the fuzzer's target, and looks behind those that are cured.
//!
//! Making a guard runs the target, so that has a thread of its own.

use super::Error;
use super::background::Helper;
use crate::KnownBugs;
use rootward_examiner::{Examiner, FuzzerGuard, Job, Patch, Screen};
use rootward_finding::{Confidence, Finding, Outcome};
use rootward_fuzzer_bridge::{Action, Guard, GuardFile};
use rootward_service::{BugId, CrashId, Digest, Hidden, Queue, Service, Sketch, State, Target};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

/// A bug's example changes as its crashes come, and a later one may give a guard.
const MOST_TRIES: usize = 3;

enum Order {
    Make(BugId),
    LookBehind(BugId, CrashId, Vec<Patch>),
}

enum Answer {
    Harness(Patch),
    Made(BugId, FuzzerGuard),
    Looked(Option<Hidden>),
}

pub struct Guards {
    known_bugs: KnownBugs,
    is_libfuzzer: bool,
    helper: Helper<Order, Answer>,
    harness: Option<Patch>,
    made: BTreeMap<BugId, FuzzerGuard>,
    /// The groups that have spoken for each bug when a guard was asked for.
    tried: HashMap<BugId, Vec<Digest>>,
    in_force: Vec<BugId>,
    /// How many crashes have yet to be run with the cures.
    pub looks_owed: u64,
}

impl Guards {
    /// `fuzzed` is the target, with the fuzzer's build in place of its own.
    pub fn start(queue: Arc<Queue>, fuzzed: Target, known_bugs: KnownBugs) -> Result<Self, Error> {
        Ok(Self {
            known_bugs,
            is_libfuzzer: fuzzed.setup.build.libfuzzer,
            helper: Helper::start("guards", move |inbox, outbox| {
                if let Err(error) = work(queue.service(), &fuzzed, inbox, &outbox) {
                    tracing::warn!("no more guards are made: {error}");
                }
            })?,
            harness: None,
            made: BTreeMap::new(),
            tried: HashMap::new(),
            in_force: Vec::new(),
            looks_owed: 0,
        })
    }

    /// Brings the guards into line with the target's bugs, and gives what was found behind them.
    pub fn update(&mut self, bugs: &[Sketch]) -> Vec<Hidden> {
        let mut hidden = Vec::new();
        loop {
            match self.helper.answers.try_recv() {
                Ok(Answer::Harness(patch)) => self.harness = Some(patch),
                Ok(Answer::Made(bug, guard)) => drop(self.made.insert(bug, guard)),
                Ok(Answer::Looked(found)) => {
                    self.looks_owed -= 1;
                    hidden.extend(found);
                }
                Err(mpsc::TryRecvError::Disconnected) => break self.looks_owed = 0,
                Err(mpsc::TryRecvError::Empty) => break,
            }
        }
        self.in_force.clear();
        // A bug that is said to be fixed must be free to show that it is not.
        let is_sure = |it: &&Sketch| it.confidence == Confidence::High && it.state != State::Fixed;
        for bug in bugs.iter().filter(is_sure) {
            let tried = self.tried.entry(bug.id).or_default();
            match (self.made.get(&bug.id), bug.groups.first()) {
                (Some(guard), _) => {
                    let is_free = |it: &BugId| !overlap(&self.made[it].patch, &guard.patch);
                    let has_room = self.in_force.len() + 1 < GuardFile::MOST_GUARDS;
                    let can_act = self.harness.is_some() || !self.is_libfuzzer;
                    if can_act && has_room && self.in_force.iter().all(is_free) {
                        self.in_force.push(bug.id);
                    }
                }
                (None, Some((group, _)))
                    if tried.len() < MOST_TRIES && !tried.contains(&group.id) =>
                {
                    tried.push(group.id);
                    let _ = self.helper.orders.send(Order::Make(bug.id));
                }
                (None, _) => {}
            }
        }
        hidden
    }

    pub fn count(&self) -> u64 {
        self.in_force.len() as u64
    }

    fn action(&self, guard: &FuzzerGuard) -> Action {
        match guard.can_cure && self.known_bugs == KnownBugs::Pass {
            true => Action::Cure,
            false => Action::Skip,
        }
    }

    /// As the target is to have them.
    pub fn all(&self) -> Vec<Guard<'_>> {
        let own = self.in_force.iter().map(|it| &self.made[it]);
        let harness = self.harness.iter().filter(|_| !self.in_force.is_empty());
        let all = (harness.map(|it| (it, Action::EnterHarness)))
            .chain(own.map(|it| (&it.patch, self.action(it))));
        Vec::from_iter(all.map(|(patch, action)| Guard {
            module: &patch.module,
            original: &patch.original,
            detour: &patch.detour,
            action,
        }))
    }

    /// A crash may have been saved for what it does after a cure. That need not be its own bug's
    /// cure, since two bugs can share a guard.
    pub fn note_crash(&mut self, bug: BugId, crash: CrashId) {
        let guards = self.in_force.iter().map(|it| &self.made[it]);
        let cured = guards.filter(|it| self.action(it) == Action::Cure);
        let cures = Vec::from_iter(cured.map(|it| it.patch.clone()));
        if !cures.is_empty() {
            let order = Order::LookBehind(bug, crash, cures);
            self.looks_owed += u64::from(self.helper.orders.send(order).is_ok());
        }
    }
}

fn overlap(one: &Patch, other: &Patch) -> bool {
    let (a, b) = (&one.detour.replaced, &other.detour.replaced);
    one.module == other.module && a.start < b.end && b.start < a.end
}

fn work(
    service: &Service,
    fuzzed: &Target,
    orders: Receiver<Order>,
    answers: &Sender<Answer>,
) -> Result<(), Error> {
    let (examiner, plan) = (Examiner::new(), service.plan(fuzzed)?);
    let mut maker = Maker {
        service,
        fuzzed,
        examiner: &examiner,
        screen: examiner.screen(&plan.launch, None, &plan.ignore),
    };
    let mut lacks_harness = fuzzed.setup.build.libfuzzer;
    for order in orders {
        let harness = std::mem::take(&mut lacks_harness).then(|| maker.screen.harness_patch());
        let harness = harness.flatten().map(Answer::Harness);
        let answer = match order {
            Order::Make(bug) => maker.make(bug)?.map(|it| Answer::Made(bug, it)),
            Order::LookBehind(bug, crash, cures) => {
                Some(Answer::Looked(maker.look_behind(bug, crash, &cures)?))
            }
        };
        for answer in harness.into_iter().chain(answer) {
            if answers.send(answer).is_err() {
                return Ok(());
            }
        }
    }
    Ok(())
}

struct Maker<'a> {
    service: &'a Service,
    fuzzed: &'a Target,
    examiner: &'a Examiner,
    screen: Screen<'a>,
}

impl Maker<'_> {
    fn make(&mut self, bug: BugId) -> Result<Option<FuzzerGuard>, Error> {
        let Some(example) = self.service.example(&self.fuzzed.name, bug)? else {
            return Ok(None);
        };
        // The builds may read their input in different ways, and so differ in where a value is born.
        let line = example.finding.ending.site.line;
        let finding = match example.build == Some(self.fuzzed.setup.build.id()) {
            true => Some(example.finding),
            false => (self.analyse(&example.input)?).filter(|it| it.ending.site.line == line),
        };
        Ok(finding.and_then(|it| self.screen.fuzzer_guard(&example.input, &it)))
    }

    /// A guard names an instruction, so one from the build that triages is of no use in another.
    fn analyse(&self, input: &[u8]) -> Result<Option<Finding>, Error> {
        let plan = self.service.plan_for_analysis(self.fuzzed)?;
        let outcome = self.examiner.examine(&Job {
            asan: None,
            ..plan.job(input)
        });
        Ok(match outcome {
            Ok(Outcome::Crashed(finding)) => Some(*finding),
            _ => None,
        })
    }

    fn look_behind(
        &mut self,
        behind: BugId,
        crash: CrashId,
        cures: &[Patch],
    ) -> Result<Option<Hidden>, Error> {
        let Some(input) = self.service.input_of(crash)? else {
            return Ok(None);
        };
        let Some(beyond) = self.screen.beyond(&input, &Vec::from_iter(cures)) else {
            return Ok(None);
        };
        let hidden = Hidden {
            behind,
            crash,
            label: beyond.label,
            site: beyond.site,
        };
        let is_new = self.service.note_hidden(&self.fuzzed.name, &hidden)?;
        Ok(is_new.then_some(hidden))
    }
}
