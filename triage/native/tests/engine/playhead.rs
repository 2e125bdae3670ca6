//! Moving as a debugger does. Steps back are checked against the same steps forward.

use crate::support::{Inspect, Program, with_both_backends};
use rootward_native::{Arrival, Playhead, Recording, Stops, Watch};
use rootward_timeline::Direction::{Backward, Forward};
use rootward_timeline::{Direction, Error, Registers, ThreadId};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

fn word(playhead: &mut Playhead<'_>, address: u64) -> u64 {
    let mut bytes = [0; 8];
    assert_eq!(playhead.read(address, &mut bytes).unwrap(), 8);
    u64::from_le_bytes(bytes)
}

fn registers(playhead: &Playhead<'_>) -> Registers {
    let mut registers = playhead.registers(playhead.thread()).unwrap();
    // A system call leaves the trap flag in r11.
    registers.general[11] &= !0x100;
    registers
}

fn step(playhead: &mut Playhead<'_>, direction: Direction) -> Arrival {
    playhead.step(direction, playhead.thread(), &[]).unwrap()
}

fn watching(address: u64, length: u64, reads: bool) -> Stops {
    let range = address..address + length;
    Stops {
        watches: vec![Watch { range, reads }],
        ..Stops::default()
    }
}

/// Steps back from the end, and expects the same registers and memory on the way forward.
fn retrace(recording: &mut Recording, variable: &str, steps: usize) {
    let address = recording.told(variable);
    let playhead = &mut Playhead::new(recording, Arc::default());
    let state = |playhead: &mut Playhead<'_>| {
        let registers = registers(playhead);
        let memory = [address, registers.sp() - 8, registers.sp()].map(|at| word(playhead, at));
        let xmm0 = playhead.vector_registers().unwrap()[160..176].to_vec();
        (registers, memory, xmm0)
    };
    let mut states = vec![state(playhead)];
    while states.len() < steps && step(playhead, Backward) == Arrival::Stepped {
        states.push(state(playhead));
    }
    assert!(states.len() > 100, "only {} steps", states.len());
    states.pop();
    while let Some(expected) = states.pop() {
        step(playhead, Forward);
        assert_eq!(state(playhead), expected, "{} from the end", states.len());
    }
    assert_eq!(step(playhead, Forward), Arrival::End);
}

#[test]
fn steps_back_retrace_a_long_loop() {
    let program = Program::build("cc -O0", "counter.c");
    with_both_backends(|| {
        let mut recording = program.record(&["200000"], b"");
        retrace(&mut recording, "last", 300);
        recording
    });
}

#[test]
fn steps_back_retrace_string_instructions_and_system_calls() {
    let mut copies = Program::build("cc -O1", "copies.c").record(&[], b"");
    retrace(&mut copies, "block", 1500);
    let mut kernel = Program::build("cc -O1", "kernel.c").record(&[], b"abcdefghi");
    retrace(&mut kernel, "head", 3000);
}

#[test]
fn breakpoints_and_watches_stop_at_every_hit_both_ways() {
    let program = Program::build("cc -O0", "counter.c");
    with_both_backends(|| {
        let mut recording = program.record(&["40000"], b"");
        let [last, once, function] = ["last", "once", "step"].map(|it| recording.told(it));
        let mut playhead = Playhead::new(&mut recording, Arc::default());
        let mut run = |direction, stops: &Stops| {
            let arrival = playhead.run(direction, stops).unwrap();
            let seen = (
                arrival,
                word(&mut playhead, last),
                word(&mut playhead, once),
            );
            if (direction, arrival) == (Forward, Arrival::Breakpoint) {
                step(&mut playhead, Forward);
            }
            seen
        };
        let (on_once, on_last) = (watching(once, 8, false), watching(last, 8, false));
        // Many that are never hit come first.
        let on_step = Stops {
            breakpoints: (1..8).chain([function]).collect(),
            ..Stops::default()
        };
        assert_eq!(run(Backward, &on_once), (Arrival::Watch(0), 20000, 0));
        assert_eq!(run(Backward, &on_step), (Arrival::Breakpoint, 19999, 0));
        assert_eq!(run(Backward, &on_last), (Arrival::Watch(0), 19998, 0));
        assert_eq!(run(Forward, &on_last), (Arrival::Watch(0), 19999, 0));
        assert_eq!(run(Forward, &on_step), (Arrival::Breakpoint, 19999, 0));
        assert_eq!(run(Forward, &on_step), (Arrival::Breakpoint, 20000, 20000));
        assert_eq!(run(Backward, &Stops::default()), (Arrival::Start, 0, 0));
        assert_eq!(run(Forward, &on_step), (Arrival::Breakpoint, 0, 0));
        assert_eq!(run(Forward, &on_once), (Arrival::Watch(0), 20000, 20000));
        assert_eq!(run(Forward, &on_once), (Arrival::End, 40000, 20000));
        drop(playhead);
        recording
    });
}

