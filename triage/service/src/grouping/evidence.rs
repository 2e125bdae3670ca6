//! Which crashes the evidence makes one bug. A wrong merge hides a bug, so doubt keeps them apart.

use itertools::Itertools;
use rootward_finding::{Confidence, Kind, Place};
use rootward_store::{BugId, Digest, Traits};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;

/// What puts a crash in its bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// Its cause is the bug's.
    Cause,
    /// Its cause is the same mistake in the source: the same line, or the same fault on one next to it.
    Alias,
    /// It ends with a stack that the bug has.
    Stack,
    /// The bug's cause came a close second to its own, and it ends where the bug does.
    OtherCause,
    /// Its guess falls on the line of the bug's cause.
    Line,
}

/// A bug, named by one of its causes, and why a crash is in it.
pub type Home = (BugId, Link);

/// The home of each crash, in their order. It depends on their set alone.
pub fn bugs_by_evidence<'a>(crashes: &[&'a Traits]) -> Vec<Home> {
    let all = with_keys(crashes);
    let with = |confidence| (all.iter()).filter(move |it| it.traits.confidence() == confidence);

    let sure = Bugs::of(with(Confidence::High).map(|crash| (crash, crash.key)));
    let sure_home = |crash: &Keyed<'a>| {
        (sure.with_cause(crash))
            .or_else(|| sure.with_stack(crash))
            .or_else(|| sure.with_other_cause(crash))
    };
    let likely = Clusters::of(with(Confidence::Medium).filter(|crash| sure_home(crash).is_none()));
    let traced_home = |crash: &Keyed<'a>| sure_home(crash).unwrap_or_else(|| likely.home(crash));

    let traced = with(Confidence::High).chain(with(Confidence::Medium));
    let traced = Bugs::of(traced.map(|crash| (crash, traced_home(crash).0)));
    let home = |crash: &Keyed<'a>| match crash.traits.confidence() {
        Confidence::High | Confidence::Medium => traced_home(crash),
        Confidence::Low => (traced.with_cause(crash))
            .or_else(|| traced.like_guess(crash.traits))
            .unwrap_or((crash.traits.cause, Link::Cause)),
    };
    let linked = |crash: &Keyed<'a>| match home(crash) {
        (bug, Link::Cause) if crash.is_aliased => (bug, Link::Alias),
        other => other,
    };
    all.iter().map(linked).collect()
}

struct Keyed<'a> {
    traits: &'a Traits,
    /// Identifies its cause: the line and the discriminator.
    key: BugId,
    /// Whether that is the key of another cause, with which it shares an alias.
    is_aliased: bool,
}

/// A signature, and the crash site.
type Stack<'a> = (&'a str, &'a Place);

impl<'a> Keyed<'a> {
    /// Bugs of format 1 were told apart by cause alone, and an upgrade must not merge them.
    fn stack(&self) -> Option<Stack<'a>> {
        let traits = self.traits;
        let is_telling = traits.confidence.is_some() && traits.site != Place::default();
        is_telling.then_some((&traits.signature, &traits.site))
    }

    /// One stack may end many bugs, so one crash's cause must also have nearly been the other's.
    fn may_be(&self, other: &Traits) -> bool {
        let is_rival =
            |of: &Traits, it: &Traits| it.line.is_some_and(|it| of.rival_lines.contains(&it));
        is_rival(self.traits, other) || is_rival(other, self.traits)
    }
}

/// Causes that share an alias get one key. So does a cause whose variable has no name, with the
/// named one like it, if there is just one.
fn with_keys<'a>(crashes: &[&'a Traits]) -> Vec<Keyed<'a>> {
    let mut named = Index::default();
    for traits in crashes
        .iter()
        .filter(|it| it.confidence() != Confidence::Low)
    {
        named.add(traits.unnamed, traits.cause);
    }
    let key = |traits: &Traits| named.only(&traits.cause).unwrap_or(traits.cause);
    let (mut same, mut first_with) = (
        Clusters::among(crashes.iter().map(|it| (*it, key(it)))),
        HashMap::new(),
    );
    for (traits, alias) in crashes
        .iter()
        .flat_map(|it| it.aliases.iter().map(move |alias| (it, alias)))
    {
        same.join(*first_with.entry(alias).or_insert(key(traits)), key(traits));
    }
    let keyed = |&traits: &&'a Traits| {
        let root = same.root(key(traits));
        Keyed {
            traits,
            key: root,
            is_aliased: root != key(traits),
        }
    };
    crashes.iter().map(keyed).collect()
}

/// Bugs, by the evidence on which another crash may join one.
#[derive(Default)]
struct Bugs<'a> {
    by_key: Index<BugId>,
    by_line: Index<Digest>,
    by_stack: HashMap<Stack<'a>, Vec<(&'a Traits, BugId)>>,
    by_signature: Index<&'a str>,
    by_site: Index<&'a Place>,
    kinds: HashSet<(BugId, Kind)>,
}

impl<'a> Bugs<'a> {
    fn of<'b>(members: impl Iterator<Item = (&'b Keyed<'a>, BugId)>) -> Self
    where
        'a: 'b,
    {
        let mut bugs = Self::default();
        for (crash, bug) in members {
            let traits = crash.traits;
            let signature = Some(&*traits.signature).filter(|it| !it.is_empty());
            bugs.by_key.add(Some(crash.key), bug);
            bugs.by_line.add(traits.line, bug);
            if let Some(stack) = crash.stack() {
                bugs.by_stack.entry(stack).or_default().push((traits, bug));
            }
            bugs.by_signature.add(signature, bug);
            bugs.by_site.add(crash.stack().map(|(_, site)| site), bug);
            bugs.kinds.insert((bug, traits.kind));
        }
        bugs
    }

