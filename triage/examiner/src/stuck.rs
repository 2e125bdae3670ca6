//! Finds the loop in a run that hit a limit.
//!
//! Where the limit struck is chance. So the input runs again, and once it is stuck every instruction
//! of the functions on its stack gets a breakpoint that fires once. The outermost function that
//! goes on running is the one that never returns, and its breakpoints outline the loop.

use crate::crash::Crash;
use crate::live::{Event, LiveRun, Stopped};
use crate::stack::{self, Snapshot};
use rootward_finding::{Evidence, Fact, Place};
use rootward_runner::Status;
use rootward_symbols::{AddressSpace, Function};
use rootward_timeline::Timeline;
use rootward_tracee::{Stop, Tracee, Traps};
use rootward_x86::decode;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// Deep enough to see where a long recursion was entered.
const DEEPEST: usize = 1 << 16;

const SHORTEST_WATCH: Duration = Duration::from_millis(250);

/// The place to blame for a run that hit a limit.
pub(crate) struct Culprit {
    pub place: Place,
    pub fact: Fact,
    pub evidence: Evidence,
}

/// Gives the crash a stack too, if the run can be stopped.
pub(crate) fn culprit(crash: &mut Crash<'_>, input: &[u8]) -> Option<Culprit> {
    let (limits, took) = (crash.launch.limits, crash.observation.duration);
    let (lead_in, watch) = match crash.observation.status {
        Status::OutOfMemory => (limits.time, limits.time),
        _ => (took / 4, (took / 8).max(SHORTEST_WATCH)),
    };
    let mut run = LiveRun::start(crash.launch, input)?;
    let started = Instant::now();
    // A quarter leaves room to see a buffer double.
    let is_stuck =
        |run: &LiveRun| started.elapsed() > lead_in || run.resident_bytes() > limits.memory / 4;
    while let Some(event) = run.next(is_stuck) {
        let Event::Signal(thread, signal) = event else {
            return None;
        };
        thread.pass(Stop::Signal(signal));
    }

    let thread = run.stop_busiest()?;
    let mut stopped = Stopped::new(thread)?;
    let (symbols, end) = (crash.symboliser.symbols, stopped.end().0);
    crash.snapshot = Snapshot::take(symbols, &mut stopped, end);
    crash.user_code.add_modules(&stopped);
    let space = stack::address_space(symbols, &stopped);
    let own_places = |pc| {
        let places = space.places(pc).into_iter().rev();
        places
            .filter(|place| crash.user_code.contains(place))
            .collect::<Vec<_>>()
    };
    let frames = stack::frames(&mut stopped, end, &space, DEEPEST);
    let mut seen = BTreeSet::new();
    let outside_in = frames.iter().rev().map(|frame| frame.instruction());
    let functions: Vec<Function> = outside_in
        .filter(|&pc| seen.insert(pc) && !own_places(pc).is_empty())
        .filter_map(|pc| space.function(pc))
        .collect();

    let armed = arm(thread, &space, &functions);
    let hits = collect_hits(&mut run, thread, &armed, watch);
    let running = functions.iter().find_map(|function| {
        let own = function
            .ranges
            .iter()
            .flat_map(|code| hits.range(code.clone()));
        let own: Vec<u64> = own.copied().collect();
        (!own.is_empty()).then_some((function.entry, own))
    });
    let (place, fact, evidence) = match running {
        Some((entry, _)) if hits.contains(&entry) => (
            own_places(entry).into_iter().next()?,
            Fact::StillRecursing,
            Evidence::Breakpoint,
        ),
        Some((_, hits)) => (
            top_of_loop(hits.into_iter().map(own_places).collect())?,
            Fact::StillLooping,
            Evidence::Breakpoint,
        ),
        None => (
            crash.user_frames().site(),
            Fact::StillWaiting,
            Evidence::Stack,
        ),
    };
    Some(Culprit {
        place,
        fact,
        evidence,
    })
}

/// Sets a breakpoint on each instruction.
fn arm(thread: Tracee, space: &AddressSpace, functions: &[Function]) -> Traps {
    let mut traps = Traps::default();
    for range in functions.iter().flat_map(|function| &function.ranges) {
        let length = range.end.saturating_sub(range.start) as usize;
        let code = space.bytes(range.start).get(..length).unwrap_or_default();
        for instruction in decode(code, range.start) {
            traps.plant(thread, instruction.address());
        }
    }
    traps
}

/// The armed instructions that one thread runs. Any other thread is held at its first.
fn collect_hits(
    run: &mut LiveRun,
    watched: Tracee,
    traps: &Traps,
    time: Duration,
) -> BTreeSet<u64> {
    let (mut hits, started) = (BTreeSet::new(), Instant::now());
    let is_enough = |run: &LiveRun| started.elapsed() > time || run.is_past_limit();
    watched.go_on();
    while let Some(Event::Signal(thread, signal)) = run.next(is_enough) {
        let stop = Stop::Signal(signal);
        if traps.hit(thread, stop).is_none() {
            thread.pass(stop);
        } else if thread == watched {
            hits.extend(traps.clear_hit(thread, stop));
            thread.go_on();
        }
    }
    hits
}

/// The first line of the innermost function, inlined or not, that holds all of these instructions.
/// Each instruction comes as its places from the outside in.
fn top_of_loop(mut instructions: Vec<Vec<Place>>) -> Option<Place> {
    instructions.retain(|places| !places.is_empty());
    let first = instructions.first()?;
    let is_one_call = |depth: &usize| {
        let call = |places: &[Place]| {
            let (caller, callee) = (places.get(*depth)?, places.get(depth + 1)?);
            Some((caller.line, caller.column, callee.function_line))
        };
        call(first).is_some() && instructions.iter().all(|other| call(other) == call(first))
    };
    let depth = (0..).take_while(is_one_call).count();
    // Optimised code is often given the line of the function's heading.
    let order = |place: &&Place| (place.line <= place.function_line, place.line, place.offset);
    let places = instructions.iter().map(|places| &places[depth]);
    places.min_by_key(order).cloned()
}
