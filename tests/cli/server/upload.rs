//! `rootward upload`.

use super::harness::{Running, Server, eventually, workdir};
use crate::workdir::{assert_has, finish};
use std::io::{BufRead, BufReader};

#[test]
fn files_are_sent_and_sending_them_again_is_harmless() {
    let work = workdir();
    work.write("in/id:1,op:havoc,+cov&ü", "");
    let server = Server::start(&work, "--jobs 0");
    let line = format!("upload app --server http://{}/ in", server.address);
    let (first, again) = (work.run(&line), work.run(&line));
    assert_has(&first.stderr, "5 of 5; 5 new");
    assert_has(&again.stderr, "5 of 5; 0 new");
    assert_eq!((first.ok().lines().count(), first.ok()), (5, again.ok()));
    for (id, path) in first
        .ok()
        .lines()
        .map(|line| line.split_once("  ").unwrap())
    {
        assert_eq!(server.input(id), std::fs::read(work.path(path)).unwrap());
        assert_eq!(server.api(&format!("crashes/{id}"))["input"], path);
    }
}

#[test]
fn a_wrong_target_or_token_ends_it_at_once_and_a_full_queue_after_retries() {
    let work = workdir();
    let token = work.run("token add fuzzer --scope upload");
    let server = Server::start(&work, "--jobs 0 --max-queue 1");
    let upload = |token: &str, words: &str| {
        let line = format!("upload --server http://{} {words}", server.address);
        finish(work.command(&line).env("ROOTWARD_TOKEN", token))
    };
    for inputs in ["in", "--watch seeds"] {
        upload("rw_0", &format!("app {inputs}")).refused(2, "token is wrong");
        upload(token.ok(), &format!("other {inputs}")).refused(2, "no target named other");
    }
    let full = upload(token.ok(), "app in --retries 1");
    assert_eq!(full.code, Some(1));
    assert_has(&full.stderr, "trying again");
    assert_has(&full.stderr, "1 of 4 inputs were sent");
}

#[test]
fn a_folder_is_kept_in_sync_through_a_restart_of_the_server() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0");
    let address = server.address.clone();
    let line = format!("upload app --server http://{address} --watch remote");
    let mut upload = Running::start(&mut work.command(&line));
    let has = |server: &Server, count: u64| {
        eventually("the upload", || {
            (server.api("targets/app")["pending_count"] == count).then_some(())
        });
    };
    work.write("remote/one", "n");
    has(&server, 1);

    drop(server);
    work.write("remote/two", "d0");
    let mut said = BufReader::new(upload.0.stderr.as_mut().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("have to wait")));
    has(&Server::start_at(&work, &address, "--jobs 0"), 2);
}
