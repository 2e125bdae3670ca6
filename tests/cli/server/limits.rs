//! Each wrong request gets its status and a reason, and costs nothing that was accepted.

use super::harness::{CRASHES, MULTIPART, Server, multipart, rest, workdir};
use crate::workdir::assert_has;
use std::io::Write;

#[test]
fn wrong_requests_say_what_is_wrong() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0");
    for (path, status, phrase) in [
        ("targets/other/bugs", 404, "no target named other"),
        ("targets/..%2F..%2Fetc", 404, "no such target"),
        ("targets/app/bugs?stat=open", 400, "unknown field `stat`"),
        ("targets/app/bugs?limit=0", 400, "from 1 to 1000"),
        ("targets/app/bugs?crashes=51", 400, "from 1 to 50"),
        ("targets/app/export", 400, "`format`"),
        ("events?target=other", 404, "no target named other"),
        ("crashes/c-123/input", 404, "starts with c-123"),
        ("crashes/b-123", 404, "no such crash"),
        ("bugs/b-123/state", 405, "method"),
        ("nothing", 404, "no such route"),
    ] {
        server
            .get(&format!("/api/v1/{path}"))
            .refused(status, phrase);
    }
    let send = |header, body: &[u8]| server.send("POST", CRASHES, &[header], body);
    // The client is still sending when it is refused, and must get to read why.
    (server.post("/api/v1/targets/other/crashes", vec![0; 8 << 20]))
        .refused(404, "no target named");
    (server.post(&format!("{CRASHES}?name={}", "x".repeat(1025)), "n")).refused(400, "1024 bytes");
    send(("content-encoding", "gzip"), b"n").refused(415, "compressed");
    send(("content-type", "multipart/form-data"), b"n").refused(400, "boundary");
    send(MULTIPART, &multipart(&[])).refused(400, "`filename`");
    send(MULTIPART, &multipart(&[("a", "n"); 1001])).refused(413, "1000 parts");
    let whole = multipart(&[("a", "n"), ("b", "nn")]);
    send(MULTIPART, &whole[..whole.len() - 12]).refused(400, "not valid multipart");
    assert_eq!(server.api("targets/app")["pending_count"], 0);
}

#[test]
fn a_body_over_the_limit_is_refused_however_it_comes() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0");
    let head = format!("POST {CRASHES} HTTP/1.1\r\nHost: localhost\r\n");
    let declared = server.open(&format!("{head}Content-Length: {}\r\n\r\n", (64 << 20) + 1));
    let mut chunked = server.open(&format!("{head}Transfer-Encoding: chunked\r\n\r\n"));
    let chunk = format!("100000\r\n{}\r\n", "x".repeat(1 << 20));
    (0..65).for_each(|_| chunked.write_all(chunk.as_bytes()).unwrap());
    for answer in [rest(declared), rest(chunked)] {
        assert_has(&answer, "HTTP/1.1 413");
        assert_has(&answer, "limit of 64 MiB");
    }
    server.upload(vec![b'x'; 64 << 20]);
}

#[test]
fn a_stalled_client_is_cut_off_and_holds_up_nobody() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0");
    let head = format!("POST {CRASHES} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n");
    let (in_head, in_body) = (server.open(&head), server.open(&format!("{head}\r\nhalf")));
    drop(server.open(&format!("{head}\r\ngone")));
    server.upload("n");
    assert_has(&rest(in_body), "HTTP/1.1 408");
    assert_eq!(rest(in_head), "");
    assert_eq!(server.api("targets/app")["pending_count"], 1);
}

#[test]
fn a_full_queue_or_disk_refuses_only_what_is_new() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0 --max-queue 2");
    let id = server.upload("n");
    let two = multipart(&[("a", "a"), ("b", "b")]);
    (server.send("POST", CRASHES, &[MULTIPART], &two)).refused(429, "queue of app is full");
    server.upload("c");
    assert_eq!(server.post(CRASHES, "a").headers["retry-after"], "5");
    assert_eq!(server.upload("n"), id);
    drop(server);

    let server = Server::start(&work, "--jobs 0 --min-free 1000000T");
    server.post(CRASHES, "a").refused(507, "free some space");
    assert_eq!(server.input(&server.upload("n")), b"n");
    assert_eq!(server.api("targets/app")["pending_count"], 2);
}

#[test]
fn wrong_calls_name_their_remedy() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0");
    (work.run(&format!("serve --listen {}", server.address))).refused(1, "choose another address");
    work.run("serve --listen 127.0.0.1:0 --watch other=in")
        .refused(2, "no target named other");
    assert_has(&work.run("serve --watch in").stderr, "NAME=DIR");
}
