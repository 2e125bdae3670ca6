//! The client against Rootward's own gdb server, which serves a recording of the native engine.
//!
//! That server has no clock and no checkpoints, so every instant is known by counting alone.

use super::tiny::{CRASHES, Tiny};
use super::{compile, far_deadline, questions, source_folder, word};
use crate::Replay;
use crate::journal::{Ending, Journal};
use rootward_native::Recording;
use rootward_runner::Launch;
use rootward_timeline::{Direction, End, Probe, Registers, Timeline};
use std::net::{TcpListener, TcpStream};
use std::thread;

/// What rr's trace would have told, but for the kernel's writes.
fn journal(recording: &Recording) -> Journal {
    let (last, end) = recording.end();
    Journal {
        process: 0,
        start: 0,
        is_loaded: false,
        // The protocol numbers threads from 1.
        threads: vec![1],
        ending: Ending {
            end,
            event: 0,
            is_fault: matches!(end, End::Signal { code: 1.., .. }),
            registers: recording.registers(last),
        },
        signal_details: Default::default(),
        writes: Vec::new(),
    }
}

fn through_the_client<T: Send>(
    recording: &mut Recording,
    input: &[u8],
    ask: impl FnOnce(&mut Replay) -> T + Send,
) -> T {
    let journal = journal(recording);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    thread::scope(|scope| {
        let client = scope.spawn(|| {
            ask(&mut Replay::connect(stream, journal.into(), input, far_deadline()).unwrap())
        });
        rootward_debugger::serve(recording, listener.accept().unwrap().0).unwrap();
        client.join().unwrap()
    })
}

#[test]
fn questions_are_answered_by_counting_alone() {
    let tiny = Tiny::build();
    for crash in &CRASHES {
        let mut recording = rootward_native::record(&Launch::new(&tiny.path), crash.input).unwrap();
        through_the_client(&mut recording, crash.input, |timeline| {
            questions::ask(timeline, &tiny, crash);
        });
    }
}

/// The first input of each bug that a program's comments list.
fn inputs(source: &str) -> Vec<Vec<u8>> {
    let lists = source.lines().filter(|line| line.starts_with("// bug "));
    let first = |line: &str| {
        let list: Vec<String> = serde_json::from_str(&line[line.find('[').unwrap()..]).unwrap();
        list[0].chars().map(|character| character as u8).collect()
    };
    lists.map(first).collect()
}

/// The last two writes to each word at the top of the last stack: the registers, and the value left.
fn last_stack_writes(timeline: &mut dyn Timeline) -> Vec<(Registers, u64)> {
    let end = timeline.end().0;
    let mut writes = Vec::new();
    for address in (timeline.registers(end).sp()..).step_by(8).take(4) {
        let probe = [Probe::Write { address, length: 8 }];
        let mut from = end;
        for _ in 0..2 {
            let found = timeline.search(from, Direction::Backward, &probe, &|_, _, _| true);
            let Some(hit) = found.unwrap() else { break };
            from = hit.moment;
            writes.push((timeline.registers(from), word(timeline, from, address)));
        }
    }
    writes
}

/// Compiled code and the C library have far more kinds of store than `tiny.s`.
fn agrees_with_the_native_engine(name: &str) {
    let source = source_folder().join(format!("../../../../tests/programs/{name}.c"));
    let inputs = inputs(&std::fs::read_to_string(&source).unwrap());
    assert!(!inputs.is_empty());
    for level in ["-O0", "-O2"] {
        let folder = tempfile::tempdir().unwrap();
        let flags = [level, "-fno-stack-protector", "-U_FORTIFY_SOURCE"];
        let program = compile(&source, &flags, folder.path());
        for input in &inputs {
            let mut recording = rootward_native::record(&Launch::new(&program), input).unwrap();
            let direct = last_stack_writes(&mut recording);
            assert!(!direct.is_empty());
            let remote = through_the_client(&mut recording, input, |it| last_stack_writes(it));
            assert_eq!(remote, direct, "at {level}");
        }
    }
}

macro_rules! programs {
    ($($name:ident),+) => {
        $(#[test]
        fn $name() {
            agrees_with_the_native_engine(stringify!($name));
        })+
    };
}

programs!(assertion, division, double_free, null_store, smashed_return);
