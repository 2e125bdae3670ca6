//! What joins crashes, and what only relates them.

use crate::bench::{Bench, ids, partition};
use rootward_finding::{Confidence, Harm, Level};
use rootward_service::Tie;

#[test]
fn sure_causes_are_kept_apart_by_a_shared_stack_and_likely_ones_are_not() {
    assert_eq!(
        partition(&["sure 5 a at=9", "sure 6 a at=9", "sure 5 b at=8"]),
        [0, 1, 0]
    );
    assert_eq!(
        partition(&[
            "traced 5 a at=9",
            "traced 6 a at=9 or=5",
            "traced 6 b at=8",
            "traced 7 a at=8"
        ]),
        [0, 0, 0, 1]
    );
}

#[test]
fn one_stack_joins_likely_causes_only_if_one_was_nearly_the_other() {
    for (second, bug) in [
        ("traced 6 a at=9", 1),
        ("traced 6 a at=9 or=7", 1),
        ("traced 6 a at=9 or=5", 0),
        ("traced 6 a at=9 far=5", 1),
        ("traced 9 a at=9", 1),
    ] {
        assert_eq!(partition(&["traced 5 a at=9", second])[1], bug, "{second}");
    }
}

#[test]
fn a_likely_cause_joins_by_its_cause_then_its_stack_then_its_other_causes() {
    let sure = ["sure 5 a at=20", "sure 6 b at=21", "sure 7 c at=21"];
    for (script, bug) in [
        ("traced 5 b at=21", 0),
        ("traced 9 b at=21 or=6", 1),
        ("traced 9 b at=21 or=7", 2),
        ("traced 9 d at=21 or=7", 2),
        ("traced 9 d at=20 or=7", 3),
        ("traced 9 d at=21", 3),
    ] {
        assert_eq!(
            partition(&[&sure[..], &[script]].concat())[3],
            bug,
            "{script}"
        );
    }
}

#[test]
fn likely_causes_never_bridge_two_sure_ones() {
    let scripts = [
        "sure 5 a at=20",
        "sure 6 b at=21",
        "traced 9 a at=20 or=5",
        "traced 9 b at=21 or=6",
    ];
    assert_eq!(partition(&scripts), [0, 1, 0, 1]);
    assert_eq!(
        partition(&["sure 5 a at=20", "sure 6 a at=20", "traced 20 a at=20"]),
        [0, 1, 2]
    );
}

#[test]
fn likely_causes_that_were_each_nearly_the_other_need_no_common_stack() {
    let scripts = ["traced 5 a or=9", "traced 9 b or=5", "traced 7 c or=5"];
    assert_eq!(partition(&scripts), [0, 0, 1]);
}

#[test]
fn neighbouring_lines_are_one_bug_only_if_they_overrun_one_object() {
    for (second, bug) in [
        ("sure 7 b array=4", 0),
        ("sure 8 b array=4", 1),
        ("sure 6 b array=8", 1),
        ("sure 6 b", 1),
        ("sure 6 b array=4 in=other", 1),
    ] {
        assert_eq!(partition(&["sure 5 a array=4", second])[1], bug, "{second}");
    }
}

#[test]
fn a_chain_of_likely_causes_has_one_id_in_any_order() {
    let mut scripts = [
        "traced 5 a at=20",
        "traced 6 a at=20 or=5",
        "traced 6 b at=21",
        "traced 7 b at=21 or=6",
        "sure 8 c",
    ];
    let expected = ids(&Bench::new().triage(&scripts));
    for _ in 0..scripts.len() {
        scripts.rotate_left(1);
        let bench = Bench::new();
        let early = scripts.map(|script| bench.triage(&[script]).bugs[0].id);
        assert_eq!(ids(&bench.stored()), expected);
        for (id, script) in early.into_iter().zip(scripts) {
            let now = bench.service.bug_named(&id.into()).unwrap().id;
            assert_eq!(now.to_string(), expected[script]);
        }
    }
}

#[test]
fn a_bug_shows_its_surest_cause_then_its_commonest_and_its_worst_severity() {
    let bench = Bench::new();
    bench.triage(&[
        "traced 5 a at=20 harm=worse",
        "traced 6 a at=20 or=5",
        "traced 6 b at=21",
    ]);
    let shown = || {
        let bug = bench.stored().bugs.remove(0);
        assert_eq!(
            (bug.severity.level, bug.severity.harm),
            (Level::High, Harm::DamagedHeap)
        );
        let cause = bug.example.finding.cause;
        (cause.place.line.unwrap(), cause.confidence)
    };
    assert_eq!(shown(), (6, Confidence::Medium));
    bench.triage(&["sure 5 a at=20"]);
    assert_eq!(shown(), (5, Confidence::High));
    assert_eq!(
        bench
            .service
            .survey(&bench.target.name)
            .unwrap()
            .iter()
            .map(|it| it.level)
            .max(),
        Some(Level::High)
    );
}

#[test]
fn bugs_that_were_kept_apart_say_what_they_share() {
    let scripts = [
        "sure 5 a width at=20",
        "sure 5 b depth at=21",
        "sure 6 a at=20",
        "sure 7 c at=22 far=5",
        "sure 8 d",
    ];
    let listing = Bench::new().triage(&scripts);
    let ids = ids(&listing);
    let related = |index: usize| {
        let bug = listing
            .bugs
            .iter()
            .find(|it| it.id.to_string() == ids[scripts[index]]);
        let related = bug.unwrap().related.iter().map(|other| {
            let index = scripts
                .iter()
                .position(|it| ids[*it] == other.id.to_string());
            (index.unwrap(), Vec::from_iter(other.ties.iter().copied()))
        });
        Vec::from_iter(related)
    };
    let expected = [
        (1, vec![Tie::CauseLine]),
        (3, vec![Tie::OtherCause]),
        (2, vec![Tie::CrashSite]),
    ];
    assert_eq!(related(0), expected);
    assert!(related(3).contains(&(0, vec![Tie::OtherCause])));
    assert_eq!(related(4), []);
}
