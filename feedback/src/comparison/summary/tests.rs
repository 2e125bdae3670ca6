use super::*;
use crate::comparison::plot;
use crate::comparison::results::Outcome;
use crate::{KnownBugs, Strategy};

const GUIDED: Arm = Arm::Guided(Strategy::DualSimilar, KnownBugs::Skip);

/// A crash is its bug's letter and its time; `?` belongs to no bug.
type Sketch<'a> = (Arm, &'a [(char, f64)]);

/// Of trials of 100 s.
fn summary(trials: &[Sketch]) -> Summary {
    let trial = |(number, (arm, crashes)): (usize, &Sketch)| Trial {
        arm: *arm,
        folder: number.to_string().into(),
        outcome: Outcome {
            crashes: Vec::from_iter(
                crashes
                    .iter()
                    .map(|&(bug, at)| (format!("{at}.{bug}").into(), at)),
            ),
            ..Outcome::default()
        },
    };
    let trials: Vec<_> = trials.iter().enumerate().map(trial).collect();
    let bug = |name: &str| {
        let all = trials.iter().flat_map(Trial::crashes).map(|(path, _)| path);
        Bug {
            id: name.into(),
            title: name.into(),
            is_traced: true,
            crashes: all
                .filter(|path| path.extension().unwrap() == name)
                .collect(),
        }
    };
    let mut bugs = Vec::from(["c", "b", "a"].map(bug));
    bugs.retain(|bug| !bug.crashes.is_empty());
    Summary::new(100.0, &trials, &bugs)
}

#[test]
fn the_figures_are_those_worked_out_by_hand() {
    let summary = summary(&[
        (Arm::Unguided, &[('a', 30.0), ('a', 10.0), ('b', 60.0)]),
        (Arm::Unguided, &[('a', 30.0), ('?', 1.0)]),
        (GUIDED, &[('a', 5.0), ('b', 10.0), ('c', 90.0)]),
        (GUIDED, &[('a', 15.0), ('b', 10.0)]),
    ]);
    let [base, guided] = &summary.arms[..] else {
        panic!("{summary:?}")
    };
    assert_eq!(
        (&base.bugs.each, &guided.bugs.each),
        (&vec![2.0, 1.0], &vec![3.0, 2.0])
    );
    assert_eq!((base.bugs_in_any, base.bugs_in_all), (2, 1));
    assert_eq!(summary.unreproduced, 1);
    assert!(base.against_unguided.is_none());

    let ids: Vec<_> = summary.bugs.iter().map(|bug| &bug.id).collect();
    assert_eq!(ids, ["a", "b", "c"]);
    let medians = |arm| {
        Vec::from_iter(
            findings(&summary.bugs, arm)
                .iter()
                .map(|f| f.median_seconds),
        )
    };
    assert_eq!(medians(0), [Some(20.0), None, None]);
    assert_eq!(medians(1), [Some(10.0), Some(10.0), None]);
    assert_eq!(summary.bugs[1].arms[1].test.unwrap().a12, 1.0);

    // a: 20 s against 10 s. b: 80 s, with the miss as 100, against 10 s. c is not common.
    let advantage = guided.against_unguided.as_ref().unwrap();
    assert!((advantage.speedup.unwrap() - (2.0_f64 * 8.0).sqrt()).abs() < 1e-9);
    assert_eq!(advantage.common_bugs, 2);
    assert_eq!(advantage.more_bugs, Some(2.5 / 1.5 - 1.0));
    assert_eq!(advantage.more_bugs_in_any, Some(0.5));
    assert_eq!(advantage.bugs_test.unwrap().u, 3.5);
    assert!(plot(&summary).unwrap().contains("3-a"));
}

#[test]
fn what_cannot_be_worked_out_is_absent() {
    let nothing = summary(&[(Arm::Unguided, &[]), (GUIDED, &[])]);
    let advantage = nothing.arms[1].against_unguided.as_ref().unwrap();
    assert_eq!((advantage.more_bugs, advantage.speedup), (None, None));
    assert!(plot(&nothing).is_ok());

    let pretrained = Arm::Pretrained(Strategy::Similar, KnownBugs::Skip);
    let no_base = summary(&[(GUIDED, &[('a', 1.0)]), (pretrained, &[('a', 2.0)])]);
    assert!(no_base.arms[1].against_unguided.is_none() && no_base.arms[1].pretrained);
}

#[test]
fn a_head_start_of_milliseconds_is_no_speedup() {
    let summary = summary(&[(Arm::Unguided, &[('a', 0.9)]), (GUIDED, &[('a', 0.001)])]);
    assert_eq!(summary.bugs[0].arms[1].speedup, Some(1.0));
}
