//! Unwinding, where it is hard.

use crate::harness::Build;

fn stacks(flags: &str) -> Build {
    Build::new(&format!("gcc {flags} stacks.c pause.c -o program"))
}

#[test]
fn a_deep_recursion_is_walked_to_its_end() {
    let crash = stacks("-O2 -DDEPTH=100000").crash();
    let frames = crash.frames();
    let dive = crash.space.function(crash.pc()).unwrap().ranges.remove(0);
    assert_eq!(
        frames
            .iter()
            .take_while(|frame| dive.contains(&frame.instruction()))
            .count(),
        100_001
    );
    assert_eq!(
        crash.space.places(frames.last().unwrap().instruction())[0]
            .function
            .as_deref(),
        Some("_start")
    );

    let innermost = crash.space.unwind(
        &crash.at_fault,
        &mut |_, _| panic!("no memory is needed"),
        1,
    );
    assert_eq!(innermost, frames[..1]);
    assert_eq!(crash.space.cfa(&crash.at_fault), frames[1].registers[7]);
}

#[test]
fn a_signal_frame_is_crossed_from_another_stack() {
    let crash = stacks("-O2 -DDEPTH=2").crash();
    let (from_handler, from_fault) = (crash.unwind(&crash.in_handler), crash.frames());
    assert_eq!(from_handler[2..], from_fault);
    assert!(!from_handler[2].is_caller);
}

#[test]
fn a_call_through_null_keeps_its_callers() {
    let crash = stacks("-O2 -DJUMP").crash();
    assert_eq!(crash.functions(&crash.frames()), ["?", "jump", "main"]);
    assert_eq!(crash.unwind(&crash.in_handler)[2..], crash.frames());
    assert_eq!(crash.space.places(0)[0].module, "");
}

#[test]
fn frame_pointers_stand_in_for_missing_tables() {
    let crash = stacks("-O0 -DDEPTH=2 -fno-asynchronous-unwind-tables").crash();
    assert_eq!(
        crash.functions(&crash.frames()),
        ["dive", "dive", "dive", "main"]
    );
}

#[test]
fn an_abort_is_walked_through_libc_into_a_cold_part() {
    let crash = stacks("-O2").crash();
    let frames = crash.frames();
    let functions = crash.functions(&frames);
    assert_eq!(functions[functions.len() - 3..], ["abort", "check", "main"]);

    let call = frames[functions.len() - 2].instruction();
    let check = crash.space.function(call).unwrap();
    assert_eq!(
        (&check.names, vec![check.entry]),
        (&vec!["check".to_owned()], crash.space.lookup("check"))
    );
    assert!(check.ranges[1].contains(&call));
}
