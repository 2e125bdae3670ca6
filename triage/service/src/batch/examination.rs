//! Gets a report on each crash: an earlier one if it still holds, else a new one.

use crate::plan::takes_path;
use crate::setup::Modules;
use crate::sources::{Keeper, lock};
use crate::{Batch, Error, Listing, Plan, beside, reuse};
use rootward_finding::Outcome;
use rootward_store::{Crash, Digest, Report, Setup, Store, Target};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

const PERSISTENT_MODE: &str = "; in AFL++'s persistent mode a crash can need the inputs that ran \
                               before it, which AFL_PERSISTENT_RECORD saves";

pub struct Examined {
    pub crash: Crash,
    pub report: Report,
    /// The report's name, if it is an earlier one.
    pub earlier: Option<Digest>,
}

pub struct Examination<'a> {
    store: &'a Store,
    target: &'a Target,
    setup: &'a Setup,
    batch: &'a Batch<'a>,
    plan: Mutex<Plan>,
    stored_setup: Digest,
    modules: Modules,
    keeper: Keeper<'a>,
    pub conditions: Digest,
}

impl<'a> Examination<'a> {
    pub fn new(store: &'a Store, target: &'a Target, batch: &'a Batch<'a>) -> Result<Self, Error> {
        let setup = &target.setup;
        let plan = Plan::for_analysis(store, &target.name, setup)?;
        let stored_setup = store.put_setup(setup)?;
        Ok(Self {
            store,
            target,
            setup,
            batch,
            stored_setup,
            modules: Modules::of(setup),
            keeper: Keeper::new(store, target, plan.runs_copy),
            conditions: plan.conditions(setup, stored_setup, batch.engine),
            plan: Mutex::new(plan),
        })
    }

    pub fn examine(&self, crash: Crash) -> Result<Examined, Error> {
        let _span = tracing::info_span!("crash", id = %crash.id).entered();
        let started = Instant::now();
        let (earlier, report) = match self.earlier(&crash)? {
            Some((digest, report)) => (Some(digest), report),
            None => (None, self.run(&crash)?),
        };
        tracing::debug!(
            "examined in {:.1} ms",
            started.elapsed().as_secs_f64() * 1e3
        );
        Ok(Examined {
            crash,
            report,
            earlier,
        })
    }

    /// How a crash ends, without the cost of tracing it.
    pub fn glance(&self, crash: &Crash) -> Result<Outcome, Error> {
        let mut plan = self.current_plan()?;
        plan.budget = Duration::ZERO;
        let tried = (self.batch.examine)(&plan, &self.store.read_file(crash.input)?);
        Ok(tried.map_err(Error::Start)?.outcome)
    }

    /// The plan, made again if the target has been rebuilt or removed since.
    fn current_plan(&self) -> Result<Plan, Error> {
        let mut plan = lock(&self.plan);
        if plan.is_stale(self.setup) {
            *plan = Plan::for_analysis(self.store, &self.target.name, self.setup)?;
        }
        Ok(plan.clone())
    }

    /// Adds to a listing how its batch was run.
    pub fn annotate(&self, listing: &mut Listing) {
        let plan = lock(&self.plan);
        listing.engine = Some(self.batch.engine.clone());
        listing.newer_sources = self.keeper.newer_than_build();
        listing.ran_copy = plan.runs_copy;
        listing.used_standard_input =
            !takes_path(&plan.launch.args) && plan.launch.input_name.is_none();
    }

    fn earlier(&self, crash: &Crash) -> Result<Option<(Digest, Report)>, Error> {
        if self.batch.fresh {
            return Ok(None);
        }
        let Some(digest) = self.store.result(crash, self.conditions)? else {
            return Ok(None);
        };
        // A report that has been lost or damaged is simply made again.
        let Ok(report) = self.store.report(digest) else {
            return Ok(None);
        };
        let still_holds = report.used.as_deref().is_some_and(reuse::are_unchanged);
        Ok(still_holds.then_some((digest, report)))
    }

    fn run(&self, crash: &Crash) -> Result<Report, Error> {
        let input = self.store.read_file(crash.input)?;
        let (mut plan, started) = (self.current_plan()?, SystemTime::now());
        let mut tried = (self.batch.examine)(&plan, &input);
        if plan.is_stale(self.setup) {
            // The target was rebuilt meanwhile. The batch goes on with the build that it began on.
            plan = self.current_plan()?;
            tried = (self.batch.examine)(&plan, &input);
        }
        let mut tried = tried.map_err(Error::Start)?;
        beside::attend(self.store, self.target, &plan, &mut tried)?;
        let used = reuse::used_files(&tried, &plan, self.setup, started);
        let mut outcome = tried.into_outcome();
        if let Outcome::Unreproduced {
            reason,
            hindrance: None,
            ..
        } = &mut outcome
            && self.setup.build.fuzzing.persistent
        {
            reason.push_str(PERSISTENT_MODE);
        }
        Ok(Report {
            setup: self.stored_setup,
            sources: match &outcome {
                Outcome::Crashed(finding) => self.keeper.keep(finding, &self.modules)?,
                Outcome::Unreproduced { .. } => BTreeMap::new(),
            },
            outcome,
            used,
        })
    }
}
