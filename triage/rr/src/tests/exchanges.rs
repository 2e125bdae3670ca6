//! The analysis of a tiny program, against what a real rr once answered.

use super::transcript::{self, Version};
use super::{analyse, compile, far_deadline, marked_line, source_folder};
use crate::journal::Journal;
use crate::{Replay, Rr, Server};
use rootward_finding::Kind;
use rootward_runner::Launch;
use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

struct Bug {
    name: &'static str,
    input: &'static [u8],
    kind: Kind,
    /// The byte of the input that the bad value comes from.
    offset: Option<u64>,
}

const BUGS: [Bug; 2] = [
    Bug {
        name: "null",
        input: b"n\x01",
        kind: Kind::NullDereference,
        offset: None,
    },
    Bug {
        name: "zero",
        input: b"d\0",
        kind: Kind::DivisionByZero,
        offset: Some(1),
    },
];

impl Bug {
    fn file(&self, extension: &str) -> PathBuf {
        source_folder().join(format!("exchanges/{}.{extension}", self.name))
    }

    fn check(&self, stream: TcpStream, program: &Path) {
        let journal = Journal::read(&*fs::read(self.file("dump")).unwrap(), u64::MAX).unwrap();
        let mut replay =
            Replay::connect(stream, journal.into(), self.input, far_deadline()).unwrap();
        let traced = analyse(&mut replay, program);
        assert_eq!(traced.kind, self.kind);
        assert_eq!(
            traced.cause.place.line,
            marked_line(&source_folder().join("tiny.s"), self.name)
        );
        assert_eq!(
            traced.input_offsets,
            Vec::from_iter(self.offset.map(|at| at..at + 1))
        );
    }
}

fn tiny(folder: &Path) -> PathBuf {
    let flags = [
        "-nostdlib",
        "-static",
        "-Wl,--build-id=none,-z,max-page-size=4096,-T,tiny.ld",
    ];
    compile(Path::new("tiny.s"), &flags, folder)
}

fn play_back(version: Version) {
    let folder = tempfile::tempdir().unwrap();
    let program = tiny(folder.path());
    for bug in BUGS {
        let text = fs::read_to_string(bug.file("packets")).unwrap();
        bug.check(transcript::play_back(&text, &program, version), &program);
    }
}

#[test]
fn causes_are_found_through_recorded_exchanges() {
    play_back(Version::From5_8);
}

#[test]
fn the_older_wording_of_commands_is_detected_and_used() {
    play_back(Version::Before5_8);
}

#[test]
#[ignore = "it rewrites the recorded exchanges, and needs rr 5.8 or later that can record"]
fn record_again() {
    let folder = tempfile::tempdir().unwrap();
    let program = tiny(folder.path());
    for bug in BUGS {
        let trace = Rr::with_any_counters()
            .unwrap()
            .record(&Launch::new(&program), bug.input);
        let packed = trace.unwrap().pack().unwrap();
        let dump = Command::new("rr")
            .args(["dump", "-e", "-m"])
            .arg(packed.as_ref())
            .output();
        let dump = String::from_utf8(dump.unwrap().stdout).unwrap();
        let dump = dump.replace(program.to_str().unwrap(), "tiny");
        let without_vectors = |line: &str| format!("{}\n", line.split(" st0:").next().unwrap());
        fs::write(
            bug.file("dump"),
            dump.lines().map(without_vectors).collect::<String>(),
        )
        .unwrap();

        let server = Server::start(packed.as_ref()).unwrap();
        assert_eq!(
            fs::read(server.program()).unwrap(),
            fs::read(&program).unwrap()
        );
        let (stream, proxy) = transcript::take_down(server.address(), &program);
        bug.check(stream, &program);
        fs::write(bug.file("packets"), proxy.join().unwrap().1).unwrap();
    }
}
