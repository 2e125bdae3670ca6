//! Questions about what the store holds.

use crate::bug::{Reader, sort_bugs};
use crate::grouping::Grouping;
use crate::setup::Totals;
use crate::{Bug, Error, Found, Listing, Service};
use rootward_store::{BugId, CrashId, Group, IdPrefix, Standing, TargetName};
use std::collections::BTreeMap;

/// How many crashes a list from the store gives for each bug.
pub(crate) const LISTED_CRASHES: usize = 50;

impl Service {
    /// A target's bugs, going by what each of its crashes did when it was last run.
    pub fn bugs(&self, target: &TargetName) -> Result<Listing, Error> {
        let mut listing = self.listing_without_bugs(target)?;
        let mut reader = self.reader();
        let (grouping, groups) = self.grouped(target)?;
        for (id, groups) in groups {
            let bug =
                self.stored_bug(&mut reader, &grouping, target, id, &groups, LISTED_CRASHES)?;
            listing.bugs.extend(bug);
        }
        sort_bugs(&mut listing.bugs);
        Ok(listing)
    }

    pub(crate) fn listing_without_bugs(&self, target: &TargetName) -> Result<Listing, Error> {
        self.target(target)?;
        let (unreproduced_count, pending_count) = self.store.ungrouped_counts(target)?;
        let unreproduced = self.store.unreproduced(target, LISTED_CRASHES)?;
        Ok(Listing {
            unreproduced: unreproduced.into_iter().map(|it| self.shown(it)).collect(),
            unreproduced_count,
            pending_count,
            ..Listing::empty(target.clone())
        })
    }

    /// Counts a target's bugs and crashes.
    pub(crate) fn totals(&self, target: &TargetName) -> Result<Totals, Error> {
        let bugs = self.grouped(target)?.1;
        Ok(Totals {
            bugs: bugs.len() as u64,
            crashes: bugs.values().flatten().map(|group| group.count).sum(),
        })
    }

    /// The one bug or crash whose id starts with `prefix`.
    pub fn find(&self, prefix: &IdPrefix) -> Result<Found, Error> {
        let found = match self.crash_id(prefix)? {
            Some(id) => self.find_crash(id)?,
            None => self.find_bug(prefix)?.map(Found::Bug),
        };
        found.ok_or_else(|| Error::UnknownId(prefix.clone()))
    }

    fn find_crash(&self, id: CrashId) -> Result<Option<Found>, Error> {
        let Some(crash) = self.store.crash(id)? else {
            return Ok(None);
        };
        let Standing::Grouped { group, .. } = crash.standing else {
            return Ok(Some(Found::Input(self.shown(crash))));
        };
        let mut bugs = self.grouped(&crash.target)?.1.into_iter();
        let bug = bugs.find(|(_, groups)| groups.iter().any(|other| other.id == group));
        let explanation = self.reader().explain(&crash)?;
        Ok(explanation
            .zip(bug)
            .map(|(explanation, (bug, _))| Found::Crash(explanation, bug)))
    }

    fn find_bug(&self, prefix: &IdPrefix) -> Result<Option<Bug>, Error> {
        let (mut current, mut former) = (Vec::new(), Vec::new());
        let mut groupings = BTreeMap::new();
        for target in self.store.targets()? {
            let (grouping, bugs) = self.grouped(&target.name)?;
            let known = grouping.known_ids().filter(|id| prefix.matches(id));
            let led_to = Vec::from_iter(known.map(|id| grouping.follow(id)));
            for (id, groups) in bugs {
                let mut former_ids = grouping.former_ids(id).iter();
                if prefix.matches(id) {
                    current.push((target.name.clone(), id, groups));
                } else if led_to.contains(&id) || former_ids.any(|id| prefix.matches(id)) {
                    // A bug's id lives on in the bug that it has joined, or been merged into.
                    former.push((target.name.clone(), id, groups));
                }
            }
            groupings.insert(target.name, grouping);
        }
        let candidates = if current.is_empty() { former } else { current };
        let Some((target, id, groups)) = only(prefix, candidates, |bug| bug.1.to_string())? else {
            return Ok(None);
        };
        self.stored_bug(
            &mut self.reader(),
            &groupings[&target],
            &target,
            id,
            &groups,
            LISTED_CRASHES,
        )
    }

    /// The id of the one crash that starts with `prefix`, if any does.
    pub(crate) fn crash_id(&self, prefix: &IdPrefix) -> Result<Option<CrashId>, Error> {
        only(prefix, self.store.crash_ids(prefix, 2)?, CrashId::to_string)
    }

    /// A target's bugs with their groups. One that has a history may have no groups.
    pub(crate) fn grouped(
        &self,
        target: &TargetName,
    ) -> Result<(Grouping, BTreeMap<BugId, Vec<Group>>), Error> {
        let groups = self.store.groups(target)?;
        let grouping = Grouping::load(&self.store, target, &groups)?;
        let bugs = grouping.bugs_and_remembered(groups);
        Ok((grouping, bugs))
    }

    pub(crate) fn stored_bug(
        &self,
        reader: &mut Reader<'_>,
        grouping: &Grouping,
        target: &TargetName,
        id: BugId,
        groups: &[Group],
        most_crashes: usize,
    ) -> Result<Option<Bug>, Error> {
        let mut crashes = Vec::new();
        for group in groups {
            let room = most_crashes - crashes.len();
            crashes.extend(self.store.members(target, group.id, None, room)?);
        }
        reader.bug(grouping, id, groups, crashes)
    }
}

fn only<T>(
    prefix: &IdPrefix,
    mut matches: Vec<T>,
    id: impl Fn(&T) -> String,
) -> Result<Option<T>, Error> {
    match matches.as_slice() {
        [first, second, ..] => Err(Error::AmbiguousId {
            prefix: prefix.clone(),
            first: id(first),
            second: id(second),
        }),
        _ => Ok(matches.pop()),
    }
}
