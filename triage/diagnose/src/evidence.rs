//! Compares a suspect's value with those of runs that pass.

use crate::probe::{Contrast, Probe, Side};
use crate::suspect::{Fault, Suspect};
use crate::{Case, weights};
use rootward_experiment::{Aspect, Change, Reading, Site, Spread};
use rootward_finding::{Fact, Runs};
use rootward_slice::{Location, Node, Origin, Time, likely_meaning};

/// A value is still odd if no more than one run in this many has it.
const RARE: u32 = 8;
/// A value is common only if this many runs came to its place.
const ENOUGH_RUNS: u32 = 5;

/// What runs that pass have shown of one reading.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The values.
    pub spread: Spread,
    /// Which runs they were.
    pub runs: Runs,
}

impl Observed {
    fn contrast(&self, value: i64) -> Option<Contrast> {
        let Spread {
            runs, zero_runs, ..
        } = &self.spread;
        let (least, most) = (self.spread.least(), self.spread.most());
        let as_high = most.iter().filter(|&&it| it >= value).count();
        let as_low = least.iter().filter(|&&it| it <= value).count();
        let (side, exceptions, least, most) = match (most.get(as_high), least.get(as_low)) {
            (_, Some(&least)) if value == 0 => (Side::Zero, *zero_runs, least, *most.first()?),
            (Some(&most), _) if as_high <= as_low => {
                (Side::Above, as_high as u32, *least.first()?, most)
            }
            (_, Some(&least)) => (Side::Below, as_low as u32, least, *most.first()?),
            _ => return None,
        };
        (exceptions * RARE <= *runs).then_some(Contrast {
            side,
            least,
            most,
            runs: self.runs,
            exceptions,
        })
    }
}

