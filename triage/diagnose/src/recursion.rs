//! Stack exhaustion. The cause is the cycle of calls, wherever in it the stack happened to end.

use crate::verdict::Explanation;
use itertools::Itertools;
use rootward_finding::{Cause, Confidence, Evidence, Fact, Kind, Method, Place, Step, Support};

/// A function that is on the stack this often is part of the cycle.
const FEWEST_REPEATS: usize = 16;
const LONGEST_CYCLE_SHOWN: usize = 8;

/// `calls` are the user's frames, outermost first, each with its function's name.
pub fn explain_recursion(calls: &[(&str, &Place)]) -> Option<Explanation> {
    let repeats = calls.iter().map(|it| it.0).counts();
    let step = |place: &Place, fact| Step {
        place: place.clone(),
        variable: None,
        value: None,
        fact,
        evidence: Evidence::Stack,
    };
    let last = Step {
        evidence: Evidence::Fault,
        ..step(calls.last()?.1, Fact::StackEnds)
    };
    let mut cycle = calls.iter().filter(|it| repeats[it.0] >= FEWEST_REPEATS);

    // The function by which the cycle is entered is the same however the input goes round it.
    let head = cycle.next().map(|it| it.0);
    // The last turn may be cut short, so the one before it is shown.
    let mut before = cycle
        .rev()
        .skip_while(|it| Some(it.0) != head)
        .skip(1)
        .peekable();
    let mut turn = Vec::from_iter(std::iter::from_fn(|| {
        before.next_if(|it| Some(it.0) != head)
    }));
    turn.reverse();
    let mut steps = vec![match head {
        Some(head) => step(
            before.next().map_or(&last.place, |it| it.1),
            Fact::Recurses {
                function: head.to_owned(),
            },
        ),
        None => step(&last.place, Fact::FrameTooLarge),
    }];
    let through = turn.iter().take(LONGEST_CYCLE_SHOWN);
    steps.extend(through.map(|(function, place)| {
        let function = (*function).to_owned();
        step(place, Fact::CycleGoesThrough { function })
    }));
    steps.push(last);
    Some(Explanation {
        kind: Kind::StackExhaustion,
        access: None,
        cause: Cause {
            confidence: if head.is_some() {
                Confidence::High
            } else {
                Confidence::Medium
            },
            step: Some(0),
            support: Vec::from_iter(head.map(|_| Support::Fault)),
            discriminator: head.map(str::to_owned),
            ..Cause::new(
                steps[0].place.clone(),
                Method::ReverseExecution,
                steps[0].fact.clone(),
            )
        },
        other_causes: Vec::new(),
        guard: None,
        times: vec![None; steps.len()],
        steps,
        input_offsets: Vec::new(),
        deciding_offsets: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_the_same_wherever_in_the_cycle_the_stack_ends() {
        let places = [1, 2, 3, 4].map(|line| Place {
            line: Some(line),
            ..Place::default()
        });
        let cycle = [
            ("list", &places[1]),
            ("item", &places[2]),
            ("atom", &places[3]),
        ];
        for length in 60..63 {
            let calls = [("main", &places[0])]
                .into_iter()
                .chain(cycle.into_iter().cycle().take(length));
            let cause = explain_recursion(&Vec::from_iter(calls)).unwrap().cause;
            assert_eq!(
                (cause.place.line, cause.discriminator.as_deref()),
                (Some(2), Some("list"))
            );
        }
    }
}
