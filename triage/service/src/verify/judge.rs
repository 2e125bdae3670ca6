//! What one crash, or its variants, do on the new build.

use super::fitness::Comparison;
use super::likeness::{Sighting, may_be_same};
use super::variants::variants;
use super::{Evidence, Verdict};
use crate::grouping::Grouping;
use crate::trial::{Crashed, Trial, ample_time};
use crate::{Error, Plan, identity};
use rootward_finding::{Attempts, Finding, Kind, Outcome};
use rootward_runner::{RUST_PANIC_STATUS, Status};
use rootward_store::{BugId, Crash, Digest, Group, Report, Standing};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Examinations that an input which crashed only sometimes must pass. Each makes several runs.
const ROUNDS_IF_FLAKY: u32 = 6;
/// The further plain runs of [`Judge::insist`]. They miss a crash of 1 run in 50 in 1 case of 400.
const RUNS_IF_FLAKY: u32 = 300;
/// A crash that came in each of a few runs may still be flaky, on another build above all.
const RUNS_IF_STEADY: u32 = 100;
const TIME_IF_STEADY: Duration = Duration::from_secs(2);
/// Variants may run into other bugs. So many that fail are traced.
const MOST_TRACED_VARIANTS: usize = 12;

/// A verdict other than fixed, and why.
pub(super) type Objection = (Verdict, Evidence);

pub(super) struct Judge<'a> {
    pub trial: Trial<'a>,
    pub groups: Vec<Group>,
    pub doubtful: Doubtful,
}

/// What to make of a crash that ends as the bug did, with a cause that may or may not be the bug's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Doubtful {
    /// To miss a regression is the greater harm.
    IsTheBug,
    /// To blame the wrong commit is.
    IsAnotherBug,
}

/// A crash as it was.
struct Known {
    report: Report,
    finding: Box<Finding>,
    input: Vec<u8>,
}

