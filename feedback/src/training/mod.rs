//! From crashing and clean inputs to a stored model. `docs/training.md` is its manual.
//!
//! [`train`] profiles the inputs and learns from them, [`Model::save`] stores the result, and a
//! [`Judge`] applies it to new inputs.

mod cache;
mod error;
mod examples;
mod judge;
mod labels;
mod model;
mod profiles;
mod screen;

pub use error::Error;
pub use examples::LeftOut;
pub use judge::{Judge, Judgement};
pub use labels::Labels;
pub use model::{Counted, EventSet, LEAST_F_MEASURE, Model};
pub use profiles::{Ending, Profile, profile};
pub use rootward_model::{HeldOut, MIN_EXAMPLES, ParentRank, Reason, Score, Scores, THRESHOLD};
pub use screen::Dropped;

use examples::{Example, Examples, Kind};
use profiles::Profiles;
use rootward_hpc::{Catalogue, Event};
use rootward_model::{Array2, Classifier, Samples};
use rootward_runner::Launch;
use rootward_service::{Service, Target};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;

/// What to train on.
#[non_exhaustive]
pub struct Request<'a> {
    service: &'a Service,
    target: &'a Target,
    launch: &'a Launch,
    /// Files that crash the target, or `None` for its triaged crashes in the store.
    pub crashes: Option<Vec<PathBuf>>,
    /// Files that do not crash it.
    pub clean: Vec<PathBuf>,
    /// Files that crash it, each with the clean file that it was mutated from. Crashes are matched
    /// by content, so these need not be the files that are trained on. The earliest come first.
    pub parents: Vec<(PathBuf, PathBuf)>,
    /// What the model is to tell from other clean inputs.
    pub labels: Labels,
    /// Whether to deal the labels out at random. Such a model shows what chance alone would do.
    pub shuffles: bool,
    /// The most crashes to use. They are taken from each bug in turn.
    pub most_crashes: usize,
    /// The most clean inputs to use. They are chosen by their hashes, so a queue that has grown
    /// gives much the same sample.
    pub most_clean: usize,
    /// A model to compare the new one with.
    pub rival: Option<&'a Model>,
    /// How many inputs to measure at once.
    pub jobs: NonZeroUsize,
    /// Whether to measure inputs again although their profiles are stored.
    pub fresh: bool,
    /// Whether to count even the events that hold a run up for long.
    pub keeps_slow_events: bool,
    /// Decides the folds, the subsets and the first weights.
    pub seed: u64,
}

impl<'a> Request<'a> {
    /// The default of [`Self::most_crashes`] and [`Self::most_clean`].
    pub const MOST_EXAMPLES: usize = 2000;

    /// Trains on the store's crashes and no clean inputs yet. `launch` starts `target`'s build.
    pub fn new(service: &'a Service, target: &'a Target, launch: &'a Launch) -> Self {
        Self {
            service,
            target,
            launch,
            crashes: None,
            clean: Vec::new(),
            parents: Vec::new(),
            labels: Labels::Crashes,
            shuffles: false,
            most_crashes: Self::MOST_EXAMPLES,
            most_clean: Self::MOST_EXAMPLES,
            rival: None,
            jobs: NonZeroUsize::MIN,
            fresh: false,
            keeps_slow_events: false,
            seed: 0,
        }
    }
}

/// What is happening.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// The events that can be counted are known.
    Catalogued(&'a Catalogue),
    /// A few inputs are being run, to find the events that are slow to count.
    Piloting,
    /// An input is not what it was given as.
    LeftOut(&'a LeftOut),
    /// So many inputs have been profiled, of about so many.
    Profiling(usize, usize),
    /// A few inputs are being run repeatedly, to find the events that are mostly noise.
    MeasuringNoise,
    /// So many folds have been trained, of so many.
    Learning(usize, usize),
}

/// Hears of progress, and may cancel.
pub type Listener<'a> = dyn FnMut(Progress<'_>) -> ControlFlow<()> + 'a;

