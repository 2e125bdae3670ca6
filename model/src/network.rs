//! The multi-layer perceptron: four inputs, four softsign neurons and a softmax over two.

use crate::SET_SIZE;
use fastrand::Rng;
use ndarray::{Array1, Array2, Axis, Zip, aview1, aview2};
use serde::{Deserialize, Serialize};
use std::array;

const HIDDEN: usize = 4;
const CLEAN: usize = 0;
const CRASH: usize = 1;
const PARAMETERS: usize = HIDDEN * (SET_SIZE + 1) + 2 * (HIDDEN + 1);
const EPOCHS: usize = 150;

/// Runs to train on, a column each.
pub struct Batch {
    pub inputs: Array2<f64>,
    /// 1 for a crash, and 0 for a clean run.
    pub targets: Array1<f64>,
    /// They add up to 1.
    pub weights: Array1<f64>,
    /// What the squares of the network's weights cost.
    pub decay: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    hidden: Layer<SET_SIZE, HIDDEN>,
    output: Layer<HIDDEN, 2>,
}

impl Network {
    /// Trains by resilient propagation, which sets each parameter's step from the signs of its
    /// gradients and so has no learning rate to tune.
    pub fn fit(batch: &Batch, rng: &mut Rng) -> Self {
        let mut network = Self::random(rng);
        let mut steps = [0.05; PARAMETERS];
        let mut last_slopes = [0.0; PARAMETERS];
        for _ in 0..EPOCHS {
            let mut gradient = network.gradient(batch);
            let parameters = network.parameters().zip(gradient.parameters());
            let memory = steps.iter_mut().zip(&mut last_slopes);
            for ((parameter, &mut slope), (step, last_slope)) in parameters.zip(memory) {
                let agreement = slope * *last_slope;
                if agreement < 0.0 {
                    // The last step jumped over a minimum.
                    (*step, *last_slope) = (*step * 0.5, 0.0);
                    continue;
                } else if agreement > 0.0 {
                    *step = f64::min(*step * 1.2, 1.0);
                }
                *parameter -= *step * slope.signum();
                *last_slope = slope;
            }
        }
        network
    }

    /// The probability of a crash.
    pub fn predict(&self, inputs: [f64; SET_SIZE]) -> f64 {
        let outputs = self.output.apply(self.hidden.apply(inputs).map(softsign));
        softmax(outputs[CRASH], outputs[CLEAN])
    }

    fn random(rng: &mut Rng) -> Self {
        Self {
            hidden: Layer::random(rng),
            output: Layer::random(rng),
        }
    }

    fn parameters(&mut self) -> impl Iterator<Item = &mut f64> {
        self.hidden.parameters().chain(self.output.parameters())
    }

    /// The slope of the weighted cross-entropy and the decay, along each parameter.
    fn gradient(&self, batch: &Batch) -> Self {
        let hidden = self.hidden.apply_all(&batch.inputs).mapv_into(softsign);
        let mut errors = self.output.apply_all(&hidden);
        Zip::from(errors.columns_mut())
            .and(&batch.targets)
            .and(&batch.weights)
            .for_each(|mut outputs, target, weight| {
                let error = weight * (softmax(outputs[CRASH], outputs[CLEAN]) - target);
                (outputs[CRASH], outputs[CLEAN]) = (error, -error);
            });
        let mut hidden_errors = aview2(&self.output.weights).t().dot(&errors);
        hidden_errors.zip_mut_with(&hidden, |error, out| *error *= (1.0 - out.abs()).powi(2));
        Self {
            hidden: (self.hidden).gradient(&batch.inputs, &hidden_errors, batch.decay),
            output: self.output.gradient(&hidden, &errors, batch.decay),
        }
    }
}

fn softsign(x: f64) -> f64 {
    x / (1.0 + x.abs())
}

/// The share of the first of two outputs.
fn softmax(first: f64, second: f64) -> f64 {
    1.0 / (1.0 + (second - first).exp())
}

/// Fixed arrays, so that a prediction allocates nothing and a stored layer has the right shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound(
    serialize = "[[f64; IN]; OUT]: Serialize, [f64; OUT]: Serialize",
    deserialize = "[[f64; IN]; OUT]: Deserialize<'de>, [f64; OUT]: Deserialize<'de>"
))]
struct Layer<const IN: usize, const OUT: usize> {
    weights: [[f64; IN]; OUT],
    biases: [f64; OUT],
}

