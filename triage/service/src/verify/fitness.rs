//! Whether a new build could have shown a bug. An input that passes says nothing otherwise.

use super::checks::{self, Edit};
use crate::sources::{Source, remap};
use crate::trial::Trial;
use crate::{Error, Plan, plan, read};
use bstr::ByteSlice;
use rootward_finding::{Finding, Kind, Manner};
use rootward_runner::{Launch, Status};
use rootward_store::{Report, Setup, Target};
use rootward_symbols::{inspect, source_files};
use std::path::PathBuf;

/// So many clean inputs are tried, to see that a build takes any.
const CLEAN_SAMPLE: usize = 8;
const LARGEST_PROGRAM: u64 = 4 << 30;

/// Why a build that passes a bug's inputs is not shown to have fixed it.
#[derive(Debug, thiserror::Error)]
pub(super) enum Doubt {
    #[error(
        "only a build with the {0} sanitizer showed it; verify such a build, or give one with --asan"
    )]
    LacksSanitizer(&'static str),
    #[error("the check that failed is still in {0}, but is not compiled into this build")]
    LacksCheck(String),
    #[error("only a check of UBSan's showed it, and this build lacks that check")]
    LacksUbsanCheck,
    #[error("this build ends before it reads the input; check its arguments and settings")]
    IgnoresInput,
    #[error(
        "this build fails on clean inputs that the old one took; check its arguments and settings"
    )]
    RefusesAll,
    #[error("with these options the old build does not crash either")]
    HiddenByOptions,
}

/// One crash, with the build that showed it and the one that passes it.
pub(super) struct Comparison<'a> {
    pub new: &'a Trial<'a>,
    pub report: &'a Report,
    pub before: &'a Finding,
    pub input: &'a [u8],
}

