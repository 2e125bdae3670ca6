//! What is learnt from counts with a known structure.

use fastrand::Rng;
use rootward_model::{Array2, Error, Label, Learnt, Reason, Samples, Set, THRESHOLD, learn};
use std::collections::BTreeSet;
use std::ops::ControlFlow;

const CRASH: Label = Label::Crash {
    bug: None,
    parent: None,
};

/// Runs, as the logarithms of their counts.
struct Runs {
    rng: Rng,
    logs: Vec<Vec<f64>>,
    labels: Vec<Label>,
}

impl Runs {
    fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            logs: Vec::new(),
            labels: Vec::new(),
        }
    }

    /// Adds runs whose events are spread normally about `means`.
    fn add(&mut self, runs: usize, label: Label, means: &[f64]) -> &mut Self {
        for _ in 0..runs {
            let mut normal = || (0..12).map(|_| self.rng.f64()).sum::<f64>() - 6.0;
            self.logs
                .push(means.iter().map(|it| it + normal()).collect());
            self.labels.push(label);
        }
        self
    }

    fn samples(&self, class: fn(usize) -> usize) -> Result<Samples, Error> {
        let shape = (self.logs.len(), self.logs[0].len());
        let count = |(run, event): (usize, usize)| (self.logs[run][event] + 8.0).exp().round();
        let classes = (0..shape.1).map(class).collect();
        Samples::new(
            Array2::from_shape_fn(shape, count),
            self.labels.clone(),
            classes,
        )
    }

    fn learn(&self) -> Learnt {
        learn_from(&self.samples(|event| event).unwrap(), 0)
    }
}

fn learn_from(samples: &Samples, seed: u64) -> Learnt {
    learn(samples, seed, &mut |_, _| ControlFlow::Continue(())).unwrap()
}

fn events(set: &Set) -> BTreeSet<usize> {
    set.picks.iter().map(|pick| pick.event).collect()
}

/// In crashes, the first `telling` of 24 events are higher.
fn planted(seed: u64, telling: usize) -> Runs {
    let mut means = [0.0; 24];
    means[..telling].fill(1.5);
    let mut runs = Runs::new(seed);
    runs.add(150, CRASH, &means)
        .add(900, Label::Clean, &[0.0; 24]);
    runs
}

#[test]
fn planted_events_are_found_among_redundant_and_noisy_ones() {
    for (seed, blur) in [(0, 0.0), (1, 0.1), (2, 0.3), (3, 0.5)] {
        let mut runs = planted(seed, 4);
        // Events 4 to 11 repeat the first two, on another scale.
        let original = |event| {
            if (4..12).contains(&event) {
                event % 2
            } else {
                event
            }
        };
        for logs in &mut runs.logs {
            for copy in 4..12 {
                logs[copy] = 2.0 * (logs[original(copy)] + blur * logs[copy]);
            }
        }
        let learnt = runs.learn();
        let found: BTreeSet<_> = events(&learnt.sets[0]).into_iter().map(original).collect();
        assert_eq!(found, (0..4).collect(), "{:?}", learnt.gains);
        assert!(learnt.gains[12..].iter().all(|gain| *gain < THRESHOLD));

        // The best possible are 0.93 from the four events, and 0.77 from one.
        let scores = &learnt.sets[0].scores;
        assert!(scores.mlp.f_measure > 0.87, "{scores:?}");
        assert!(scores.tree.f_measure > 0.8, "{scores:?}");
        assert!((0.68..0.83).contains(&learnt.single_event.f_measure));
    }
}

#[test]
fn shuffled_labels_score_at_chance() {
    let mut scores = Vec::new();
    for seed in 0..8 {
        // With few crashes and many events, selecting before the folds would score well above it.
        let mut runs = Runs::new(seed);
        let mut means = [0.0; 96];
        means[..4].fill(2.0);
        runs.add(20, CRASH, &means)
            .add(100, Label::Clean, &[0.0; 96]);
        runs.rng.shuffle(&mut runs.labels);
        scores.extend(runs.learn().sets.iter().map(|set| set.scores.mlp));
    }
    let precision = scores.iter().map(|it| it.precision).sum::<f64>() / scores.len() as f64;
    assert!((0.42..0.56).contains(&precision), "{scores:?}");
    assert!(scores.iter().all(|it| it.f_measure < 0.7), "{scores:?}");
}

#[test]
fn the_seed_decides_everything() {
    let samples = planted(0, 4).samples(|event| event).unwrap();
    assert_eq!(learn_from(&samples, 1), learn_from(&samples, 1));
    assert_ne!(learn_from(&samples, 1), learn_from(&samples, 2));
}

