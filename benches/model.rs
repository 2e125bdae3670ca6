//! How long selection, training and one prediction take.
//!
//! `cargo bench --bench model [-- RUNS]`. `docs/benchmarks.md` says what the figures mean.

use fastrand::Rng;
use rootward_model::{Array2, Label, SET_SIZE, Samples, learn};
use std::hint::black_box;
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::{Duration, Instant};

const RUNS: usize = 50_000;
const EVENTS: usize = 96;
const CLASSES: usize = 65;
/// One run in so many crashes.
const RARITY: usize = 50;
const BUGS: usize = 20;
/// Each event follows one of so many hidden traits of a run.
const TRAITS: usize = 24;
/// So many of the traits differ in crashes. The events of the others are noise.
const TELLING: usize = 16;
const PREDICTIONS: usize = 5_000_000;

const MOST_LEARNING: Duration = Duration::from_secs(10);
const MOST_PREDICTION: Duration = Duration::from_micros(1);

fn main() -> ExitCode {
    let runs = std::env::args().find_map(|word| word.parse().ok());
    let runs = runs.unwrap_or(RUNS);
    let counts = counts(runs);
    let classes = (0..EVENTS).map(|event| event % CLASSES).collect();
    let given = counts.clone();

    let start = Instant::now();
    let samples = Samples::new(given, (0..runs).map(label).collect(), classes).unwrap();
    let learnt = learn(&samples, 0, &mut |_, _| ControlFlow::Continue(())).unwrap();
    let learning = start.elapsed();
    let scores = Vec::from_iter(learnt.sets.iter().map(|set| set.scores.mlp.f_measure));
    println!("{runs} runs of {EVENTS} events: learnt in {learning:.2?}, F-measures {scores:.2?}");

    let set = &learnt.sets[0];
    let of_run = |run| set.picks.map(|pick| counts[[run, pick.event]]);
    let inputs: Vec<[f64; SET_SIZE]> = (0..runs).map(of_run).collect();
    let start = Instant::now();
    for input in inputs.iter().cycle().take(PREDICTIONS) {
        black_box(set.classifier.predict(black_box(*input)));
    }
    let prediction = start.elapsed() / PREDICTIONS as u32;
    println!("one prediction: {prediction:?}");

    if learning < MOST_LEARNING && prediction < MOST_PREDICTION {
        return ExitCode::SUCCESS;
    }
    eprintln!("the goals are {MOST_LEARNING:?} and {MOST_PREDICTION:?}");
    ExitCode::FAILURE
}

/// Every crash has a bug and a parent, so that all three cross-validations run.
fn label(run: usize) -> Label {
    match run % RARITY {
        1 => Label::Crash {
            bug: Some(run / RARITY % BUGS),
            parent: Some(run - 1),
        },
        _ => Label::Clean,
    }
}

/// Log-normal counts, in which every event is partly redundant with three others.
fn counts(runs: usize) -> Array2<f64> {
    let mut rng = Rng::with_seed(0);
    let mut normal = || (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0;
    let traits = Array2::from_shape_fn((runs, TRAITS), |(run, at)| {
        normal() + f64::from(label(run) != Label::Clean && at < TELLING)
    });
    Array2::from_shape_fn((runs, EVENTS), |(run, event)| {
        (8.0 + traits[[run, event % TRAITS]] + 0.5 * normal())
            .exp()
            .round()
    })
}
