//! When each group's crashes came, kept in the group's record so that no question reads them all.

use crate::records::{Records, decode, to_text};
use crate::{Crash, Group, Standing, key};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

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

    pub(crate) fn add(&mut self, time: u64) {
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

    pub(crate) fn remove(&mut self, time: u64) {
        let after = self.0.partition_point(|(start, _)| *start <= time);
        let index = after.saturating_sub(1);
        match self.0.get_mut(index) {
            Some((_, count @ 2..)) => *count -= 1,
            Some(_) => drop(self.0.remove(index)),
            None => {}
        }
    }
}

/// A [`Group`] as it is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct DatedGroup {
    #[serde(flatten)]
    pub group: Group,
    /// Format 1 may lack them, until [`complete`] has migrated its records.
    #[serde(default)]
    pub dates: Dates,
}

/// Works out the dates of each group whose record does not have one for every crash.
pub(crate) fn complete(records: &mut Records) {
    let mut lacking = BTreeMap::new();
    let of_kind = |kind| {
        let is_it = move |key: &str| key::owner_and_kind(key).is_some_and(|it| it.1 == kind);
        records.iter().filter(move |(key, _)| is_it(key))
    };
    // What cannot be read is for `check` to report.
    for (key, text) in of_kind(key::GROUP) {
        if let Ok(DatedGroup { group, dates }) = decode(key, text.as_bytes())
            && dates.total() != group.count
        {
            let dates = Dates::default();
            lacking.insert(key.clone(), DatedGroup { group, dates });
        }
    }
    if lacking.is_empty() {
        return;
    }
    for (key, text) in of_kind(key::MEMBER) {
        if let Ok(crash) = decode::<Crash>(key, text.as_bytes())
            && let Standing::Grouped { group, .. } = crash.standing
            && let Some(record) = lacking.get_mut(&key::group(&crash.target, group))
        {
            record.dates.add(crash.received);
        }
    }
    records.extend(lacking.into_iter().map(|(key, it)| (key, to_text(&it))));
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
    }
}
