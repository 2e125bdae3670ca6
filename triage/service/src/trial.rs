//! Examines inputs on some build, without filing the results.

use crate::sources::{Collection, Keeper};
use crate::{Error, Examine, Plan, beside, identity};
use rootward_finding::{Finding, Hindrance, Outcome};
use rootward_store::{Crash, Digest, Group, Report, Standing, Store, Target, Traits};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub struct Trial<'a> {
    pub store: &'a Store,
    pub target: &'a Target,
    pub examine: Examine<'a>,
    keeper: Keeper<'a>,
    pub collection: Arc<Collection<'a>>,
    pub plan: Plan,
}

pub struct Crashed {
    pub finding: Box<Finding>,
    pub traits: Traits,
    pub sources: BTreeMap<String, Digest>,
}

impl<'a> Trial<'a> {
    pub fn new(store: &'a Store, target: &'a Target, examine: Examine<'a>) -> Result<Self, Error> {
        let plan = Plan::for_analysis(store, &target.name, &target.setup)?;
        Ok(Self {
            store,
            target,
            examine,
            keeper: Keeper::new(store, target, plan.runs_copy),
            collection: Arc::new(Collection::new(store)),
            plan,
        })
    }

    /// The same, but that it copies neither sources nor data files into the store.
    pub fn keeping_nothing(mut self) -> Self {
        self.keeper.loan = Some(Arc::clone(&self.collection));
        self
    }

    /// The crash, or else why the run shows nothing, if it does not show that the input passes.
    pub fn run(&self, input: &[u8]) -> Result<Result<Crashed, Option<String>>, Error> {
        let mut tried = (self.examine)(&self.plan, input).map_err(Error::Start)?;
        if self.keeper.loan.is_none() || self.plan.runs_copy {
            beside::attend(self.store, self.target, &self.plan, &mut tried)?;
        }
        let finding = match tried.into_outcome() {
            Outcome::Crashed(finding) => finding,
            Outcome::Unreproduced {
                reason, hindrance, ..
            } => {
                return Ok(Err(hindrance.map(|it| match it {
                    Hindrance::NotStarted => format!("the program did not start: it {reason}"),
                    Hindrance::SetAside | Hindrance::Stopped | Hindrance::LackedFile => {
                        format!("it {reason}")
                    }
                })));
            }
        };
        let sources = self.keeper.keep(&finding)?;
        Ok(Ok(Crashed {
            traits: identity::traits(&self.target.name, &finding, &sources, &self.collection)?,
            finding,
            sources,
        }))
    }
}

impl Crashed {
    /// Files an input that was made from `original` in its bug, whatever that bug's state.
    pub fn file_beside(
        mut self,
        store: &Store,
        original: &Crash,
        (suffix, input): (&str, &[u8]),
        setup: Digest,
    ) -> Result<Crash, Error> {
        let target = &original.target;
        let name = format!("{}{suffix}", original.id).into();
        let mut crash = store.add_crash(target, name, input)?;
        if matches!(crash.standing, Standing::Grouped { .. }) {
            return Ok(crash);
        }
        let pin = store.pin(target, original.id)?;
        self.traits.cause = pin.map_or(self.traits.cause, |pin| pin.bug);
        let group = Group::new(self.traits);
        let (engine, attempts) = (self.finding.engine.clone(), self.finding.attempts);
        let outcome = Outcome::Crashed(self.finding);
        let report = store.put_report(&Report::new(setup, outcome, self.sources))?;
        crash.standing = Standing::Grouped {
            report,
            group: group.id,
            engine,
            attempts,
        };
        store.settle(&crash, setup, Some(&group))?;
        if let Some(pin) = pin {
            store.revise(target, |revision| revision.pin(&crash, &group, pin))?;
        }
        Ok(crash)
    }
}

/// The time for a changed copy of an input that took so long. One that hangs is another bug's business.
pub(crate) fn ample_time(took: Duration) -> Duration {
    (took * 10).max(Duration::from_millis(500))
}