#[test]
fn the_next_four_have_two_classes_of_their_own() {
    // All eight telling events are of one class.
    let samples = planted(0, 8).samples(|event| event.max(7)).unwrap();
    let [first, second] = &learn_from(&samples, 0).sets[..] else {
        panic!("there are not two sets");
    };
    assert!(first.picks.iter().all(|it| it.reason == Reason::Selected));
    assert!(events(first).is_disjoint(&events(second)));
    let made_of = second.picks.map(|pick| (pick.event < 8, pick.reason));
    let (passed, filled) = ((true, Reason::Selected), (false, Reason::Filled));
    assert_eq!(made_of, [passed, passed, filled, filled]);

    let one_class = planted(0, 8).samples(|_| 0).unwrap();
    assert_eq!(learn_from(&one_class, 0).sets.len(), 1);
}

#[test]
fn sets_are_filled_when_few_events_vary_and_counts_may_be_missing() {
    let mut runs = planted(0, 2);
    for (run, logs) in runs.logs.iter_mut().enumerate() {
        logs[2..].fill(0.0);
        logs[2] = f64::NAN;
        if run % 10 == 0 {
            logs[0] = f64::NAN;
        }
    }
    let learnt = runs.learn();
    let reasons = |set: usize| learnt.sets[set].picks.map(|pick| pick.reason);
    use Reason::{Constant, Selected, Shared};
    assert_eq!(reasons(0), [Selected, Selected, Constant, Constant]);
    assert_eq!(reasons(1), [Shared, Shared, Constant, Constant]);
    assert!(learnt.sets[0].scores.mlp.f_measure > 0.78);
    assert!((0.0..=1.0).contains(&learnt.sets[0].classifier.predict([f64::NAN; 4])));
}

#[test]
fn holding_bugs_out_shows_a_model_that_only_knows_its_own() {
    let with_bugs_raising = |event_of: fn(usize) -> usize| {
        let mut runs = Runs::new(0);
        for bug in 0..3 {
            let mut means = [0.0; 8];
            means[event_of(bug)] = 5.0;
            let (bug, parent) = (Some(bug), None);
            runs.add(30, Label::Crash { bug, parent }, &means);
        }
        let scores = runs
            .add(300, Label::Clean, &[0.0; 8])
            .learn()
            .sets
            .remove(0)
            .scores;
        let held_out = scores.bugs_held_out.unwrap();
        assert!(
            scores.mlp.f_measure > 0.9 && held_out.bugs == 3,
            "{scores:?}"
        );
        held_out.score.f_measure
    };
    assert!(with_bugs_raising(|_| 0) > 0.9);
    assert!(with_bugs_raising(|bug| bug) < 0.3);
}

#[test]
fn parents_rank_high_only_if_they_are_like_crashes() {
    let rank_of_parents_at = |mean: f64| {
        let mut runs = Runs::new(0);
        runs.add(40, Label::Clean, &[mean; 6])
            .add(300, Label::Clean, &[0.0; 6]);
        for parent in 0..40 {
            let (bug, parent) = (None, Some(parent));
            runs.add(2, Label::Crash { bug, parent }, &[2.0; 6]);
        }
        let parents = runs.learn().sets[0].scores.parents.unwrap();
        assert_eq!(parents.count, 40);
        parents.rank
    };
    assert!(rank_of_parents_at(1.0) > 0.8);
    assert!((0.35..0.65).contains(&rank_of_parents_at(0.0)));
}

#[test]
fn a_fold_with_one_crash_to_learn_from_is_survived() {
    let crash = |bug, parent| Label::Crash {
        bug: Some(bug),
        parent,
    };
    let mut runs = Runs::new(0);
    runs.add(11, Label::Clean, &[0.0; 4]);
    runs.add(1, crash(0, None), &[3.0; 4])
        .add(30, crash(1, Some(0)), &[3.0; 4]);
    let scores = runs.learn().sets.remove(0).scores;
    assert!(scores.bugs_held_out.is_some() && scores.parents.is_some());
}

#[test]
fn what_cannot_be_learnt_from_is_refused() {
    let refusal = |crashes, clean, events| {
        let (mut runs, means) = (Runs::new(0), vec![0.0; events]);
        runs.add(crashes, CRASH, &means)
            .add(clean, Label::Clean, &means);
        runs.logs.iter_mut().for_each(|logs| logs.fill(1.0));
        runs.samples(|event| event).unwrap_err()
    };
    for (crashes, clean) in [(9, 50), (50, 0)] {
        assert_eq!(
            refusal(crashes, clean, 4),
            Error::TooFewExamples { crashes, clean }
        );
    }
    assert_eq!(refusal(10, 10, 3), Error::TooFewEvents(3));
    assert_eq!(refusal(10, 10, 4), Error::Constant);
}

#[test]
fn it_stops_when_asked() {
    let samples = planted(0, 4).samples(|event| event).unwrap();
    let mut heard = Vec::new();
    let learnt = learn(&samples, 0, &mut |done, steps| {
        heard.push((done, steps));
        match done {
            0 => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        }
    });
    assert_eq!(
        (learnt, heard),
        (Err(Error::Cancelled), vec![(0, 11), (1, 11)])
    );
}
