//! Catches the stack of a crash that the engine cannot record.

use crate::live::{Event, LiveRun, Stopped};
use crate::observation::{Observation, Sighting};
use crate::stack::Snapshot;
use crate::symptom::Symptom;
use nix::libc::SIGKILL;
use rootward_runner::Launch;
use rootward_symbols::Symbols;
use rootward_timeline::Timeline;
use rootward_tracee::Stop;
use std::time::Instant;

/// Runs the input once more. `None` unless it crashes again, by a signal.
pub(crate) fn watch(symbols: &Symbols, launch: &Launch, input: &[u8]) -> Option<Observation> {
    let (mut run, started) = (LiveRun::start(launch, input)?, Instant::now());
    let mut sighting: Option<Sighting> = None;
    let status = loop {
        let (thread, signal) = match run.next(LiveRun::is_past_limit)? {
            Event::Signal(thread, signal) => (thread, signal),
            Event::Ended(status) => break status,
        };
        let is_fatal = Stop::Signal(signal).is_fault() || signal == SIGKILL;
        if let Some(mut stopped) = is_fatal.then(|| Stopped::new(thread)).flatten() {
            let fault = Symptom::of_fault(&mut stopped);
            // A handler often answers a fault by raising a signal of its own.
            if fault.is_some() || sighting.as_ref().is_none_or(|seen| seen.fault.is_none()) {
                let end = stopped.end().0;
                let snapshot = Snapshot::take(symbols, &mut stopped, end);
                sighting = Some(Sighting { snapshot, fault });
            }
        }
        thread.pass(Stop::Signal(signal));
    };
    let mut observation = Observation::new(status, run.take_output(), started);
    observation.sighting = Some(sighting?);
    observation.crashed().then_some(observation)
}
