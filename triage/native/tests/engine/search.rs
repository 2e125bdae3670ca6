//! What searches find.

use crate::support::{Inspect, Program, denying, with_both_backends, word_at};
use rootward_timeline::Direction::{Backward, Forward};
use rootward_timeline::{Error, Probe, Registers, Timeline};
use std::time::Instant;

fn first_argument(registers: &Registers) -> u64 {
    registers.general[7]
}

#[test]
fn every_write_is_found_in_both_directions() {
    let program = Program::build("gcc -O0", "counter.c");
    with_both_backends(|| {
        let mut run = program.record(&["5"], b"");
        assert!(!run.may_vary());
        let (probes, writes) = ([word_at(run.told("last"))], run.writes("last"));
        assert_eq!(run.history("last"), [5, 4, 3, 2, 1]);
        for pair in writes.windows(2) {
            let next = run.nearest(pair[1].0, Forward, &probes).unwrap();
            assert_eq!(next.moment, pair[0].0);
        }
        assert_eq!(run.nearest(writes[0].0, Forward, &probes), None);
        run
    });
}

#[test]
fn a_write_comes_before_a_breakpoint_on_the_next_instruction() {
    let program = Program::build("gcc -O0", "counter.c");
    with_both_backends(|| {
        let mut run = program.record(&["3"], b"");
        let write = run.writes("last")[1].0;
        let probes = [
            Probe::Execute(run.registers(write).pc),
            word_at(run.told("last")),
        ];
        let next = run.nearest(write, Forward, &probes).unwrap();
        assert_eq!(
            (next.probe, run.registers(next.moment)),
            (0, run.registers(write))
        );
        let back = run.nearest(next.moment, Backward, &probes).unwrap();
        assert_eq!((back.probe, back.moment), (1, write));
        assert_eq!(run.nearest(write, Backward, &probes).unwrap().probe, 0);

        let end = run.end().0;
        assert_eq!(
            run.nearest(end, Backward, &[Probe::Execute(run.registers(end).pc)]),
            None
        );
        run
    });
}

#[test]
fn more_probes_than_slots_give_the_nearest_hit() {
    let program = Program::build("gcc -O2", "counter.c");
    with_both_backends(|| {
        let mut run = program.record(&["12"], b"");
        let cells = run.told("cells");
        let probes: Vec<_> = (0..8).map(|cell| word_at(cells + 8 * cell)).collect();
        let mut moment = run.end().0;
        let rounds = (1..=12).rev().map(|round| (Backward, round));
        for (direction, round) in rounds.chain((2..=12).map(|round| (Forward, round))) {
            let hit = run.nearest(moment, direction, &probes).unwrap();
            assert_eq!(hit.probe, round % 8, "{direction:?} to {round}");
            moment = hit.moment;
        }
        run
    });
}

#[test]
fn an_unaligned_probe_sees_each_write_once_and_no_neighbours() {
    let program = Program::build("gcc -O2", "counter.c");
    with_both_backends(|| {
        let mut run = program.record(&["12"], b"");
        let probes = [word_at(run.told("cells") + 17)];
        let (mut moment, mut rounds) = (run.end().0, Vec::new());
        while let Some(hit) = run.nearest(moment, Backward, &probes) {
            moment = hit.moment;
            rounds.push(run.word(moment, run.told("last")));
        }
        assert_eq!(rounds, [11, 10, 3, 2]);
        run
    });
}

