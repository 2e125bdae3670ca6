//! A decision tree, for the network to be compared with.

use crate::SET_SIZE;
use crate::entropy::impurity;
use crate::samples::{Rows, Samples};

const MAX_DEPTH: usize = 10;

pub enum Tree {
    Leaf {
        is_crash: bool,
    },
    Fork {
        input: usize,
        /// The highest count that takes the first branch. A missing one takes the second.
        limit: f64,
        branches: Box<[Tree; 2]>,
    },
}

struct Example {
    counts: [f64; SET_SIZE],
    is_crash: bool,
    /// An example of the scarcer kind weighs 1.
    weight: f64,
}

impl Tree {
    /// Splits by information gain, and prunes by pessimistic error.
    pub fn fit(samples: &Samples, lesson: &Rows, events: [usize; SET_SIZE]) -> Self {
        let examples = lesson.weighted().map(|(row, share)| Example {
            counts: samples.counts(row, events),
            is_crash: samples.is_crash(row),
            weight: share * 2.0 * lesson.scarcest() as f64,
        });
        grow(examples.collect(), MAX_DEPTH).0
    }

    pub fn is_crash(&self, counts: [f64; SET_SIZE]) -> bool {
        match self {
            Self::Leaf { is_crash } => *is_crash,
            Self::Fork {
                input,
                limit,
                branches,
            } => branches[if counts[*input] <= *limit { 0 } else { 1 }].is_crash(counts),
        }
    }
}

/// A tree, and the weight that it gets wrong with a penalty for each leaf.
fn grow(mut examples: Vec<Example>, depth: usize) -> (Tree, f64) {
    const LEAF_PENALTY: f64 = 0.5;
    let mut total = [0.0; 2];
    for example in &examples {
        total[usize::from(example.is_crash)] += example.weight;
    }
    let [clean, crashes] = total;
    let leaf = Tree::Leaf {
        is_crash: crashes > clean,
    };
    let leaf_cost = clean.min(crashes) + LEAF_PENALTY;
    let may_pay = depth > 0 && leaf_cost > 2.0 * LEAF_PENALTY;
    let Some((input, limit)) = may_pay.then(|| best_split(&mut examples, total)).flatten() else {
        return (leaf, leaf_cost);
    };
    let (low, high) = examples
        .into_iter()
        .partition(|it| it.counts[input] <= limit);
    let ((low, low_cost), (high, high_cost)) = (grow(low, depth - 1), grow(high, depth - 1));
    if low_cost + high_cost >= leaf_cost {
        return (leaf, leaf_cost);
    }
    let fork = Tree::Fork {
        input,
        limit,
        branches: Box::new([low, high]),
    };
    (fork, low_cost + high_cost)
}

fn best_split(examples: &mut [Example], total: [f64; 2]) -> Option<(usize, f64)> {
    const LIGHTEST_LEAF: f64 = 2.0;
    let (mut best, mut least) = (None, impurity(total));
    for input in 0..SET_SIZE {
        // Without its sign, NaN sorts last.
        examples.sort_by(|a, b| a.counts[input].abs().total_cmp(&b.counts[input].abs()));
        let mut low = [0.0; 2];
        for (example, next) in examples.iter().zip(&examples[1..]) {
            low[usize::from(example.is_crash)] += example.weight;
            let high = [total[0] - low[0], total[1] - low[1]];
            let (count, next) = (example.counts[input], next.counts[input]);
            if count < next && f64::min(low[0] + low[1], high[0] + high[1]) >= LIGHTEST_LEAF {
                let remaining = impurity(low) + impurity(high);
                if remaining < least {
                    (best, least) = (Some((input, count.midpoint(next))), remaining);
                }
            }
        }
    }
    best
}
