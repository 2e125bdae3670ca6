//! The fixed questions, against what a real rr once answered.

use super::tiny::{CRASHES, Crash, Tiny};
use super::transcript::{self, Version};
use super::{far_deadline, questions, source_folder};
use crate::journal::Journal;
use crate::{Replay, Rr, Server};
use rootward_runner::Launch;
use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

fn file(crash: &Crash, extension: &str) -> PathBuf {
    source_folder().join(format!("exchanges/{}.{extension}", crash.name))
}

fn ask(stream: TcpStream, tiny: &Tiny, crash: &Crash) {
    let journal = Journal::read(&*fs::read(file(crash, "dump")).unwrap(), u64::MAX).unwrap();
    let replay = Replay::connect(stream, journal.into(), crash.input, far_deadline());
    questions::ask(&mut replay.unwrap(), tiny, crash);
}

fn play_back(version: Version) {
    let tiny = Tiny::build();
    for crash in &CRASHES {
        let text = fs::read_to_string(file(crash, "packets")).unwrap();
        ask(
            transcript::play_back(&text, &tiny.path, version),
            &tiny,
            crash,
        );
    }
}

#[test]
fn questions_are_answered_through_recorded_exchanges() {
    play_back(Version::From5_8);
}

#[test]
fn the_older_wording_of_commands_is_detected_and_used() {
    play_back(Version::Before5_8);
}

#[test]
#[ignore = "it rewrites the recorded exchanges, and needs rr 5.8 or later that can record"]
fn record_again() {
    let tiny = Tiny::build();
    let program = &tiny.path;
    for crash in &CRASHES {
        let trace = Rr::with_any_counters()
            .unwrap()
            .record(&Launch::new(program), crash.input);
        let packed = trace.unwrap().pack().unwrap();
        let dump = Command::new("rr")
            .args(["dump", "-e", "-m"])
            .arg(packed.as_ref())
            .output();
        let dump = String::from_utf8(dump.unwrap().stdout).unwrap();
        let dump = dump.replace(program.to_str().unwrap(), "tiny");
        let without_vectors = |line: &str| format!("{}\n", line.split(" st0:").next().unwrap());
        fs::write(
            file(crash, "dump"),
            dump.lines().map(without_vectors).collect::<String>(),
        )
        .unwrap();

        let (server, rr) = Server::start(packed.as_ref()).unwrap();
        assert_eq!(
            fs::read(server.program()).unwrap(),
            fs::read(program).unwrap()
        );
        let (stream, proxy) = transcript::take_down(rr, program);
        ask(stream, &tiny, crash);
        fs::write(file(crash, "packets"), proxy.join().unwrap().1).unwrap();
    }
}
