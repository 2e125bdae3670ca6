//! The values that each instruction met, over many runs.

use crate::Reading;
use rootward_timeline::Mapping;
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::{Hash, Hasher};

/// A fuzzer's queue holds odd values that happen not to crash, so more than the extremes are kept.
const KEPT_EXTREMES: usize = 8;

/// An instruction of a build, wherever the build is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    file: u64,
    offset: u64,
}

/// The values of one reading.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spread {
    /// How many runs met it.
    pub runs: u32,
    /// In how many of them it was ever zero.
    pub zero_runs: u32,
    least: [i64; KEPT_EXTREMES],
    most: [i64; KEPT_EXTREMES],
}

/// What runs that passed have shown.
#[derive(Clone, Default)]
pub struct Profile {
    /// How many there were.
    pub runs: u32,
    pub(crate) spreads: FxHashMap<Reading, Spread>,
}

impl Site {
    /// The site of an address, in a process with these mappings.
    pub fn of(address: u64, mappings: &[Mapping]) -> Self {
        let after = mappings.partition_point(|it| it.range.end <= address);
        let Some(mapping) = mappings.get(after).filter(|it| it.range.contains(&address)) else {
            return Self {
                file: 0,
                offset: address,
            };
        };
        let mut hasher = FxHasher::default();
        mapping.path.file_name().hash(&mut hasher);
        Self {
            file: hasher.finish(),
            offset: address - mapping.range.start + mapping.file_offset,
        }
    }

    /// Its address in a process with these mappings.
    pub fn address(self, mappings: &[Mapping]) -> Option<u64> {
        let code = mappings.iter().filter(|it| it.executable);
        code.map(|it| (it.range.start - it.file_offset).wrapping_add(self.offset))
            .find(|&address| Self::of(address, mappings) == self)
    }
}

impl Spread {
    /// The least value of each of the runs that went lowest, the lowest first.
    pub fn least(&self) -> &[i64] {
        &self.least[..KEPT_EXTREMES.min(self.runs as usize)]
    }

    /// The greatest value of each of the runs that went highest, the highest first.
    pub fn most(&self) -> &[i64] {
        &self.most[..KEPT_EXTREMES.min(self.runs as usize)]
    }

    /// Takes in the runs of another.
    pub fn absorb(&mut self, other: &Self) {
        let runs = self.runs + other.runs;
        for (&least, &most) in other.least().iter().zip(other.most()) {
            self.add_run(least, most, false);
        }
        (self.runs, self.zero_runs) = (runs, self.zero_runs + other.zero_runs);
    }

    /// One run, with its least and greatest value.
    pub fn add_run(&mut self, least: i64, most: i64, was_zero: bool) {
        let kept = KEPT_EXTREMES.min(self.runs as usize);
        insert(&mut self.least, kept, least, |new, old| new < old);
        insert(&mut self.most, kept, most, |new, old| new > old);
        self.runs += 1;
        self.zero_runs += u32::from(was_zero);
    }
}

fn insert(extremes: &mut [i64], kept: usize, value: i64, is_further: impl Fn(i64, i64) -> bool) {
    let nearer = extremes[..kept]
        .iter()
        .rev()
        .take_while(|&&it| is_further(value, it));
    let place = kept - nearer.count();
    if place < KEPT_EXTREMES {
        extremes.copy_within(place..KEPT_EXTREMES - 1, place + 1);
        extremes[place] = value;
    }
}

impl Profile {
    /// None if no run met the reading.
    pub fn spread(&self, reading: Reading) -> Option<&Spread> {
        self.spreads.get(&reading)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_keeps_the_furthest_runs_in_any_order() {
        let of = |values: &mut dyn Iterator<Item = i64>| {
            let mut spread = Spread::default();
            values.for_each(|it| spread.add_run(it, it + 100, it == 0));
            spread
        };
        let rising = of(&mut (0..20));
        assert_eq!(rising, of(&mut (0..20).rev()));
        assert_eq!((rising.runs, rising.zero_runs), (20, 1));
        assert_eq!(rising.least(), [0, 1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(rising.most()[..2], [119, 118]);
    }
}
