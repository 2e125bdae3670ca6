//! A network, with the scaling that turns counts into its inputs.

use crate::SET_SIZE;
use crate::network::{Batch, Network};
use crate::samples::{Rows, Samples};
use fastrand::Rng;
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use std::array;

/// Counts further than this many deviations from the mean are all alike.
const FURTHEST: f64 = 4.0;
/// The weight decay for one example of each kind. More examples need less.
const DECAY: f64 = 0.03;

/// Says how much a run is like the crashes that it was trained on. Its JSON is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Classifier {
    scales: [Scale; SET_SIZE],
    network: Network,
}

impl Classifier {
    /// The least [`Self::predict`] at which a run counts as a crash.
    pub const CUT_OFF: f64 = 0.5;

    pub(crate) fn fit(
        samples: &Samples,
        lesson: &Rows,
        events: [usize; SET_SIZE],
        rng: &mut Rng,
    ) -> Self {
        let (rows, weights): (Vec<_>, Vec<_>) = lesson.weighted().unzip();
        let scales = events.map(|event| {
            let counts = rows.iter().map(|row| samples.count(*row, event));
            Scale::fit(counts.zip(weights.iter().copied()))
        });
        let input =
            |(at, run): (usize, usize)| scales[at].apply(samples.count(rows[run], events[at]));
        let targets = rows.iter().map(|row| f64::from(samples.is_crash(*row)));
        let batch = Batch {
            inputs: Array2::from_shape_fn((SET_SIZE, rows.len()), input),
            targets: targets.collect(),
            weights: weights.into(),
            decay: DECAY / lesson.scarcest() as f64,
        };
        Self {
            network: Network::fit(&batch, rng),
            scales,
        }
    }

    /// From 0 for a clean run to 1 for a crash. A missing count is NaN. It allocates nothing.
    pub fn predict(&self, counts: [f64; SET_SIZE]) -> f64 {
        let inputs = array::from_fn(|at| self.scales[at].apply(counts[at]));
        self.network.predict(inputs)
    }
}

/// Standardises the logarithm of a count, since counts span many orders of magnitude.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Scale {
    mean: f64,
    /// One over the standard deviation, or 0 for an event that never varied.
    factor: f64,
}

impl Scale {
    fn fit(weighted: impl Iterator<Item = (f64, f64)>) -> Self {
        let present = weighted.filter(|(count, _)| !count.is_nan());
        let logs: Vec<_> = present.map(|(it, weight)| (it.ln_1p(), weight)).collect();
        let total: f64 = logs.iter().map(|(_, weight)| weight).sum();
        let average = |of: &dyn Fn(f64) -> f64| -> f64 {
            logs.iter()
                .map(|(log, weight)| of(*log) * weight / total)
                .sum()
        };
        let mean = average(&|log| log);
        let deviation = average(&|log| (log - mean).powi(2)).sqrt();
        Self {
            mean,
            factor: if deviation > 1e-9 {
                1.0 / deviation
            } else {
                0.0
            },
        }
    }

    /// A missing count becomes the mean.
    fn apply(&self, count: f64) -> f64 {
        match (count.ln_1p() - self.mean) * self.factor {
            scaled if scaled.is_nan() => 0.0,
            scaled => scaled.clamp(-FURTHEST, FURTHEST),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(counts: &[f64]) -> Scale {
        Scale::fit(counts.iter().map(|count| (*count, 1.0)))
    }

    #[test]
    fn scaling_goes_by_orders_of_magnitude() {
        let scale = fit(&[9.0, f64::NAN, 999.0]);
        for (count, expected) in [(9.0, -1.0), (99.0, 0.0), (999.0, 1.0), (1e18, FURTHEST)] {
            assert!((scale.apply(count) - expected).abs() < 1e-9, "{count}");
        }
        assert_eq!(scale.apply(f64::NAN), 0.0);
    }

    #[test]
    fn an_event_that_was_constant_or_missing_has_no_say() {
        assert_eq!(fit(&[7.0; 30]).apply(1e6), 0.0);
        assert_eq!(fit(&[f64::NAN; 3]).apply(1e6), 0.0);
    }
}