impl Case<'_> {
    pub fn reading(&self, pc: u64, aspect: Aspect) -> Reading {
        let site = Site::of(pc, self.slice.mappings());
        Reading { site, aspect }
    }

    /// Tells whether a run has come to a suspect's place.
    pub fn reach_of(&self, suspect: &Suspect) -> Reading {
        self.reading(self.slice.pc(suspect.spot.at), Aspect::Reached)
    }

    /// What a call returned.
    pub fn probe_of_call(&self, call: Time, value: u64, size: u8) -> Option<Probe> {
        Some(Probe {
            reading: self.reading(self.slice.next_pc(call)?, Aspect::Returned),
            at: call,
            value: likely_meaning(value, size),
            size,
        })
    }

    /// Which way a branch went.
    pub fn probe_of_branch(&self, at: Time) -> Option<Probe> {
        let was_taken = self.slice.was_taken(at)?;
        Some(Probe {
            reading: self.reading(self.slice.pc(at), Aspect::Taken),
            at,
            value: was_taken.into(),
            size: 1,
        })
    }

    /// Measures a link's value where it is loaded, or else where it is made.
    pub fn probe(&self, link: &Node) -> Option<Probe> {
        let (used, slice) = (link.used, self.slice);
        let probe = |at: Time, aspect, size| Probe {
            reading: self.reading(slice.pc(at), aspect),
            at,
            value: likely_meaning(used.value.unwrap_or(0), size),
            size,
        };
        used.value?;
        match (used.location, &link.origin) {
            (Location::Memory(..), _) => {
                let is_whole = slice
                    .accessed(used.at, false)
                    .is_some_and(|it| it.1 == used.size);
                let is_plain =
                    is_whole && !slice.only_moves_stack(used.at) && !slice.is_branch(used.at);
                is_plain.then(|| probe(used.at, Aspect::Loaded, used.size))
            }
            (Location::Register(_), Origin::Returned) => {
                self.probe_of_call(slice.steps_before(link.at).next()?, used.value?, used.size)
            }
            (Location::Register(_), _)
                if link.at != used.at && !slice.only_moves_stack(link.at) =>
            {
                let size = slice
                    .result_size(link.at)
                    .filter(|&it| it <= used.size || used.size == 4)?;
                Some(probe(link.at, Aspect::Result, size.min(used.size)))
            }
            _ => None,
        }
    }

    /// None if no run that passes came there.
    pub fn is_odd(&self, probe: &Probe) -> Option<bool> {
        Some(
            (self.evidence)(probe.reading)?
                .contrast(probe.value)
                .is_some(),
        )
    }

    /// How many changed inputs came as far as the fault, and passed it.
    pub fn neighbours_past(&self, fault: &Fault) -> u32 {
        let observed = self.reach_of_fault(fault).and_then(self.evidence);
        observed.map_or(0, |it| it.runs.neighbours)
    }

    /// Tells whether a run has come to the place of the first fault.
    pub fn reach_of_fault(&self, fault: &Fault) -> Option<Reading> {
        let spot = self.spot(fault.events.first()?.0)?;
        Some(self.reading(self.slice.pc(spot.at), Aspect::Reached))
    }

    /// A changed input that never comes to the fault does not clear the values that it kept.
    pub fn weigh(&self, suspect: &mut Suspect, neighbours_past: u32) {
        let Some(probe) = suspect.probe.filter(|_| suspect.fact != Fact::LoopGoesOn) else {
            return;
        };
        let Some(observed) = (self.evidence)(probe.reading) else {
            return;
        };
        // One run's addresses say nothing about another's, unless they are null.
        let is_address =
            |it: i64| self.slice.mapping(it as u64).is_some() && !self.slice.is_shadow(it as u64);
        if probe.value != 0
            && observed
                .spread
                .most()
                .iter()
                .chain([&probe.value])
                .any(|it| is_address(*it))
        {
            return;
        }
        suspect.contrast = observed.contrast(probe.value);
        // Nor is a value cleared if changing it was one of the cures.
        let was_kept = observed.spread.least().first() == observed.spread.most().first();
        let neighbours = observed.runs.neighbours.min(neighbours_past);
        let witnesses = observed.runs.clean + if was_kept { neighbours } else { 0 };
        suspect.weight *= match suspect.contrast {
            Some(_) => weights::ODD,
            None if witnesses >= ENOUGH_RUNS => weights::COMMON,
            None => 1.0,
        };
    }

    /// A change at a suspect that puts the run back among those that pass.
    pub fn cure(&self, suspect: &Suspect) -> Option<(Reading, Change)> {
        let probe = suspect.probe?;
        if probe.reading.aspect == Aspect::Taken {
            let earlier = self.slice.earlier_runs(probe.at).count();
            return Some((probe.reading, Change::Branch(earlier as u64)));
        }
        let good = match suspect.contrast {
            Some(Contrast {
                side: Side::Above,
                most,
                ..
            }) => most,
            Some(Contrast { least, .. }) => least,
            None => i64::from(probe.value != 1),
        };
        // No other run's pointer means anything in this one.
        let is_address = u64::try_from(good).is_ok_and(|it| self.slice.mapping(it).is_some());
        (!is_address).then_some((probe.reading, Change::Value(probe.value, good)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn side(
        runs: impl IntoIterator<Item = (i64, i64)>,
        value: i64,
    ) -> Option<(Side, i64, i64, u32)> {
        let mut observed = Observed::default();
        for (least, most) in runs {
            observed.spread.add_run(least, most, least == 0);
        }
        let contrast = observed.contrast(value)?;
        Some((
            contrast.side,
            contrast.least,
            contrast.most,
            contrast.exceptions,
        ))
    }

    #[test]
    fn a_value_outside_the_range_of_passing_runs_is_odd() {
        let runs = [(1, 2), (2, 4), (1, 1)];
        assert_eq!(side(runs, 77), Some((Side::Above, 1, 4, 0)));
        assert_eq!(side(runs, -1), Some((Side::Below, 1, 4, 0)));
        assert_eq!(side(runs, 0), Some((Side::Zero, 1, 4, 0)));
        assert_eq!(side(runs, 4), None);
        assert_eq!(side(runs, 3), None);
    }

    #[test]
    fn a_few_runs_may_pass_with_an_odd_value() {
        let with = |usual| std::iter::repeat_n((1, 4), usual).chain([(1, 900)]);
        assert_eq!(side(with(100), 77), Some((Side::Above, 1, 4, 1)));
        assert_eq!(side(with(2), 77), None);
    }
}
