//! One run, recorded or plain, and whether it counts as a crash.

use crate::engine::{Engine, Recording};
use crate::stack::Snapshot;
use crate::symptom::{Symptom, is_by_timer};
use nix::libc::{SIGABRT, SIGILL, SIGTRAP};
use rootward_finding::Kind;
use rootward_native::Shortcuts;
use rootward_rr::Rr;
use rootward_runner::{Launch, Limits, RUST_PANIC_STATUS, Status};
use rootward_sanitizer::Report;
use rootward_timeline::{End, Error, Timeline};
use std::time::{Duration, Instant};

/// A shell exits with this plus the number of the signal that ended its last command.
const SHELL_SIGNAL_BASE: i32 = 128;

/// The time for rr's first replay of a run is this much, and so many times that of the recording.
const RR_REPLAY_START: Duration = Duration::from_secs(10);
const RR_REPLAY_SLOWDOWN: u32 = 4;

const ASAN_OPENING: &str = "==ERROR: AddressSanitizer: ";
const ASAN_CLOSING: &str = "==ABORTING";

/// What a recording is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Triage,
    Debugging,
}

/// A thread as it was when it got a fatal signal.
pub(crate) struct Sighting {
    pub snapshot: Snapshot,
    pub fault: Option<Symptom>,
}

pub(crate) struct Observation {
    pub status: Status,
    /// The status that a plain run shows in place of a crash that a handler or a wrapper hides.
    pub exit_status: Option<i32>,
    pub output: String,
    /// The printed report, if it explains the status.
    pub report: Option<Report>,
    /// A sanitizer's report of something that the program survived, before it ended otherwise.
    pub earlier_report: Option<Report>,
    pub duration: Duration,
    pub recording: Option<Box<dyn Recording>>,
    pub sighting: Option<Sighting>,
}

impl Observation {
    pub(crate) fn plain(launch: &Launch, input: &[u8]) -> Result<Self, rootward_runner::Error> {
        let started = Instant::now();
        let run = rootward_runner::run(launch, input)?;
        Ok(Self::new(run.status, run.output, started))
    }

    pub(crate) fn recorded(
        (engine, purpose): (Engine, Purpose),
        launch: &Launch,
        input: &[u8],
    ) -> Result<Self, Error> {
        let started = Instant::now();
        let recording = match (engine, purpose) {
            (Engine::Rr, _) => return Self::recorded_by_rr(launch, input),
            (_, Purpose::Debugging) => rootward_native::record(launch, input),
            (_, Purpose::Triage) => record_briefly(launch, input),
        }?;
        let status = match recording.end().1 {
            End::Signal { number, .. } => Status::Signalled(number),
            End::Exit(status) => Status::Exited(status),
            End::Timeout => Status::Timeout,
            End::OutOfMemory => Status::OutOfMemory,
        };
        let output = recording.output().to_owned();
        let observation = Self::new(status, output, started);
        Ok(Self {
            exit_status: recording.exit_status(),
            recording: Some(Box::new(recording)),
            ..observation
        })
    }

    /// Starting a replay takes as long as recording, so only a crash gets one.
    fn recorded_by_rr(launch: &Launch, input: &[u8]) -> Result<Self, Error> {
        let rr = Rr::with_any_counters().map_err(Error::unsupported)?;
        let started = Instant::now();
        let trace = rr.record(launch, input)?;
        let mut observation = Self::new(trace.status(), trace.output().to_owned(), started);
        observation.exit_status = trace.exit_status();
        if observation.crashed() && !trace.status().is_cut_off() {
            let deadline =
                Instant::now() + RR_REPLAY_START + observation.duration * RR_REPLAY_SLOWDOWN;
            observation.recording = Some(Box::new(trace.replay(deadline)?));
        }
        Ok(observation)
    }

    pub(crate) fn new(status: Status, output: String, started: Instant) -> Self {
        let (report, earlier_report) = match rootward_sanitizer::parse(&output) {
            Some(report) if explains(&report, status) => (Some(report), None),
            other => (None, other.filter(Report::is_survivable)),
        };
        Self {
            status,
            exit_status: None,
            output,
            report,
            earlier_report,
            duration: started.elapsed(),
            recording: None,
            sighting: None,
        }
    }

