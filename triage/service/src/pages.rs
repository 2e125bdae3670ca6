//! Questions whose cost must not grow with the number of crashes, as a server asks them.

use crate::grouping::worst_level;
use crate::queries::LISTED_CRASHES;
use crate::{
    Bug, BugId, Crash, CrashId, CrashLabel, CrashList, CrashPage, Error, Found, IdPrefix, Listing,
    Service, Standing, State, TargetName,
};
use rootward_finding::{Kind, Level, Method};
use rootward_store::Group;
use std::cmp::Reverse;

/// Which of a target's bugs to list, and how much of them. What is unset lets every bug pass.
#[derive(Clone, Debug)]
pub struct BugQuery {
    /// The state to be in.
    pub state: Option<State>,
    /// The kind to be of.
    pub kind: Option<Kind>,
    /// The least severity.
    pub severity: Option<Level>,
    /// How the cause is to be known.
    pub method: Option<Method>,
    /// Text to find in the id, the title or the cause's place, in either case.
    pub text: Option<String>,
    /// How many bugs to pass over.
    pub offset: usize,
    /// How many to list.
    pub limit: usize,
    /// How many crashes to list for each, from 1 to [`Self::MOST_CRASHES`].
    pub crashes: usize,
}

impl BugQuery {
    /// The most crashes that are listed with a bug.
    pub const MOST_CRASHES: usize = LISTED_CRASHES;

    fn admits(&self, state: State, (kind, level, method): Diagnosis) -> bool {
        self.state.is_none_or(|wanted| wanted == state)
            && self.kind.is_none_or(|wanted| wanted == kind)
            && self.severity.is_none_or(|least| least <= level)
            && self.method.is_none_or(|wanted| wanted == method)
    }
}

type Diagnosis = (Kind, Level, Method);

/// What can be said of a bug without reading a report.
#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    /// Its id.
    pub id: BugId,
    /// Where it stands.
    pub state: State,
    /// How many crashes it has.
    pub crash_count: u64,
}

/// How much a target has, in detail.
#[derive(Clone, Debug)]
pub struct Tally {
    bugs: Vec<Outline>,
    /// Inputs that did not crash.
    pub unreproduced: u64,
    /// Inputs that have not been run.
    pub pending: u64,
}

impl Tally {
    /// How many bugs are in a state.
    pub fn bugs_in(&self, state: State) -> u64 {
        self.bugs.iter().filter(|bug| bug.state == state).count() as u64
    }

    /// How many crashes all the bugs have.
    pub fn crashes(&self) -> u64 {
        self.bugs.iter().map(|bug| bug.crash_count).sum()
    }
}

impl Service {
    /// The name of every target.
    pub fn target_names(&self) -> Result<Vec<TargetName>, Error> {
        let targets = self.store.targets()?;
        Ok(targets.into_iter().map(|target| target.name).collect())
    }

    /// A target's bugs, by id.
    pub fn outlines(&self, target: &TargetName) -> Result<Vec<Outline>, Error> {
        let (grouping, bugs) = self.grouped(target)?;
        let outlines = bugs.into_iter().map(|(id, groups)| Outline {
            id,
            state: grouping.state(id),
            crash_count: crash_count(&groups),
        });
        Ok(outlines.collect())
    }

    /// Counts what a target has.
    pub fn tally(&self, target: &TargetName) -> Result<Tally, Error> {
        let (unreproduced, pending) = self.store.ungrouped_counts(target)?;
        Ok(Tally {
            bugs: self.outlines(target)?,
            unreproduced,
            pending,
        })
    }

