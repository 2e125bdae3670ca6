//! New and regressed bugs are told of, in the event stream and to a webhook.

use super::harness::{PATIENCE, Server, log_of, text, workdir};
use crate::workdir::assert_has;
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::thread;

/// A webhook that answers with these statuses in turn, and passes on what it was sent.
pub fn webhook(statuses: &'static [u16]) -> (String, Receiver<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/secret", listener.local_addr().unwrap());
    let (sender, calls) = mpsc::channel();
    thread::spawn(move || {
        for (status, stream) in statuses.iter().zip(listener.incoming()) {
            let mut stream = BufReader::new(stream.unwrap());
            let lines = stream.by_ref().lines().map(Result::unwrap);
            let length = (lines.take_while(|line| !line.is_empty()))
                .filter_map(|line| {
                    line.to_lowercase()
                        .strip_prefix("content-length: ")?
                        .parse()
                        .ok()
                })
                .last();
            let call = serde_json::from_reader(stream.by_ref().take(length.unwrap())).unwrap();
            let answer =
                format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
            stream.get_mut().write_all(answer.as_bytes()).unwrap();
            sender.send(call).unwrap();
        }
    });
    (url, calls)
}

#[test]
fn new_and_regressed_bugs_are_announced_until_that_is_accepted() {
    let work = workdir();
    work.run("triage --target app in/zero").ok();
    let (url, calls) = webhook(&[500, 200, 200]);
    let next_call = || calls.recv_timeout(PATIENCE).unwrap();
    let options = format!("--jobs 1 --webhook {url}");
    let server = Server::start(&work, &options);
    let mut bugs = server.events().filter(|(name, _)| name == "bug");
    server.upload("n");
    let (_, new) = bugs.next().unwrap();
    assert_eq!(new["change"], "new");

    let refused = next_call();
    assert_eq!(
        (&refused["event"], &refused["bug"]["id"]),
        (&new["change"], &new["id"])
    );
    assert_has(&text(&refused["text"]), "`image-&gt;pixels`");
    assert_eq!(next_call(), refused);

    // What a command does in another process is seen too.
    work.run(&format!("mark {} fixed", text(&new["id"]))).ok();
    assert_eq!(bugs.next().unwrap().1["state"], "fixed");
    work.build(&format!("\n{}", crate::workdir::SOURCE));
    work.run("target update app").ok();
    server.upload("nn");
    assert!(bugs.any(|(_, bug)| bug["change"] == "regressed"));
    let regressed = next_call();
    assert_eq!(
        (&*text(&regressed["event"]), &regressed["bug"]["id"]),
        ("regressed", &new["id"])
    );
    assert!(!log_of(&work).contains("secret"));
}

#[test]
fn a_bug_found_while_the_server_was_down_is_announced() {
    let work = workdir();
    let (url, calls) = webhook(&[200]);
    let options = format!("--jobs 0 --webhook {url}");
    drop(Server::start(&work, &options));
    work.run("triage --target app in/zero").ok();
    let _server = Server::start(&work, &options);
    assert_eq!(
        calls.recv_timeout(PATIENCE).unwrap()["bug"]["kind"],
        "division-by-zero"
    );
}

#[test]
fn a_refused_call_is_kept_and_holds_up_no_other() {
    let work = workdir();
    let (url, calls) = webhook(&[400, 200, 200]);
    let next_bug = || text(&calls.recv_timeout(PATIENCE).unwrap()["bug"]["id"]);
    let options = format!("--jobs 0 --webhook {url}");
    let server = Server::start(&work, &options);
    work.run("triage --target app in/zero in/null").ok();
    let refused = next_bug();
    assert_ne!(next_bug(), refused);
    // Nothing is left to announce of the other, even if the server dies before it has noted the call.
    let mut bugs = work.run("bugs app --json").json()["bugs"].take();
    bugs.as_array_mut()
        .unwrap()
        .retain(|it| it["id"] != *refused);
    work.run(&format!("mark {} fixed", text(&bugs[0]["id"])))
        .ok();
    drop(server);
    let _server = Server::start(&work, &options);
    assert_eq!(next_bug(), refused);
}
