//! A bug's life: its state, its notes, and what people regroup by hand. See `docs/bugs.md`.

mod escalation;
mod regroup;

use crate::grouping::Grouping;
use crate::{Bug, Error, Found, Lives, Service};
use rootward_store::{
    BugId, Change, Crash, Digest, Group, IdPrefix, Life, Revision, State, Store, Target, TargetName,
};
use std::collections::BTreeSet;

const MAX_NOTE_BYTES: usize = 10_000;
const MAX_NOTES: usize = 500;
const WITNESSES: usize = 3;

/// Why a bug cannot be changed as was asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum LifeError {
    #[error("{0} has not crashed, so it is in no bug")]
    NoBug(IdPrefix),
    #[error("a note takes some text, up to {MAX_NOTE_BYTES} bytes")]
    NoteSize,
    #[error("{0} has {MAX_NOTES} notes, which is the limit")]
    TooManyNotes(BugId),
    #[error("{0} and {1} belong to different targets")]
    OtherTarget(BugId, BugId),
    #[error("{0} is already part of {1}")]
    AlreadyMerged(IdPrefix, BugId),
    #[error("another process has just merged {0}; look at the bugs again")]
    JustMerged(BugId),
    #[error("{0} was not merged into another bug; name the crashes to split off")]
    NotMerged(IdPrefix),
    #[error("name either crashes of one bug, or one bug that was merged into another")]
    MixedSplit,
    #[error("that would take every crash of {0}, and leave nothing to split from")]
    WholeBug(BugId),
    #[error("{0} has no crashes left")]
    NoCrashes(BugId),
    #[error("{0} did not crash with the same cause again, so it cannot be minimized")]
    NotRepeatable(crate::CrashId),
}

impl Lives<'_> {
    /// Puts a bug in a state, with a note if there is one.
    pub fn mark(&self, id: &IdPrefix, state: State, note: Option<&str>) -> Result<Bug, Error> {
        let bug = self.service.bug_named(id)?;
        let target = self.service.target(bug.target())?;
        let note = note.map(|text| checked_note(&bug, text)).transpose()?;
        self.service.store.revise(&target.name, |revision| {
            let life = life_of(revision, &bug)?;
            life.awaits_update = registration(&target).filter(|_| state == State::Fixed);
            life.before_merge = None;
            enter(revision, bug.id, state, "marked by hand")?;
            let mut note = note.iter().cloned();
            note.try_for_each(|note| revision.record(bug.id, note))
        })?;
        self.service.bug_named(&bug.id.into())
    }

    /// Adds a note to a bug.
    pub fn add_note(&self, id: &IdPrefix, text: &str) -> Result<Bug, Error> {
        let bug = self.service.bug_named(id)?;
        let note = checked_note(&bug, text)?;
        self.service.store.revise(bug.target(), |revision| {
            life_of(revision, &bug)?;
            revision.record(bug.id, note.clone())
        })?;
        self.service.bug_named(&bug.id.into())
    }
}

impl Service {
    /// The bug with this id, or the bug of the crash with this id.
    pub fn bug_named(&self, id: &IdPrefix) -> Result<Bug, Error> {
        match self.find(id)? {
            Found::Bug(bug) => Ok(bug),
            Found::Crash(_, bug) => self.bug_named(&bug.into()),
            Found::Input(_) => Err(LifeError::NoBug(id.clone()).into()),
        }
    }
}

fn checked_note(bug: &Bug, text: &str) -> Result<Change, LifeError> {
    let history = bug.history.iter();
    let notes = history.filter(|event| matches!(event.change, Change::Note(_)));
    if text.trim().is_empty() || text.len() > MAX_NOTE_BYTES {
        Err(LifeError::NoteSize)
    } else if notes.count() >= MAX_NOTES {
        Err(LifeError::TooManyNotes(bug.id))
    } else {
        Ok(Change::Note(text.trim().to_owned()))
    }
}

/// A bug's life to change, with its witnesses brought up to date.
pub(crate) fn life_of<'a>(
    revision: &'a mut Revision<'_, '_>,
    bug: &Bug,
) -> Result<&'a mut Life, crate::StoreError> {
    let life = revision.life(bug.id, bug.state)?;
    if !bug.crashes.is_empty() {
        life.witnesses = witnesses(&bug.crashes);
    }
    Ok(life)
}

fn witnesses(crashes: &[Crash]) -> Vec<Crash> {
    crashes.iter().take(WITNESSES).cloned().collect()
}

/// Changes a bug's state, and says so in its history.
pub(crate) fn enter(
    revision: &mut Revision<'_, '_>,
    bug: BugId,
    state: State,
    reason: &str,
) -> Result<(), crate::StoreError> {
    let life = revision.life(bug, State::Open)?;
    if std::mem::replace(&mut life.state, state) == state {
        return Ok(());
    }
    life.before_merge = None;
    revision.record(bug, Change::Became(state, reason.to_owned()))
}

/// Identifies the build of a declared target, and when it was registered. Any other target has
/// whichever build was last triaged.
pub(crate) fn registration(target: &Target) -> Option<Digest> {
    let build = target.setup.build.id();
    let parts = [build.as_ref(), &target.updated.to_le_bytes()];
    target.declared.then(|| Digest::of_parts(parts))
}

/// Reopens the fixed or ignored bug, if any, that would hide a crash which is about to join `group`.
/// `setup` names what ran.
pub(crate) fn notice_crash(
    store: &Store,
    crash: &Crash,
    group: &Group,
    setup: Digest,
) -> Result<(), Error> {
    let lives = store.lives(&crash.target)?;
    escalation::notice(store, &lives, crash, group)?;
    let is_fixed = |life: &Life| life.before_merge.unwrap_or(life.state) == State::Fixed;
    if !lives.values().any(is_fixed) {
        return Ok(());
    }
    let groups = store.groups(&crash.target)?;
    let grouping = Grouping::new(lives, groups.iter().chain([group]));
    // A bug that is fixed but for a merge regresses too, so that undoing the merge does not hide that.
    let own = grouping.unmerged(group);
    for bug in BTreeSet::from([grouping.bug_of(group), own]) {
        let Some(life) = grouping.governing_life(bug) else {
            continue;
        };
        let is_hit = life.state == State::Fixed || (bug == own && is_fixed(life));
        if is_hit && !is_unfixed_build(store, &crash.target, life, setup)? {
            store.revise(&crash.target, |revision| regress(revision, bug, crash))?;
        }
    }
    Ok(())
}

fn regress(
    revision: &mut Revision<'_, '_>,
    bug: BugId,
    crash: &Crash,
) -> Result<(), crate::StoreError> {
    let life = revision.life(bug, State::Fixed)?;
    if life.witnesses.is_empty() {
        life.witnesses.push(crash.clone());
    }
    if life.before_merge.unwrap_or(life.state) != State::Fixed {
        return Ok(());
    }
    let reason = format!("{} crashed in triage", crash.id);
    enter(revision, bug, State::Regressed, &reason)
}

/// A fuzzer goes on crashing the registered build until the fix is registered in its place.
fn is_unfixed_build(
    store: &Store,
    target: &TargetName,
    life: &Life,
    setup: Digest,
) -> Result<bool, Error> {
    let Some((target, awaited)) = store.target(target)?.zip(life.awaits_update) else {
        return Ok(false);
    };
    Ok(registration(&target) == Some(awaited)
        && store.setup(setup)?.build.id() == target.setup.build.id())
}
