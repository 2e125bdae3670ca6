//! Merging and splitting by hand.

use super::{LifeError, enter, life_of, witnesses};
use crate::grouping::Grouping;
use crate::{Bug, Error, Found, Lives, StoreError};
use rootward_store::{
    BugId, Change, Crash, Digest, Group, IdPrefix, Life, Pin, Revision, Standing, State, Traits,
};
use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

impl Lives<'_> {
    /// Gives the crashes of `others`, now and later, to the bug `into`.
    pub fn merge(&self, into: &IdPrefix, others: &[IdPrefix]) -> Result<Bug, Error> {
        let survivor = self.service.bug_named(into)?;
        let mut absorbed = BTreeMap::new();
        for id in others {
            let other = self.service.bug_named(id)?;
            if other.target() != survivor.target() {
                return Err(LifeError::OtherTarget(survivor.id, other.id).into());
            } else if other.id == survivor.id {
                return Err(LifeError::AlreadyMerged(id.clone(), survivor.id).into());
            }
            absorbed.insert(other.id, other);
        }
        self.service.store.revise(survivor.target(), |revision| {
            // Two merges in opposite directions must not both succeed.
            if life_of(revision, &survivor)?.merged_into.is_some() {
                return Ok(Err(LifeError::JustMerged(survivor.id)));
            }
            for other in absorbed.values() {
                let life = life_of(revision, other)?;
                life.merged_into = Some(survivor.id);
                let theirs = life.state;
                revision.record(survivor.id, Change::Absorbed(other.id))?;
                let ours = revision.life(survivor.id, survivor.state)?.state;
                if would_hide(ours, theirs) {
                    let reason = format!("{} is not {}", other.id, ours.word());
                    enter(revision, survivor.id, State::Open, &reason)?;
                    revision.life(survivor.id, ours)?.before_merge = Some(ours);
                }
            }
            Ok(Ok(()))
        })??;
        self.service.bug_named(&survivor.id.into())
    }

    /// Makes a new bug of some crashes of one bug, or gives a merged bug its crashes back.
    ///
    /// With `alike`, the new bug also takes every crash, now or later, that has the cause and the
    /// top of stack of one that is named.
    pub fn split(&self, ids: &[IdPrefix], alike: bool) -> Result<Bug, Error> {
        let (mut crashes, mut bugs) = (BTreeMap::new(), BTreeSet::new());
        for id in ids {
            match self.service.find(id)? {
                Found::Bug(bug) if ids.len() == 1 => return self.unmerge(&bug, id),
                Found::Bug(_) => return Err(LifeError::MixedSplit.into()),
                Found::Input(_) => return Err(LifeError::NoBug(id.clone()).into()),
                Found::Crash(found, bug) => {
                    crashes.insert(found.crash.id, found.crash);
                    bugs.insert(bug);
                }
            }
        }
        let (Some(bug), 1) = (bugs.first(), bugs.len()) else {
            return Err(LifeError::MixedSplit.into());
        };
        let old = self.service.bug_named(&(*bug).into())?;
        let new = self.split_off(&old, &Vec::from_iter(crashes.into_values()), alike)?;
        self.service.bug_named(&new.into())
    }

    fn unmerge(&self, holder: &Bug, id: &IdPrefix) -> Result<Bug, Error> {
        let merged = holder.merged.iter().find(|merged| id.matches(merged));
        let merged = *merged.ok_or_else(|| LifeError::NotMerged(id.clone()))?;
        let lives = self.service.store.lives(holder.target())?;
        // It may have gone into a bug that was then merged itself. A circle of merges has no end.
        let into = |bug: &BugId| lives.get(bug)?.merged_into;
        let holders = Vec::from_iter(successors(into(&merged), into).take(lives.len()));
        self.service.store.revise(holder.target(), |revision| {
            revision.life(merged, State::Open)?.merged_into = None;
            revision.record(holder.id, Change::SplitOff(merged))?;
            revision.record(merged, Change::SplitFrom(holder.id))?;
            (holders.iter()).try_for_each(|bug| restore_state(revision, *bug, &lives))
        })?;
        self.service.bug_named(&merged.into())
    }

    fn split_off(&self, old: &Bug, crashes: &[Crash], alike: bool) -> Result<BugId, Error> {
        let target = old.target();
        let groups = self.service.store.groups(target)?;
        let grouping = Grouping::load(&self.service.store, target, &groups)?;
        // The length of the history tells this split from an earlier one of the same crashes.
        let seed = [old.id.to_string(), old.history.len().to_string()];
        let names = crashes.iter().map(|crash| crash.id.to_string());
        let new = BugId::from(Digest::of_parts(seed.into_iter().chain(names)));

        let (mut moves, mut likenesses) = (Vec::new(), BTreeSet::new());
        for crash in crashes {
            let mut moved = crash.clone();
            let Standing::Grouped { group, .. } = &mut moved.standing else {
                continue;
            };
            let Some(Group { traits, .. }) = groups.iter().find(|other| other.id == *group) else {
                continue;
            };
            let earlier = self.service.store.pin(target, crash.id)?;
            let cause = earlier.map_or(traits.cause, |pin| pin.cause);
            if alike {
                likenesses.insert((cause, traits.signature.clone()));
            }
            let new_group = Group::new(Traits {
                cause: new,
                past: None,
                ..traits.clone()
            });
            let old_group = std::mem::replace(group, new_group.id);
            moves.push((moved, new_group, Pin { bug: new, cause }, old_group));
        }
        let keeps_some = |group: &Group| {
            let traits = &group.traits;
            let taken = moves.iter().filter(|(.., from)| *from == group.id).count();
            grouping.bug_of(group) == old.id
                && group.count > taken as u64
                && !likenesses.contains(&(traits.cause, traits.signature.clone()))
        };
        if !groups.iter().any(keeps_some) {
            return Err(LifeError::WholeBug(old.id).into());
        }

        let earlier_splits: Vec<_> = grouping.takers_of(&likenesses).collect();
        self.service.store.revise(target, |revision| {
            for earlier in &earlier_splits {
                let life = revision.life(*earlier, State::Open)?;
                life.likenesses.retain(|it| !likenesses.contains(it));
            }
            let staying = &mut life_of(revision, old)?.witnesses;
            staying.retain(|witness| crashes.iter().all(|crash| crash.id != witness.id));
            let life = revision.life(new, State::Open)?;
            life.split_from = Some(old.id);
            life.likenesses = likenesses.iter().cloned().collect();
            life.witnesses = witnesses(crashes);
            for (moved, group, pin, _) in &moves {
                revision.pin(moved, group, *pin)?;
            }
            revision.record(old.id, Change::SplitOff(new))?;
            revision.record(new, Change::SplitFrom(old.id))
        })?;
        Ok(new)
    }
}

/// Whether a bug in the state `ours` would take one in `theirs` out of sight, or call it fixed.
fn would_hide(ours: State, theirs: State) -> bool {
    match ours {
        State::Fixed => theirs != State::Fixed,
        State::Ignored => theirs.is_active(),
        State::Open | State::Regressed => false,
    }
}

/// Takes back the reopening of a bug, unless one that is still merged into it calls for that too.
fn restore_state(
    revision: &mut Revision<'_, '_>,
    bug: BugId,
    lives: &BTreeMap<BugId, Life>,
) -> Result<(), StoreError> {
    let Some(before) = revision.life(bug, State::Open)?.before_merge else {
        return Ok(());
    };
    for (id, _) in lives.iter().filter(|(_, it)| it.merged_into == Some(bug)) {
        let other = revision.life(*id, State::Open)?;
        if other.merged_into == Some(bug) && would_hide(before, other.state) {
            return Ok(());
        }
    }
    enter(
        revision,
        bug,
        before,
        "the merge that reopened it was undone",
    )
}