impl<const IN: usize, const OUT: usize> Layer<IN, OUT> {
    fn random(rng: &mut Rng) -> Self {
        let mut draw = |_| rng.f64() - 0.5;
        Self {
            weights: array::from_fn(|_| array::from_fn(&mut draw)),
            biases: array::from_fn(draw),
        }
    }

    fn parameters(&mut self) -> impl Iterator<Item = &mut f64> {
        self.weights.iter_mut().flatten().chain(&mut self.biases)
    }

    fn apply(&self, inputs: [f64; IN]) -> [f64; OUT] {
        array::from_fn(|out| aview1(&self.weights[out]).dot(&aview1(&inputs)) + self.biases[out])
    }

    fn apply_all(&self, inputs: &Array2<f64>) -> Array2<f64> {
        aview2(&self.weights).dot(inputs) + aview1(&self.biases).insert_axis(Axis(1))
    }

    fn gradient(&self, inputs: &Array2<f64>, errors: &Array2<f64>, decay: f64) -> Self {
        let slope = |out: usize, input: usize| {
            errors.row(out).dot(&inputs.row(input)) + decay * self.weights[out][input]
        };
        Self {
            weights: array::from_fn(|out| array::from_fn(|input| slope(out, input))),
            biases: array::from_fn(|out| errors.row(out).sum()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batch(rng: &mut Rng, is_crash: fn([f64; SET_SIZE]) -> bool) -> Batch {
        let runs = 200;
        let inputs = Array2::from_shape_simple_fn((SET_SIZE, runs), || 4.0 * rng.f64() - 2.0);
        let weights = Array1::from_shape_simple_fn(runs, || 0.5 + rng.f64());
        Batch {
            targets: Array1::from_shape_fn(runs, |run| is_crash(column(&inputs, run)).into()),
            weights: &weights / weights.sum(),
            inputs,
            decay: 1e-4,
        }
    }

    fn column(inputs: &Array2<f64>, run: usize) -> [f64; SET_SIZE] {
        array::from_fn(|input| inputs[[input, run]])
    }

    /// By way of `predict`, which shares no code with `gradient`'s forward pass.
    fn loss(network: &Network, batch: &Batch) -> f64 {
        let surprise = |run| {
            let crash = network.predict(column(&batch.inputs, run));
            -batch.weights[run] * (1.0 - (batch.targets[run] - crash).abs()).ln()
        };
        let weights = network.hidden.weights.iter().chain(&network.output.weights);
        let squares: f64 = weights.flatten().map(|weight| weight * weight).sum();
        (0..batch.targets.len()).map(surprise).sum::<f64>() + batch.decay * squares / 2.0
    }

    #[test]
    fn gradients_match_finite_differences() {
        const NUDGE: f64 = 1e-6;
        for seed in 0..10 {
            let rng = &mut Rng::with_seed(seed);
            let batch = batch(rng, |[a, b, ..]| a > b);
            let network = Network::random(rng);
            let mut gradient = network.gradient(&batch);
            assert_eq!(gradient.parameters().count(), PARAMETERS);
            for (index, slope) in gradient.parameters().enumerate() {
                let loss_at = |nudge| {
                    let mut nudged = network.clone();
                    *nudged.parameters().nth(index).unwrap() += nudge;
                    loss(&nudged, &batch)
                };
                let expected = (loss_at(NUDGE) - loss_at(-NUDGE)) / (2.0 * NUDGE);
                assert!((*slope - expected).abs() < 1e-8, "{slope} {expected}");
            }
        }
    }

    #[test]
    fn it_learns_what_no_line_can_part() {
        let rule = |[a, ..]: [f64; SET_SIZE]| a.abs() < 1.0;
        let rng = &mut Rng::with_seed(1);
        let network = Network::fit(&batch(rng, rule), rng);
        let unseen = batch(rng, rule).inputs;
        let runs = (0..unseen.ncols()).map(|run| column(&unseen, run));
        let wrong = runs.filter(|run| (network.predict(*run) >= 0.5) != rule(*run));
        assert!(wrong.count() < unseen.ncols() / 10);
    }
}
