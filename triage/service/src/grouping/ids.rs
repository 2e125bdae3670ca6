//! Which id each bug goes by.
//!
//! The evidence names a bug after a cause, and a cause can move. People keep ids in their trackers
//! and hang notes on them, so an id goes where most of its crashes have gone.

use rootward_finding::Confidence;
use rootward_store::{BugId, Digest, Group, Life};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

/// A bug as the evidence names it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Natural(pub BugId);

#[derive(Default)]
pub struct Ids {
    shown: HashMap<Natural, BugId>,
    /// The bug that each id, shown or not, belongs to.
    owners: HashMap<BugId, Natural>,
}

impl Ids {
    pub fn new(members: &[(&Group, Natural)], lives: &BTreeMap<BugId, Life>) -> Self {
        let census = Census::of(members);
        let mut ids = Self::default();
        // Each line overrules the one before.
        ids.owners.extend(census.aliases.winners());
        ids.owners.extend(census.causes.winners());
        ids.owners
            .extend(members.iter().map(|(_, bug)| (bug.0, *bug)));

        let mut claims = Vec::from_iter(members.iter().map(|(_, bug)| bug.0));
        claims.extend(census.rivals.iter().copied());
        for (id, bug) in census.pasts.winners() {
            let life = lives.get(&id);
            if life.is_some_and(|life| life.split_from.is_some()) {
                continue;
            } else if census.pasts.count(id, bug) * 2 > census.sizes[&id] {
                ids.owners.insert(id, bug);
                claims.push(id);
            } else if life.is_none() {
                // A state is not handed to a minority, which may be another bug. A bare id can be.
                ids.owners.entry(id).or_insert(bug);
            }
        }
        for (&id, life) in lives.iter().filter(|(_, life)| life.split_from.is_none()) {
            let mut by_cause = life
                .causes
                .iter()
                .filter_map(|it| census.causes.winner(*it));
            if let Some(bug) = by_cause.next() {
                ids.owners.entry(id).or_insert(bug);
            }
            // A merge has its own way, and a guess that joins a bug does not rename it.
            let is_traced_cause = census.traced.contains(&id) && life.merged_into.is_none();
            if is_traced_cause || !life.causes.is_empty() {
                claims.push(id);
            }
        }

        let strength = |id: &BugId| {
            let size = census.sizes.get(id).copied().unwrap_or(0);
            let is_natural = ids.owners.get(id) == Some(&Natural(*id));
            (lives.contains_key(id), size, is_natural, Reverse(*id))
        };
        claims.sort_by_cached_key(strength);
        let owned = claims
            .iter()
            .filter_map(|id| Some((*ids.owners.get(id)?, *id)));
        ids.shown = owned.collect();
        for (_, bug) in members {
            // Its own id may have left with the crashes that used to have this cause.
            let spare = Digest::of_parts([&bug.0.to_string(), "again"]).into();
            if !ids.shown.contains_key(bug) || lives.contains_key(&spare) {
                ids.shown.entry(*bug).or_insert(spare);
                ids.owners.entry(spare).or_insert(*bug);
            }
        }
        ids
    }

    pub fn shown(&self, bug: Natural) -> BugId {
        self.shown.get(&bug).copied().unwrap_or(bug.0)
    }

    pub fn owner(&self, id: BugId) -> Option<Natural> {
        self.owners.get(&id).copied()
    }

    /// Every id that belongs to a bug.
    pub fn known(&self) -> impl Iterator<Item = BugId> {
        self.owners.keys().copied()
    }
}

/// Where the crashes are that have had each id.
#[derive(Default)]
struct Census {
    causes: Votes,
    pasts: Votes,
    aliases: Votes,
    /// How many crashes each former bug had.
    sizes: HashMap<BugId, u64>,
    rivals: Vec<BugId>,
    /// The causes that are more than guesses. Format 1 had settled which of its own name a bug.
    traced: HashSet<BugId>,
}

impl Census {
    fn of(members: &[(&Group, Natural)]) -> Self {
        let mut census = Self::default();
        for &(Group { traits, count, .. }, bug) in members {
            census.causes.add(traits.cause, bug, *count);
            if traits.confidence.is_some_and(|it| it != Confidence::Low) {
                census.traced.insert(traits.cause);
            }
            let Some(past) = &traits.past else { continue };
            census.pasts.add(past.bug, bug, *count);
            for alias in &past.aliases {
                census.aliases.add(*alias, bug, *count);
            }
            census.rivals.extend(past.rival.map(|(id, _)| id));
            for (id, size) in past.rival.into_iter().chain([(past.bug, past.size)]) {
                let known = census.sizes.entry(id).or_default();
                *known = size.max(*known);
            }
        }
        census
    }
}

/// For each id, how many of its crashes each bug has.
#[derive(Default)]
struct Votes(HashMap<BugId, BTreeMap<Natural, u64>>);

impl Votes {
    /// A group that is about to be stored has a count of 0, and stands for one crash.
    fn add(&mut self, id: BugId, bug: Natural, count: u64) {
        *self.0.entry(id).or_default().entry(bug).or_default() += count.max(1);
    }

    fn count(&self, id: BugId, bug: Natural) -> u64 {
        self.0[&id][&bug]
    }

    fn winner(&self, id: BugId) -> Option<Natural> {
        let most = self.0.get(&id)?.iter().max_by_key(|(_, count)| **count);
        most.map(|(bug, _)| *bug)
    }

    fn winners(&self) -> impl Iterator<Item = (BugId, Natural)> {
        (self.0.keys()).filter_map(|id| Some((*id, self.winner(*id)?)))
    }
}
