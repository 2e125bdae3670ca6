//! The Mann-Whitney U test. It is exact, ties included: trials are few, and counts of bugs often tie.

use serde::Serialize;

/// How one sample ranks against another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankTest {
    /// The pairs in which the first sample's value is greater, with ties as halves.
    pub u: f64,
    /// The chance of a split at least this uneven, either way, if the samples did not differ.
    pub p: f64,
    /// Vargha and Delaney's effect size: `u` as a share of all pairs. No effect is 0.5.
    pub a12: f64,
}

impl RankTest {
    /// There is no test of an empty sample.
    pub(super) fn of(first: &[f64], second: &[f64]) -> Option<Self> {
        if first.is_empty() || second.is_empty() {
            return None;
        }
        let all = [first, second].concat();
        // Tied values share their mean rank, so twice a rank is a whole number.
        let twice_rank = |value: &f64| {
            let below = all.iter().filter(|other| *other < value).count();
            let up_to = all.iter().filter(|other| *other <= value).count();
            below + 1 + up_to
        };
        let ranks: Vec<_> = all.iter().map(twice_rank).collect();
        let size = first.len();
        let observed: usize = ranks[..size].iter().sum();
        let expected = size * (all.len() + 1);

        let ways = ways_to_each_sum(&ranks, size);
        let is_as_far =
            |(sum, _): &(usize, &f64)| sum.abs_diff(expected) >= observed.abs_diff(expected);
        let as_far: f64 = ways
            .iter()
            .enumerate()
            .filter(is_as_far)
            .map(|(_, n)| n)
            .sum();
        let u = (observed - size * (size + 1)) as f64 / 2.0;
        Some(Self {
            u,
            p: as_far / ways.iter().sum::<f64>(),
            a12: u / (size * second.len()) as f64,
        })
    }
}

/// In how many ways `size` of the ranks add up to each number.
fn ways_to_each_sum(ranks: &[usize], size: usize) -> Vec<f64> {
    let total: usize = ranks.iter().sum();
    let mut ways = vec![vec![0.0; total + 1]; size + 1];
    ways[0][0] = 1.0;
    for &rank in ranks {
        for taken in (1..=size).rev() {
            let (fewer, more) = ways.split_at_mut(taken);
            for (with, without) in more[0][rank..].iter_mut().zip(&fewer[taken - 1]) {
                *with += without;
            }
        }
    }
    ways.swap_remove(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_test(first: &[f64], second: &[f64], u: f64, p: f64) {
        let test = RankTest::of(first, second).unwrap();
        assert!(
            test.u == u && (test.p - p).abs() < 1e-9,
            "{test:?} is not {u}, {p}"
        );
    }

    #[test]
    fn it_agrees_with_the_tables() {
        let run = |from: u32, count: u32| Vec::from_iter((from..from + count).map(f64::from));
        // Samples that do not overlap are two of all the ways to split their values.
        assert_test(&run(6, 6), &run(0, 6), 36.0, 2.0 / 924.0);
        assert_test(&run(0, 3), &run(3, 3), 0.0, 2.0 / 20.0);
        // For six against six, 5 is the greatest U that is significant at 5%.
        let five = [0.0, 1.0, 2.0, 3.0, 4.0, 10.5];
        assert_test(&five, &run(6, 6), 5.0, 38.0 / 924.0);
        let six = [0.0, 1.0, 2.0, 3.0, 4.0, 11.5];
        assert_test(&six, &run(6, 6), 6.0, 60.0 / 924.0);
    }

    #[test]
    fn equal_samples_show_nothing() {
        assert_test(&[3.0; 6], &[3.0; 6], 18.0, 1.0);
        assert_eq!(RankTest::of(&[], &[1.0]), None);
    }

    #[test]
    fn with_ties_it_agrees_with_trying_every_split() {
        let all = [
            2.0,
            3.0,
            3.0,
            f64::INFINITY,
            1.0,
            2.0,
            2.0,
            3.0,
            1.0,
            f64::INFINITY,
        ];
        let split = |mask: u32| {
            let side = |bit| {
                (0..all.len())
                    .filter(move |i| mask >> i & 1 == bit)
                    .map(|i| all[i])
            };
            (Vec::from_iter(side(1)), Vec::from_iter(side(0)))
        };
        let u = |mask| -> f64 {
            let (first, second) = split(mask);
            let score = |a: f64, b: f64| f64::from(u8::from(a > b) + u8::from(a >= b)) / 2.0;
            first
                .iter()
                .flat_map(|&a| second.iter().map(move |&b| score(a, b)))
                .sum()
        };
        let masks: Vec<u32> = (0..1 << all.len())
            .filter(|m: &u32| m.count_ones() == 4)
            .collect();
        let distances: Vec<_> = masks.iter().map(|&mask| (u(mask) - 12.0).abs()).collect();
        for (&mask, distance) in masks.iter().zip(&distances) {
            let as_far = distances.iter().filter(|other| *other >= distance).count();
            let (first, second) = split(mask);
            assert_test(&first, &second, u(mask), as_far as f64 / masks.len() as f64);
        }
    }
}
