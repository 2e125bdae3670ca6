//! Sees the panic or the exception behind a hook of the program's own.
//!
//! A panic hook or a `terminate` handler prints what it likes, and may abort or exit by itself. The
//! runtime's frames below it still say why it runs.

use crate::observation::Observation;
use crate::stack;
use nix::libc::{SIGABRT, SIGILL, SIGTRAP};
use rootward_finding::Place;
use rootward_runner::RUST_PANIC_STATUS;
use rootward_sanitizer::{Report, unannounced_exception, unannounced_panic};
use rootward_symbols::{AddressSpace, Symbols};
use rootward_timeline::{End, Moment, Probe, Timeline};
use std::time::{Duration, Instant};

/// Enough for a hook, and for the C library's and a fuzzer's frames above it.
const DEEPEST: usize = 64;
const SEARCH_TIME: Duration = Duration::from_secs(5);

/// Part of the name of the function that calls a panic hook, however it is mangled.
const CALLS_PANIC_HOOK: &str = "panic_with_hook";
/// These are on the stack of a run's end only if they found no handler.
const THROWERS: [&str; 2] = ["__cxa_throw", "__cxa_rethrow"];

/// Gives a recorded run the report that its runtime would have printed.
pub(crate) fn see_through(symbols: &Symbols, observation: &mut Observation) {
    let is_explained = !observation
        .report
        .as_ref()
        .is_none_or(Report::is_bare_ending);
    let Some(recording) = observation.recording.as_deref_mut() else {
        return;
    };
    let (end, how) = recording.end();
    let may_be_hooked = match how {
        End::Signal { number, .. } => matches!(number, SIGABRT | SIGILL | SIGTRAP),
        End::Exit(status) => status != 0 || observation.report.is_some(),
        End::Timeout | End::OutOfMemory => false,
    };
    if is_explained || !may_be_hooked {
        return;
    }
    let space = stack::address_space(symbols, recording);
    recording.set_deadline(Instant::now() + SEARCH_TIME);
    // After a hook that returns, the stack is unwound.
    let thrown = (how == End::Exit(RUST_PANIC_STATUS)).then(|| last_throw(&space, recording));
    let moments = [end].into_iter().chain(thrown.flatten());
    for moment in moments {
        let frames = stack::frames(recording, moment, &space, DEEPEST);
        let functions = frames
            .iter()
            .filter_map(|it| space.function(it.instruction()));
        let names = Vec::from_iter(functions.flat_map(|it| it.names));
        if names.iter().any(|it| it.contains(CALLS_PANIC_HOOK)) {
            observation.report = Some(unannounced_panic(&observation.output));
            return;
        }
        if moment == end && names.iter().any(|it| THROWERS.contains(&it.as_str())) {
            observation.report = Some(unannounced_exception());
            return;
        }
    }
}

/// Takes a hook's frames off a stack, so that its site is the code that failed.
pub(crate) fn trim(stack: &mut Vec<Place>, is_own: &dyn Fn(&Place) -> bool) {
    let calls_hook = |place: &Place| {
        let name = place.function.as_deref().unwrap_or_default();
        name.contains(CALLS_PANIC_HOOK) || THROWERS.contains(&name)
    };
    if let Some(depth) = stack.iter().position(calls_hook)
        && stack[..depth].iter().any(is_own)
    {
        stack.drain(..depth);
    }
}

pub(crate) fn last_throw(space: &AddressSpace, recording: &mut dyn Timeline) -> Option<Moment> {
    let entries = space.lookup("_Unwind_RaiseException");
    let probes: Vec<_> = entries.into_iter().map(Probe::Execute).collect();
    if probes.is_empty() {
        return None;
    }
    recording.last_hit(recording.end().0, &probes)
}
