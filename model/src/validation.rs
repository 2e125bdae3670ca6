//! Nested cross-validation: each fold selects its own events, and learns its own scaling, so
//! nothing is scored by a model that has seen it in any way.

use crate::samples::{FOLDS, Label, Rows, Samples};
use crate::score::{HeldOut, ParentRank, Score, Scores, mean};
use crate::tree::Tree;
use crate::{Classifier, Error, SET_SIZE, selection};
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};

/// Selection is repeated in every fold, so there it draws no more balanced subsets than this.
const MOST_SUBSETS: usize = 8;
/// Large subsets agree with each other, so there are fewer once they hold this many rows in all.
const ENOUGH_ROWS: usize = 4000;

/// Three ways to divide the samples, for three questions.
pub struct Trials<'a> {
    samples: &'a Samples,
    at_random: Folds,
    by_bug: Option<Folds>,
    by_parent: Option<Folds>,
}

/// For each row, the fold that holds it out.
struct Folds {
    count: usize,
    of_row: Vec<Role>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    HeldOutIn(usize),
    AlwaysTaught,
    Unused,
}

/// What the models that had not seen a row said of it, for the best set and the next.
#[derive(Clone, Copy, Default)]
struct Verdict {
    mlp: [f64; 2],
    tree: [bool; 2],
    single_event: bool,
}

type Step<'a> = dyn FnMut() -> Result<(), Error> + 'a;

impl<'a> Trials<'a> {
    pub fn plan(samples: &'a Samples, rng: &mut Rng) -> Self {
        let rows = Rows::of(samples, |_| true).shuffled(rng);
        let mut at_random = Folds::new(samples, FOLDS, Role::Unused);
        at_random.deal(&rows.crashes);
        at_random.deal(&rows.clean);
        Self {
            samples,
            at_random,
            by_bug: Folds::by_bug(samples, &rows),
            by_parent: Folds::by_parent(samples, &rows),
        }
    }

    pub fn folds(&self) -> usize {
        let others = self.by_bug.iter().chain(&self.by_parent);
        self.at_random.count + others.map(|folds| folds.count).sum::<usize>()
    }

    /// The scores of the two sets, and of the best event alone. `step` is called before each fold.
    pub fn run(&self, rng: &mut Rng, step: &mut Step<'_>) -> Result<([Scores; 2], Score), Error> {
        let samples = self.samples;
        let plain = self.at_random.judge(samples, true, rng, step)?;
        let mut judge = |folds: &Option<Folds>| {
            let verdicts = folds.as_ref().map(|it| it.judge(samples, false, rng, step));
            verdicts.transpose()
        };
        let (by_bug, by_parent) = (judge(&self.by_bug)?, judge(&self.by_parent)?);

        let rows = Rows::of(samples, |_| true);
        let score = |is_called: &dyn Fn(&Verdict) -> bool| {
            let call = |row: &usize| is_called(&plain[*row]);
            Score::of(rows.crashes.iter().map(call), rows.clean.iter().map(call))
        };
        let scores = [0, 1].map(|set| Scores {
            mlp: score(&|verdict| verdict.mlp[set] >= Classifier::CUT_OFF),
            tree: score(&|verdict| verdict.tree[set]),
            bugs_held_out: (by_bug.as_ref())
                .map(|verdicts| held_out(samples, &rows, |row| verdicts[row].mlp[set])),
            parents: (self.by_parent.as_ref().zip(by_parent.as_ref())).map(|(folds, verdicts)| {
                folds.parent_rank(samples, &rows, |row| verdicts[row].mlp[set])
            }),
        });
        Ok((scores, score(&|verdict| verdict.single_event)))
    }
}

impl Folds {
    fn new(samples: &Samples, count: usize, role: Role) -> Self {
        Self {
            count,
            of_row: vec![role; samples.labels.len()],
        }
    }

    fn deal(&mut self, rows: &[usize]) {
        for (turn, row) in rows.iter().enumerate() {
            self.of_row[*row] = Role::HeldOutIn(turn % self.count);
        }
    }

    /// A bug's crashes share a fold. A crash of an unknown bug might be of any, so it is unused.
    fn by_bug(samples: &Samples, rows: &Rows) -> Option<Self> {
        let bugs = bugs(samples);
        if bugs.len() < 2 {
            return None;
        }
        let mut folds = Self::new(samples, FOLDS.min(bugs.len()), Role::Unused);
        folds.deal(&rows.clean);
        for (turn, crashes) in bugs.values().enumerate() {
            for crash in crashes {
                folds.of_row[*crash] = Role::HeldOutIn(turn % folds.count);
            }
        }
        Some(folds)
    }

