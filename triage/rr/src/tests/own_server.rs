//! The analysis through the client and Rootward's own gdb server, against the analysis made directly.
//!
//! That server has no clock and no checkpoints, so every instant is known by counting alone.

use super::{analyse, compile, far_deadline, source_folder};
use crate::Replay;
use crate::journal::{Ending, Journal};
use rootward_cause::Traced;
use rootward_native::Recording;
use rootward_runner::Launch;
use rootward_timeline::{End, Timeline};
use std::net::{TcpListener, TcpStream};
use std::thread;

/// What rr's trace would have told, but for the kernel's writes.
fn journal(recording: &Recording) -> Journal {
    let (last, end) = recording.end();
    Journal {
        process: 0,
        start: 0,
        is_loaded: false,
        threads: Vec::new(),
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

/// The first input of each bug that a program's comments list.
fn inputs(source: &str) -> Vec<Vec<u8>> {
    let lists = source.lines().filter(|line| line.starts_with("// bug "));
    let first = |line: &str| {
        let list: Vec<String> = serde_json::from_str(&line[line.find('[').unwrap()..]).unwrap();
        list[0].chars().map(|character| character as u8).collect()
    };
    lists.map(first).collect()
}

fn agrees(name: &str) {
    let source = source_folder().join(format!("../../../../tests/programs/{name}.c"));
    let inputs = inputs(&std::fs::read_to_string(&source).unwrap());
    assert!(!inputs.is_empty());
    for level in ["-O0", "-O2"] {
        let folder = tempfile::tempdir().unwrap();
        let flags = [level, "-fno-stack-protector", "-U_FORTIFY_SOURCE"];
        let program = compile(&source, &flags, folder.path());
        for input in &inputs {
            let mut recording = rootward_native::record(&Launch::new(&program), input).unwrap();
            let direct = analyse(&mut recording, &program);
            let journal = journal(&recording);
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let remote = thread::scope(|scope| {
                let client = scope.spawn(|| {
                    let replay = Replay::connect(stream, journal.into(), input, far_deadline());
                    analyse(&mut replay.unwrap(), &program)
                });
                rootward_debugger::serve(&mut recording, listener.accept().unwrap().0).unwrap();
                client.join().unwrap()
            });
            let verdict = |traced: Traced| {
                (
                    traced.kind,
                    traced.cause.place,
                    traced.cause.variables,
                    traced.input_offsets,
                )
            };
            assert_eq!(verdict(remote), verdict(direct), "at {level}");
        }
    }
}

macro_rules! programs {
    ($($name:ident),+) => {
        $(#[test]
        fn $name() {
            agrees(stringify!($name));
        })+
    };
}

programs!(
    assertion,
    copied_value,
    division,
    double_free,
    null_returned,
    null_store,
    null_through_calls,
    smashed_return,
    unchecked_index,
    unset_fields,
    use_after_free
);