    pub(crate) fn symptom(&mut self, limits: Limits) -> Symptom {
        let signal = match (&mut self.recording, &mut self.sighting) {
            (Some(recording), _) => Symptom::of_fault(recording.as_mut()),
            (None, sighting) => sighting.as_mut().and_then(|seen| seen.fault.take()),
        };
        let is_recorded = self.recording.is_some();
        let is_signalled = is_recorded && matches!(self.status, Status::Signalled(_));
        match (&self.report, signal) {
            // A tracer saw the signal itself, and knows more than a handler does.
            (Some(report), Some(fault)) if report.is_signal() => fault,
            (Some(report), _) if !(report.is_signal() && is_signalled) => {
                Symptom::of_report(report)
            }
            (_, Some(fault)) => fault,
            (_, None) => Symptom::of_status(self.status, limits),
        }
    }

    pub(crate) fn crashed(&self) -> bool {
        self.report.is_some() || !matches!(self.status, Status::Exited(_))
    }

    /// Whether no sanitizer or fuzzer reported the crash, so that only a tracer or the status shows it.
    pub(crate) fn is_silent(&self) -> bool {
        let report = self.report.as_ref();
        report.is_none_or(|it| it.tool.is_runtime() && !it.is_confirmed)
    }

    /// Whether a limit cut the run off at an arbitrary instruction. It may be libFuzzer's, or the program's own.
    pub(crate) fn hit_limit(&self) -> bool {
        match &self.report {
            Some(report) if report.kind == Kind::OutOfMemory => {
                report.stack.is_empty() && !report.tool.is_runtime()
            }
            Some(report) => report.kind == Kind::Timeout,
            None => self.status.is_cut_off() || is_by_timer(self.status),
        }
    }

    /// Whether time or space ended the run, by Rootward's measure or by the program's own.
    pub(crate) fn ran_out(&self) -> bool {
        is_by_timer(self.status) || self.status.is_cut_off() || self.hit_limit()
    }

    /// Whether a signal ended the run, and nothing says where.
    pub(crate) fn lacks_stack(&self) -> bool {
        let is_printed = self.report.as_ref().is_some_and(|it| !it.stack.is_empty());
        let is_seen = self.recording.is_some() || self.sighting.is_some();
        matches!(self.status, Status::Signalled(_)) && !is_printed && !is_seen && !self.hit_limit()
    }

    pub(crate) fn leaked(&self) -> bool {
        self.report
            .as_ref()
            .is_some_and(|report| report.kind == Kind::Leak)
    }

    pub(crate) fn caught_memory_error(&self) -> bool {
        self.report.as_ref().is_some_and(Report::is_memory_error)
    }
}

/// Printing its report takes ASan hundreds of system calls, which every search would have to replay.
fn record_briefly(launch: &Launch, input: &[u8]) -> Result<rootward_native::Recording, Error> {
    let record =
        |last_words| rootward_native::record_for_searching(launch, input, Shortcuts { last_words });
    let brief = record(Some(ASAN_OPENING))?;
    let output = brief.output();
    let was_fatal = output.matches(ASAN_OPENING).count() == 1 && output.contains(ASAN_CLOSING);
    match brief.ends_at_last_words() && !was_fatal {
        true => record(None),
        false => Ok(brief),
    }
}

/// A program may catch a panic, or print what looks like a runtime's message, and carry on.
fn explains(report: &Report, status: Status) -> bool {
    let is_abort = |signal| matches!(signal, SIGABRT | SIGILL | SIGTRAP);
    match status {
        Status::Exited(status) if report.tool.is_runtime() => {
            report.is_confirmed
                || (report.kind == Kind::Panic && status == RUST_PANIC_STATUS)
                || is_abort(status - SHELL_SIGNAL_BASE)
        }
        Status::Exited(0) => report.is_survivable() || !report.stack.is_empty(),
        Status::Exited(_) => true,
        Status::Signalled(signal) if report.tool.is_runtime() || report.is_survivable() => {
            is_abort(signal) || report.kind == Kind::StackExhaustion
        }
        Status::Signalled(_) => true,
        Status::Timeout | Status::OutOfMemory | Status::OverQuota(_) => {
            report.is_memory_error() || report.is_signal()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_outlives_a_report_is_recorded_whole() {
        let is_brief = |complaint: String| {
            let mut launch = Launch::new("/bin/cat");
            launch.args = vec![complaint.into()];
            let recording = record_briefly(&launch, b"").unwrap();
            recording.ends_at_last_words()
        };
        assert!(is_brief(format!("{ASAN_OPENING}{ASAN_CLOSING}")));
        assert!(!is_brief(ASAN_OPENING.to_owned()));
    }
}
