//! The shortcuts that keep searches cheap give the same answers.

use crate::support::{Inspect, Program, with_both_backends, word_at};
use rootward_native::{Recording, Shortcuts, record_for_searching};
use rootward_runner::Launch;
use rootward_timeline::Direction::{Backward, Forward};
use rootward_timeline::{End, Error, Probe, Timeline};
use std::time::{Duration, Instant};

fn record(launch: &Launch, last_words: Option<&str>) -> Recording {
    let glimpse = launch.limits.time;
    record_for_searching(
        launch,
        b"",
        Shortcuts {
            glimpse,
            last_words,
        },
    )
    .unwrap()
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

    let (span, mark) = ((marks[6].0, marks[0].0), [run.told("mark")]);
    assert!(run.may_call(span, &mark, 12).unwrap());
    assert!(!run.may_call(span, &mark, 6).unwrap());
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
fn an_optional_question_about_the_start_of_a_long_run_is_refused() {
    let program = Program::build("gcc -O0", "long_run.c");
    let refusing = |rounds: u64| {
        let mut run = record(&program.launch(&[&rounds.to_string()]), None);
        let (end, first) = (run.end().0, [word_at(run.told("first"))]);
        run.set_deadline(Instant::now() + Duration::from_secs(1));
        run.set_optional(true);
        let answer = run.search(end, Backward, &first, &|_, _, _| true);
        run.set_optional(false).then_some((run, answer))
    };
    assert!(refusing(1000).is_none());
    // How many rounds make a long run depends on the machine.
    let (mut run, answer) = [600_000_000, 4_000_000_000]
        .into_iter()
        .find_map(refusing)
        .unwrap();
    assert!(matches!(answer, Err(Error::OutOfTime)), "{answer:?}");

    run.set_deadline(Instant::now() + Duration::from_secs(600));
    assert_eq!(run.history("first"), [1]);
    assert!(!run.set_optional(false));
}

#[test]
fn a_bounded_search_gives_no_later_hit() {
    let program = Program::build("gcc -O0", "counter.c");
    let mut run = program.record(&["5"], b"");
    let (writes, step) = (run.writes("last"), [Probe::Execute(run.told("step"))]);
    let mut between = |from: usize, until: usize, round: u64| {
        let is_round = |_, _, at: &rootward_timeline::Registers| at.general[7] == round;
        let found = run.search_between(writes[from].0, writes[until].0, &step, &is_round);
        found.unwrap().is_some()
    };
    assert_eq!(
        [1, 2, 3, 4].map(|it| between(4, 2, it)),
        [false, true, true, false]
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
