//! Turns the outcomes that came together for one target into what the store records.

use super::sent_target::SentTarget;
use crate::batch::Filer;
use crate::plan::is_in_place;
use crate::queue::worker::look_of;
use crate::sources::Keeper;
use crate::{Crash, Error, life};
use rootward_finding::Outcome;
use rootward_store::{Advance, Digest, Report, Store, Ticket};
use std::collections::{BTreeMap, HashSet};

pub struct Recorder<'a> {
    store: &'a Store,
    sent_target: &'a SentTarget,
    keeper: Keeper<'a>,
    filer: Filer<'a>,
    /// Whether the filer can move crashes that are in bugs already, which takes a look at them all.
    refiles: bool,
    /// A later `triage` cannot tell what a worker's result depended on, and so reuses none.
    conditions: Digest,
    seen_groups: HashSet<Digest>,
}

impl<'a> Recorder<'a> {
    pub fn new(store: &'a Store, sent_target: &'a SentTarget) -> Self {
        let target = &sent_target.target;
        let conditions = Digest::of(b"on a worker");
        let mut keeper = Keeper::new(store, target, !is_in_place(&target.setup.build));
        // Workers know the modules by the names that they had when they were packed.
        keeper.modules = sent_target.modules.clone();
        Self {
            store,
            sent_target,
            keeper,
            filer: Filer::new(store, conditions),
            refiles: false,
            conditions,
            seen_groups: HashSet::new(),
        }
    }

    pub fn prepare(
        &mut self,
        ticket: &Ticket,
        crash: &Crash,
        outcome: Outcome,
    ) -> Result<Advance, Error> {
        let (store, sent_target) = (self.store, self.sent_target);
        let look = ticket.lookalikes.is_none().then(|| look_of(&outcome));
        let sources = match &outcome {
            Outcome::Crashed(finding) => {
                let named = sent_target.source_files(store)?;
                self.keeper
                    .keep_only(finding, |file| named.contains(file))?
            }
            Outcome::Unreproduced { .. } => BTreeMap::new(),
        };
        let setup = sent_target.stored_setup;
        let report = Report::new(setup, outcome, sources);
        if ticket.supersedes.is_some() && !std::mem::replace(&mut self.refiles, true) {
            self.filer = Filer::refiling(store, self.conditions, &crash.target)?;
        }
        let digest = store.stage_report(&report)?;
        let (standing, group) = self.filer.judge(crash, &report, digest)?;
        if let Some(group) = group.as_ref().filter(|it| self.seen_groups.insert(it.id)) {
            life::notice_crash(store, crash, group, setup)?;
        }
        Ok(Advance::Settled {
            ticket: ticket.clone(),
            crash: Box::new(Crash {
                standing,
                ..crash.clone()
            }),
            group: group.map(Box::new),
            conditions: self.conditions,
            look,
        })
    }
}
