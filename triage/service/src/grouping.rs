//! Which groups make one bug. This is worked out from the set of groups whenever it is needed,
//! so the order in which crashes came cannot matter.

use rootward_finding::{Kind, Method};
use rootward_store::{BugId, Digest, Group, Traits};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The traced bugs, by the evidence on which an untraced crash may join one.
#[derive(Default)]
pub struct Traced {
    kinds: HashMap<BugId, BTreeSet<Kind>>,
    by_line: HashMap<Digest, BTreeSet<BugId>>,
    by_signature: HashMap<String, BTreeSet<BugId>>,
}

impl Traced {
    pub fn among<'a>(groups: impl IntoIterator<Item = &'a Group>) -> Self {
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
    pub fn bug_of(&self, traits: &Traits) -> BugId {
        if self.kinds.contains_key(&traits.cause) {
            return traits.cause;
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
            .map_or(traits.cause, |bug| *bug)
    }

    /// Where a hang, a leak or a lack of memory shows says nothing about a fault at that place.
    fn could_explain(&self, bug: BugId, kind: Kind) -> bool {
        !matches!(kind, Kind::Timeout | Kind::Leak | Kind::OutOfMemory)
            || self
                .kinds
                .get(&bug)
                .is_some_and(|kinds| kinds.contains(&kind))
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
