//! Commands that overlap, and ones that are cut short.

use crate::desk::{Desk, assert_has, inputs, wait};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

#[test]
fn other_commands_work_during_a_long_triage() {
    let desk = Desk::new();
    let mut long = desk.start_lingering("in/null wait");
    let early = desk.wait_for_results(1);
    assert_eq!(
        (inputs(&early), &early["pending_count"]),
        (vec!["in/null"], &1.into())
    );
    desk.run("show b").ok();
    desk.run("triage in/zero -- ./app @@").ok();
    assert_eq!(long.try_wait().unwrap(), None);

    desk.release();
    assert_eq!(inputs(&wait(long).json()), ["in/null", "wait"]);
    assert_eq!(
        inputs(&desk.run("bugs app --json").json()),
        ["in/null", "in/zero", "wait"]
    );
}

#[test]
fn a_signal_loses_nothing_that_was_finished() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let desk = Desk::new();
        let triage = desk.start_lingering("in wait");
        desk.wait_for_results(4);
        kill(Pid::from_raw(triage.id().try_into().unwrap()), signal).unwrap();
        let ended = wait(triage);
        assert_eq!((ended.code, &*ended.stdout), (None, ""));
        if signal == Signal::SIGINT {
            assert_has(&ended.stderr, "finished results are stored");
        }

        desk.release();
        let report = wait(desk.start_lingering("in wait")).json();
        assert_eq!(
            (inputs(&report).len(), &report["reused_count"]),
            (5, &4.into())
        );
    }
}
