//! Bugs that were kept apart, and may yet be one.

use super::evidence::Index;
use rootward_finding::Place;
use rootward_store::{BugId, Digest, Group};
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Every bug of a program may end in one helper, and a list of them all helps nobody.
const MOST_RELATED: usize = 10;

/// Another bug that has something in common with this one.
#[derive(Clone, Debug, PartialEq)]
pub struct Related {
    /// Its id.
    pub id: BugId,
    /// What they share.
    pub ties: BTreeSet<Tie>,
}

/// What two bugs share, the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Tie {
    /// Their causes are on one line.
    CauseLine,
    /// The cause of one is among the other causes of the other.
    OtherCause,
    /// Crashes of both end on one line.
    CrashSite,
}

impl Related {
    /// What they share, in words.
    pub fn describe(&self) -> String {
        let words = self.ties.iter().map(|tie| match tie {
            Tie::CauseLine => "blames the same line",
            Tie::OtherCause => "has a suspect line in common",
            Tie::CrashSite => "crashes at the same site",
        });
        Vec::from_iter(words).join(", ")
    }
}

#[derive(Default)]
pub struct Relations {
    by_line: Index<Digest>,
    by_other_line: Index<Digest>,
    by_site: Index<Place>,
}

impl Relations {
    pub fn among<'a>(members: impl Iterator<Item = (&'a Group, BugId)>) -> Self {
        let mut all = Self::default();
        for (Group { traits, .. }, bug) in members {
            let site = Some(traits.site.clone()).filter(|site| *site != Place::default());
            all.by_line.add(traits.line, bug);
            all.by_site.add(site, bug);
            for line in &traits.other_lines {
                all.by_other_line.add(Some(*line), bug);
            }
        }
        all
    }

    /// Those with the most in common come first.
    pub fn of(&self, bug: BugId, groups: &[Group]) -> Vec<Related> {
        let mut ties = BTreeMap::<_, BTreeSet<_>>::new();
        let mut add = |others: &BTreeSet<BugId>, tie| {
            for other in others.iter().filter(|other| **other != bug) {
                ties.entry(*other).or_default().insert(tie);
            }
        };
        for Group { traits, .. } in groups {
            add(self.by_site.all(&traits.site), Tie::CrashSite);
            if let Some(line) = &traits.line {
                add(self.by_line.all(line), Tie::CauseLine);
                add(self.by_other_line.all(line), Tie::OtherCause);
            }
            for line in &traits.other_lines {
                add(self.by_line.all(line), Tie::OtherCause);
            }
        }
        let mut related = Vec::from_iter(ties.into_iter().map(|(id, ties)| Related { id, ties }));
        related.sort_by_key(|it| (std::cmp::Reverse(it.ties.len()), it.ties.first().copied()));
        related.truncate(MOST_RELATED);
        related
    }
}