    fn with_cause(&self, crash: &Keyed<'_>) -> Option<Home> {
        Some((self.by_key.only(&crash.key)?, Link::Cause))
    }

    fn with_stack(&self, crash: &Keyed<'a>) -> Option<Home> {
        let alike = self
            .by_stack
            .get(&crash.stack()?)?
            .iter()
            .filter(|it| crash.may_be(it.0));
        Some((only(&alike.map(|it| it.1).collect())?, Link::Stack))
    }

    fn with_other_cause(&self, Keyed { traits, .. }: &Keyed<'a>) -> Option<Home> {
        let at_site = self.by_site.all(&&traits.site);
        let on_lines =
            (traits.rival_lines.iter()).flat_map(|line| self.by_line.all(line) & at_site);
        Some((only(&on_lines.collect())?, Link::OtherCause))
    }

    /// The only bug on a guess's line, or with its signature.
    fn like_guess(&self, guess: &'a Traits) -> Option<Home> {
        let on_line = guess.line.map_or(NONE, |line| self.by_line.all(&line));
        let with_signature = self.by_signature.all(&&*guess.signature);
        // Where a hang, a leak or a lack of memory shows says nothing about a fault at that place.
        let could_explain = |(bug, _): &Home| {
            !matches!(guess.kind, Kind::Timeout | Kind::Leak | Kind::OutOfMemory)
                || self.kinds.contains(&(*bug, guess.kind))
        };
        let tries = [
            (on_line, Link::Line),
            (&(on_line & with_signature), Link::Line),
            (with_signature, Link::Stack),
        ];
        let homes = tries.map(|(bugs, link)| Some((only(bugs)?, link)));
        homes.into_iter().flatten().find(could_explain)
    }
}

/// Sets of causes that are one bug.
struct Clusters {
    /// Leads from each cause to the one that names its cluster.
    parents: HashMap<BugId, BugId>,
    /// An id of format 1 is one that people know.
    stored: HashSet<BugId>,
}

impl Clusters {
    fn among<'a>(crashes: impl Iterator<Item = (&'a Traits, BugId)>) -> Self {
        let stored = crashes.filter(|it| it.0.confidence.is_none());
        Self {
            parents: HashMap::new(),
            stored: stored.map(|it| it.1).collect(),
        }
    }

    /// Joins two causes if each was nearly the other, or if one was and their crashes share a stack.
    fn of<'a: 'b, 'b>(crashes: impl Iterator<Item = &'b Keyed<'a>> + Clone) -> Self {
        let mut clusters = Self::among(crashes.clone().map(|it| (it.traits, it.key)));
        let (mut by_stack, mut seen) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        let mut by_lines = HashMap::<_, BTreeSet<_>>::new();
        for crash in crashes {
            let Traits {
                line, rival_lines, ..
            } = crash.traits;
            for rival in rival_lines {
                by_lines
                    .entry((*line, Some(*rival)))
                    .or_default()
                    .insert(crash.key);
            }
            let is_new = |stack: &Stack<'a>| seen.insert((*stack, crash.key, line, rival_lines));
            if let Some(stack) = crash.stack().filter(is_new) {
                by_stack.entry(stack).or_default().push(crash);
            }
        }
        for (&(line, rival), keys) in &by_lines {
            if let Some((one, other)) = only(keys).zip(by_lines.get(&(rival, line)).and_then(only))
            {
                clusters.join(one, other);
            }
        }
        for alike in by_stack.values() {
            let pairs = alike.iter().cartesian_product(alike);
            for (one, other) in pairs.filter(|(one, other)| one.may_be(other.traits)) {
                clusters.join(one.key, other.key);
            }
        }
        clusters
    }

    fn join(&mut self, one: BugId, other: BugId) {
        let mut roots = [one, other].map(|it| self.root(it));
        roots.sort_by_key(|root| (!self.stored.contains(root), *root));
        if roots[0] != roots[1] {
            self.parents.insert(roots[1], roots[0]);
        }
    }

    fn root(&self, mut key: BugId) -> BugId {
        while let Some(parent) = self.parents.get(&key) {
            key = *parent;
        }
        key
    }

    fn home(&self, crash: &Keyed<'_>) -> Home {
        match self.root(crash.key) {
            own if own == crash.key => (own, Link::Cause),
            other => (other, Link::Stack),
        }
    }
}

const NONE: &BTreeSet<BugId> = &BTreeSet::new();

/// The bugs that have each of some thing.
pub struct Index<K>(HashMap<K, BTreeSet<BugId>>);

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq> Index<K> {
    pub fn add(&mut self, key: Option<K>, bug: BugId) {
        if let Some(key) = key {
            self.0.entry(key).or_default().insert(bug);
        }
    }

    pub fn all(&self, key: &K) -> &BTreeSet<BugId> {
        self.0.get(key).unwrap_or(NONE)
    }

    fn only(&self, key: &K) -> Option<BugId> {
        only(self.all(key))
    }
}

fn only(bugs: &BTreeSet<BugId>) -> Option<BugId> {
    bugs.first().copied().filter(|_| bugs.len() == 1)
}
