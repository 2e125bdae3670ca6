//! A server whose store cannot be written, or has lost records.

use super::harness::{CRASHES, Server, workdir};
use crate::workdir::assert_has;
use std::process::{Command, Stdio};

#[test]
fn a_server_that_cannot_write_says_so_and_recovers_by_itself() {
    let work = workdir();
    let mut command = Command::new("env");
    command.args(["--ignore-signal=XFSZ", env!("CARGO_BIN_EXE_rootward")]);
    command.args(["serve", "--listen", "127.0.0.1:0", "--jobs", "0"]);
    command.current_dir(work.path("")).stdout(Stdio::piped());
    let server = Server::spawn(&work, command);
    // A limit on the size of its files is a full disk that needs no privilege.
    let limit = |size: &str| {
        let id = server.process.0.id();
        work.shell(&format!("prlimit --pid={id} --fsize={size}:"))
            .ok();
    };
    let first = server.upload("first");
    server.get("/healthz").json(200);

    limit("100");
    assert!(server.post(CRASHES, "refused").status >= 500);
    server.get("/healthz").refused(503, "cannot write");
    assert_eq!(server.input(&first), b"first");

    limit("unlimited");
    server.get("/healthz").json(200);
    server.upload("second");
    drop(server);
    assert_eq!(work.run("bugs app --json").json()["pending_count"], 2);
    assert_has(work.run("check").ok(), "nothing is missing");
}

#[test]
fn a_server_below_its_reserve_is_not_healthy() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0 --min-free 1000000T");
    server.get("/healthz").refused(503, "cannot write");
}

#[test]
fn the_overview_tells_of_lost_records() {
    let work = workdir();
    work.shell("rm -r .rootward/records .rootward/journal").ok();
    let server = Server::start(&work, "--jobs 0");
    let overview = || String::from_utf8(server.get("/").body).unwrap();
    assert_has(&overview(), "has lost 1 write.");
    work.run("check --accept-loss").ok();
    assert!(!overview().contains("has lost"));
}