impl Comparison<'_> {
    pub fn doubt(&self) -> Result<Option<Doubt>, Error> {
        let setup = self.new.store.setup(self.report.setup)?;
        let plan = Plan::new(self.new.store, &self.new.target.name, &setup)?;
        let old = plan.launch_that_showed(self.before);
        let lack = self
            .lacked_sanitizer(old)
            .or_else(|| self.lacked_check(old))
            .or_else(|| self.lacked_ubsan_check(&plan, &setup));
        // A script is run as it is now, so there is no old one to compare with.
        let old = Some(old).filter(|_| !setup.build.script);
        Ok(match lack {
            Some(lack) => Some(lack),
            None if self.ignores_input(old)? => Some(Doubt::IgnoresInput),
            None if self.refuses_all(old)? => Some(Doubt::RefusesAll),
            None if old.is_some() && self.is_hidden_by_options(setup)? => {
                Some(Doubt::HiddenByOptions)
            }
            None => None,
        })
    }

    fn lacked_sanitizer(&self, old: &Launch) -> Option<Doubt> {
        let could_see: &[_] = match self.before.kind {
            _ if self.before.sanitizer_report.is_none() => return None,
            Kind::UndefinedBehavior => &["undefined"],
            Kind::Leak => &["address", "leak"],
            _ => &["address", "memory", "thread"],
        };
        let had = inspect(&old.program).ok()?.sanitizers;
        let needed = *had.iter().find(|it| could_see.contains(it))?;
        let will_do =
            |it: &&str| *it == needed || (self.before.kind == Kind::Leak && could_see.contains(it));
        // What a script starts is not known.
        let has_it = |launch: &Launch| {
            inspect(&launch.program)
                .ok()
                .is_none_or(|it| it.sanitizers.iter().any(will_do))
        };
        (!self.new.plan.each_launch().any(has_it)).then_some(Doubt::LacksSanitizer(needed))
    }

    /// `NDEBUG` or a release profile takes a check out and leaves its source alone.
    fn lacked_check(&self, old: &Launch) -> Option<Doubt> {
        let trace = match &self.before.ending.manner {
            Manner::Assertion(_) => "__assert_fail",
            Manner::Panic(message) => message,
            _ => return None,
        };
        let holds_it = |launch: &Launch| {
            let program = read::bounded(&launch.program, LARGEST_PROGRAM).unwrap_or_default();
            program.contains_str(trace)
        };
        let file = self.before.ending.site.file.as_ref()?;
        let is_unchanged = read::digest(file.as_ref()) == Some(*self.report.sources.get(file)?);
        (is_unchanged && holds_it(old) && !self.new.plan.each_launch().any(holds_it))
            .then(|| Doubt::LacksCheck(file.clone()))
    }

    fn lacked_ubsan_check(&self, plan: &Plan, setup: &Setup) -> Option<Doubt> {
        let modules = |plan: &Plan, setup| {
            let each = plan.launches(setup);
            Vec::from_iter(each.flat_map(|(build, launch)| plan::modules(build, launch)))
        };
        let old = modules(plan, setup);
        let new = modules(&self.new.plan, &self.new.target.setup);
        let edit = || self.edit(&new).unwrap_or(Edit::Elsewhere);
        // What a script starts is not known.
        (!self.new.target.setup.build.script && checks::is_lost(self.before, &old, &new, edit))
            .then_some(Doubt::LacksUbsanCheck)
    }

    /// What has become of the crash site's source, if the `new` modules are compiled from its file.
    fn edit(&self, new: &[PathBuf]) -> Option<Edit> {
        let site = &self.before.ending.site;
        let file = site.file.as_ref()?;
        new.iter().find(|it| source_files(it).contains(file))?;
        let kept = *self.report.sources.get(file)?;
        let old = self.new.store.read_file(kept).ok()?;
        let path = remap(file.as_ref(), &self.new.target.setup.options.source_maps);
        let now = read::input(&path).ok()?;
        if old == now {
            return Some(Edit::None);
        }
        let (old, now) = (Source::new(&old), Source::new(&now));
        let line = old.line(site.line?)?.trim();
        let is_gone = now.lines_from(1).all(|it| it.trim() != line);
        is_gone.then_some(Edit::OfTheLine)
    }

    /// A fix may turn an input away by its size alone, so a longer one is offered too.
    fn ignores_input(&self, old: Option<&Launch>) -> Result<bool, Error> {
        let reads = |launch, input: &[u8]| {
            rootward_runner::reads_input(launch, input).map_err(Error::start)
        };
        let longer = [self.input, &[0; 256]].concat();
        let others = [&longer].into_iter().chain(self.new.plan.clean.first());
        for input in [self.input].into_iter().chain(others.map(Vec::as_slice)) {
            if reads(&self.new.plan.launch, input)? {
                return Ok(false);
            }
        }
        old.map_or(Ok(true), |old| reads(old, self.input))
    }

    fn refuses_all(&self, old: Option<&Launch>) -> Result<bool, Error> {
        let (mut refused, clean) = (0, &self.new.plan.clean);
        let takes = |launch, input: &[u8]| {
            let run = rootward_runner::run(launch, input).map_err(Error::start)?;
            Ok::<_, Error>(run.status == Status::Exited(0))
        };
        for input in clean
            .iter()
            .step_by(clean.len().div_ceil(CLEAN_SAMPLE).max(1))
        {
            match (takes(&self.new.plan.launch, input)?, old) {
                (true, _) | (_, None) => return Ok(false),
                (false, Some(old)) => refused += usize::from(takes(old, input)?),
            }
        }
        Ok(refused > 0)
    }

    /// A longer time limit hides a hang, and `detect_leaks=0` a leak.
    fn is_hidden_by_options(&self, old: Setup) -> Result<bool, Error> {
        let options = self.new.target.setup.options.clone();
        let is_steady = self.before.attempts.crashed == self.before.attempts.runs;
        // A sanitizer's options can also come from Rootward's own environment.
        if !is_steady || (options == old.options && self.before.sanitizer_report.is_none()) {
            return Ok(false);
        }
        let control = Target {
            setup: Setup { options, ..old },
            ..self.new.target.clone()
        };
        let trial = Trial::new(self.new.store, &control, self.new.examine)?;
        let outcome = trial.keeping_nothing().run(self.input)?;
        Ok(matches!(outcome, Err(None)))
    }
}
