//! Every input's name, size and date, in memory, so that a search or a sort need not read them all.
//!
//! The store counts the inputs in each pile. Only a pile whose count differs from the one here is
//! read again. An input that turns up in it is taken from the pile that it was in, whose count then
//! differs in turn if another input has taken its place.

use crate::problem::Problem;
use parking_lot::Mutex;
use rootward_service::{
    CrashId, CrashLabel, CrashList, Digest, Service, Sketch, Standing, TargetName,
};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// One of the lists in which the store keeps inputs. Each is in exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pile {
    Pending,
    Unreproduced,
    Group(Digest),
}

impl Pile {
    pub fn of(standing: &Standing) -> Self {
        match standing {
            Standing::Pending => Self::Pending,
            Standing::Unreproduced { .. } => Self::Unreproduced,
            Standing::Grouped { group, .. } => Self::Group(*group),
        }
    }

    fn list(self) -> CrashList {
        match self {
            Self::Pending => CrashList::Pending,
            Self::Unreproduced => CrashList::Unreproduced,
            Self::Group(id) => CrashList::Groups(vec![id]),
        }
    }
}

pub type Counts = HashMap<Pile, u64>;

/// How many inputs the store has in each pile. `bugs` are all of the target's.
pub fn counts(service: &Service, target: &TargetName, bugs: &[Sketch]) -> Result<Counts, Problem> {
    let (unreproduced, pending) = service.ungrouped_counts(target)?;
    let groups = bugs.iter().flat_map(|bug| &bug.groups);
    let groups = groups.map(|(group, _)| (Pile::Group(group.id), group.count));
    let others = [(Pile::Pending, pending), (Pile::Unreproduced, unreproduced)];
    Ok(groups.chain(others).collect())
}

pub struct Entry {
    pub pile: Pile,
    /// In lower case.
    pub name: Box<str>,
    pub size: u64,
    pub received: u64,
}

/// One target's inputs.
#[derive(Default)]
pub struct Index {
    pub entries: HashMap<CrashId, Entry>,
    counts: Counts,
}

impl Index {
    fn count(&self, pile: Pile) -> u64 {
        self.counts.get(&pile).copied().unwrap_or(0)
    }

    /// Reads each pile once at most, so it ends however fast the store changes.
    fn catch_up<E>(
        &mut self,
        stored: &Counts,
        mut read: impl FnMut(Pile, &mut dyn FnMut(CrashLabel)) -> Result<(), E>,
    ) -> Result<(), E> {
        let total = stored.values().sum::<u64>() as usize;
        self.entries
            .reserve(total.saturating_sub(self.entries.len()));
        let mut unread: HashSet<Pile> = stored.keys().chain(self.counts.keys()).copied().collect();
        let stored = |pile: &Pile| stored.get(pile).copied().unwrap_or(0);
        loop {
            // Piles that have grown go first: they mostly account for what the others have lost.
            let grown = unread.iter().filter(|it| self.count(**it) < stored(it));
            let mut due = Vec::from_iter(grown.copied());
            if due.is_empty() {
                due.extend(unread.iter().filter(|it| self.count(**it) > stored(it)));
            }
            if due.is_empty() {
                self.counts.retain(|_, count| *count > 0);
                return Ok(());
            }
            for pile in due {
                unread.remove(&pile);
                let mut ids = Vec::new();
                read(pile, &mut |label| {
                    ids.push(label.id);
                    self.put(pile, label);
                })?;
                self.keep_only(pile, ids);
            }
        }
    }

    fn put(&mut self, pile: Pile, label: CrashLabel) {
        if let Some(entry) = self.entries.get_mut(&label.id) {
            let from = std::mem::replace(&mut entry.pile, pile);
            self.counts.entry(from).and_modify(|count| *count -= 1);
        } else {
            let entry = Entry {
                pile,
                name: label.name.to_string().to_lowercase().into(),
                size: label.size,
                received: label.received,
            };
            self.entries.insert(label.id, entry);
        }
        *self.counts.entry(pile).or_default() += 1;
    }

    /// `ids` have all been put in the pile.
    fn keep_only(&mut self, pile: Pile, ids: Vec<CrashId>) {
        if self.count(pile) > ids.len() as u64 {
            self.counts.insert(pile, ids.len() as u64);
            let ids: HashSet<_> = ids.into_iter().collect();
            (self.entries).retain(|id, entry| entry.pile != pile || ids.contains(id));
        }
    }
}

#[derive(Default)]
pub struct Indexes(Mutex<HashMap<TargetName, Arc<Mutex<Index>>>>);

impl Indexes {
    /// Brings a target's index up to `counts`, and lets `look` at it.
    pub fn with<T>(
        &self,
        service: &Service,
        target: &TargetName,
        counts: &Counts,
        look: impl FnOnce(&Index) -> T,
    ) -> Result<T, Problem> {
        let index = Arc::clone(self.0.lock().entry(target.clone()).or_default());
        let mut index = index.lock();
        index.catch_up(counts, |pile, take| {
            service.each_label(target, &pile.list(), take)
        })?;
        Ok(look(&index))
    }

    /// For a change that left every count as it was, such as two inputs that swapped piles.
    pub fn forget(&self, target: &TargetName) {
        self.0.lock().remove(target);
    }

    /// Reads every target's, so that the first list need not.
    pub fn warm_up(&self, service: &Service) -> Result<(), Problem> {
        for target in service.target_names()? {
            let counts = counts(service, &target, &service.survey(&target)?)?;
            self.with(service, &target, &counts, |_| ())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Pile::{Pending, Unreproduced};
    use super::*;

    /// Catches up with a store whose inputs are letters. Returns the piles that it read.
    fn follow(index: &mut Index, store: &[(Pile, &str)]) -> Vec<Pile> {
        let store: HashMap<_, _> = store.iter().copied().collect();
        let label = |letter: char| CrashLabel {
            id: Digest::of(&[letter as u8]).into(),
            name: letter.to_string().into(),
            size: 1,
            received: 0,
        };
        let counts = store.iter().map(|(pile, all)| (*pile, all.len() as u64));
        let mut read = Vec::new();
        let caught_up = index.catch_up(&counts.collect(), |pile, take| {
            read.push(pile);
            store
                .get(&pile)
                .unwrap_or(&"")
                .chars()
                .map(label)
                .for_each(take);
            Ok::<_, ()>(())
        });
        caught_up.unwrap();
        assert_eq!(
            index.entries.len(),
            store.values().map(|it| it.len()).sum::<usize>()
        );
        for entry in index.entries.values() {
            assert!(store[&entry.pile].contains(&*entry.name), "{}", entry.name);
        }
        read
    }

    #[test]
    fn it_follows_the_store_and_reads_only_what_has_changed() {
        let (mut index, bug) = (Index::default(), Pile::Group(Digest::of(b"")));
        follow(&mut index, &[(Pending, "abc"), (Unreproduced, "x")]);
        // A queue that drains is not read again.
        let drained = [(Pending, "bc"), (Unreproduced, "x"), (bug, "a")];
        assert_eq!(follow(&mut index, &drained), [bug]);
        assert_eq!(follow(&mut index, &drained), []);
        // One leaves the queue as another joins it.
        let as_long = [(Pending, "cd"), (Unreproduced, "x"), (bug, "ab")];
        assert_eq!(follow(&mut index, &as_long), [bug, Pending]);
        assert_eq!(
            follow(&mut index, &[(Pending, "cd"), (Unreproduced, "x")]),
            [bug]
        );
    }
}
