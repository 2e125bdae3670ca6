//! Which bugs are worth telling people of, and which they have been told of.

use crate::{Bug, BugId, Error, Service, State, TargetName};
use rootward_store::Duty;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Why a bug is worth telling of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    /// It was not known.
    New,
    /// It was fixed, and has crashed again.
    Regressed,
}

impl News {
    /// The news, if any, in a bug's having gone from one state to another.
    pub fn between(before: Option<State>, now: State) -> Option<Self> {
        match (before, now) {
            (Some(State::Regressed), _) => None,
            (_, State::Regressed) => Some(Self::Regressed),
            (None, State::Open) => Some(Self::New),
            _ => None,
        }
    }

    /// The news as JSON spells it.
    pub fn word(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Regressed => "regressed",
        }
    }
}

/// What came of offering a piece of news.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It was taken.
    Taken,
    /// It was not, and is offered again. Other news need not wait for it.
    PutOff,
    /// Nothing can be delivered just now.
    Failed,
}

type Told = BTreeMap<BugId, State>;

/// Offers each piece of news until it is taken, across restarts and whichever process made it.
pub struct Announcer {
    service: Arc<Service>,
    duty: Option<Duty>,
}

impl Announcer {
    /// The bugs that a target has when it first meets an announcer are not news.
    pub fn new(service: Arc<Service>) -> Result<Self, Error> {
        for target in service.target_names()? {
            if service.store.announced::<Told>(&target)?.is_none() {
                let bugs = service.outlines(&target)?.into_iter();
                let told: Told = bugs.map(|bug| (bug.id, bug.state)).collect();
                service.store.put_announced(&target, &told)?;
            }
        }
        let duty = None;
        Ok(Self { service, duty })
    }

    /// Offers what is new to `deliver`, and stops at the first that fails.
    pub fn announce(
        &mut self,
        mut deliver: impl FnMut(News, &Bug) -> Delivery,
    ) -> Result<(), Error> {
        if self.duty.is_none() {
            self.duty = self.service.store.take_duty("webhook")?;
        }
        if self.duty.is_some() {
            for target in self.service.target_names()? {
                if !self.announce_of(&target, &mut deliver)? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// `None` if its crashes have gone since it was listed.
    fn bug(&self, id: BugId) -> Result<Option<Bug>, Error> {
        match self.service.bug_named(&id.into()) {
            Err(Error::UnknownId(_)) => Ok(None),
            found => found.map(Some),
        }
    }

    fn announce_of(
        &self,
        target: &TargetName,
        deliver: &mut impl FnMut(News, &Bug) -> Delivery,
    ) -> Result<bool, Error> {
        let store = &self.service.store;
        let mut told: Told = store.announced(target)?.unwrap_or_default();
        for outline in self.service.outlines(target)? {
            let before = told.get(&outline.id).copied();
            if let Some(news) = News::between(before, outline.state)
                && let Some(bug) = self.bug(outline.id)?
            {
                match deliver(news, &bug) {
                    Delivery::Taken => {}
                    Delivery::PutOff => continue,
                    Delivery::Failed => return Ok(false),
                }
            }
            if before != Some(outline.state) {
                told.insert(outline.id, outline.state);
                store.put_announced(target, &told)?;
            }
        }
        Ok(true)
    }
}
