//! Exports and archives over HTTP, and inputs that are sent again after an update.

use super::harness::{Server, text, workdir};
use crate::workdir::{SOURCE, assert_has, each};
use std::fs;

#[test]
fn an_export_follows_the_lists_filters_and_an_archive_runs_beside_a_build() {
    let work = workdir();
    let listed = work.run("triage --json --target app in").json();
    let [null, zero] = [0, 1].map(|at| text(&listed["bugs"][at]["id"]));
    work.run(&format!("mark {zero} ignored")).ok();
    let server = Server::start(&work, "--jobs 0");
    for (filters, wanted) in [
        ("", &[&null, &zero][..]),
        ("&q=&state=", &[&null]),
        ("&state=all&sort=kind", &[&zero, &null]),
        ("&state=all&q=ZERO+main", &[&zero]),
        ("&kind=division-by-zero", &[]),
    ] {
        let export = server.api(&format!("targets/app/export?format=json{filters}"));
        assert_eq!(each(&export["bugs"], "id"), wanted, "{filters}");
    }
    let wrong = server.get("/api/v1/targets/app/export?format=json&state=odd");
    wrong.refused(400, "odd");
    let unknown = server.get("/api/v1/bugs/b-0000000/archive");
    unknown.refused(404, "no bug");

    work.shell("mkdir theirs && cp app theirs").ok();
    let archive = server.get(&format!("/api/v1/bugs/{null}/archive"));
    fs::write(work.path("theirs/bug.tar.gz"), archive.body).unwrap();
    let ran = work.shell("cd theirs; tar xf *.gz; ulimit -c 0; sh reproduce.sh; kill -l $?");
    assert_eq!(ran.ok(), "SEGV\n");
    let report = fs::read_to_string(work.path("theirs/report.md")).unwrap();
    assert_has(&report, "#0 main app.c:");
    assert!(
        !report.contains(work.path("").to_str().unwrap()),
        "{report}"
    );
}

#[test]
fn an_input_that_is_sent_again_runs_again_only_after_an_update() {
    let work = workdir();
    work.write("out/old", "d0");
    work.shell("touch -d yesterday out/old").ok();
    let bugs = work.run("triage --json --target app out").json();
    let server = Server::start(&work, "--jobs 1");
    let [null, clean] = ["n", "c"].map(|input| server.upload(input));
    server.drain();
    let bug_of = |server: &Server, id| server.api(&format!("crashes/{id}"))["bug"].take();
    let bug = bug_of(&server, &null);
    assert!(bug.is_string() && bug_of(&server, &clean).is_null());
    drop(server);

    let storing = Server::start(&work, "--jobs 0");
    storing.upload("n");
    assert_eq!(storing.api("targets/app")["queue"]["queued"], 0);
    work.run(&format!("mark {} fixed", text(&bug))).ok();
    work.build(&SOURCE.replace("!= 'c'", "!= 'x'").replace("- '0'", "+ 1"));
    work.run("target update app").ok();
    for input in ["n", "c", "c"] {
        storing.upload(input);
    }
    assert_eq!(storing.api("targets/app")["queue"]["queued"], 2);
    drop(storing);

    // A restarted watcher offers its newest file first, and nobody has sent the old one again.
    work.write("out/older", "n?");
    work.shell("touch -d '2 days ago' out/older").ok();
    let server = Server::start(&work, "--jobs 1 --watch app=out");
    super::harness::eventually("the watcher's crash", || {
        (server.drain()["crash_count"] == 4).then_some(())
    });
    assert_eq!(bug_of(&server, &clean), bug);
    let state = &server.api(&format!("bugs/{}", text(&bug)))["state"];
    assert_eq!(state, "regressed");
    let old = text(&bugs["bugs"][0]["crashes"][0]["id"]);
    assert_eq!(bug_of(&server, &old), bugs["bugs"][0]["id"]);
}
