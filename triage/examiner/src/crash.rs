//! A reproduced crash, with all that can be read from its end.

use crate::engine::Engine;
use crate::hooks::last_throw;
use crate::observation::Observation;
use crate::printed::{Symboliser, place_of};
use crate::reproduce::Reproduced;
use crate::stack::{self, Snapshot, UserFrames};
use crate::symptom::Symptom;
use crate::user_code::UserCode;
use crate::{hooks, named_line};
use rootward_finding::{Ending, Kind, Obstacle, Place};
use rootward_runner::Launch;
use rootward_sanitizer::Report;
use rootward_symbols::Symbols;
use rootward_timeline::{End, Moment, Registers};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const KEPT_FRAMES: usize = 64;
const KEPT_OUTPUT: usize = 4096;

/// The time for going back to read one stack, which is allowed even when the budget is spent.
const STACK_TIME: Duration = Duration::from_secs(5);

pub(crate) struct Crash<'a> {
    pub launch: &'a Launch,
    /// How the observed run was started, if not by `launch`.
    pub plainer: Option<Launch>,
    pub observation: Observation,
    /// Why the observation has no recording, if it has none.
    pub unrecorded: Obstacle,
    /// The engine, if it could run the input at all.
    pub engine: Option<Engine>,
    pub symboliser: Symboliser<'a>,
    pub user_code: UserCode<'a>,
    pub symptom: Symptom,
    /// Where the program went down. Empty until it is read.
    pub snapshot: Snapshot,
}

impl<'a> Crash<'a> {
    pub(crate) fn new(
        symbols: &'a Symbols,
        launch: &'a Launch,
        ignore: &[String],
        reproduced: Reproduced,
    ) -> Self {
        let mut observation = reproduced.observation;
        let mut symboliser = Symboliser::new(symbols, &launch.program);
        if let Some(recording) = &observation.recording {
            symboliser.add_modules(recording.as_ref());
        }
        Self {
            launch,
            plainer: None,
            symptom: observation.symptom(launch.limits),
            observation,
            unrecorded: reproduced.unrecorded,
            engine: reproduced.engine,
            user_code: UserCode::new(ignore, symboliser.clone()),
            symboliser,
            snapshot: Snapshot::default(),
        }
    }

    /// The report, if it is a sanitizer's and says more than that a signal came.
    pub(crate) fn sanitizer_report(&self) -> Option<&Report> {
        let report = self.observation.report.as_ref()?;
        (!report.tool.is_runtime() && !report.is_signal()).then_some(report)
    }

    /// The symbolised text of whatever a sanitizer said during the run.
    pub(crate) fn sanitizer_text(&self) -> Option<String> {
        let observation = &self.observation;
        let reports = observation.report.iter().chain(&observation.earlier_report);
        let report = reports
            .into_iter()
            .find(|report| !report.tool.is_runtime())?;
        Some(self.symboliser.text(report))
    }

    pub(crate) fn user_frames(&self) -> UserFrames<'_> {
        UserFrames::of(&self.snapshot.stack, &self.user_code)
    }

    /// Reads the stack from the best source. `moment` is where the program went down, if known.
    pub(crate) fn read_stack(&mut self, moment: Option<Moment>) {
        if let Some(sighting) = self.observation.sighting.take() {
            self.snapshot = sighting.snapshot;
        } else if moment.is_some()
            || (self.sanitizer_report()).is_none_or(|report| report.stack.is_empty())
        {
            self.unwind(moment);
        }
        let stack = &mut self.snapshot.stack;
        let Some(report) = &self.observation.report else {
            return;
        };
        if stack.is_empty() {
            *stack = self.symboliser.stack(match report.kind {
                Kind::Leak => &report.allocated,
                _ => &report.stack,
            });
        }
        if matches!(report.kind, Kind::Panic | Kind::UncaughtException) {
            hooks::trim(stack, &|place| self.user_code.contains(place));
        }
        match report.location.as_ref().map(place_of) {
            Some(named) if stack.is_empty() => stack.push(named),
            Some(named) if matches!(report.kind, Kind::Panic | Kind::Assertion) => {
                named_line::correct(stack, named, &|place| self.user_code.contains(place));
            }
            _ => {}
        }
    }

    fn unwind(&mut self, moment: Option<Moment>) {
        let is_survivable = self.sanitizer_report().is_some_and(Report::is_survivable);
        let Some(recording) = self.observation.recording.as_deref_mut() else {
            return;
        };
        let symbols = self.symboliser.symbols;
        recording.set_deadline(Instant::now() + STACK_TIME);
        let (end, how) = recording.end();
        let moment = match (moment.filter(|&moment| moment != end), self.symptom.kind) {
            (Some(earlier), _) => Some(earlier),
            // By the time of the exit, the frames that mattered are gone.
            (None, Kind::Panic) if matches!(how, End::Exit(_)) => {
                last_throw(&stack::address_space(symbols, recording), recording).or(Some(end))
            }
            (None, _) => (!is_survivable).then_some(end),
        };
        if let Some(moment) = moment {
            self.snapshot = Snapshot::take(symbols, recording, moment);
        }
    }

    /// `culprit` stands in for the site when the run was cut off at an arbitrary instruction.
    pub(crate) fn ending(&self, culprit: Option<&Place>) -> Ending {
        let frames = self.user_frames();
        let Symptom { kind, detail, .. } = &self.symptom;
        let functions = match (culprit, kind) {
            (Some(culprit), _) => Some(stack::name(culprit)),
            (None, Kind::StackExhaustion) => frames.cycle_signature(),
            (None, _) => None,
        };
        let functions = functions.unwrap_or_else(|| frames.signature());
        let Snapshot { stack, registers } = &self.snapshot;
        let stack = &stack[..stack.len().min(KEPT_FRAMES)];
        let is_runtime = |depth: &usize| !self.user_code.contains(&stack[*depth]);
        let is_abort = matches!(
            kind,
            Kind::Abort | Kind::Assertion | Kind::UncaughtException
        );
        let (output, report) = (&self.observation.output, self.observation.report.as_ref());
        let tail = (output.len().saturating_sub(KEPT_OUTPUT)..).find_map(|at| output.get(at..));
        Ending {
            manner: self.symptom.manner.clone(),
            site: culprit.cloned().unwrap_or_else(|| frames.site()),
            signature: match detail {
                Some(detail) => format!("{} ({detail}) in {functions}", kind.words()),
                None => format!("{} in {functions}", kind.words()),
            },
            stack: stack.to_vec(),
            runtime_frames: (0..stack.len()).filter(is_runtime).collect(),
            registers: registers.as_ref().map(by_name).unwrap_or_default(),
            output: tail.unwrap_or_default().to_owned(),
            last_words: is_abort
                .then(|| rootward_sanitizer::last_words(output, report))
                .flatten(),
        }
    }
}

fn by_name(registers: &Registers) -> BTreeMap<String, u64> {
    let general = Registers::NAMES.into_iter().zip(registers.general);
    let all = general.chain([("rip", registers.pc), ("rflags", registers.flags)]);
    all.map(|(name, value)| (name.to_owned(), value)).collect()
}