impl Judge<'_> {
    fn known(&self, crash: &Crash) -> Result<Option<Known>, Error> {
        let Standing::Grouped { report, .. } = crash.standing else {
            return Ok(None);
        };
        let report = self.trial.store.report(report)?;
        let Outcome::Crashed(finding) = report.outcome.clone() else {
            return Ok(None);
        };
        let input = self.trial.store.read_file(crash.input)?;
        Ok(Some(Known {
            report,
            finding,
            input,
        }))
    }

    /// None if the crash's own input passes.
    pub fn rerun(&self, bug: BugId, crash: &Crash) -> Result<Option<Objection>, Error> {
        let Some(known) = self.known(crash)? else {
            return Ok(Some(unchecked(crash, "it has not crashed before".into())));
        };
        let rounds = match is_flaky(known.finding.attempts) {
            true => ROUNDS_IF_FLAKY,
            false => 1,
        };
        for round in 0..rounds {
            if let Some(objection) = self.examine(bug, crash, &known, round > 0)? {
                return Ok(Some(objection));
            }
        }
        Ok(None)
    }

    /// None if an input that has passed [`Self::rerun`] also passes many plain runs.
    pub fn insist(
        &self,
        bug: BugId,
        crash: &Crash,
        is_flaky: bool,
    ) -> Result<Option<Objection>, Error> {
        let Some(known) = self.known(crash)? else {
            return Ok(None);
        };
        let plan = &self.trial.plan;
        let (runs, time) = match is_flaky {
            true => (RUNS_IF_FLAKY, plan.budget),
            false => (RUNS_IF_STEADY, TIME_IF_STEADY),
        };
        let started = Instant::now();
        for _ in (0..runs).take_while(|_| started.elapsed() < time) {
            if !fails(plan, &known.input, is_about_limits(&known.finding))? {
                continue;
            }
            // Only an examination says which bug that was.
            let seen = Instant::now();
            for _ in (0..RUNS_IF_FLAKY).take_while(|_| seen.elapsed() < plan.budget) {
                if let Some(objection) = self.examine(bug, crash, &known, true)? {
                    return Ok(Some(objection));
                }
            }
            let why = "it crashed once, and never while it was examined";
            return Ok(Some(unchecked(crash, why.into())));
        }
        Ok(None)
    }

    /// One examination. `has_passed` says that the input has passed an earlier one.
    fn examine(
        &self,
        bug: BugId,
        crash: &Crash,
        known: &Known,
        has_passed: bool,
    ) -> Result<Option<Objection>, Error> {
        let now = match self.trial.run(&known.input)? {
            Ok(now) => now,
            Err(why) => return Ok(why.map(|why| unchecked(crash, why))),
        };
        let (is_same, home) = self.place(bug, crash, known, &now)?;
        let verdict = match is_same {
            true if has_passed || is_flaky(now.finding.attempts) => Verdict::Flaky,
            true => Verdict::StillCrashing,
            false => Verdict::CrashingDifferently,
        };
        let evidence = Evidence::Crashed(crash.id, now.finding, home);
        Ok(Some((verdict, evidence)))
    }

    /// Whether a crash still fails in some way. It costs a plain run, where a trace costs many.
    pub fn still_fails(&self, crash: &Crash) -> Result<bool, Error> {
        let input = self.trial.store.read_file(crash.input)?;
        fails(&self.trial.plan, &input, true)
    }

    /// None if this build could have shown a crash that it passes.
    pub fn doubt(&self, crash: &Crash) -> Result<Option<Objection>, Error> {
        let Some(known) = self.known(crash)? else {
            return Ok(None);
        };
        let comparison = Comparison {
            new: &self.trial,
            report: &known.report,
            before: &known.finding,
            input: &known.input,
        };
        let why = comparison.doubt()?;
        Ok(why.map(|it| unchecked(crash, it.to_string())))
    }

    /// Runs variants of a crash that passes, within the budget. Gives how many, and the first that
    /// shows the bug, which is kept among the bug's crashes.
    pub fn vary(&self, bug: BugId, crash: &Crash) -> Result<(u64, Option<Objection>), Error> {
        let Some(known) = self.known(crash)? else {
            return Ok((0, None));
        };
        let Known { finding, input, .. } = &known;
        let is_about_limits = is_about_limits(finding);
        let (mut plan, started) = (self.trial.plan.clone(), Instant::now());
        if !is_about_limits {
            fails(&plan, input, false)?;
            let ample = ample_time(started.elapsed());
            for launch in [&mut plan.launch].into_iter().chain(&mut plan.asan) {
                launch.limits.time = launch.limits.time.min(ample);
            }
        }
        let (mut count, mut traced) = (0, 0);
        for variant in variants(input, finding) {
            if traced == MOST_TRACED_VARIANTS || started.elapsed() >= self.trial.plan.budget {
                break;
            }
            count += 1;
            if !fails(&plan, &variant, is_about_limits)? {
                continue;
            }
            traced += 1;
            let Ok(now) = self.trial.run(&variant)? else {
                continue;
            };
            let (is_same, home) = self.place(bug, crash, &known, &now)?;
            // The patch may have edited the cause's line, which gives the same bug another id.
            let is_new = !self.groups.iter().any(|it| it.traits.cause == home);
            let verdict = match is_same {
                true => Verdict::StillCrashing,
                false if is_new && identity::end_alike(finding, &now.finding) => {
                    Verdict::CrashingDifferently
                }
                false => continue,
            };
            let finding = now.finding.clone();
            let kept = self.keep(crash, &variant, now)?;
            let evidence = Evidence::Variant(kept.id, finding, home);
            return Ok((count, Some((verdict, evidence))));
        }
        Ok((count, None))
    }

    /// Files a variant in the group of the crash that it was made from.
    fn keep(&self, original: &Crash, input: &[u8], mut crashed: Crashed) -> Result<Crash, Error> {
        if let Standing::Grouped { group, .. } = original.standing
            && let Some(group) = self.groups.iter().find(|it| it.id == group)
        {
            crashed.traits = group.traits.clone();
        }
        let setup = self.trial.store.put_setup(&self.trial.target.setup)?;
        crashed.file_beside(self.trial.store, original, (".variant", input), setup)
    }

    /// Whether a crash has the cause that it had, and the bug that it belongs in now.
    fn place(
        &self,
        bug: BugId,
        crash: &Crash,
        known: &Known,
        now: &Crashed,
    ) -> Result<(bool, BugId), Error> {
        let new = Group::new(now.traits.clone());
        let groups = self.groups.iter().chain([&new]);
        let grouping = Grouping::load(self.trial.store, &crash.target, groups)?;
        let home = grouping.bug_of(&new);
        let pin = self.trial.store.pin(&crash.target, crash.id)?;
        let before = self.sighting(&known.finding, &known.report.sources)?;
        // If triage has seen this cause and kept it apart, a likeness does not join it.
        let is_new = !(self.groups.iter()).any(|it| it.traits.cause == now.traits.cause);
        let is_same = home == grouping.follow(bug)
            || pin.is_some_and(|pin| pin.cause == now.traits.cause)
            || (is_new && before.is_same_bug(&self.sighting(&now.finding, &now.sources)?))
            || (self.doubtful == Doubtful::IsTheBug && may_be_same(&known.finding, &now.finding));
        Ok((is_same, if is_same { bug } else { home }))
    }

    fn sighting<'a>(
        &self,
        finding: &'a Finding,
        sources: &'a BTreeMap<String, Digest>,
    ) -> Result<Sighting<'a>, Error> {
        let read = |(file, digest): (&'a String, &Digest)| {
            Ok((file.as_str(), self.trial.collection.get(*digest)?))
        };
        Ok(Sighting {
            finding,
            sources: sources.iter().map(read).collect::<Result<_, Error>>()?,
        })
    }
}

fn unchecked(crash: &Crash, why: String) -> Objection {
    (Verdict::Unchecked, Evidence::Inconclusive(crash.id, why))
}

fn is_about_limits(finding: &Finding) -> bool {
    matches!(finding.kind, Kind::Timeout | Kind::OutOfMemory)
}

/// Whether a plain run on any of the builds looks like a crash.
fn fails(plan: &Plan, input: &[u8], counts_limits: bool) -> Result<bool, Error> {
    for launch in plan.each_launch() {
        let run = rootward_runner::run(launch, input).map_err(Error::start)?;
        let has_failed = match run.status {
            Status::Signalled(_) | Status::Exited(RUST_PANIC_STATUS) => true,
            Status::Exited(_) => rootward_sanitizer::parse(&run.output).is_some(),
            Status::Timeout | Status::OutOfMemory | Status::OverQuota(_) => counts_limits,
        };
        if has_failed {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_flaky(attempts: Attempts) -> bool {
    attempts.crashed < attempts.runs
}
