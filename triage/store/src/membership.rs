//! Keeps each group's count and dates in step with the crashes that join and leave it.

use crate::dates::{DatedGroup, Dates};
use crate::transaction::Transaction;
use crate::{Crash, Digest, Error, Group, Store, TargetName, key};

impl Transaction<'_> {
    pub(crate) fn join_group(&mut self, crash: &Crash, group: &Group) -> Result<(), Error> {
        let key = key::group(&crash.target, group.id);
        let mut record = self.get(&key)?.unwrap_or_else(|| DatedGroup {
            group: Group {
                count: 0,
                ..group.clone()
            },
            dates: Dates::default(),
        });
        record.group.count += 1;
        record.dates.add(crash.received);
        self.put(key, &record);
        Ok(())
    }

    pub(crate) fn leave_group(&mut self, crash: &Crash, group: Digest) -> Result<(), Error> {
        let key = key::group(&crash.target, group);
        match self.get::<DatedGroup>(&key)? {
            Some(mut record) if record.group.count > 1 => {
                record.group.count -= 1;
                record.dates.remove(crash.received);
                self.put(key, &record);
            }
            _ => self.remove(key),
        }
        Ok(())
    }
}

impl Store {
    /// Every group of a target, with its dates.
    pub fn dated_groups(&self, target: &TargetName) -> Result<Vec<(Group, Dates)>, Error> {
        let records: Vec<DatedGroup> = self.scan(&key::groups(target), None, usize::MAX)?;
        Ok(records.into_iter().map(|it| (it.group, it.dates)).collect())
    }
}
