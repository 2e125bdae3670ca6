//! The shortcuts that keep searches cheap give the same answers.

use crate::support::{Inspect, Program, with_both_backends, word_at};
use rootward_native::{Recording, Shortcuts, record_for_searching};
use rootward_runner::Launch;
use rootward_timeline::Direction::{Backward, Forward};
use rootward_timeline::{End, Timeline};

fn record(launch: &Launch, last_words: Option<&str>) -> Recording {
    record_for_searching(launch, b"", Shortcuts { last_words }).unwrap()
}

#[test]
fn copies_that_are_wound_back_keep_nothing_of_their_last_run() {
    let program = Program::build("gcc -O2", "pages.c");
    // The second is too many pages to write back.
    for pages in [7, 1000] {
        with_both_backends(|| {
            let mut run = program.record(&[&pages.to_string()], b"");
            let (last, table, total) = (run.told("last"), run.told("table"), run.told("total"));
            let mut moment = run.end().0;
            for round in (2950..=3000_u64).rev() {
                moment = (run.nearest(moment, Backward, &[word_at(last)]).unwrap()).moment;
                let next = (round + 1) % pages;
                let added = (1..=round).filter(|it| it % pages == next).sum::<u64>();
                assert_eq!(run.word(moment, table + 4096 * next), added);
                let sum = f64::from_bits(run.word(moment, total));
                assert_eq!(sum, (round * (round + 1) / 2) as f64);
            }
            run
        });
    }
}

#[test]
fn hits_on_both_sides_of_a_waypoint_are_found_once_and_in_order() {
    const ROUNDS: u64 = 240_000_000;
    let program = Program::build("gcc -O0", "long_run.c");
    let mut run = record(&program.launch(&[&ROUNDS.to_string()]), None);
    let marks = run.writes("marked");
    let twelfths: Vec<u64> = marks.iter().map(|&(_, twelfth)| twelfth).collect();
    assert_eq!(twelfths, (1..=12).rev().collect::<Vec<_>>());
    let (marked, last) = ([word_at(run.told("marked"))], run.told("last"));
    for pair in marks[..5].windows(2) {
        let next = run.nearest(pair[1].0, Forward, &marked).unwrap();
        assert_eq!(next.moment, pair[0].0);
    }
    let hot = run.nearest(marks[6].0, Backward, &[word_at(last)]).unwrap();
    assert_eq!(run.word(hot.moment, last), ROUNDS / 12);

    assert!(
        !run.uses_debug_registers() || rootward_native::capabilities().perf_breakpoints.is_err()
    );
}

#[test]
fn a_stretch_is_skipped_only_for_memory_that_it_leaves_alone() {
    let program = Program::build("gcc -O0", "long_run.c");
    let mut run = record(&program.launch(&["240000000"]), None);
    // This crosses the whole run, and leaves its footprints.
    assert_eq!(run.history("first"), [1]);
    assert_eq!(run.history("before"), [7]);
    assert_eq!(
        run.history("during"),
        [7, 7],
        "the same value is a write too"
    );
}

#[test]
fn last_words_end_the_timeline_but_not_the_run() {
    let program = Program::build("gcc -O0", "counter.c");
    assert!(!record(&program.launch(&["5"]), Some("never said")).ends_at_last_words());
    let mut run = record(&program.launch(&["5"]), Some("cells="));
    assert!(run.ends_at_last_words());
    assert!(matches!(
        run.end().1,
        End::Signal {
            number: libc::SIGSEGV,
            ..
        }
    ));
    assert_eq!(run.history("last"), [0; 0]);
    assert_ne!(run.told("step"), 0);
}
