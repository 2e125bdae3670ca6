//! Learns from counted events which runs are like crashes: arrays in, classifiers and scores out.
//!
//! [`learn`] does it all: it selects two sets of four events, trains a [`Classifier`] on each, and
//! cross-validates the whole procedure. The same [`Samples`] and seed give the same result.
//! `docs/training.md` describes the method.

mod classifier;
mod entropy;
mod network;
mod samples;
mod score;
mod selection;
mod tree;
mod validation;

pub use classifier::Classifier;
pub use ndarray::Array2;
pub use samples::{Label, MIN_EXAMPLES, Samples};
pub use score::{HeldOut, ParentRank, Score, Scores};
pub use selection::{Pick, Reason, THRESHOLD};

use fastrand::Rng;
use samples::Rows;
use std::ops::ControlFlow;

/// The events in a set, which is how many a processor counts at once.
pub const SET_SIZE: usize = 4;

/// Why nothing could be learnt.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The values, labels and classes do not belong together.
    #[error("{0}")]
    Shape(&'static str),
    /// A class has fewer than [`MIN_EXAMPLES`].
    #[error("{crashes} crashing and {clean} clean runs are too few; each needs {MIN_EXAMPLES}")]
    TooFewExamples {
        /// The crashing runs.
        crashes: usize,
        /// The clean runs.
        clean: usize,
    },
    /// There are not enough events for one set.
    #[error("{0} events are too few; a set needs {SET_SIZE}")]
    TooFewEvents(usize),
    /// No event tells any two runs apart.
    #[error("every event has the same count in every run")]
    Constant,
    /// The caller asked to stop.
    #[error("cancelled")]
    Cancelled,
}

/// What [`learn`] found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Learnt {
    /// How often each event was selected, as a share of the most selected one.
    pub gains: Vec<f64>,
    /// The best four events, then the next four if enough classes are left for them.
    pub sets: Vec<Set>,
    /// How the best event does alone.
    pub single_event: Score,
}

/// Four events, and what was learnt from them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Set {
    /// The events, in the order that the classifier takes them.
    pub picks: [Pick; SET_SIZE],
    /// Trained on all the samples.
    pub classifier: Classifier,
    /// How well the procedure that made it does on runs that it has not seen.
    pub scores: Scores,
}

/// Selects events, trains on them and cross-validates.
///
/// `progress` hears how many steps are done and how many there are, and may cancel.
pub fn learn(
    samples: &Samples,
    seed: u64,
    progress: &mut dyn FnMut(usize, usize) -> ControlFlow<()>,
) -> Result<Learnt, Error> {
    let mut rng = Rng::with_seed(seed);
    let trials = validation::Trials::plan(samples, &mut rng);
    let (mut done, steps) = (0, trials.folds() + 1);
    let mut step = || {
        done += 1;
        match progress(done - 1, steps) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Cancelled),
        }
    };
    step()?;
    let rows = Rows::of(samples, |_| true);
    let selection = selection::select(samples, &rows, usize::MAX, &mut rng);
    let (scores, single_event) = trials.run(&mut rng, &mut step)?;
    let lesson = rows.lesson(&mut rng);
    let sets = selection.sets.into_iter().zip(scores);
    let sets = sets.map(|(picks, scores)| Set {
        classifier: Classifier::fit(samples, &lesson, picks.map(|pick| pick.event), &mut rng),
        picks,
        scores,
    });
    Ok(Learnt {
        sets: sets.collect(),
        gains: selection.gains,
        single_event,
    })
}
