//! What a client and rr said to each other: taken down through a proxy, and played back.
//!
//! A request's line starts with `>` and its reply's with `<`. `%` and two digits stand for a byte.

use crate::protocol::packet::{frame, from_hex, to_hex, unframe};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::thread::{self, JoinHandle};

const FILE_READ: &str = "vFile:pread";
/// Stands for the program's path in the memory map.
const PROGRAM: &str = "PROGRAM";
/// The hex digits of the registers up to `gs_base`. The vectors after them are left out.
const KEPT_REGISTERS: usize = 1120;

/// Answers each request of one client, on a thread that then gives back its state.
fn serve<S: Send + 'static>(
    mut state: S,
    answer: impl Fn(&mut S, String) -> Vec<u8> + Send + 'static,
) -> (TcpStream, JoinHandle<S>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let mut peer = BufReader::new(listener.accept().unwrap().0);
    let server = thread::spawn(move || {
        while let Some(request) = receive(&mut peer) {
            let reply = answer(&mut state, String::from_utf8(request).unwrap());
            peer.get_mut().write_all(&frame(&reply)).unwrap();
        }
        state
    });
    (client, server)
}

fn receive(peer: &mut BufReader<TcpStream>) -> Option<Vec<u8>> {
    let (mut body, mut sum) = (Vec::new(), [0; 2]);
    peer.read_until(b'#', &mut body).ok()?;
    peer.read_exact(&mut sum).ok()?;
    unframe(body.strip_suffix(b"#")?, sum)
}

/// A connection to rr, whose transcript the thread gives when the connection has been dropped.
pub(super) fn take_down(
    rr: TcpStream,
    program: &Path,
) -> (TcpStream, JoinHandle<(BufReader<TcpStream>, String)>) {
    let program = program.to_str().unwrap().to_owned();
    let rr = BufReader::new(rr);
    serve((rr, String::new()), move |(rr, text), request| {
        rr.get_mut().write_all(&frame(request.as_bytes())).unwrap();
        let reply = receive(rr).unwrap();
        let kept = match request.as_str() {
            "g" => shorten_runs(&reply[..KEPT_REGISTERS]),
            _ if request.starts_with('m') => shorten_runs(&reply),
            _ if request.starts_with(FILE_READ) => without_paths(&reply, &program),
            _ => reply.clone(),
        };
        let shown = kept.iter().map(|&byte| match byte {
            b' '..=b'~' if byte != b'%' => char::from(byte).to_string(),
            _ => format!("%{byte:02x}"),
        });
        *text += &format!(">{request}\n<{}\n", shown.collect::<String>());
        reply
    })
}

/// Uses the protocol's own coding of runs, in which `*~` repeats a character 97 times more.
fn shorten_runs(digits: &[u8]) -> Vec<u8> {
    let digits = String::from_utf8_lossy(digits);
    digits
        .replace(&"0".repeat(98), "0*~")
        .replace(&"0".repeat(11), "0*'")
        .into_bytes()
}

fn without_paths(reply: &[u8], program: &str) -> Vec<u8> {
    let maps = String::from_utf8_lossy(reply).replace(program, PROGRAM);
    let line = |line: &str| match line.split_once(" /") {
        Some((fields, _)) => format!("{fields} [rr]\n"),
        None => line.to_owned(),
    };
    maps.split_inclusive('\n')
        .map(line)
        .collect::<String>()
        .into_bytes()
}

/// The versions of rr that differ on the wire.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    /// As recorded.
    From5_8,
    /// The same exchanges, reworded as the source of rr 5.6 has them.
    Before5_8,
}

/// A connection to a server that insists on the requests of a transcript, in their order.
pub(super) fn play_back(text: &str, program: &Path, version: Version) -> TcpStream {
    let text = text.replace(PROGRAM, program.to_str().unwrap());
    let lines: Vec<_> = text.lines().map(|line| line[1..].to_owned()).collect();
    let (client, _) = serve(lines.into_iter(), move |lines, request| {
        let (expected, reply) = (
            lines.next().unwrap_or_default(),
            lines.next().unwrap_or_default(),
        );
        let is_first_command = expected == "qRRCmd:when:-1" && request == expected;
        let (expected, reply) = match (version, expected.strip_prefix("qRRCmd:")) {
            (Version::Before5_8, Some(_)) if is_first_command => {
                (expected, to_hex(b"Command '' not found.\n"))
            }
            (Version::Before5_8, Some(command)) => as_before_5_8(command, &reply),
            _ => (expected, reply),
        };
        // The length of the memory map depends on the program's path.
        let is_expected = request == expected
            || [&request, &expected]
                .iter()
                .all(|it| it.starts_with(FILE_READ));
        assert!(
            is_expected,
            "the client sent {request} where it used to send {expected}; \
             docs/internals/engines.md says how to record the exchanges again"
        );
        let mut pieces = reply.split('%').map(str::as_bytes);
        let mut bytes = pieces.next().unwrap().to_vec();
        for piece in pieces {
            bytes.extend(from_hex(&piece[..2]).unwrap().iter().chain(&piece[2..]));
        }
        bytes
    });
    client
}

fn as_before_5_8(command: &str, reply: &str) -> (String, String) {
    let (name, arguments) = command.split_once(":-1").unwrap();
    let mut printed = String::from_utf8(from_hex(reply.as_bytes()).unwrap()).unwrap();
    if let Some(event) = printed.strip_prefix("Completed event: ") {
        printed = format!(
            "Current event: {}\n",
            event.trim().parse::<u64>().unwrap() + 1
        );
    }
    (
        format!("qRRCmd:{}{arguments}", to_hex(name.as_bytes())),
        to_hex(printed.as_bytes()),
    )
}
