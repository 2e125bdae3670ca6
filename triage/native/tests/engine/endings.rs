//! How runs end, and which process is recorded.

use crate::support::{Inspect, Program, launch, word_at};
use rootward_native::record;
use rootward_timeline::{Direction, End, Error, Probe, Timeline};
use std::path::Path;
use std::time::Duration;

const CRASH: End = End::Signal {
    number: libc::SIGSEGV,
    code: 1,
    address: 8,
};

fn program() -> Program {
    Program::build("gcc -O0 -pthread", "endings.c")
}

#[test]
fn an_exit_is_searchable() {
    let mut run = program().record(&["exit"], b"");
    assert_eq!(run.end().1, End::Exit(3));
    assert_eq!(run.history("value"), [1]);
}

#[test]
fn a_killed_run_still_has_an_end() {
    let program = program();
    for case in ["kill", "thread-kill"] {
        let end = program.record(&[case], b"").end().1;
        assert!(
            matches!(
                end,
                End::Signal {
                    number: libc::SIGKILL,
                    ..
                }
            ),
            "{case}: {end:?}"
        );
    }
}

#[test]
fn a_thread_may_outlive_the_first_or_replace_the_program() {
    let program = program();
    for case in ["orphan", "thread-exec"] {
        let mut run = program.record(&[case], b"");
        assert_eq!(
            (run.end().1, run.history("value")),
            (CRASH, vec![2, 1]),
            "{case}"
        );
    }
}

#[test]
fn a_run_cut_off_at_a_limit_shows_its_last_moment_only() {
    let program = program();
    for (case, expected) in [
        ("hang", End::Timeout),
        ("block", End::Timeout),
        ("thread", End::Timeout),
        ("hog", End::OutOfMemory),
    ] {
        let mut launch = program.launch(&[case]);
        launch.limits.memory = 64 << 20;
        if expected == End::Timeout {
            launch.limits.time = Duration::from_secs(1);
        }
        let mut run = record(&launch, b"").unwrap();
        let ((end, how), value) = (run.end(), run.told("value"));
        assert_eq!((how, run.word(end, value)), (expected, 1));
        assert_eq!(run.thread(end).0, u32::from(case == "thread"));
        let pc = run.registers(end).pc;
        assert!(
            run.mappings()
                .iter()
                .any(|at| at.executable && at.range.contains(&pc))
        );
        let result = run.search(end, Direction::Backward, &[word_at(value)], &|_, _, _| true);
        assert!(matches!(result, Err(Error::Unsupported(_))));
    }
}

#[test]
fn a_forked_child_that_crashes_is_followed() {
    let mut run = program().record(&["fork"], b"");
    assert_eq!((run.end().1, run.history("value")), (CRASH, vec![2]));
}

#[test]
fn a_parent_that_crashes_after_its_child_is_replayed_without_it() {
    let mut run = program().record(&["system"], b"");
    assert_eq!((run.end().1, run.history("value")), (CRASH, vec![2, 1]));
}

#[test]
fn a_run_that_depends_on_shared_memory_is_said_not_to_repeat() {
    let mut run = program().record(&["shared"], b"");
    let probes = [word_at(run.told("value"))];
    let result = run.search(run.end().0, Direction::Backward, &probes, &|_, _, _| true);
    assert!(matches!(result, Err(Error::Diverged(_))), "{result:?}");
}

#[test]
fn wrappers_are_followed_to_the_program() {
    let program = program();
    let path = program.path().canonicalize().unwrap();
    let shell = |script| {
        record(
            &launch(
                Path::new("/bin/sh"),
                &["-c", script, path.to_str().unwrap()],
            ),
            b"A",
        )
        .unwrap()
    };
    for script in [
        "exec $0 read",
        "$0 read; echo done",
        "cat | $0 read | cat",
        "timeout 100 sh -c \"$0 read; exit\"",
    ] {
        let mut run = shell(script);
        assert_eq!((run.end().1, run.program()), (CRASH, &*path), "{script}");
        assert_eq!(run.history("value"), [65, 1], "{script}");

        let probe = Probe::Write {
            address: run.told("byte"),
            length: 1,
        };
        let hit = run
            .nearest(run.end().0, Direction::Backward, &[probe])
            .unwrap();
        assert_eq!(hit.kernel.unwrap().input_offset, Some(0), "{script}");
    }
    let run = shell("false; $0 exit; exit $?");
    assert_eq!((run.end().1, run.program()), (End::Exit(3), &*path));
}

#[test]
fn dropping_a_recording_leaves_no_process() {
    let children = || std::fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
    let program = program();
    // The first run may start the runner's cleaner from this thread.
    drop(program.record(&["exit"], b""));
    let before = children();
    let mut run = program.record(&["read"], b"A");
    run.history("value");
    assert_ne!(children(), before);
    drop(run);
    assert_eq!(children(), before);
}
