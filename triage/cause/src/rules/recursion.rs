//! Stack exhaustion. The cause is the cycle of calls, wherever in it the stack happened to end.

use crate::Result;
use crate::flow::Site;
use crate::run::{Point, Run};
use crate::step::Step;
use crate::story::{Verdict, step};
use rootward_finding::{Evidence, Kind, Place};
use std::collections::{BTreeSet, HashMap};

/// A function that is on the stack this often is part of the cycle.
const FEWEST_REPEATS: usize = 16;
const LONGEST_CYCLE_SHOWN: usize = 8;

pub fn explain(run: &mut Run<'_>, end: Point) -> Result<Verdict> {
    let frames = run.frames(end, usize::MAX);
    let mut places_at = HashMap::new();
    for pc in frames.iter().map(|frame| frame.instruction()) {
        places_at
            .entry(pc)
            .or_insert_with(|| (own_places(run, pc), 0))
            .1 += 1;
    }
    let mut repeats = HashMap::<&str, usize>::new();
    for ((function, _), count) in places_at
        .values()
        .flat_map(|(places, count)| places.iter().map(move |it| (it, count)))
    {
        *repeats.entry(function).or_default() += count;
    }
    let outer_first = frames
        .iter()
        .rev()
        .flat_map(|frame| &places_at[&frame.instruction()].0);
    let mut cycle =
        outer_first.filter(|(function, _)| repeats[function.as_str()] >= FEWEST_REPEATS);
    let ending = run.fault_step(end, "the stack runs out");
    let on_stack = |place: &Place, note: String| Step {
        evidence: Evidence::Stack,
        ..step(
            &Site {
                at: end,
                place: place.clone(),
            },
            note,
        )
    };
    // The function by which the cycle is entered is the same however the input goes round it.
    let Some((head, first)) = cycle.next() else {
        let note = "a stack frame is too large".to_owned();
        return Ok(Verdict::new(Kind::StackExhaustion, on_stack(&ending.place, note)).then(ending));
    };
    let place = match recursive_lines(run, &frames, &places_at, head) {
        Some(place) => place,
        None => declaration(run, first, &frames, &places_at, head),
    };
    let mut verdict = Verdict::new(
        Kind::StackExhaustion,
        on_stack(
            &place,
            format!("`{head}` recurses without a limit on its depth"),
        ),
    );
    let last_turns: Vec<_> = cycle
        .rev()
        .skip_while(|(function, _)| function != head)
        .skip(1)
        .take_while(|(function, _)| function != head)
        .collect();
    for (function, place) in last_turns.into_iter().rev().take(LONGEST_CYCLE_SHOWN) {
        verdict = verdict.then(on_stack(
            place,
            format!("the cycle goes through `{function}`"),
        ));
    }
    Ok(verdict.then(ending))
}

type Census = HashMap<u64, (Vec<(String, Place)>, usize)>;

/// The user's functions at an instruction, outermost first, each with a name even if it has no symbol.
fn own_places(run: &Run<'_>, pc: u64) -> Vec<(String, Place)> {
    let own = run
        .places(pc)
        .into_iter()
        .rev()
        .filter(|place| run.is_user(place));
    own.map(|place| {
        (
            place
                .function
                .clone()
                .unwrap_or_else(|| entry_place(run, pc).to_string()),
            place,
        )
    })
    .collect()
}

fn entry_place(run: &Run<'_>, pc: u64) -> Place {
    let entry = run.space.function(pc).map_or(pc, |function| function.entry);
    run.places(entry).pop().unwrap_or_default()
}

/// The one line by which a function recurses, if its code has no other call into the cycle.
///
/// Which of several such calls is taken depends on the input, so none of them can stand for the bug.
fn recursive_lines(
    run: &mut Run<'_>,
    frames: &[rootward_symbols::Frame],
    census: &Census,
    head: &str,
) -> Option<Place> {
    let repeated = census
        .iter()
        .filter(|(_, (_, count))| *count >= FEWEST_REPEATS / 2);
    let entries: BTreeSet<u64> = repeated
        .filter_map(|(&pc, _)| Some(run.space.function(pc)?.entry))
        .collect();
    let holds_head = |pc: &u64| census[pc].0.iter().any(|(function, _)| function == head);
    let pc = frames
        .iter()
        .map(|frame| frame.instruction())
        .skip(1)
        .find(holds_head)?;
    let graph = run.graph(pc)?;
    let mut places: Vec<Place> = Vec::new();
    for call in graph.instructions().filter(|it| it.is_call()) {
        let is_on_stack = census
            .get(&(call.end() - 1))
            .is_some_and(|(_, count)| *count > 1);
        let may_recurse = match call.flow() {
            crate::x86::Flow::Call(target) => run
                .fixed_callee(target)
                .is_none_or(|it| entries.contains(&it.address)),
            _ => false,
        };
        let own = own_places(run, call.address())
            .into_iter()
            .rev()
            .find(|(function, _)| function == head);
        if let Some((_, place)) = own.filter(|_| is_on_stack || may_recurse)
            && !places
                .iter()
                .any(|it| it.line.is_some() && it.line == place.line)
        {
            places.push(place);
        }
    }
    places.pop().filter(|_| places.is_empty())
}

fn declaration(
    run: &Run<'_>,
    call: &Place,
    frames: &[rootward_symbols::Frame],
    census: &Census,
    head: &str,
) -> Place {
    let holds_head = |pc: &u64| census[pc].0.iter().any(|(function, _)| function == head);
    match (
        call.function_line,
        frames
            .iter()
            .map(|frame| frame.instruction())
            .find(holds_head),
    ) {
        (None, Some(pc)) => entry_place(run, pc),
        (line, _) => Place {
            line,
            column: None,
            ..call.clone()
        },
    }
}