/// Counting these hits one by one would take minutes.
#[test]
fn hot_probes_in_a_long_run_are_exact() {
    const ROUNDS: u64 = 10_000_000;
    for compiler in ["gcc -O0", "clang -O2", "gcc -O2 -static"] {
        let program = Program::build(compiler, "counter.c");
        with_both_backends(|| {
            let mut run = program.record(&[&ROUNDS.to_string()], b"");
            let (last, step) = (run.told("last"), [Probe::Execute(run.told("step"))]);
            let is_wanted = |_, _, at: &Registers| first_argument(at).is_multiple_of(301);
            let late = run
                .search(run.end().0, Backward, &step, &is_wanted)
                .unwrap()
                .unwrap();
            assert_eq!(run.word(late.moment, last), ROUNDS / 301 * 301 - 1);

            let middle = run.writes("once")[0].0;
            let mut moment = middle;
            for round in (0..20).map(|back| ROUNDS / 2 - back) {
                moment = run
                    .nearest(moment, Backward, &[word_at(last)])
                    .unwrap()
                    .moment;
                assert_eq!(run.word(moment, last), round, "{compiler}");
            }
            let next = run.nearest(middle, Forward, &step).unwrap().moment;
            assert_eq!(first_argument(&run.registers(next)), ROUNDS / 2 + 1);
            run
        });
    }
}

#[test]
fn a_hot_loop_of_short_instructions_is_exact() {
    for compiler in [
        "gcc -O0 -pie -fPIE",
        "gcc -O1 -static-pie",
        "gcc -O1 -static",
    ] {
        let program = Program::build(compiler, "tight_loop.c");
        with_both_backends(|| {
            let mut run = program.record(&[], b"");
            let (left, mut moment) = (run.told("left"), run.end().0);
            for expected in 1..10 {
                moment = run
                    .nearest(moment, Backward, &[word_at(left)])
                    .unwrap()
                    .moment;
                assert_eq!(run.word(moment, left), expected, "{compiler}");
            }
            run
        });
    }
}

#[test]
fn moments_from_different_probes_are_ordered() {
    let program = Program::build("gcc -O2", "counter.c");
    with_both_backends(|| {
        let mut run = program.record(&["6"], b"");
        let (end, cells) = (run.end().0, run.told("cells"));
        let mut last_write = |cell: u64| run.nearest(end, Backward, &[word_at(cells + 8 * cell)]);
        let moments: Vec<_> = (1..=6)
            .map(|cell| last_write(cell).unwrap().moment)
            .collect();
        for (pair, cell) in moments.windows(2).zip(2..) {
            let later = [word_at(cells + 8 * cell)];
            let next = run.nearest(pair[0], Forward, &later).unwrap();
            assert_eq!(next.moment, pair[1]);
            assert_eq!(run.nearest(pair[1], Forward, &later), None);
        }
        let byte = Probe::Write {
            address: cells + 9,
            length: 1,
        };
        let same = run.nearest(end, Backward, &[byte]).unwrap().moment;
        assert_eq!(same, moments[0]);
        run
    });
}

/// Checkpoints fall differently in every run, and most of all with another kind of breakpoint.
#[test]
fn a_seeded_walk_through_library_code_is_the_same_however_it_is_run() {
    let program = Program::build("g++ -O1", "sorting.cc");
    let walks = std::sync::Mutex::new(Vec::new());
    with_both_backends(|| {
        let mut run = program.record(&[], b"");
        let mut state = 1_u64;
        let mut below = |bound: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            (state >> 33) % bound
        };
        let (mut moments, mut walk) = (vec![run.end().0], Vec::new());
        for _ in 0..100 {
            let (from, other) = (
                moments[moments.len() - 1],
                moments[below(moments.len() as u64) as usize],
            );
            let address = run.registers(from).sp() - 64 + below(256);
            let probes = [
                Probe::Write {
                    address,
                    length: 1 + below(8) as u8,
                },
                Probe::Execute(run.registers(other).pc),
            ];
            let direction = if below(4) == 0 { Forward } else { Backward };
            if let Some(hit) = run.nearest(from, direction, &probes[..1 + below(2) as usize]) {
                run.word(hit.moment, address);
                walk.push((run.registers(hit.moment).pc, hit.clone()));
                moments.push(hit.moment);
            } else {
                moments.push(other);
            }
        }
        walks.lock().unwrap().push(walk);
        run
    });
    let walks = walks.into_inner().unwrap();
    assert!(walks[0].len() > 50);
    assert_eq!(walks[0], walks[1]);
}

