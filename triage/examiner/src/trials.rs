//! The experiments on one crash: its neighbours, and a change in a fork.

use rootward_diagnose::Diagnosis;
use rootward_experiment::{Change, Lab, Profile, Reading, Setup, Verdict, neighbours};
use std::time::Instant;

const MOST_NEIGHBOURS: usize = 24;
/// So many that pass tell as much as more would.
const ENOUGH_NEIGHBOURS: u32 = 6;
/// A trial may run this many times as long as the crash did, and at least so many instructions.
const TRIAL_FACTOR: u64 = 8;
const LEAST_TRIAL_STEPS: u64 = 20_000_000;
/// For all of one crash's neighbours together.
const MOST_STEPS: u64 = 150_000_000;
/// A size in the wrong order of bytes is huge, and to fill so much memory takes longer than most analyses.
const LARGE_RUN_BYTES: u64 = 32 << 20;

/// For finding the limit between a value that passes and the crash's.
const MOST_LIMIT_TRIALS: u32 = 20;
const MOST_LIMIT_STEPS: u64 = 10_000_000;

/// What a crash's neighbours have shown.
#[derive(Default)]
struct Tally {
    /// Of those that passed the place of the fault.
    through: Profile,
    /// Of those that passed by another way.
    aside: Profile,
    tried: u32,
}

pub(crate) struct Bench<'a> {
    lab: Lab<'a>,
    input: &'a [u8],
    most_steps: u64,
    deadline: Instant,
    /// Whether the crash comes again in a fork, once that has been tried.
    crashes: Option<bool>,
}

impl<'a> Bench<'a> {
    pub fn open(setup: &Setup<'a>, crash_steps: u64, deadline: Instant) -> Option<Self> {
        let lab = Lab::open(setup).inspect_err(|error| tracing::debug!("no experiments: {error}"));
        Some(Self {
            lab: lab.ok()?,
            input: setup.input,
            most_steps: (crash_steps * TRIAL_FACTOR).clamp(LEAST_TRIAL_STEPS, MOST_STEPS),
            deadline,
            crashes: None,
        })
    }

    fn can_go_on(&self) -> bool {
        self.crashes != Some(false) && self.lab.is_open() && Instant::now() < self.deadline
    }

    /// A run that passes shows nothing unless the crash itself comes in a fork.
    fn is_telling(&mut self) -> bool {
        let (lab, input, most_steps) = (&mut self.lab, self.input, self.most_steps);
        *self
            .crashes
            .get_or_insert_with(|| lab.explore(input, most_steps, None) == Verdict::Crashed)
    }

    /// What those that pass have shown, and how many were run.
    ///
    /// Most changes make a parser give up early, and such a run passes whatever else it holds. So
    /// it counts only if no neighbour passed the place of the fault. Nor is a large one run otherwise.
    pub fn try_neighbours(&mut self, diagnosis: &Diagnosis<'_>) -> (Profile, u32) {
        let mut all = neighbours(self.input, &diagnosis.fields());
        all.truncate(MOST_NEIGHBOURS);
        let (fault, mut tally) = (diagnosis.place_of_fault(), Tally::default());
        let large = self.try_each(all, Some(LARGE_RUN_BYTES), fault, &mut tally);
        if tally.through.runs == 0 {
            self.try_each(large, None, fault, &mut tally);
        }
        match self.crashes {
            Some(false) => (Profile::default(), 0),
            _ if tally.through.runs > 0 => (tally.through, tally.tried),
            _ => (tally.aside, tally.tried),
        }
    }

    /// Gives back those that ask for more than `most_bytes`.
    fn try_each(
        &mut self,
        neighbours: Vec<Vec<u8>>,
        most_bytes: Option<u64>,
        fault: Option<Reading>,
        tally: &mut Tally,
    ) -> Vec<Vec<u8>> {
        let mut large = Vec::new();
        for neighbour in neighbours {
            if !self.can_go_on()
                || self.lab.steps >= MOST_STEPS
                || tally.through.runs >= ENOUGH_NEIGHBOURS
            {
                break;
            }
            let verdict = self.lab.explore(&neighbour, self.most_steps, most_bytes);
            if verdict == Verdict::TooLarge {
                large.push(neighbour);
                continue;
            }
            tally.tried += 1;
            if verdict == Verdict::Passed {
                let is_through = fault.is_some_and(|it| self.lab.has_met(it));
                self.lab.add_to(if is_through {
                    &mut tally.through
                } else {
                    &mut tally.aside
                });
                if !self.is_telling() {
                    break;
                }
            }
        }
        large
    }

    pub fn try_cure(&mut self, diagnosis: &Diagnosis<'_>) -> Option<Change> {
        let (reading, change) = diagnosis.change().filter(|_| self.can_go_on())?;
        let verdict = self
            .lab
            .change(self.input, self.most_steps, reading, change);
        (verdict == Verdict::Passed && self.is_telling()).then_some(change)
    }

    /// How far the cure's value can go towards the crash's before the run fails. Clean runs only
    /// show what is usual, and a check should refuse no more than it must.
    pub fn find_limit(&mut self, diagnosis: &Diagnosis<'_>) -> Option<i64> {
        let (reading, Change::Value(bad, good)) =
            diagnosis.change().filter(|_| diagnosis.has_limit())?
        else {
            return None;
        };
        let last_step = self.lab.steps + MOST_LIMIT_STEPS;
        let mut passes = |value| {
            let (change, can_go_on) = (Change::Value(bad, value), self.can_go_on());
            (can_go_on && self.lab.steps < last_step).then(|| {
                self.lab
                    .change(self.input, self.most_steps, reading, change)
                    == Verdict::Passed
            })
        };
        Some(furthest_passing(good, bad, &mut passes))
    }
}

/// Strides grow from the good side, since an index far past a red zone may pass again.
fn furthest_passing(
    mut good: i64,
    mut bad: i64,
    passes: &mut dyn FnMut(i64) -> Option<bool>,
) -> i64 {
    let mut stride = 1_u64;
    for _ in 0..MOST_LIMIT_TRIALS {
        let step = stride.min(good.abs_diff(bad) / 2);
        let next = match good < bad {
            _ if step == 0 => break,
            true => good.saturating_add_unsigned(step),
            false => good.saturating_sub_unsigned(step),
        };
        match passes(next) {
            Some(true) => (good, stride) = (next, stride.saturating_mul(4)),
            Some(false) => bad = next,
            None => break,
        }
    }
    good
}

#[cfg(test)]
mod tests {
    use super::furthest_passing;

    #[test]
    fn the_limit_is_the_last_value_before_the_first_that_fails() {
        for limit in [4, 5, 15, 16, 255, 1023] {
            assert_eq!(
                furthest_passing(4, 70_000, &mut |it| Some(it <= limit)),
                limit
            );
        }
        assert_eq!(furthest_passing(9, -40, &mut |it| Some(it >= 0)), 0);
        let beyond_a_red_zone = &mut |it| Some(!(16..64).contains(&it));
        assert_eq!(furthest_passing(4, i64::MAX, beyond_a_red_zone), 15);
    }
}
