//! Examines inputs on some build, without filing the results.

use crate::setup::Modules;
use crate::sources::{Keeper, Shelf};
use crate::{Error, Examine, Plan, beside, identity};
use rootward_finding::{Finding, Hindrance, Outcome};
use rootward_store::{Digest, Store, Target, Traits};
use std::collections::BTreeMap;

pub struct Trial<'a> {
    store: &'a Store,
    target: &'a Target,
    examine: Examine<'a>,
    modules: Modules,
    keeper: Keeper<'a>,
    shelf: Shelf<'a>,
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
            modules: Modules::of(&target.setup),
            keeper: Keeper::new(store, target, plan.runs_copy),
            shelf: Shelf::new(store),
            plan,
        })
    }

    /// The crash, or else why the run shows nothing, if it does not show that the input passes.
    pub fn run(&self, input: &[u8]) -> Result<Result<Crashed, Option<String>>, Error> {
        let mut tried = (self.examine)(&self.plan, input).map_err(Error::Start)?;
        beside::attend(self.store, self.target, &self.plan, &mut tried)?;
        let finding = match tried.into_outcome() {
            Outcome::Crashed(finding) => finding,
            Outcome::Unreproduced { reason, hindrance } => {
                return Ok(Err(hindrance.map(|it| match it {
                    Hindrance::NotStarted => format!("the program did not start: it {reason}"),
                    Hindrance::SetAside | Hindrance::Stopped | Hindrance::LackedFile => {
                        format!("it {reason}")
                    }
                })));
            }
        };
        let sources = self.keeper.keep(&finding, &self.modules)?;
        Ok(Ok(Crashed {
            traits: identity::traits(&self.target.name, &finding, &sources, &self.shelf)?,
            finding,
            sources,
        }))
    }
}
