//! Stack exhaustion. The cause is the cycle of calls, wherever in it the stack happened to end.

use crate::Result;
use crate::flow::Site;
use crate::run::{Point, Run};
use crate::step::Step;
use crate::story::{Verdict, step};
use rootward_finding::{Evidence, Kind, Place};
use std::collections::HashMap;

/// A function that is on the stack this often is part of the cycle.
const FEWEST_REPEATS: usize = 16;
const LONGEST_CYCLE_SHOWN: usize = 8;

/// A call that one of the user's functions is making.
struct Caller {
    function: String,
    place: Place,
}

pub fn explain(run: &mut Run<'_>, end: Point) -> Result<Verdict> {
    let ending = run.fault_step(end, "the stack runs out");
    let stack: Vec<u64> = run
        .frames(end, usize::MAX)
        .iter()
        .rev()
        .map(|frame| frame.instruction())
        .collect();
    let mut counts = HashMap::<u64, usize>::new();
    for &pc in &stack {
        *counts.entry(pc).or_default() += 1;
    }
    let callers: HashMap<_, _> = counts.keys().map(|&pc| (pc, callers_at(run, pc))).collect();
    let mut repeats = HashMap::<&str, usize>::new();
    for (pc, count) in &counts {
        for caller in &callers[pc] {
            *repeats.entry(&caller.function).or_default() += count;
        }
    }
    let outer_first = stack.iter().flat_map(|pc| &callers[pc]);
    let mut cycle =
        outer_first.filter(|caller| repeats[caller.function.as_str()] >= FEWEST_REPEATS);
    let on_stack = |place: &Place, note: String| {
        let site = Site {
            at: end,
            place: place.clone(),
        };
        Step {
            evidence: Evidence::Stack,
            ..step(&site, note)
        }
    };

    // The function by which the cycle is entered is the same however the input goes round it.
    let Some(head) = cycle.next().map(|caller| caller.function.as_str()) else {
        let cause = on_stack(&ending.place, "a stack frame is too large".to_owned());
        return Ok(Verdict::new(Kind::StackExhaustion, cause).then(ending));
    };
    // The last turn may be cut short, so the one before it is shown.
    let mut turn = Vec::new();
    for caller in cycle
        .rev()
        .skip_while(|caller| caller.function != head)
        .skip(1)
    {
        turn.push(caller);
        if caller.function == head {
            break;
        }
    }
    let call = turn.pop().map_or(&ending.place, |caller| &caller.place);
    let cause = on_stack(
        call,
        format!("`{head}` recurses without a limit on its depth"),
    );
    let mut verdict = Verdict::new(Kind::StackExhaustion, cause);
    verdict.discriminator = Some(head.to_owned());
    for Caller { function, place } in turn.into_iter().rev().take(LONGEST_CYCLE_SHOWN) {
        verdict = verdict.then(on_stack(
            place,
            format!("the cycle goes through `{function}`"),
        ));
    }
    Ok(verdict.then(ending))
}

/// The user's functions at an instruction, outermost first.
fn callers_at(run: &Run<'_>, pc: u64) -> Vec<Caller> {
    let places = run
        .places(pc)
        .into_iter()
        .rev()
        .filter(|place| run.is_user(place));
    let caller = |place: Place| Caller {
        function: place
            .function
            .clone()
            .unwrap_or_else(|| run.function_name(pc)),
        place,
    };
    places.map(caller).collect()
}
