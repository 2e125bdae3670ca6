//! The runs to learn from.

use crate::{Error, SET_SIZE};
use fastrand::Rng;
use ndarray::{Array2, ArrayView1};

/// The fewest runs of each kind: one for each fold.
pub const MIN_EXAMPLES: usize = FOLDS;

/// More runs of a kind than this teach a network of thirty weights nothing new.
const MOST_IN_A_LESSON: usize = 1000;
/// Clean runs are plentiful, so a lesson has this many even if it has fewer crashes.
const CLEAN_IN_A_LESSON: usize = 400;

/// What is known of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// It did not crash.
    Clean,
    /// It crashed.
    Crash {
        /// A number that it shares with the other crashes of its bug.
        bug: Option<usize>,
        /// The row of the clean run whose input was mutated into this one's.
        parent: Option<usize>,
    },
}

/// Counts of events, a row for each run and a column for each event.
#[derive(Clone, Debug)]
pub struct Samples {
    counts: Array2<f64>,
    pub(crate) labels: Vec<Label>,
    pub(crate) classes: Vec<usize>,
}

impl Samples {
    /// A count that is missing is NaN. Events of one class share a number in `classes`.
    pub fn new(
        counts: Array2<f64>,
        labels: Vec<Label>,
        classes: Vec<usize>,
    ) -> Result<Self, Error> {
        if counts.dim() != (labels.len(), classes.len()) {
            return Err(Error::Shape("each row needs a label, each column a class"));
        }
        if counts.iter().any(|it| *it < 0.0 || it.is_infinite()) {
            return Err(Error::Shape("a count is negative or infinite"));
        }
        let is_clean = |row| labels.get(row) == Some(&Label::Clean);
        if !labels.iter().filter_map(Label::parent).all(is_clean) {
            return Err(Error::Shape("a parent is not a clean run"));
        }
        let clean = labels.iter().filter(|it| **it == Label::Clean).count();
        let crashes = labels.len() - clean;
        if crashes.min(clean) < MIN_EXAMPLES {
            return Err(Error::TooFewExamples { crashes, clean });
        }
        if classes.len() < SET_SIZE {
            return Err(Error::TooFewEvents(classes.len()));
        }
        if !counts.columns().into_iter().any(varies) {
            return Err(Error::Constant);
        }
        Ok(Self {
            counts,
            labels,
            classes,
        })
    }

    pub(crate) fn is_crash(&self, row: usize) -> bool {
        self.labels[row] != Label::Clean
    }

    pub(crate) fn count(&self, row: usize, event: usize) -> f64 {
        self.counts[[row, event]]
    }

    pub(crate) fn counts(&self, row: usize, events: [usize; SET_SIZE]) -> [f64; SET_SIZE] {
        events.map(|event| self.count(row, event))
    }
}

impl Label {
    pub(crate) fn bug(&self) -> Option<usize> {
        match self {
            Self::Clean => None,
            Self::Crash { bug, .. } => *bug,
        }
    }

    pub(crate) fn parent(&self) -> Option<usize> {
        match self {
            Self::Clean => None,
            Self::Crash { parent, .. } => *parent,
        }
    }
}

fn varies(column: ArrayView1<'_, f64>) -> bool {
    let mut present = column.iter().filter(|count| !count.is_nan());
    let first = present.next();
    present.any(|count| Some(count) != first)
}

/// Some of the samples' rows.
#[derive(Clone)]
pub(crate) struct Rows {
    pub crashes: Vec<usize>,
    pub clean: Vec<usize>,
}

impl Rows {
    pub fn of(samples: &Samples, is_wanted: impl Fn(usize) -> bool) -> Self {
        let rows = (0..samples.labels.len()).filter(|row| is_wanted(*row));
        let (crashes, clean) = rows.partition(|row| samples.is_crash(*row));
        Self { crashes, clean }
    }

    pub fn shuffled(&self, rng: &mut Rng) -> Self {
        let mut rows = self.clone();
        rng.shuffle(&mut rows.crashes);
        rng.shuffle(&mut rows.clean);
        rows
    }

    /// As many rows as are worth training on.
    pub fn lesson(&self, rng: &mut Rng) -> Self {
        let mut rows = self.shuffled(rng);
        rows.crashes.truncate(MOST_IN_A_LESSON);
        let clean = CLEAN_IN_A_LESSON.max(rows.crashes.len());
        rows.clean.truncate(clean);
        rows
    }

    /// The size of the smaller kind, and so of each half of a balanced set.
    pub fn scarcest(&self) -> usize {
        self.crashes.len().min(self.clean.len())
    }

    /// Each row with a weight, such that the crashes and the clean runs weigh a half each.
    pub fn weighted(&self) -> impl Iterator<Item = (usize, f64)> {
        [&self.crashes, &self.clean]
            .into_iter()
            .flat_map(|rows| rows.iter().map(|row| (*row, 0.5 / rows.len() as f64)))
    }
}

pub const FOLDS: usize = 10;
