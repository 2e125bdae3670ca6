//! When each group's crashes came, kept in the group's record so that no question reads them all.

use crate::kv::Scan;
use crate::transaction::Transaction;
use crate::{Crash, Digest, Error, Group, Store, TargetName, Traits, key};
use serde::{Deserialize, Serialize};

/// Beyond this many times, neighbours are run together.
const MOST_TIMES: usize = 32;

/// How many crashes came at each time, in seconds since 1970, oldest first.
///
/// The total, the first time and the last are exact. In a large group, a crash between them may be
/// counted at an earlier crash's time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dates(Vec<(u64, u64)>);

impl Dates {
    /// Each time, and its number of crashes.
    pub fn counts(&self) -> &[(u64, u64)] {
        &self.0
    }

    /// When the first crash came.
    pub fn first(&self) -> Option<u64> {
        self.0.first().map(|(time, _)| *time)
    }

    /// When the last one came.
    pub fn last(&self) -> Option<u64> {
        self.0.last().map(|(time, _)| *time)
    }

    fn total(&self) -> u64 {
        self.0.iter().map(|(_, count)| count).sum()
    }

    fn add(&mut self, time: u64) {
        let counts = &mut self.0;
        match counts.binary_search_by_key(&time, |(time, _)| *time) {
            Ok(index) => counts[index].1 += 1,
            Err(index) => counts.insert(index, (time, 1)),
        }
        // The area by which a chart of the running total would go wrong.
        let error = |&index: &usize| {
            let (time, count) = counts[index];
            (time - counts[index - 1].0).saturating_mul(count)
        };
        if counts.len() > MOST_TIMES
            && let Some(index) = (1..counts.len() - 1).min_by_key(error)
        {
            counts[index - 1].1 += counts.remove(index).1;
        }
    }

    fn remove(&mut self, time: u64) {
        let after = self.0.partition_point(|(start, _)| *start <= time);
        let index = after.saturating_sub(1);
        match self.0.get_mut(index) {
            Some((_, count @ 2..)) => *count -= 1,
            Some(_) => drop(self.0.remove(index)),
            None => {}
        }
    }

    /// Makes up for the crashes that came or went while the others were being read.
    fn fitted(mut self, total: u64) -> Self {
        let (last, counted) = (self.last().unwrap_or_default(), self.total());
        (counted..total).for_each(|_| self.add(last));
        (total..counted).for_each(|_| self.remove(last));
        self
    }
}

/// A [`Group`] as it is stored. Earlier releases leave out the dates whenever they write one.
#[derive(Serialize, Deserialize)]
struct Record {
    id: Digest,
    traits: Traits,
    count: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    dates: Option<Dates>,
}

impl Transaction<'_> {
    pub(crate) fn join_group(&mut self, crash: &Crash, group: &Group) -> Result<(), Error> {
        let key = key::group(&crash.target, group.id);
        let mut record = self.get(&key)?.unwrap_or_else(|| Record {
            id: group.id,
            traits: group.traits.clone(),
            count: 0,
            dates: Some(Dates::default()),
        });
        record.count += 1;
        if let Some(dates) = &mut record.dates {
            dates.add(crash.received);
        }
        self.put(key, &record);
        Ok(())
    }

    pub(crate) fn leave_group(&mut self, crash: &Crash, group: Digest) -> Result<(), Error> {
        let key = key::group(&crash.target, group);
        match self.get::<Record>(&key)? {
            Some(mut record) if record.count > 1 => {
                record.count -= 1;
                if let Some(dates) = &mut record.dates {
                    dates.remove(crash.received);
                }
                self.put(key, &record);
            }
            _ => self.remove(key),
        }
        Ok(())
    }
}

impl Store {
    /// Every group of a target, with its dates. Those that an earlier release left without any get
    /// them now, from their crashes.
    pub fn dated_groups(&self, target: &TargetName) -> Result<Vec<(Group, Dates)>, Error> {
        let records: Vec<Record> = self.scan(&key::groups(target), None, usize::MAX)?;
        let (mut groups, mut mended) = (Vec::new(), Vec::new());
        for record in records {
            let Record {
                id, traits, count, ..
            } = record;
            let dates = match record.dates {
                Some(dates) => dates,
                None => {
                    let dates = self.read_dates(target, id)?;
                    mended.push((key::group(target, id), dates.clone()));
                    dates
                }
            };
            groups.push((Group { id, traits, count }, dates));
        }
        for page in mended.chunks(Scan::MAX_LIMIT) {
            self.keep_dates(page)?;
        }
        Ok(groups)
    }

    fn read_dates(&self, target: &TargetName, group: Digest) -> Result<Dates, Error> {
        let (mut dates, mut after) = (Dates::default(), None);
        loop {
            let mut page = self.members(target, group, after.as_ref(), Scan::MAX_LIMIT)?;
            page.iter().for_each(|crash| dates.add(crash.received));
            if page.len() < Scan::MAX_LIMIT {
                return Ok(dates);
            }
            after = page.pop();
        }
    }

    fn keep_dates(&self, groups: &[(String, Dates)]) -> Result<(), Error> {
        self.transact(|transaction| {
            for (key, dates) in groups {
                let record = transaction.get::<Record>(key)?;
                if let Some(mut record) = record.filter(|record| record.dates.is_none()) {
                    record.dates = Some(dates.clone().fitted(record.count));
                    transaction.put(key.clone(), &record);
                }
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dates(times: impl IntoIterator<Item = u64>) -> Dates {
        let mut dates = Dates::default();
        times.into_iter().for_each(|time| dates.add(time));
        dates
    }

    #[test]
    fn many_times_keep_their_total_their_ends_and_their_shape() {
        const DAY: u64 = 86_400;
        let shuffled = (0..5000).map(|number| number * 7919 % 5000);
        let dates = dates(shuffled.map(|number| number + number / 4000 * DAY));
        assert_eq!(dates.counts().len(), MOST_TIMES);
        assert_eq!(dates.total(), 5000);
        assert_eq!((dates.first(), dates.last()), (Some(0), Some(DAY + 4999)));
        let early = dates.counts().iter().filter(|(time, _)| *time < DAY);
        assert_eq!(early.map(|(_, count)| count).sum::<u64>(), 4000);
    }

    #[test]
    fn a_crash_that_leaves_takes_its_time_with_it() {
        let mut dates = dates([30, 10, 10, 20]);
        dates.remove(30);
        dates.remove(10);
        assert_eq!(dates.counts(), [(10, 1), (20, 1)]);
        assert_eq!(dates.clone().fitted(4).counts(), [(10, 1), (20, 3)]);
        assert_eq!(dates.fitted(1).counts(), [(10, 1)]);
    }
}
