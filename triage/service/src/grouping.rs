//! Which groups make one bug. This is worked out from the set of groups whenever it is needed,
//! so the order in which crashes came cannot matter.

use crate::Error;
use rootward_finding::{Kind, Method};
use rootward_store::{BugId, Change, Digest, Event, Group, Life, State, Store, TargetName, Traits};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A target's bugs: what triage makes of its groups, with people's merges and splits laid over it.
pub struct Grouping {
    traced: Traced,
    lives: BTreeMap<BugId, Life>,
    /// The bugs made by `split --alike`, by cause and top of stack.
    takers: HashMap<(BugId, String), BugId>,
    /// The untraced bugs whose crashes have all joined traced ones.
    joined: HashMap<BugId, BugId>,
    /// The ids with a life that now lead to each bug.
    former: HashMap<BugId, Vec<BugId>>,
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
        let is_split = |id| lives.get(id).is_some_and(|life| life.split_from.is_some());
        let mut groups = Vec::from_iter(groups);
        groups.retain(|group| !is_split(&group.traits.cause));
        let traced = Traced::among(groups.iter().copied());
        let homes = || {
            groups
                .iter()
                .map(|it| (it.traits.cause, traced.bug_of(&it.traits)))
        };
        let mut joined: HashMap<_, _> = homes().collect();
        for (cause, _) in homes().filter(|(cause, home)| cause == home) {
            joined.remove(&cause);
        }
        let takers = lives
            .iter()
            .flat_map(|(id, life)| life.likenesses.iter().map(|it| (it.clone(), *id)));
        let mut grouping = Self {
            takers: takers.collect(),
            traced,
            lives,
            joined,
            former: HashMap::new(),
        };
        for &id in grouping.lives.keys() {
            let now = grouping.follow(id);
            if now != id {
                grouping.former.entry(now).or_default().push(id);
            }
        }
        grouping
    }

    /// The bug that crashes with these traits belong to.
    pub fn bug_of(&self, traits: &Traits) -> BugId {
        let is_by_hand = |life: &Life| life.merged_into.or(life.split_from).is_some();
        self.follow(
            match self.takers.get(&(traits.cause, traits.signature.clone())) {
                Some(taker) => *taker,
                None if self.life(traits.cause).is_some_and(is_by_hand) => traits.cause,
                None => self.traced.bug_of(traits),
            },
        )
    }

    /// The bug that an id leads to now.
    pub fn follow(&self, mut id: BugId) -> BugId {
        let mut path = Vec::new();
        loop {
            path.push(id);
            let merged = self.life(id).and_then(|life| life.merged_into);
            let Some(next) = merged.or_else(|| self.joined.get(&id).copied()) else {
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
            bugs.entry(self.bug_of(&group.traits))
                .or_default()
                .push(group);
        }
        for groups in bugs.values_mut() {
            groups.sort_by(|a, b| rank(a).cmp(&rank(b)));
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
        likenesses
            .iter()
            .filter_map(|it| self.takers.get(it).copied())
    }
}

/// The traced bugs, by the evidence on which an untraced crash may join one.
#[derive(Default)]
struct Traced {
    kinds: HashMap<BugId, BTreeSet<Kind>>,
    by_line: HashMap<Digest, BTreeSet<BugId>>,
    by_signature: HashMap<String, BTreeSet<BugId>>,
    by_unnamed: HashMap<BugId, BTreeSet<BugId>>,
}

impl Traced {
    fn among<'a>(groups: impl IntoIterator<Item = &'a Group>) -> Self {
        let mut traced = Self::default();
        for Group { traits, .. } in groups {
            if traits.method != Method::ReverseExecution {
                continue;
            }
            traced
                .kinds
                .entry(traits.cause)
                .or_default()
                .insert(traits.kind);
            if let Some(unnamed) = traits.unnamed {
                traced
                    .by_unnamed
                    .entry(unnamed)
                    .or_default()
                    .insert(traits.cause);
            }
            if let Some(line) = traits.line {
                traced.by_line.entry(line).or_default().insert(traits.cause);
            }
            if !traits.signature.is_empty() {
                let signature = traits.signature.clone();
                traced
                    .by_signature
                    .entry(signature)
                    .or_default()
                    .insert(traits.cause);
            }
        }
        traced
    }

    /// The bug that crashes with these traits belong to.
    fn bug_of(&self, traits: &Traits) -> BugId {
        if self.kinds.contains_key(&traits.cause) {
            return self.named(traits.cause);
        }

        let on_line = traits.line.and_then(|line| self.by_line.get(&line));
        let with_stack = self.by_signature.get(&traits.signature);
        let with_both = on_line.zip(with_stack).map(|(a, b)| a & b);
        [on_line, with_both.as_ref(), with_stack]
            .into_iter()
            .flatten()
            .filter(|bugs| bugs.len() == 1)
            .flatten()
            .find(|bug| self.could_explain(**bug, traits.kind))
            .map_or(traits.cause, |bug| self.named(*bug))
    }

    /// The bug that is this one but for knowing its variable's name, if there is just one.
    fn named(&self, bug: BugId) -> BugId {
        let named = self.by_unnamed.get(&bug).filter(|named| named.len() == 1);
        named.and_then(BTreeSet::first).map_or(bug, |named| *named)
    }

    /// Where a hang, a leak or a lack of memory shows says nothing about a fault at that place.
    fn could_explain(&self, bug: BugId, kind: Kind) -> bool {
        !matches!(kind, Kind::Timeout | Kind::Leak | Kind::OutOfMemory)
            || self
                .kinds
                .get(&bug)
                .is_some_and(|kinds| kinds.contains(&kind))
    }
}

/// The best known, then the most dangerous, then the easiest to repeat.
fn rank(group: &Group) -> impl Ord + '_ {
    let traits = &group.traits;
    (
        (
            traits.method,
            Reverse(traits.level),
            traits.flaky,
            traits.needs_asan,
        ),
        (traits.kind, traits.site.line, &traits.signature, group.id),
    )
}
