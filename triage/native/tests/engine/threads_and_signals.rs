//! Runs whose order of events is not the program's own choice.

use crate::support::{Inspect, Program, with_both_backends, word_at};
use libc::{SIGABRT, SIGSEGV, SIGTRAP};
use rootward_native::record;
use rootward_timeline::{Direction, End, Error, ThreadId, Timeline};
use std::time::Duration;

#[test]
fn threads_are_replayed_however_they_wait() {
    for compiler in ["g++ -O0 -pthread", "clang++ -O2 -pthread"] {
        let program = Program::build(compiler, "threads.cc");
        for how in ["lock", "spin", "count", "yield", "sleep"] {
            with_both_backends(|| {
                let mut run = program.record(&[how], b"");
                assert_eq!(
                    run.thread(run.end().0),
                    ThreadId(2),
                    "{how}: {:?}",
                    run.end()
                );
                let writes = run.writes("sum");
                let writes: Vec<_> = writes
                    .iter()
                    .map(|&(at, sum)| (run.thread(at).0, sum))
                    .collect();
                assert_eq!(writes, [(2, 6), (3, 3), (4, 1)], "{how}");

                let (end, spins) = (run.end().0, run.told("spins"));
                let last_sum = run.writes("sum")[0].0;
                assert_eq!(run.word(last_sum, spins), run.word(end, spins));
                run
            });
        }
    }
}

#[test]
fn the_past_before_a_forced_switch_is_refused_and_the_rest_is_searched() {
    let program = Program::build("gcc -O1 -pthread", "busy_thread.c");
    let mut launch = program.launch(&[]);
    launch.limits.time = Duration::from_secs(3);
    let mut run = record(&launch, b"").unwrap();
    let (end, before, after) = (run.end().0, run.told("before"), run.told("after"));
    let hit = run
        .nearest(end, Direction::Backward, &[word_at(after)])
        .unwrap();
    assert_eq!(run.thread(hit.moment), ThreadId(1));
    let result = run.search(end, Direction::Backward, &[word_at(before)], &|_, _, _| {
        true
    });
    assert!(matches!(result, Err(Error::Unsupported(_))), "{result:?}");
}

#[test]
fn the_end_is_the_signal_that_was_not_recovered_from() {
    let program = Program::build("gcc -O0", "signals.c");
    let fatal = [
        "report",
        "retry",
        "overflow",
        "overflow-unhandleable",
        "overflow-reported",
    ];
    let survived = [
        "jump", "repair", "raise", "sleep", "restart", "spin", "poll",
    ];
    let cases = (fatal.map(|case| (case, SIGSEGV, &[1][..])).into_iter())
        .chain([("trap", SIGTRAP, &[1][..])])
        .chain(survived.map(|case| (case, SIGABRT, &[2, 1][..])));
    for (case, signal, stages) in cases {
        let mut run = program.record(&[case], b"");
        let (end, how) = run.end();
        assert!(
            matches!(how, End::Signal { number, .. } if number == signal),
            "{case}: {how:?}"
        );
        assert_eq!(run.history("stage"), stages, "{case}");
        assert_eq!(run.word(end, run.told("stage")), stages[0], "{case}");
        assert_eq!(
            run.output().contains("handler ran"),
            case.contains("report"),
            "{case}"
        );
    }
}
