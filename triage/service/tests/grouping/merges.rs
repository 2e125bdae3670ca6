//! A merge hides nothing and changes no cause, and undoing it puts the states back.

use crate::bench::{Bench, command};
use rootward_service::State::{Fixed, Ignored, Open, Regressed};
use rootward_service::{BugId, Definition, State};

impl Bench {
    /// A bug in each of these states. That of the first is on line 1, and so on.
    fn with_states<const N: usize>(states: [State; N]) -> (Self, [BugId; N]) {
        let (bench, mut line) = (Self::new(), 0);
        let ids = states.map(|state| {
            line += 1;
            let id = bench.triage(&[&format!("sure {line} s{line}")]).bugs[0].id;
            bench.mark(id, state);
            id
        });
        (bench, ids)
    }

    fn merge(&self, into: BugId, other: BugId) -> State {
        let merged = self.service.lives().merge(&into.into(), &[other.into()]);
        merged.unwrap().state
    }

    fn undo(&self, merged: BugId) -> State {
        self.service
            .lives()
            .split(&[merged.into()], false)
            .unwrap()
            .state
    }
}

#[test]
fn a_merge_reopens_what_would_hide_the_other_until_it_is_undone() {
    for (ours, theirs, merged) in [
        (Ignored, Open, Open),
        (Ignored, Fixed, Ignored),
        (Fixed, Open, Open),
        (Fixed, Ignored, Open),
        (Fixed, Fixed, Fixed),
        (Open, Ignored, Open),
    ] {
        let (bench, [survivor, other]) = Bench::with_states([ours, theirs]);
        assert_eq!(bench.merge(survivor, other), merged);
        assert_eq!(
            (bench.undo(other), bench.bug(survivor).state),
            (theirs, ours)
        );
    }
}

#[test]
fn a_state_comes_back_with_the_last_reason_against_it_unless_it_was_set_since() {
    let (bench, [top, middle, low, other]) = Bench::with_states([Ignored, Fixed, Open, Open]);
    bench.merge(middle, low);
    bench.merge(top, middle);
    bench.merge(top, other);
    bench.undo(other);
    assert_eq!(bench.bug(top).state, Open);
    bench.undo(low);
    assert_eq!((bench.bug(top).state, bench.undo(middle)), (Ignored, Fixed));

    bench.merge(top, other);
    bench.mark(top, Open);
    bench.undo(other);
    assert_eq!(bench.bug(top).state, Open);
}

#[test]
fn a_fixed_bug_that_crashed_while_merged_is_not_fixed_afterwards() {
    let (mut bench, [survivor, open, fixed]) = Bench::with_states([Fixed, Open, Fixed]);
    let definition = Definition {
        command: Some(command("false", &bench.folder)),
        ..Definition::default()
    };
    bench.target = (bench
        .service
        .targets()
        .update(bench.target.name.clone(), definition, false))
    .unwrap();
    bench.merge(survivor, open);
    bench.merge(survivor, fixed);
    bench.triage(&["sure 2 again", "sure 3 again"]);
    assert_eq!(
        (bench.undo(fixed), bench.bug(survivor).state),
        (Regressed, Open)
    );
    bench.triage(&["sure 1 again"]);
    assert_eq!(
        (bench.undo(open), bench.bug(survivor).state),
        (Open, Regressed)
    );
}

#[test]
fn the_survivor_keeps_its_cause_beside_a_surer_and_commoner_one() {
    let bench = Bench::new();
    let survivor = bench.triage(&["traced 5 a"]).bugs[0].id;
    let other = bench.triage(&["sure 9 b harm=worse", "sure 9 c"]).bugs[0].id;
    let (cause, level) = (
        bench.bug(survivor).example.finding.cause,
        bench.bug(other).severity.level,
    );
    bench.merge(survivor, other);
    let merged = bench.bug(survivor);
    assert_eq!(
        (merged.example.finding.cause, merged.severity.level),
        (cause, level)
    );
    let sketch = bench.service.survey(&bench.target.name).unwrap().remove(0);
    assert_eq!(
        Vec::from_iter(sketch.links.iter().map(Option::is_some)),
        [true, false, false]
    );
}

#[test]
fn an_ignored_bug_reopens_when_triage_makes_it_more_severe_and_only_then() {
    let (bench, [ignored]) = Bench::with_states([Ignored]);
    bench.triage(&["sure 1 other-stack", "sure 2 s2 harm=worse"]);
    assert_eq!(bench.bug(ignored).state, Ignored);
    bench.triage(&["traced 1 s1 harm=worse"]);
    assert_eq!(bench.bug(ignored).state, Open);
    bench.mark(ignored, Ignored);
    bench.triage(&["sure 1 s3 harm=worse"]);
    assert_eq!(bench.bug(ignored).state, Ignored);

    // A mild crash with the stack of a severe guess pulls that guess into its own bug.
    let (bench, [ignored]) = Bench::with_states([Ignored]);
    let guess = bench.triage(&["stack 7 shared harm=worse"]).bugs[0].id;
    bench.triage(&["sure 1 shared"]);
    let bug = bench.bug(guess);
    assert_eq!((bug.id, bug.state), (ignored, Open));
}
