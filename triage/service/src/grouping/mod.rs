//! Which groups make one bug. This is worked out from the set of groups whenever it is needed,
//! so the order in which crashes came cannot matter.

mod evidence;
mod ids;
mod past;
mod related;

pub use evidence::Link;
pub use past::Before;
pub use related::{Related, Tie};

use crate::Error;
use evidence::{Home, bugs_by_evidence};
use ids::{Ids, Natural};
use related::Relations;
use rootward_finding::Level;
use rootward_store::{BugId, Change, Digest, Event, Group, Life, State, Store, TargetName, Traits};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::OnceLock;

/// A target's bugs: what triage makes of its groups, with people's merges and splits laid over it.
pub struct Grouping {
    /// Each group by its id, and where the evidence puts it.
    members: HashMap<Digest, (Group, Home)>,
    ids: Ids,
    lives: BTreeMap<BugId, Life>,
    /// The bugs made by `split --alike`, by top of stack, each with the cause that it takes.
    takers: HashMap<String, Vec<(BugId, BugId)>>,
    /// The ids with a life that now lead to each bug.
    former: HashMap<BugId, Vec<BugId>>,
    relations: OnceLock<Relations>,
}

impl Grouping {
    pub fn load<'a>(
        store: &Store,
        target: &TargetName,
        groups: impl IntoIterator<Item = &'a Group>,
    ) -> Result<Self, Error> {
        Ok(Self::new(store.lives(target)?, groups))
    }

    pub fn new<'a>(
        lives: BTreeMap<BugId, Life>,
        groups: impl IntoIterator<Item = &'a Group>,
    ) -> Self {
        let mut members = HashMap::new();
        for group in groups {
            let alone = || (group.clone(), (group.traits.cause, Link::Cause));
            members.entry(group.id).or_insert_with(alone);
        }
        let is_split = |id| lives.get(&id).is_some_and(|life| life.split_from.is_some());
        let mut free = Vec::from_iter(members.values_mut());
        free.retain(|(group, _)| !is_split(group.traits.cause));
        let homes = bugs_by_evidence(&Vec::from_iter(free.iter().map(|(it, _)| &it.traits)));
        for ((_, home), found) in free.iter_mut().zip(homes) {
            *home = found;
        }
        let placed = free.iter().map(|(group, (bug, _))| (group, Natural(*bug)));
        let ids = Ids::new(&Vec::from_iter(placed), &lives);

        let mut takers = HashMap::<_, Vec<_>>::new();
        for (id, life) in &lives {
            for (cause, signature) in &life.likenesses {
                takers
                    .entry(signature.clone())
                    .or_default()
                    .push((*cause, *id));
            }
        }
        let mut grouping = Self {
            members,
            ids,
            lives,
            takers,
            former: HashMap::new(),
            relations: OnceLock::new(),
        };
        for &id in grouping.lives.keys() {
            let now = grouping.follow(id);
            if now != id {
                grouping.former.entry(now).or_default().push(id);
            }
        }
        grouping
    }

    /// The bug that one of the groups belongs to.
    pub fn bug_of(&self, group: &Group) -> BugId {
        self.follow(self.unmerged(group))
    }

    /// The same for a group's id, if that is one of them.
    pub fn bug_with(&self, group: Digest) -> Option<BugId> {
        Some(self.bug_of(&self.members.get(&group)?.0))
    }

    /// What puts a group in its bug, but for merges and splits.
    pub fn link(&self, group: &Group) -> Link {
        self.home(group).1
    }

    fn home(&self, group: &Group) -> Home {
        let member = self.members.get(&group.id);
        member.map_or((group.traits.cause, Link::Cause), |(_, home)| *home)
    }

    /// The bug that a group would be in if every merge were undone.
    pub fn unmerged(&self, group: &Group) -> BugId {
        let (traits, bug) = (&group.traits, Natural(self.home(group).0));
        let is_by_hand = |id: &BugId| {
            let is_here = self.ids.owner(*id) == Some(bug);
            (self.life(*id))
                .is_some_and(|it| it.split_from.is_some() || (it.merged_into.is_some() && is_here))
        };
        let mut own_ids = [traits.cause]
            .into_iter()
            .chain(traits.past.as_ref().map(|it| it.bug));
        (self.taker(traits, bug))
            .or_else(|| own_ids.find(is_by_hand))
            .unwrap_or_else(|| self.ids.shown(bug))
    }

    /// Whether only a merge by hand puts a group in its bug.
    pub fn is_merged_in(&self, group: &Group) -> bool {
        let own = self.unmerged(group);
        self.follow(own) != own
    }

    /// The split that takes these traits. The cause that it names may since have moved.
    fn taker(&self, traits: &Traits, bug: Natural) -> Option<BugId> {
        let takers = self.takers.get(&traits.signature)?;
        let has_moved_here = |cause| cause != bug.0 && self.ids.shown(bug) == cause;
        let exact = takers.iter().find(|(cause, _)| *cause == traits.cause);
        let moved = || takers.iter().find(|(cause, _)| has_moved_here(*cause));
        exact.or_else(moved).map(|(_, taker)| *taker)
    }

    /// Every id that leads to a bug with crashes.
    pub fn known_ids(&self) -> impl Iterator<Item = BugId> {
        self.ids.known()
    }

    /// The other bugs that have something in common with these groups of `bug`.
    pub fn related(&self, bug: BugId, groups: &[Group]) -> Vec<Related> {
        let members = self.members.values().map(|(it, _)| (it, self.bug_of(it)));
        let relations = self.relations.get_or_init(|| Relations::among(members));
        relations.of(bug, groups)
    }

    /// The bug that an id leads to now.
    pub fn follow(&self, mut id: BugId) -> BugId {
        let mut path = Vec::new();
        loop {
            path.push(id);
            let merged = self.life(id).and_then(|life| life.merged_into);
            let shown = || self.ids.owner(id).map(|bug| self.ids.shown(bug));
            let Some(next) = merged.or_else(shown).filter(|next| *next != id) else {
                return id;
            };
            // A traced bug may have been merged into the very guess that would join it.
            if let Some(start) = path.iter().position(|seen| *seen == next) {
                let is_merged =
                    |id: &BugId| self.life(*id).is_some_and(|it| it.merged_into.is_some());
                let circle = path[start..].iter().copied();
                return circle.min_by_key(|id| (is_merged(id), *id)).unwrap_or(id);
            }
            id = next;
        }
    }

    /// Sorts groups into bugs. Each bug's groups come best first, and the first speaks for it.
    pub fn bugs(&self, groups: impl IntoIterator<Item = Group>) -> BTreeMap<BugId, Vec<Group>> {
        let mut bugs = BTreeMap::<_, Vec<_>>::new();
        for group in groups {
            bugs.entry(self.bug_of(&group)).or_default().push(group);
        }
        for groups in bugs.values_mut() {
            sort_best_first(groups);
            // Whoever merged chose the bug that is to speak for both.
            groups.sort_by_cached_key(|group| self.is_merged_in(group));
        }
        bugs
    }

    /// Like [`Self::bugs`], with those that people have touched even if they have no crashes now.
    pub fn bugs_and_remembered(&self, groups: Vec<Group>) -> BTreeMap<BugId, Vec<Group>> {
        let mut bugs = self.bugs(groups);
        for &id in self.lives.keys().filter(|id| self.follow(**id) == **id) {
            bugs.entry(id).or_default();
        }
        bugs
    }

    pub fn life(&self, bug: BugId) -> Option<&Life> {
        self.lives.get(&bug)
    }

    /// The other ids, among those with a life, that lead to this bug.
    pub fn former_ids(&self, bug: BugId) -> &[BugId] {
        self.former.get(&bug).map_or(&[], Vec::as_slice)
    }

    /// The bugs that were merged into this one by hand.
    pub fn merged(&self, bug: BugId) -> Vec<BugId> {
        let mut ids = self.former_ids(bug).to_vec();
        ids.retain(|id| {
            self.life(*id)
                .is_some_and(|life| life.merged_into.is_some())
        });
        ids
    }

    /// A bug that nobody has touched has the life of a guess that has joined it.
    pub fn governing_life(&self, bug: BugId) -> Option<&Life> {
        let mut former = self.former_ids(bug).iter().filter_map(|id| self.life(*id));
        self.life(bug)
            .or_else(|| former.find(|life| life.merged_into.is_none()))
    }

    pub fn state(&self, bug: BugId) -> State {
        self.governing_life(bug)
            .map_or(State::Open, |life| life.state)
    }

    /// A bug's own history, with the notes of the bugs that lead to it.
    pub fn history(
        &self,
        store: &Store,
        target: &TargetName,
        bug: BugId,
    ) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        for id in self.former_ids(bug) {
            events.extend(store.history(target, *id)?);
        }
        events.retain(|event| matches!(event.change, Change::Note(_)));
        if self.life(bug).is_some() {
            events.extend(store.history(target, bug)?);
        }
        events.sort_by_key(|event| event.time);
        Ok(events)
    }

    /// The bugs that take any of these likenesses.
    pub fn takers_of(&self, likenesses: &BTreeSet<(BugId, String)>) -> impl Iterator<Item = BugId> {
        let takes_any = |life: &Life| life.likenesses.iter().any(|it| likenesses.contains(it));
        (self.lives.iter()).filter_map(move |(id, life)| takes_any(life).then_some(*id))
    }
}

/// A bug is as dangerous as its worst crash.
pub fn worst_level(groups: &[Group]) -> Option<Level> {
    groups.iter().map(|group| group.traits.level).max()
}

/// The surest cause, then the commonest; of its crashes, the worst, then the easiest to repeat.
fn sort_best_first(groups: &mut [Group]) {
    let mut counts = HashMap::<_, u64>::new();
    for Group { traits, count, .. } in groups.iter() {
        *counts
            .entry((traits.cause, traits.confidence()))
            .or_default() += count;
    }
    groups.sort_by_cached_key(|Group { traits, id, .. }| {
        let count = counts[&(traits.cause, traits.confidence())];
        let is_of_format_1 = traits.confidence.is_none();
        (
            (
                traits.confidence(),
                traits.method,
                is_of_format_1,
                Reverse(count),
            ),
            (Reverse(traits.level), traits.flaky, traits.needs_asan),
            (traits.kind, traits.site.line, traits.signature.clone(), *id),
        )
    });
}
