//! What people decided about bugs. A bug that nobody has touched has no record here, and is open.

use crate::transaction::Transaction;
use crate::{BugId, Crash, CrashId, Digest, Error, Store, TargetName, key};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// Where a bug stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// It awaits a fix.
    #[default]
    Open,
    /// It no longer crashes, or someone said so.
    Fixed,
    /// It was fixed, and has crashed again.
    Regressed,
    /// Nobody means to fix it.
    Ignored,
}

impl State {
    /// Every state.
    pub const ALL: [Self; 4] = [Self::Open, Self::Fixed, Self::Regressed, Self::Ignored];

    /// The state as JSON spells it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Fixed => "fixed",
            Self::Regressed => "regressed",
            Self::Ignored => "ignored",
        }
    }

    /// Whether the bug awaits a fix.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Open | Self::Regressed)
    }
}

/// One bug's state, and how its crashes differ from those that triage would give it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Life {
    /// Where it stands.
    pub state: State,
    /// Identifies the registered build that a fixed bug is still expected to crash.
    pub awaits_update: Option<Digest>,
    /// The bug that has its crashes now.
    pub merged_into: Option<BugId>,
    /// The state that a merge took it out of, unless its state has been set since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before_merge: Option<State>,
    /// The bug that it was split from. Its crashes are then only those with a [`Pin`] or a likeness.
    pub split_from: Option<BugId>,
    /// It takes the crashes with any of these causes and tops of stack.
    pub likenesses: Vec<(BugId, String)>,
    /// The causes that its crashes last had, by which it is known should they all leave.
    pub causes: Vec<BugId>,
    /// A few of its crashes as they last were, which stand for it should all the others leave.
    pub witnesses: Vec<Crash>,
}

/// Keeps one crash in the bug that it was split into.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    /// That bug.
    pub bug: BugId,
    /// The cause that triage had given the crash.
    pub cause: BugId,
}

/// One entry of a bug's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// When, in seconds since 1970.
    pub time: u64,
    /// What happened.
    pub change: Change,
}

/// Something that happened to a bug.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    /// It entered a state, for this reason.
    Became(State, String),
    /// Someone wrote this.
    Note(String),
    /// It took in the crashes of this bug.
    Absorbed(BugId),
    /// Some of its crashes became this bug.
    SplitOff(BugId),
    /// It was made from crashes of this bug.
    SplitFrom(BugId),
}

/// Changes to the lives of a target's bugs, which take effect together.
pub struct Revision<'a, 'b> {
    transaction: &'a mut Transaction<'b>,
    target: &'a TargetName,
    time: u64,
    lives: BTreeMap<BugId, Life>,
}

impl Revision<'_, '_> {
    /// A bug's life, to change. One that has no record yet starts in `state`.
    pub fn life(&mut self, bug: BugId, state: State) -> Result<&mut Life, Error> {
        Ok(match self.lives.entry(bug) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let stored = self.transaction.get(&key::life(self.target, bug))?;
                entry.insert(stored.unwrap_or(Life {
                    state,
                    ..Life::default()
                }))
            }
        })
    }

    /// Adds to a bug's history.
    pub fn record(&mut self, bug: BugId, change: Change) -> Result<(), Error> {
        let key = key::history(self.target, bug);
        let mut history: Vec<Event> = self.transaction.get(&key)?.unwrap_or_default();
        let time = self.time;
        let event = Event { time, change };
        // A transaction can run again on its own writes.
        if history.last() != Some(&event) {
            history.push(event);
        }
        self.transaction.put(key, &history);
        Ok(())
    }

    /// Keeps a crash in a bug. `moved` is the crash as it then stands, in `group`.
    pub fn pin(&mut self, moved: &Crash, group: &crate::Group, pin: Pin) -> Result<(), Error> {
        self.transaction.put(key::pin(self.target, moved.id), &pin);
        self.transaction.refile(moved, Some(group))
    }
}

impl Store {
    /// The lives of a target's bugs. Their number is that of bugs, not of crashes.
    pub fn lives(&self, target: &TargetName) -> Result<BTreeMap<BugId, Life>, Error> {
        let prefix = key::lives(target);
        let entries = self.scan_entries(&prefix, None, usize::MAX)?.into_iter();
        Ok(entries
            .filter_map(|(key, life)| Some((key.strip_prefix(&prefix)?.parse().ok()?, life)))
            .collect())
    }

    /// A bug's history, oldest first.
    pub fn history(&self, target: &TargetName, bug: BugId) -> Result<Vec<Event>, Error> {
        Ok(self.get(&key::history(target, bug))?.unwrap_or_default())
    }

    /// The bug that a crash was put in by hand, if it was.
    pub fn pin(&self, target: &TargetName, crash: CrashId) -> Result<Option<Pin>, Error> {
        self.get(&key::pin(target, crash))
    }

    /// Changes lives in one step. `body` runs again if another process has changed them meanwhile.
    pub fn revise<T>(
        &self,
        target: &TargetName,
        mut body: impl FnMut(&mut Revision<'_, '_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let time = crate::now();
        self.transact(|transaction| {
            transaction.require(target)?;
            let mut revision = Revision {
                transaction,
                target,
                time,
                lives: BTreeMap::new(),
            };
            let result = body(&mut revision)?;
            for (bug, life) in revision.lives {
                transaction.put(key::life(target, bug), &life);
            }
            Ok(result)
        })
    }
}
