//! What becomes of ids, states, notes, merges and splits when a new triage moves causes.

use crate::bench::{Bench, ids};
use rootward_service::{Bug, BugId, Change, State};

const THREE: [&str; 3] = ["sure 5 a", "sure 5 b", "sure 5 c"];

impl Bench {
    fn id_of(&self, input: &str) -> BugId {
        ids(&self.stored())[input].parse().unwrap()
    }

    pub fn bug(&self, id: BugId) -> Bug {
        self.service.bug_named(&id.into()).unwrap()
    }

    pub fn mark(&self, id: BugId, state: State) {
        self.service
            .lives()
            .mark(&id.into(), state, Some("mine"))
            .unwrap();
    }

    /// Triages [`THREE`], and gives the id of their bug.
    fn with_three() -> (Self, BugId) {
        let bench = Self::new();
        let id = bench.triage(&THREE).bugs[0].id;
        (bench, id)
    }

    fn move_three(&self, to: [&str; 3]) {
        self.retriage(&Vec::from_iter(THREE.into_iter().zip(to)));
    }
}

fn has_note(bug: &Bug) -> bool {
    (bug.history.iter()).any(|event| event.change == Change::Note("mine".into()))
}

#[test]
fn the_id_state_and_notes_go_with_most_of_the_crashes_move_after_move() {
    let (bench, id) = Bench::with_three();
    bench.mark(id, State::Ignored);
    bench.move_three(["sure 6 a", "sure 6 b", "sure 7 c"]);
    let minority = bench.id_of(THREE[2]);
    for _ in 0..2 {
        let bug = bench.bug(id);
        assert_eq!(
            (bug.id, bug.state, bug.crash_count),
            (id, State::Ignored, 2)
        );
        assert!(has_note(&bug));
        let other = bench.bug(minority);
        assert_eq!(
            (other.id, other.state, other.crash_count),
            (minority, State::Open, 1)
        );
        assert_eq!(bench.stored().bugs.len(), 2);
        bench.move_three(["sure 8 a", "sure 8 b", "sure 9 c"]);
    }
    assert_eq!(bench.triage(&["sure 8 d"]).bugs[0].id, id);
}

#[test]
fn a_triage_in_parts_hands_the_id_over_with_the_majority() {
    let (bench, id) = Bench::with_three();
    bench.retriage(&[(THREE[0], "sure 6 a")]);
    let interim = bench.id_of(THREE[0]);
    assert_eq!((interim == id, bench.id_of(THREE[1])), (false, id));
    bench.retriage(&[(THREE[1], "sure 6 b"), (THREE[2], "sure 6 c")]);
    assert_eq!((bench.bug(interim).id, bench.bug(id).crash_count), (id, 3));
}

#[test]
fn new_crashes_at_the_old_line_do_not_take_the_id_back() {
    let (bench, id) = Bench::with_three();
    bench.move_three(["sure 6 a", "sure 6 b", "sure 6 c"]);
    let other = bench
        .triage(&["sure 5 w", "sure 5 x", "sure 5 y", "sure 5 z"])
        .bugs[0]
        .id;
    assert_eq!([id, other].map(|id| bench.bug(id).crash_count), [3, 4]);
}

#[test]
fn of_two_bugs_that_become_one_the_one_with_a_history_or_else_the_larger_keeps_its_id() {
    for is_marked in [false, true] {
        let (bench, large) = Bench::with_three();
        let small = bench.triage(&["sure 6 d"]).bugs[0].id;
        if is_marked {
            bench.mark(small, State::Open);
        }
        bench.retriage(&[("sure 6 d", "sure 5 d")]);
        let kept = if is_marked { small } else { large };
        assert_eq!([large, small].map(|id| bench.bug(id).id), [kept; 2]);
    }
}

