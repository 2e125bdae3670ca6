//! Finds the ranges that hold an address, where ranges may nest or overlap.

use std::ops::Range;

pub(crate) struct RangeMap<T> {
    entries: Vec<(Range<u64>, T)>,
    /// The furthest end among the entries up to each index, which tells a backward search when to stop.
    reach: Vec<u64>,
}

impl<T> FromIterator<(Range<u64>, T)> for RangeMap<T> {
    fn from_iter<I: IntoIterator<Item = (Range<u64>, T)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries
            .into_iter()
            .filter(|(range, _)| !range.is_empty())
            .collect();
        entries.sort_by_key(|(range, _)| range.start);
        let mut furthest = 0;
        let reach = entries
            .iter()
            .map(|(range, _)| {
                furthest = range.end.max(furthest);
                furthest
            })
            .collect();
        Self { entries, reach }
    }
}

impl<T> RangeMap<T> {
    /// The entries that hold `address`, the one that starts last first.
    pub fn holding(&self, address: u64) -> impl Iterator<Item = &(Range<u64>, T)> {
        let started = self
            .entries
            .partition_point(|(range, _)| range.start <= address);
        (0..started)
            .rev()
            .take_while(move |&index| self.reach[index] > address)
            .map(|index| &self.entries[index])
            .filter(move |(range, _)| range.end > address)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Range<u64>, T)> {
        self.entries.iter()
    }

    pub fn get(&self, address: u64) -> Option<&(Range<u64>, T)> {
        self.holding(address).next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_an_outer_range_behind_ones_that_ended() {
        let map: RangeMap<char> = [(20..30, 'b'), (0..100, 'a'), (40..50, 'c'), (45..45, 'd')]
            .into_iter()
            .collect();
        let at = |address| {
            map.holding(address)
                .map(|entry| entry.1)
                .collect::<String>()
        };
        assert_eq!([at(45), at(50), at(20), at(100)], ["ca", "a", "ba", ""]);
    }
}
