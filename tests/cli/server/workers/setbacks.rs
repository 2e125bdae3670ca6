//! Whatever ends in the middle of a run, no crash is lost.

use super::super::harness::{Server, children, eventually, log_of, text};
use super::nats::Nats;
use super::site::{RUN, Site, worker_that};
use crate::workdir::{assert_has, each};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use std::fs;

/// Each bug's id, words, crashes and cause, and the places and source lines of its steps.
fn essence(site: &Site, store: &str) -> Vec<Value> {
    let listing = site
        .work
        .run(&format!("bugs app --json --store {store}"))
        .json();
    let describe = |bug: &Value| {
        let mut crashes = each(&bug["crashes"], "id");
        crashes.sort_unstable();
        let show = format!("show {} --json --store {store}", crashes[0]);
        let shown = site.work.run(&show).json();
        let steps = shown["steps"].as_array().unwrap().iter();
        let steps: Vec<_> = steps
            .map(|it| json!([it["file"], it["line"], it["source"]]))
            .collect();
        json!([bug["id"], bug["title"], bug["cause"], crashes, steps])
    };
    let mut bugs: Vec<_> = listing["bugs"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect();
    bugs.push(listing["unreproduced"][0]["reason"].clone());
    bugs
}

#[test]
fn two_workers_find_what_one_process_does_although_everything_restarts() {
    let site = Site::built("link -fsanitize=address -o app-asan");
    let work = &site.work;
    work.run(&format!("target add app --asan app-asan {RUN}"))
        .ok();
    let upload = |server: &Server, inputs: &[&str]| {
        for input in inputs {
            work.write(format!("in/{input}"), input);
            server.upload(input);
        }
    };
    let queued = |server: &Server, count: u64| {
        let has_count = || (server.api("targets/app")["queue"]["queued"] == count).then_some(());
        eventually("the queue to shorten", has_count);
    };
    let nats = Nats::start("");
    let url = format!("--nats nats://{}", nats.address);
    let (serve, worker_options) = (format!("--jobs 0 {url}"), format!("--jobs 2 {url}"));
    let server = Server::start(work, &serve);

    site.close_gate();
    let doomed = site.worker("doomed", &worker_options);
    upload(&server, &["w1"]);
    worker_that(&server, |it| it["running"] == 1);
    drop(doomed);
    let _workers = ["ann", "bob"].map(|name| site.worker(name, &worker_options));
    upload(&server, &["n1", "d1", "o9", "c", "n2", "d2"]);
    let is_noticed = || {
        log_of(work)
            .contains("lost with the worker doomed")
            .then_some(())
    };
    eventually("the worker to be missed", is_noticed);
    queued(&server, 1);
    worker_that(&server, |it| it["running"] == 1);

    let _nats = nats.replace(|| {
        eventually("NATS to be missed", || {
            (server.api("workers")["nats"] == "disconnected").then_some(())
        });
        upload(&server, &["n3", "d3"]);
    });
    queued(&server, 1);
    site.open_gate();
    server.drain();

    site.close_gate();
    upload(&server, &["w2", "w3", "n4", "d4"]);
    worker_that(&server, |it| it["running"] != 0);
    drop(server);
    let server = Server::start(work, &serve);
    site.open_gate();
    let target = server.drain();
    assert_eq!(
        [&target["crash_count"], &target["unreproduced_count"]],
        [12, 1]
    );
    assert_eq!(server.workers(), [0; 0]);

    work.run(&format!("triage --store alone --asan app-asan in {RUN}"))
        .ok();
    let (alone, together) = (essence(&site, "alone"), essence(&site, ".rootward"));
    assert_eq!(together, alone);
    let all = Value::from(together).to_string();
    assert_eq!(all.matches("reverse-execution").count(), 3, "{all}");
    assert_has(&all, "image->pixels = NULL;");
}

#[test]
fn a_worker_outlives_its_analyses_and_hands_back_its_jobs_when_it_is_stopped() {
    let (site, nats) = (Site::new(), Nats::start(""));
    let url = format!("--nats {}", nats.address);
    let server = Server::start(&site.work, &format!("--jobs 0 {url}"));
    let mut worker = site.worker("ann", &format!("--jobs 1 {url}"));
    let worker_id = worker.0.id() as i32;
    let busy_analysis = |not: &[i32]| {
        let is_app =
            |id| fs::read_link(format!("/proc/{id}/exe")).is_ok_and(|it| it.ends_with("app"));
        let is_busy = |id: &i32| !not.contains(id) && children(*id).into_iter().any(is_app);
        eventually("an analysis", || {
            children(worker_id).into_iter().find(is_busy)
        })
    };
    site.close_gate();
    let fatal = server.upload("w1");
    let mut killed = Vec::new();
    for turn in 0..3 {
        killed.push(busy_analysis(&killed));
        kill(Pid::from_raw(killed[turn]), Signal::SIGKILL).unwrap();
    }
    server.drain();
    let reason = text(&server.api(&format!("crashes/{fatal}"))["reason"]);
    assert_has(&reason, "set aside after 3 tries");
    assert_has(&reason, "SIGKILL");

    let spared = server.upload("w2");
    let analysis = busy_analysis(&killed);
    kill(Pid::from_raw(worker_id), Signal::SIGTERM).unwrap();
    assert_eq!(worker.0.wait().unwrap().code(), Some(0));
    eventually("its analysis to end", || {
        fs::read_link(format!("/proc/{analysis}/exe")).err()
    });
    site.open_gate();
    let _next = site.worker("bob", &url);
    assert_eq!(server.drain()["crash_count"], 1);
    assert!(!log_of(&site.work).contains(&spared), "it counted as a try");
}
