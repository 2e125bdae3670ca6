//! A stack exhaustion has no bad value to follow. Its evidence is the whole stack.

use crate::build::Build;
use crate::stack;
use crate::traced::Traced;
use rootward_diagnose::explain_recursion;
use rootward_finding::Place;
use rootward_slice::Program;
use rootward_symbols::Frame;
use rootward_timeline::{Moment, Probe, Timeline};
use rootward_tracer::Code;
use std::collections::HashMap;

pub(crate) fn recursion(
    timeline: &mut dyn Timeline,
    build: &Build<'_>,
    wants_moments: bool,
) -> Option<Traced> {
    let end = timeline.end().0;
    let frames = stack::frames(timeline, end, build.space, usize::MAX);
    let mut known = HashMap::new();
    for pc in frames.iter().map(Frame::instruction) {
        known.entry(pc).or_insert_with(|| own_calls(build, pc));
    }
    let calls = frames.iter().rev().flat_map(|it| &known[&it.instruction()]);
    let explanation = explain_recursion(&Vec::from_iter(calls.map(|it| (it.0.as_str(), &it.1))))?;
    let steps = explanation.steps.iter().filter(|_| wants_moments);
    let moments = steps.map(|step| {
        let is_its = |it: &&Frame| known[&it.instruction()].iter().any(|it| it.1 == step.place);
        last_run(timeline, build, frames.iter().find(is_its)?)
    });
    Some(Traced {
        moments: moments.collect(),
        explanation,
        crash: None,
        partly_replayed: false,
    })
}

/// The user's functions at an address, outermost first, each with its name.
fn own_calls(build: &Build<'_>, pc: u64) -> Vec<(String, Place)> {
    let entry = build.function(pc).map_or(pc, |it| it.entry);
    let unnamed = || {
        build
            .places(entry)
            .first()
            .map(Place::to_string)
            .unwrap_or_default()
    };
    let own = build
        .places(pc)
        .into_iter()
        .rev()
        .filter(|it| build.is_user(it));
    own.map(|it| (it.function.clone().unwrap_or_else(unnamed), it))
        .collect()
}

/// When the instruction that a frame is at last ran.
fn last_run(timeline: &mut dyn Timeline, build: &Build<'_>, frame: &Frame) -> Option<Moment> {
    let end = timeline.end().0;
    if frame.instruction() == frame.pc {
        return Some(end);
    }
    let entry = build.function(frame.instruction())?.entry;
    let call = rootward_x86::decode(build.bytes(entry), entry).find(|it| it.end() >= frame.pc);
    let address = call.filter(|it| it.end() == frame.pc)?.address();
    timeline.last_hit(end, &[Probe::Execute(address)])
}
