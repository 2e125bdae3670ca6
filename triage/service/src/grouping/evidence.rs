//! Which crashes the evidence makes one bug. A wrong merge hides a bug, so doubt keeps them apart.

use rootward_finding::{Confidence, Kind, Place};
use rootward_store::{BugId, Digest, Traits};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;

/// What puts a crash in its bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// Its cause is the bug's.
    Cause,
    /// It ends with a stack that the bug has.
    Stack,
    /// The bug's cause is among its other causes, and it ends where the bug does.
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
    all.iter().map(home).collect()
}

struct Keyed<'a> {
    traits: &'a Traits,
    /// Identifies its cause: the line and the discriminator.
    key: BugId,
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

    /// One stack may end many bugs, so one crash's cause must also be among the other's suspects.
    fn may_be(&self, other: &Traits) -> bool {
        let suspects = |it: &Traits, line: Option<Digest>| {
            line.is_some_and(|line| it.line == Some(line) || it.other_lines.contains(&line))
        };
        // Panics on one line that have different causes are different checks.
        let is_other_check = other.kind == Kind::Panic && other.line == self.traits.line;
        !is_other_check && (suspects(self.traits, other.line) || suspects(other, self.traits.line))
    }
}

/// A cause whose variable has no name is the named one like it, if there is just one.
fn with_keys<'a>(crashes: &[&'a Traits]) -> Vec<Keyed<'a>> {
    let mut named = Index::default();
    for traits in crashes
        .iter()
        .filter(|it| it.confidence() != Confidence::Low)
    {
        named.add(traits.unnamed, traits.cause);
    }
    let keyed = |&traits: &&'a Traits| Keyed {
        traits,
        key: named.only(&traits.cause).unwrap_or(traits.cause),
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
            (traits.other_lines.iter()).flat_map(|line| self.by_line.all(line) & at_site);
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

/// Causes that are one bug because some of their crashes share a stack and a suspect.
struct Clusters {
    /// Leads from each cause to the one that names its cluster.
    parents: HashMap<BugId, BugId>,
}

impl Clusters {
    fn of<'a: 'b, 'b>(crashes: impl Iterator<Item = &'b Keyed<'a>>) -> Self {
        let (mut by_stack, mut stored) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        let mut seen = HashSet::new();
        for crash in crashes {
            let is_new = |stack: &Stack<'a>| {
                seen.insert((
                    *stack,
                    crash.key,
                    crash.traits.line,
                    &crash.traits.other_lines,
                ))
            };
            if let Some(stack) = crash.stack().filter(is_new) {
                by_stack.entry(stack).or_default().push(crash);
            }
            stored.extend(crash.traits.confidence.is_none().then_some(crash.key));
        }
        let mut clusters = Self {
            parents: HashMap::new(),
        };
        for (crash, alike) in by_stack
            .values()
            .flat_map(|all| all.iter().map(move |it| (it, all)))
        {
            let kin = alike
                .iter()
                .filter(|it| it.key == crash.key || crash.may_be(it.traits));
            let mut roots = Vec::from_iter(kin.map(|it| clusters.root(it.key)));
            // An id of format 1 is one that people know.
            roots.sort_by_key(|root| (!stored.contains(root), *root));
            roots.dedup();
            (clusters.parents).extend(roots.iter().skip(1).map(|other| (*other, roots[0])));
        }
        clusters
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
