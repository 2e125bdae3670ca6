//! Commands that overlap, and ones that are cut short.

use crate::workdir::{Workdir, assert_has, inputs, wait};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

#[test]
fn other_commands_work_during_a_long_triage() {
    let work = Workdir::new();
    let mut long = work.start_lingering("in/null wait");
    let early = work.wait_for_results(1);
    assert_eq!(
        (inputs(&early), &early["pending_count"]),
        (vec!["in/null"], &1.into())
    );
    work.run("show b").ok();
    work.run("triage in/zero -- ./app @@").ok();
    assert_eq!(long.try_wait().unwrap(), None);

    work.release();
    assert_eq!(inputs(&wait(long).json()), ["in/null", "wait"]);
    assert_eq!(
        inputs(&work.run("bugs app --json").json()),
        ["in/null", "in/zero", "wait"]
    );
}

#[test]
fn a_signal_loses_nothing_that_was_finished() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let work = Workdir::new();
        let triage = work.start_lingering("in wait");
        work.wait_for_results(4);
        kill(Pid::from_raw(triage.id().try_into().unwrap()), signal).unwrap();
        let ended = wait(triage);
        assert_eq!((ended.code, &*ended.stdout), (None, ""));
        if signal == Signal::SIGINT {
            assert_has(&ended.stderr, "finished results are stored");
        }

        work.release();
        let report = wait(work.start_lingering("in wait")).json();
        assert_eq!(
            (inputs(&report).len(), &report["reused_count"]),
            (5, &4.into())
        );
    }
}