/// What came of a training.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trained {
    /// The model, which is not stored yet and may not be usable.
    pub model: Model,
    /// The inputs that were not what they were given as.
    pub left_out: Vec<LeftOut>,
    /// How many inputs were not needed, because of the request's limits.
    pub spare: usize,
    /// How many profiles came from the store.
    pub reused: usize,
    /// The score of the rival's best set on these examples, if its events can be counted. It may
    /// have been trained on some of them, which flatters it.
    pub rival: Option<Score>,
    /// Whether more of the model's sets are usable than of the rival's.
    pub has_more_sets: bool,
}

impl Trained {
    /// Whether the model is usable, and better than the rival if there is one. A second usable set
    /// counts as better, since there is no switching without it.
    pub fn beats_rival(&self) -> bool {
        let beats = |rival: Score| self.model.f_measure() > rival.f_measure;
        self.model.is_usable() && (self.has_more_sets || self.rival.is_none_or(beats))
    }
}

/// Profiles the inputs, selects events and trains a network on each set of them.
///
/// It stores nothing but the profiles, and keeps those even if it fails or is cancelled.
pub fn train(request: &Request<'_>, listener: &mut Listener<'_>) -> Result<Trained, Error> {
    let candidates = examples::gather(request, listener)?;
    let mut catalogue = Catalogue::for_launch(request.launch)?;
    tell(listener, Progress::Catalogued(&catalogue))?;
    let slow = match request.keeps_slow_events {
        true => Vec::new(),
        false => screen::drop_slow(request, &candidates, &mut catalogue, listener)?,
    };
    let mut profiles = Profiles::new(request, &catalogue)?;
    let examples = candidates.profile(request, &mut profiles, listener)?;

    tell(listener, Progress::MeasuringNoise)?;
    let noise = profiles.noise(&examples.probes(request.service))?;
    let screened = screen::screen(&catalogue, &examples.used, &noise, slow);
    let samples = samples(&examples, &catalogue.countable, &screened.kept)?;
    let mut on_step = |done, steps| listener(Progress::Learning(done, steps));
    let learnt = rootward_model::learn(&samples, request.seed, &mut on_step)?;

    let rival = (request.rival).and_then(|it| score(it, &catalogue.countable, &examples));
    let model = Model::new(request, &catalogue, &examples, screened, &noise, learnt);
    let usable = |model: &Model| model.sets.iter().filter(|set| set.is_usable()).count();
    Ok(Trained {
        has_more_sets: (request.rival).is_some_and(|rival| usable(&model) > usable(rival)),
        model,
        rival,
        reused: profiles.reused,
        spare: examples.spare,
        left_out: examples.left_out,
    })
}

fn tell(listener: &mut Listener<'_>, progress: Progress<'_>) -> Result<(), Error> {
    match listener(progress) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => Err(Error::Cancelled),
    }
}

fn samples(examples: &Examples, events: &[Event], kept: &[usize]) -> Result<Samples, Error> {
    let count = |(row, column): (usize, usize)| {
        model::as_number(examples.used[row].profile.counts[kept[column]])
    };
    let counts = Array2::from_shape_fn((examples.used.len(), kept.len()), count);
    let first_of_class = |at: &usize| events.iter().position(|it| it.class == events[*at].class);
    let classes = kept.iter().filter_map(first_of_class).collect();
    Ok(Samples::new(counts, examples.labels(), classes)?)
}

fn score(model: &Model, events: &[Event], examples: &Examples) -> Option<Score> {
    let set = model.sets.first()?;
    set.columns(events)?;
    let is_called = |example: &Example| {
        let score = set.score(events, &example.profile.counts);
        score.is_some_and(|score| score >= Classifier::CUT_OFF)
    };
    let calls = |kind| examples.of(kind).map(is_called);
    Some(Score::of(calls(Kind::Crash), calls(Kind::Clean)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_that_scores_no_better_is_adopted_only_for_a_second_usable_set() {
        let stored = include_str!("../../../tests/cli/model-1.json");
        let model: Model = serde_json::from_str(stored).unwrap();
        let trained = |has_more_sets| Trained {
            rival: Some(model.sets[0].scores.mlp),
            model: model.clone(),
            left_out: Vec::new(),
            spare: 0,
            reused: 0,
            has_more_sets,
        };
        assert!(trained(true).beats_rival());
        assert!(!trained(false).beats_rival());
    }
}