#[test]
fn the_kernels_writes_are_hits() {
    let mut run = Program::build("gcc -O0", "kernel.c").record(&[], b"abcdefghijkl");
    let end = run.end().0;
    let [head, right] = ["head", "right"].map(|name| run.told(name));
    let [mapped, moved, emptied] =
        ["mapped", "moved", "emptied"].map(|name| run.word(end, run.told(name)));
    let expected = [
        (head, "read", Some(0), b'a'),
        (right + 1, "readv", Some(6), b'h'),
        (mapped + 2, "mmap", Some(0), b'c'),
        (moved, "mremap", None, 1),
        (emptied, "madvise", None, 0),
    ];
    for (address, call, input_offset, byte) in expected {
        let hit = run
            .nearest(end, Backward, &[Probe::Write { address, length: 1 }])
            .unwrap();
        let write = hit.kernel.unwrap();
        assert_eq!((write.call, write.input_offset), (call, input_offset));
        assert_eq!(write.moved_from.is_some(), call == "mremap");
        assert_eq!(run.word(hit.moment, address) as u8, byte);
    }

    let probes = [Probe::Write {
        address: head + 1,
        length: 1,
    }];
    let start = run.writes("first")[0].0;
    let read = run.nearest(start, Forward, &probes).unwrap();
    let store = run.nearest(read.moment, Forward, &probes).unwrap();
    assert!(read.kernel.is_some() && store.kernel.is_none());
    assert_eq!(run.nearest(store.moment, Backward, &probes), Some(read));
    assert_eq!(run.read(start, mapped, &mut [0; 8]).unwrap(), 0);
}

#[test]
fn block_copies_are_seen_with_their_result() {
    let program = Program::build("gcc -O0", "copies.c");
    with_both_backends(|| {
        let mut run = program.record(&[], b"");
        for offset in [0, 8, 5000, 40_000, 65_528] {
            let address = run.told("block") + offset;
            let (mut moment, mut values) = (run.end().0, Vec::new());
            while let Some(hit) = run.nearest(moment, Backward, &[word_at(address)]) {
                moment = hit.moment;
                values.push(run.word(moment, address) as u8);
            }
            values.dedup();
            assert_eq!(values, [4, 3, 2, 1], "at {offset}");
        }
        run
    });
}

#[test]
fn chance_is_replayed() {
    for compiler in ["g++ -O1", "g++ -O1 -static"] {
        let mut run = Program::build(compiler, "chance.cc").record(&[], b"");
        let history = run.history("mixed");
        assert_eq!((history.len(), history[0]), (6, run.told("result")));
        assert!(run.may_vary());
    }
}

#[test]
fn a_system_that_keeps_addresses_random_or_memory_calls_to_itself_is_no_obstacle() {
    let program = Program::build("gcc -O0", "counter.c");
    for call in [
        libc::SYS_personality,
        libc::SYS_process_vm_readv,
        libc::SYS_close_range,
    ] {
        denying(call, || {
            assert_eq!(program.record(&["3"], b"").history("last"), [3, 2, 1]);
            let is_fixed = rootward_native::capabilities().fixed_layout.is_ok();
            assert!(call != libc::SYS_personality || !is_fixed);
        });
    }
}

#[test]
fn a_passed_deadline_stops_searches_until_it_is_moved() {
    let mut run = Program::build("gcc -O0", "counter.c").record(&["3000000"], b"");
    let (end, probes) = (run.end().0, [word_at(run.told("last"))]);
    run.set_deadline(Instant::now() + std::time::Duration::from_millis(50));
    let result = run.search(end, Backward, &probes, &|_, _, _| false);
    assert!(matches!(result, Err(Error::OutOfTime)), "{result:?}");
    run.set_deadline(Instant::now() + std::time::Duration::from_secs(600));
    let hit = run.nearest(end, Backward, &probes).unwrap();
    assert_eq!(run.word(hit.moment, run.told("last")), 3_000_000);
}