    /// A parent and its crashes share a fold, which also has other clean runs to compare it with.
    fn by_parent(samples: &Samples, rows: &Rows) -> Option<Self> {
        let (parents, others) = parents_and_others(samples, rows);
        let has_orphan = |row: &usize| samples.labels[*row].parent().is_none();
        let leaves_crashes_to_teach = parents.len() > 1 || rows.crashes.iter().any(has_orphan);
        if parents.is_empty() || !leaves_crashes_to_teach || others.len() < FOLDS {
            return None;
        }
        let mut folds = Self::new(samples, parents.len().clamp(2, FOLDS), Role::AlwaysTaught);
        folds.deal(&parents);
        folds.deal(&others);
        for crash in &rows.crashes {
            if let Some(parent) = samples.labels[*crash].parent() {
                folds.of_row[*crash] = folds.of_row[parent];
            }
        }
        Some(folds)
    }

    fn judge(
        &self,
        samples: &Samples,
        with_comparisons: bool,
        rng: &mut Rng,
        step: &mut Step<'_>,
    ) -> Result<Vec<Verdict>, Error> {
        let mut verdicts = vec![Verdict::default(); self.of_row.len()];
        for fold in (0..self.count).map(Role::HeldOutIn) {
            step()?;
            let taught = Rows::of(samples, |row| {
                ![fold, Role::Unused].contains(&self.of_row[row])
            });
            let subsets = (ENOUGH_ROWS / (2 * taught.scarcest())).clamp(1, MOST_SUBSETS);
            let selection = selection::select(samples, &taught, subsets, rng);
            let lesson = taught.lesson(rng);
            let unseen = || (0..self.of_row.len()).filter(|row| self.of_row[*row] == fold);
            for (set, picks) in selection.sets.iter().enumerate() {
                let events = picks.map(|pick| pick.event);
                let mlp = Classifier::fit(samples, &lesson, events, rng);
                let tree = with_comparisons.then(|| Tree::fit(samples, &lesson, events));
                for row in unseen() {
                    let counts = samples.counts(row, events);
                    verdicts[row].mlp[set] = mlp.predict(counts);
                    verdicts[row].tree[set] = tree.as_ref().is_some_and(|it| it.is_crash(counts));
                }
            }
            if with_comparisons {
                let alone = [selection.sets[0][0].event; SET_SIZE];
                let mlp = Classifier::fit(samples, &lesson, alone, rng);
                for row in unseen() {
                    let crash = mlp.predict(samples.counts(row, alone));
                    verdicts[row].single_event = crash >= Classifier::CUT_OFF;
                }
            }
        }
        Ok(verdicts)
    }

    /// Each fold has its own model, so a parent is compared only with the runs of its fold.
    fn parent_rank(
        &self,
        samples: &Samples,
        rows: &Rows,
        predicted: impl Fn(usize) -> f64,
    ) -> ParentRank {
        let (parents, others) = parents_and_others(samples, rows);
        let rank = |parent: &usize| {
            let peers = (others.iter()).filter(|row| self.of_row[**row] == self.of_row[*parent]);
            let order = peers.map(|row| predicted(*parent).total_cmp(&predicted(*row)));
            mean(order.map(|order| f64::from(order as i8 + 1) / 2.0))
        };
        ParentRank {
            rank: mean(parents.iter().map(rank)),
            count: parents.len(),
        }
    }
}

fn held_out(samples: &Samples, rows: &Rows, predicted: impl Fn(usize) -> f64) -> HeldOut {
    let is_called = |row: &usize| f64::from(predicted(*row) >= Classifier::CUT_OFF);
    let called = |rows: &Vec<usize>| mean(rows.iter().map(is_called));
    let bugs = bugs(samples);
    HeldOut {
        score: Score::of_rates(mean(bugs.values().map(called)), called(&rows.clean)),
        bugs: bugs.len(),
    }
}

/// The rows of each bug's crashes.
fn bugs(samples: &Samples) -> BTreeMap<usize, Vec<usize>> {
    let mut bugs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (row, label) in samples.labels.iter().enumerate() {
        if let Some(bug) = label.bug() {
            bugs.entry(bug).or_default().push(row);
        }
    }
    bugs
}

fn parents_and_others(samples: &Samples, rows: &Rows) -> (Vec<usize>, Vec<usize>) {
    let parents: BTreeSet<_> = samples.labels.iter().filter_map(Label::parent).collect();
    rows.clean.iter().partition(|row| parents.contains(row))
}
