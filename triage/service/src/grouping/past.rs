//! What a crash takes with it when it is triaged again, so that its bug's id can follow.

use super::Grouping;
use crate::{Error, identity};
use itertools::Itertools;
use rootward_finding::{Confidence, Outcome};
use rootward_store::{BugId, Crash, Digest, Past, Report, Standing, State, Store, TargetName};
use std::collections::{BTreeMap, BTreeSet};

/// A program without debug info has new causes with each build.
const MOST_IDS: usize = 32;

/// A target's bugs as a batch found them. Every crash of the batch is held against this, so the
/// order in which they are filed cannot matter.
pub struct Before<'a> {
    store: &'a Store,
    grouping: Grouping,
    sizes: BTreeMap<BugId, u64>,
}

impl<'a> Before<'a> {
    /// Also notes the causes of each bug that has a history, since the batch may leave it no crash.
    pub fn take(store: &'a Store, target: &TargetName) -> Result<Self, Error> {
        let grouping = Grouping::load(store, target, &store.groups(target)?)?;
        let mut sizes = BTreeMap::<_, u64>::new();
        let mut causes = BTreeMap::<_, BTreeSet<_>>::new();
        for (group, _) in grouping.members.values() {
            let bug = grouping.unmerged(group);
            *sizes.entry(bug).or_default() += group.count;
            if group.traits.confidence() != Confidence::Low || group.traits.past.is_some() {
                causes.entry(bug).or_default().insert(group.traits.cause);
            }
        }
        for (bug, causes) in causes {
            let causes = Vec::from_iter(causes.into_iter().take(MOST_IDS));
            if grouping.life(bug).is_some_and(|life| life.causes != causes) {
                store.revise(target, |revision| {
                    revision.life(bug, State::Open)?.causes.clone_from(&causes);
                    Ok(())
                })?;
            }
        }
        Ok(Self {
            store,
            grouping,
            sizes,
        })
    }

    /// The past of a crash that has `cause` by the report `now`, whose name is `report`. `None` if
    /// it is new, or if its input has gone on to another bug.
    pub fn past(&self, crash: &Crash, cause: BugId, now: &Report, report: Digest) -> Option<Past> {
        let Standing::Grouped {
            report: old_report,
            group,
            ..
        } = crash.standing
        else {
            return None;
        };
        let grouping = &self.grouping;
        let (group, _) = grouping.members.get(&group)?;
        let (old, bug) = (&group.traits, grouping.unmerged(group));
        if report == old_report {
            return old.past.clone();
        }
        let home = grouping.follow(bug);
        // Once a bug is fixed, another cause behind the same stack is another bug.
        let may_have_moved = old.confidence.is_none() || grouping.state(home) != State::Fixed;
        if old.cause != cause && !self.is_same_crash(old_report, now, may_have_moved) {
            return None;
        }
        let earlier = (old.past.iter()).flat_map(|past| past.aliases.iter().chain([&past.bug]));
        let ids = earlier.chain([&old.cause]).copied().unique();
        let mut aliases =
            Vec::from_iter(ids.filter(|id| *id != bug && grouping.follow(*id) == home));
        aliases.drain(..aliases.len().saturating_sub(MOST_IDS));
        let sized = |bug| Some((bug, *self.sizes.get(&bug)?));
        let rival = grouping.ids.owner(cause).map(|it| grouping.ids.shown(it));
        Some(Past {
            bug,
            size: sized(bug)?.1,
            aliases,
            rival: rival.filter(|rival| *rival != bug).and_then(sized),
        })
    }

    /// On one build an input does one thing. A lost report cannot show that the build is the same.
    fn is_same_crash(&self, old_report: Digest, now: &Report, by_stack: bool) -> bool {
        let Ok(old) = self.store.report(old_report) else {
            return false;
        };
        let build = |report: &Report| self.store.setup(report.setup).ok().map(|it| it.build.id());
        match (&old.outcome, &now.outcome) {
            (Outcome::Crashed(old), Outcome::Crashed(now))
                if by_stack && identity::end_alike(old, now) =>
            {
                true
            }
            _ => build(&old) == build(now),
        }
    }
}
