//! Gets a report on a crash: an earlier one that still holds, a precedent's, or one of its own.

use super::precedents::{Precedent, Precedents, Screen, Stored};
use crate::sources::Keeper;
use crate::{Batch, Error, Listing, Plan, beside, reuse};
use parking_lot::Mutex;
use rootward_finding::{Outcome, Shape};
use rootward_runner::takes_path;
use rootward_store::{Crash, Digest, Report, Setup, Store, Target};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

const PERSISTENT_MODE: &str = "; in AFL++'s persistent mode a crash can need the inputs that ran \
                               before it, which AFL_PERSISTENT_RECORD saves";

pub struct Examined {
    pub crash: Crash,
    pub report: Arc<Report>,
    /// The report's name, if it is stored.
    pub stored: Option<Digest>,
    /// Whether the report is the crash's from an earlier run.
    pub is_reused: bool,
}

impl Examined {
    pub fn new(crash: Crash, report: Report) -> Self {
        Self {
            crash,
            report: Arc::new(report),
            stored: None,
            is_reused: false,
        }
    }
}

pub struct Examination<'a> {
    store: &'a Store,
    target: &'a Target,
    setup: &'a Setup,
    batch: &'a Batch<'a>,
    plan: Mutex<Plan>,
    stored_setup: Digest,
    keeper: Keeper<'a>,
    pub conditions: Digest,
    pub precedents: Stored<'a>,
}

impl<'a> Examination<'a> {
    pub fn new(store: &'a Store, target: &'a Target, batch: &'a Batch<'a>) -> Result<Self, Error> {
        let setup = &target.setup;
        let plan = Plan::for_analysis(store, &target.name, setup)?;
        let stored_setup = store.put_setup(setup)?;
        let conditions = plan.conditions(setup, stored_setup, batch.engine);
        Ok(Self {
            store,
            target,
            setup,
            batch,
            stored_setup,
            keeper: Keeper::new(store, target, plan.runs_copy),
            conditions,
            precedents: Stored::new(store, &target.name, conditions),
            plan: Mutex::new(plan),
        })
    }

    /// Keeps its precedents while the clean inputs change, as a live corpus does all the time.
    pub fn sharing_across_corpora(mut self) -> Result<Self, Error> {
        let setup = self.store.put_setup(&without_clean(self.setup))?;
        let conditions = (self.plan.lock()).conditions(self.setup, setup, self.batch.engine);
        self.precedents = Stored::new(self.store, &self.target.name, conditions);
        Ok(self)
    }

    /// None if every crash is to be analysed.
    pub fn screen(&self) -> Result<Option<Box<dyn Screen + 'a>>, Error> {
        let plan = self.current_plan()?;
        Ok(self.batch.screen.map(|it| it.screen(&plan)))
    }

    /// Whether the target has been rebuilt, so that a screen which was made before is of no use.
    pub fn is_stale(&self) -> bool {
        self.plan.lock().is_stale(self.setup)
    }

    pub fn input(&self, crash: &Crash) -> Result<Vec<u8>, Error> {
        Ok(self.store.read_file(crash.input)?)
    }

    pub fn analyse(&self, crash: Crash) -> Result<Examined, Error> {
        let _span = tracing::info_span!("crash", id = %crash.id).entered();
        let started = Instant::now();
        let report = self.run(&crash)?;
        tracing::debug!(
            "examined in {:.1} ms",
            started.elapsed().as_secs_f64() * 1e3
        );
        Ok(Examined::new(crash, report))
    }

    /// Those that a batch starts with.
    pub fn precedents_of(&self, shape: Shape) -> Result<Precedents, Error> {
        match self.batch.fresh {
            true => Ok(Precedents::default()),
            false => self.precedents.load(shape.key),
        }
    }

    /// Files a crash with the first of these that takes it.
    pub fn as_repeat(
        &self,
        crash: &Crash,
        (shape, screen): (Shape, &mut dyn Screen),
        precedents: &[Arc<Precedent>],
    ) -> Result<Option<Examined>, Error> {
        let input = self.input(crash)?;
        let mut takers = precedents.iter();
        let Some(precedent) = takers.find(|it| screen.shows(&input, shape, it.proof())) else {
            return Ok(None);
        };
        Ok(Some(Examined {
            crash: crash.clone(),
            report: Arc::clone(&precedent.shared),
            stored: Some(precedent.store_shared(self.store)?),
            is_reused: false,
        }))
    }

    /// None if the repeats of an analysed crash cannot be known.
    pub fn as_precedent(
        &self,
        examined: &mut Examined,
        (shape, screen): (Shape, &mut dyn Screen),
    ) -> Result<Option<Precedent>, Error> {
        let Outcome::Crashed(finding) = &examined.report.outcome else {
            return Ok(None);
        };
        let proposal = screen.propose(&self.input(&examined.crash)?, shape, finding);
        let (id, cause, key) = (examined.crash.id, &finding.cause.place, shape.key);
        tracing::debug!("{id} of shape {key:016x}, caused at {cause}, offers {proposal:?}");
        let Some(proposal) = proposal else {
            return Ok(None);
        };
        let name = self.store.put_report(&examined.report)?;
        examined.stored = Some(name);
        Ok(Some(Precedent::new(id, (name, &examined.report), proposal)))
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
        let mut plan = self.plan.lock();
        if plan.is_stale(self.setup) {
            *plan = Plan::for_analysis(self.store, &self.target.name, self.setup)?;
        }
        Ok(plan.clone())
    }

    /// Adds to a listing how its batch was run.
    pub fn annotate(&self, listing: &mut Listing) {
        let plan = self.plan.lock();
        listing.engine = Some(self.batch.engine.clone());
        listing.newer_sources = self.keeper.newer_than_build();
        listing.ran_copy = plan.runs_copy;
        listing.used_standard_input =
            !takes_path(&plan.launch.args) && plan.launch.input_name.is_none();
    }

    pub fn earlier(&self, crash: &Crash) -> Result<Option<Examined>, Error> {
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
        let is_wanted = self.batch.screen.is_some() || !report.is_repeat();
        let is_reusable = is_wanted && reuse::still_holds(&report);
        Ok(is_reusable.then(|| Examined {
            stored: Some(digest),
            is_reused: true,
            ..Examined::new(crash.clone(), report)
        }))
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
                Outcome::Crashed(finding) => self.keeper.keep(finding)?,
                Outcome::Unreproduced { .. } => BTreeMap::new(),
            },
            outcome,
            used,
        })
    }
}

pub fn without_clean(setup: &Setup) -> Setup {
    let mut setup = setup.clone();
    setup.options.clean = None;
    setup
}
