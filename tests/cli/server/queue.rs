//! The order of work, and work that goes wrong.

use super::harness::{Server, children, eventually, log_of, text, workdir};
use crate::workdir::assert_has;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::collections::HashSet;
use std::fs;

#[test]
fn a_crash_that_looks_new_goes_ahead_of_lookalikes() {
    let work = workdir();
    let storing = Server::start(&work, "--jobs 0");
    for number in 0..12 {
        storing.upload(format!("n{number}"));
    }
    let novel = storing.upload("d0");
    // A target that cannot start holds up its queue, here until the test is listening.
    work.run("target update app --cwd in").ok();
    fs::rename(work.path("in"), work.path("away")).unwrap();
    drop(storing);

    let server = Server::start(&work, "--jobs 1");
    let events = server.events();
    let problem = eventually("the queue to be held up", || {
        server.api("targets/app")["queue"]["problem"]
            .as_str()
            .map(str::to_owned)
    });
    assert_has(&log_of(&work), &problem);
    fs::rename(work.path("away"), work.path("in")).unwrap();

    let crashes = events.filter(|(name, _)| name == "crash").take(13);
    let order: Vec<_> = crashes
        .map(|(_, data)| text(&data["crash"]["id"]))
        .collect();
    assert_eq!(order[1], novel);
    let target = server.drain();
    assert!(
        target["crash_count"] == 13 && target["queue"]["problem"].is_null(),
        "{target}"
    );
}

#[test]
fn an_input_whose_analysis_keeps_dying_is_set_aside() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 1");
    let (fatal, next) = (server.upload("w"), server.upload("n"));
    let mut killed = HashSet::new();
    while killed.len() < 3 {
        let worker = eventually("a worker that runs the input", || {
            let mut workers = server.workers().into_iter();
            workers.find(|worker| !killed.contains(worker) && is_running_app(*worker))
        });
        kill(Pid::from_raw(worker), Signal::SIGKILL).unwrap();
        killed.insert(worker);
    }
    server.drain();
    let reason = text(&server.api(&format!("crashes/{fatal}"))["reason"]);
    assert_has(&reason, "set aside after 3 tries");
    assert_has(&reason, "SIGKILL");
    let page = String::from_utf8(server.get(&format!("/crashes/{fatal}")).body).unwrap();
    assert_has(&page, "Set aside");
    assert_has(&page, "download the input and triage it");
    assert_eq!(server.input(&fatal), b"w");
    assert_eq!(
        server.api(&format!("crashes/{next}"))["kind"],
        "null-dereference"
    );
}

fn is_running_app(worker: i32) -> bool {
    let is_app =
        |id: &i32| fs::read_link(format!("/proc/{id}/exe")).is_ok_and(|it| it.ends_with("app"));
    children(worker).iter().any(is_app)
}

#[test]
fn sigterm_ends_streams_and_workers_and_keeps_the_queue() {
    let work = workdir();
    let mut server = Server::start(&work, "--jobs 1");
    let events = server.events();
    server.upload("w");
    let worker = eventually("a worker", || {
        server.workers().pop().filter(|id| is_running_app(*id))
    });
    kill(Pid::from_raw(server.process.0.id() as i32), Signal::SIGTERM).unwrap();
    assert_eq!(server.process.0.wait().unwrap().code(), Some(0));
    assert_eq!(Vec::from_iter(events.map(|(name, _)| name)), ["ready"]);
    eventually("the worker to end", || {
        fs::read_link(format!("/proc/{worker}/exe")).err()
    });
    assert_eq!(
        Server::start(&work, "--jobs 0").api("targets/app")["queue"]["queued"],
        1
    );
}

#[test]
fn a_server_that_examines_nothing_needs_no_working_engine() {
    let work = workdir();
    (work.run("serve --listen 0 --jobs 1 --engine rr")).refused(1, "rr cannot work here");
    let server = Server::start(&work, "--jobs 0 --engine rr");
    server.upload("n");
    assert_eq!(server.api("targets/app")["pending_count"], 1);
}
