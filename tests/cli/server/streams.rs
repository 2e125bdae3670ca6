//! Who may keep an event stream, and how many.

use super::harness::{CRASHES, Server, workdir};
use crate::workdir::assert_has;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;

const REQUEST: &str = "GET /api/v1/events HTTP/1.1\r\nHost: localhost\r\n";

struct Stream(BufReader<TcpStream>);

impl Stream {
    fn open(server: &Server, header: &str) -> Self {
        let mut stream = Self(BufReader::new(
            server.open(&format!("{REQUEST}{header}\r\n")),
        ));
        assert!(stream.next_event().is_some_and(|name| name == "ready"));
        stream
    }

    /// `None` at the body's last chunk.
    fn next_event(&mut self) -> Option<String> {
        let lines = (&mut self.0).lines().map(Result::unwrap);
        // A stream that wrongly goes on is never quiet for long.
        let mut lines = lines.take_while(|line| line != "0").zip(1..);
        lines.find_map(|(line, number)| {
            assert!(number < 200, "it neither ends nor has news");
            Some(line.strip_prefix("event:")?.trim().to_owned())
        })
    }
}

#[test]
fn a_stream_ends_with_whatever_let_it_in() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 1");
    let mut tokenless = Stream::open(&server, "");
    let [staff, guest] = ["staff", "guest"].map(|name| {
        let added = work.run(&format!("token add {name} --scope manage"));
        added.ok().trim().to_owned()
    });
    assert_eq!(tokenless.next_event(), None);

    let sign_in = |token: &str| {
        let form = format!("Content-Length: {}\r\n\r\ntoken={token}", token.len() + 6);
        let answer = server.open(&format!(
            "POST /sign-in HTTP/1.1\r\nHost: localhost\r\n{form}"
        ));
        let mut lines = BufReader::new(answer).lines().map(Result::unwrap);
        let cookie = lines.find_map(|it| Some(it.strip_prefix("set-cookie: ")?.to_owned()));
        format!("Cookie: {}\r\n", cookie.unwrap().split(';').next().unwrap())
    };
    let bearer = |token| format!("Authorization: Bearer {token}\r\n");
    let leaving = sign_in(&staff);
    let ended = [&bearer(&guest), &sign_in(&guest), &leaving].map(|it| Stream::open(&server, it));
    let kept = [&bearer(&staff), &sign_in(&staff)].map(|it| Stream::open(&server, it));

    work.run("token remove guest").ok();
    let left = server.open(&format!(
        "POST /sign-out HTTP/1.1\r\nHost: localhost\r\n{leaving}\r\n"
    ));
    assert_has(
        &BufReader::new(left).lines().next().unwrap().unwrap(),
        "303",
    );
    let token = format!("Bearer {staff}");
    (server.send("POST", CRASHES, &[("authorization", &token)], b"n")).json(202);
    assert_eq!(ended.map(|mut it| it.next_event()), [None, None, None]);
    assert!(kept.into_iter().all(|mut it| it.next_event().is_some()));
}

#[test]
fn streams_leave_room_for_uploads_even_if_those_turned_away_stay_connected() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0");
    let open = |_| {
        let stream = server.open(&format!("{REQUEST}\r\n"));
        let status = BufReader::new(&stream).lines().next().unwrap().unwrap();
        (status.contains("200"), stream)
    };
    let streams = Vec::from_iter((0..530).map(open));
    assert_eq!(streams.iter().filter(|(is_open, _)| *is_open).count(), 256);
    server.get("/api/v1/events").refused(503, "event streams");
    server.upload("n");
}