#[test]
fn a_bug_that_falls_apart_still_has_an_id_that_leads_somewhere() {
    let apart = ["sure 6 a", "sure 7 b", "sure 8 c"];
    let (bench, id) = Bench::with_three();
    bench.move_three(apart);
    assert_eq!(bench.bug(id).crash_count, 1);

    let (bench, id) = Bench::with_three();
    bench.mark(id, State::Ignored);
    bench.move_three(apart);
    assert!(has_note(&bench.bug(id)));
    let states = Vec::from_iter(
        bench
            .stored()
            .bugs
            .iter()
            .map(|it| (it.state, it.crash_count)),
    );
    assert_eq!(states[..3], [(State::Open, 1); 3]);
}

#[test]
fn a_moved_bug_that_is_fixed_leaves_the_rest_open_and_can_regress() {
    let (bench, id) = Bench::with_three();
    bench.move_three(["sure 6 a", "sure 6 b", "sure 7 c"]);
    bench.mark(id, State::Fixed);
    bench.retriage(&[(THREE[0], "passes"), (THREE[1], "passes")]);
    assert_eq!(bench.bug(bench.id_of(THREE[2])).state, State::Open);
    assert_eq!(bench.bug(id).crash_count, 0);

    let name = bench.target.name.clone();
    let definition = rootward_service::Definition {
        command: Some(crate::bench::command("false", &bench.folder)),
        ..Default::default()
    };
    let target = bench
        .service
        .targets()
        .update(name, definition, false)
        .unwrap();
    let bench = Bench { target, ..bench };
    let back = bench.triage(&["sure 6 d"]).bugs.remove(0);
    assert_eq!((back.id, back.state), (id, State::Regressed));
}

#[test]
fn an_input_that_goes_on_to_another_crash_in_a_new_build_takes_no_id_along() {
    let (bench, id) = Bench::with_three();
    let mut target = bench.target.clone();
    let command = crate::bench::command("false", &bench.folder);
    target.setup = bench
        .service
        .targets()
        .running(&target, command)
        .unwrap()
        .setup;
    let bench = Bench { target, ..bench };
    bench.move_three(["sure 6 x", "sure 6 y", "sure 6 z"]);
    assert_ne!(bench.id_of(THREE[0]), id);
}

#[test]
fn a_merge_outlasts_a_move_and_can_still_be_undone() {
    let (bench, id) = Bench::with_three();
    let other = bench.triage(&["sure 6 d"]).bugs[0].id;
    bench
        .service
        .lives()
        .merge(&id.into(), &[other.into()])
        .unwrap();
    bench.move_three(["sure 7 a", "sure 7 b", "sure 7 c"]);
    bench.retriage(&[("sure 6 d", "sure 8 d")]);
    bench.triage(&["sure 8 e"]);
    assert_eq!(
        (bench.bug(id).crash_count, bench.bug(id).merged),
        (5, vec![other])
    );
    let undone = bench.service.lives().split(&[other.into()], false).unwrap();
    assert_eq!((undone.id, undone.crash_count), (other, 2));
}

#[test]
fn a_split_of_alike_crashes_outlasts_a_move() {
    let (bench, id) = Bench::with_three();
    bench.triage(&["sure 5 a n=2"]);
    let crashes = bench.bug(id).crashes;
    let named = crashes.iter().find(|it| it.name.path().ends_with(THREE[0]));
    let named = named.unwrap().id.to_string().parse().unwrap();
    let split = bench.service.lives().split(&[named], true).unwrap().id;
    bench.move_three(["sure 6 a", "sure 6 b", "sure 6 c"]);
    bench.retriage(&[("sure 5 a n=2", "sure 6 a")]);
    bench.triage(&["sure 6 a n=3"]);
    assert_eq!([id, split].map(|id| bench.bug(id).crash_count), [2, 3]);
}

#[test]
fn a_bug_with_a_history_keeps_its_id_when_a_surer_cause_comes() {
    let bench = Bench::new();
    let id = bench.triage(&["traced 5 a at=20"]).bugs[0].id;
    bench.mark(id, State::Ignored);
    let bug = bench.triage(&["sure 6 a at=20 or=5"]).bugs.remove(0);
    assert_eq!((bug.id, bug.state), (id, State::Ignored));
}
