//! Applying a model to new inputs, on the build that it was trained on or a later one.

use super::{Error, Model};
use rootward_hpc::{Catalogue, Profiler};
use rootward_runner::Launch;

/// A model, with a running target on which only the model's events are counted.
pub struct Judge {
    model: Model,
    profiler: Profiler,
}

/// What a model makes of one input.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Judgement {
    /// As [`Model::scores`] gives them. From 0.5 up, the input is like past crashes.
    pub scores: Vec<Option<f64>>,
}

impl Judge {
    /// Refuses a model that is not usable, or whose events cannot be counted for `launch`.
    pub fn new(model: Model, launch: &Launch) -> Result<Self, Error> {
        let events = model.needs(&Catalogue::for_launch(launch)?)?;
        Ok(Self {
            profiler: Profiler::new(launch, &events)?,
            model,
        })
    }

    /// Runs the target on an input, and scores the run.
    pub fn judge(&mut self, input: &[u8]) -> Result<Judgement, Error> {
        let run = self.profiler.measure(input)?;
        Ok(Judgement {
            scores: self.model.scores(self.profiler.events(), &run.values),
        })
    }
}