    /// Part of what [`Self::bugs`] lists, in the same order, and how many bugs match in all.
    pub fn bug_page(
        &self,
        target: &TargetName,
        query: &BugQuery,
    ) -> Result<(Listing, usize), Error> {
        let mut listing = self.listing_without_bugs(target)?;
        let (grouping, bugs) = self.grouped(target)?;
        let mut reader = self.reader();
        let mut load = |id, groups: &[Group], crashes| {
            self.stored_bug(&mut reader, &grouping, target, id, groups, crashes)
        };
        let text = query.text.as_deref().map(str::to_lowercase);
        let mut matches = Vec::new();
        for (id, groups) in bugs {
            let diagnosis = match groups.first().zip(worst_level(&groups)) {
                Some((Group { traits, .. }, level)) => Some((traits.kind, level, traits.method)),
                None => load(id, &groups, 1)?.as_ref().map(diagnosis),
            };
            let state = grouping.state(id);
            let Some((_, level, _)) = diagnosis.filter(|it| query.admits(state, *it)) else {
                continue;
            };
            if let Some(text) = &text
                && !load(id, &groups, 1)?.is_some_and(|bug| mentions(&bug, text))
            {
                continue;
            }
            let weight = (state.is_active(), level, crash_count(&groups));
            matches.push((Reverse(weight), id, groups));
        }
        matches.sort_by_key(|(weight, id, _)| (*weight, *id));
        for (_, id, groups) in matches.iter().skip(query.offset).take(query.limit) {
            listing.bugs.extend(load(*id, groups, query.crashes)?);
        }
        Ok((listing, matches.len()))
    }

    /// A page of a target's crashes.
    pub fn crashes(
        &self,
        target: &TargetName,
        list: CrashList,
        after: Option<&str>,
        limit: usize,
    ) -> Result<CrashPage, Error> {
        self.target(target)?;
        let mut page = self.store.crash_page(target, &list, after, limit)?;
        page.crashes = page.crashes.into_iter().map(|it| self.shown(it)).collect();
        Ok(page)
    }

    /// How many of a target's inputs did not crash, and how many have not been run.
    pub fn ungrouped_counts(&self, target: &TargetName) -> Result<(u64, u64), Error> {
        Ok(self.store.ungrouped_counts(target)?)
    }

    /// Hands over the label of each crash in a list. This does grow, so a server remembers them.
    pub fn each_label(
        &self,
        target: &TargetName,
        list: &CrashList,
        take: impl FnMut(CrashLabel),
    ) -> Result<(), Error> {
        Ok(self.store.each_label(target, list, take)?)
    }

    /// The crash with this id, unless it has gone.
    pub fn crash_with_id(&self, id: CrashId) -> Result<Option<Crash>, Error> {
        Ok(self.store.crash(id)?.map(|it| self.shown(it)))
    }

    /// A page of a bug's crashes.
    pub fn crashes_of_bug(
        &self,
        id: &IdPrefix,
        after: Option<&str>,
        limit: usize,
    ) -> Result<CrashPage, Error> {
        let Found::Bug(bug) = self.find(id)? else {
            return Err(Error::UnknownId(id.clone()));
        };
        let groups = self.grouped(bug.target())?.1.remove(&bug.id);
        let groups = groups.iter().flatten().map(|group| group.id).collect();
        self.crashes(bug.target(), CrashList::Groups(groups), after, limit)
    }

    /// The one crash whose id starts with `prefix`.
    pub fn crash(&self, prefix: &IdPrefix) -> Result<Crash, Error> {
        let crash = self.crash_id(prefix)?.map(|id| self.crash_with_id(id));
        (crash.transpose()?.flatten()).ok_or_else(|| Error::UnknownId(prefix.clone()))
    }

    /// What a crash last did, unless it has gone.
    pub fn standing(&self, id: CrashId) -> Result<Option<Standing>, Error> {
        Ok(self.store.crash(id)?.map(|crash| crash.standing))
    }

    /// A crash's input.
    pub fn content(&self, crash: &Crash) -> Result<Vec<u8>, Error> {
        Ok(self.store.read_file(crash.input)?)
    }
}

fn crash_count(groups: &[Group]) -> u64 {
    groups.iter().map(|group| group.count).sum()
}

fn diagnosis(bug: &Bug) -> Diagnosis {
    let finding = &bug.example.finding;
    (finding.kind, finding.severity.level, finding.cause.method)
}

fn mentions(bug: &Bug, text: &str) -> bool {
    let place = &bug.example.finding.cause.place;
    let words = format!("{} {} {place}", bug.id, bug.example.title());
    words.to_lowercase().contains(text)
}