#[test]
fn a_watch_sees_whole_string_instructions() {
    let program = Program::build("cc -O1", "copies.c");
    with_both_backends(|| {
        let mut recording = program.record(&[], b"");
        let middle = recording.told("block") + 30_001;
        let mut playhead = Playhead::new(&mut recording, Arc::default());
        let mut run = |direction| {
            let arrival = playhead.run(direction, &watching(middle, 1, false));
            (arrival.unwrap(), word(&mut playhead, middle) as u8)
        };
        for value in [3, 2, 1, 0] {
            assert_eq!(run(Backward), (Arrival::Watch(0), value));
        }
        for value in [1, 2, 3, 4] {
            assert_eq!(run(Forward), (Arrival::Watch(0), value));
        }
        drop(playhead);
        recording
    });
}

#[test]
fn a_watch_sees_the_kernel_write() {
    let mut recording = Program::build("cc -O1", "kernel.c").record(&[], b"abcdefghi");
    let head = recording.told("head");
    let playhead = &mut Playhead::new(&mut recording, Arc::default());
    let mut run = |direction| {
        let arrival = playhead.run(direction, &watching(head, 4, false)).unwrap();
        (arrival, (word(playhead, head) as u32).to_le_bytes())
    };
    assert_eq!(run(Backward), (Arrival::Watch(0), *b"abcd"));
    assert_eq!(run(Backward), (Arrival::Watch(0), [0; 4]));
    assert_eq!(run(Backward), (Arrival::Start, [0; 4]));
    assert_eq!(run(Forward), (Arrival::Watch(0), *b"abcd"));
    assert_eq!(run(Forward), (Arrival::Watch(0), *b"a!cd"));
}

#[test]
fn threads_are_watched_and_stepped_apart() {
    let program = Program::build("c++ -O1 -pthread", "threads.cc");
    for how in ["lock", "spin"] {
        let mut recording = program.record(&[how], b"");
        let sum = recording.told("sum");
        let playhead = &mut Playhead::new(&mut recording, Arc::default());
        let mut uses = Vec::new();
        while playhead.run(Backward, &watching(sum, 8, true)).unwrap() != Arrival::Start {
            uses.push((playhead.thread().0, word(playhead, sum)));
        }
        assert_eq!(uses, [(2, 3), (2, 3), (3, 1), (3, 1), (4, 0), (4, 0)]);
        assert_eq!(playhead.threads(), [ThreadId(0)]);

        playhead.run(Forward, &Stops::default()).unwrap();
        assert!(!playhead.threads().contains(&ThreadId(1)));
        let waiting = playhead.registers(ThreadId(0)).unwrap();
        playhead.step(Backward, ThreadId(0), &[]).unwrap();
        assert_eq!(playhead.thread(), ThreadId(0));
        assert_eq!(registers(playhead).pc, waiting.pc - 2, "at its `syscall`");
    }
}

#[test]
fn an_interrupt_ends_a_search_and_spoils_nothing() {
    let mut recording = Program::build("cc -O0", "counter.c").record(&["1000"], b"");
    let stops = watching(recording.told("once"), 8, false);
    let interrupt = Arc::new(AtomicBool::new(true));
    let mut playhead = Playhead::new(&mut recording, interrupt.clone());
    let interrupted = playhead.run(Backward, &stops);
    assert!(matches!(interrupted, Err(Error::OutOfTime)));
    interrupt.store(false, Ordering::Relaxed);
    assert_eq!(playhead.run(Backward, &stops).unwrap(), Arrival::Watch(0));
}
