//! From a recording to a cause: the slice, a first ranking, experiments on it, and a second.

use crate::build::Build;
use crate::clean::Profiles;
use crate::crash::Crash;
use crate::plainer::Simplifier;
use crate::printed::place_of;
use crate::recursion::recursion;
use crate::traced::Traced;
use crate::trials::Bench;
use crate::{Job, fault, stack};
use rootward_diagnose::{Observed, Symptom, Trials, diagnose};
use rootward_experiment::{Equipment, Profile, Reading, Setup};
use rootward_finding::{Kind, Manner};
use rootward_sanitizer::Tool;
use rootward_slice::{Program, Role, Slice, Source};
use rootward_symbols::Symbols;
use rootward_tracer::{Pool, Translation};
use std::sync::Arc;
use std::time::Instant;

/// Why no cause was found.
pub(crate) enum Untraced {
    Slice(rootward_slice::Error),
    NoOwnCode,
}

/// What the analyses of one build can save each other.
#[derive(Default)]
pub(crate) struct Shared {
    pub simplifier: Simplifier,
    profiles: Profiles,
    translations: Arc<Pool<Translation>>,
    equipment: Pool<Equipment>,
}

/// What an analysis works with, besides its crash.
pub(crate) struct Analysis<'a> {
    pub symbols: &'a Symbols,
    pub shared: &'a Shared,
    pub job: &'a Job<'a>,
    pub wants_moments: bool,
    pub deadline: Instant,
}

impl Analysis<'_> {
    pub(crate) fn trace(&self, crash: &mut Crash<'_>) -> Result<Traced, Untraced> {
        let symptom = symptom(crash);
        let report = reporting_role(crash);
        let recording = crash
            .observation
            .recording
            .as_deref_mut()
            .ok_or(Untraced::NoOwnCode)?;
        let build = Build {
            space: &stack::address_space(self.symbols, recording),
            user_code: &crash.user_code,
        };
        recording.set_deadline(self.deadline);
        if fault::exhausted_stack(recording) {
            return recursion(recording, &build, self.wants_moments).ok_or(Untraced::NoOwnCode);
        }
        let launch = crash.plainer.as_ref().unwrap_or(crash.launch);
        let setup = Setup {
            launch,
            symbols: self.symbols,
            input: self.job.input,
            is_user: &|place| build.is_user(place),
            equipment: &self.shared.equipment,
        };
        // The clean runs serve every crash of the build, so they are charged to none.
        let waited = Instant::now();
        let clean = self.shared.profiles.of(&setup, self.job.clean);
        let deadline = self.deadline + waited.elapsed();
        recording.set_deadline(deadline);

        let source = Source {
            timeline: recording,
            program: &build,
            launch,
            input: self.job.input,
            report,
            translations: &self.shared.translations,
            deadline,
        };
        let started = Instant::now();
        let slice = Slice::of(source).map_err(Untraced::Slice)?;
        tracing::debug!(
            "played {} steps in {:.0?}",
            slice.length(),
            started.elapsed()
        );
        let evidence = |reading| observed(reading, &clean, None);
        let first = diagnose(&slice, &symptom, &evidence);
        slice.check().map_err(Untraced::Slice)?;
        let first = first.ok_or(Untraced::NoOwnCode)?;
        tracing::debug!("ranked after {:.0?}", started.elapsed());

        let mut bench = Bench::open(&setup, slice.length(), deadline);
        let (near, tried) = bench
            .as_mut()
            .map(|it| it.try_neighbours(&first))
            .unwrap_or_default();
        let evidence = |reading| observed(reading, &clean, Some(&near));
        let second = (near.runs > 0)
            .then(|| diagnose(&slice, &symptom, &evidence))
            .flatten();
        let last = second
            .as_ref()
            .filter(|_| slice.check().is_ok())
            .unwrap_or(&first);
        let cure = bench.as_mut().and_then(|it| it.try_cure(last));
        let explanation = last.explain(Trials {
            neighbours_tried: tried,
            neighbours_passed: near.spread(last.place()).map_or(0, |it| it.runs),
            cure,
            limit: cure.and(bench).and_then(|mut it| it.find_limit(last)),
        });
        tracing::debug!(
            "{} of {tried} neighbours passed; done after {:.0?}",
            near.runs,
            started.elapsed()
        );
        let times = explanation.times.iter().filter(|_| self.wants_moments);
        let is_unwound = matches!(symptom.kind, Kind::Panic | Kind::UncaughtException);
        Ok(Traced {
            moments: times.map(|it| slice.moment((*it)?)).collect(),
            crash: is_unwound.then(|| slice.moment(last.crash())).flatten(),
            partly_replayed: slice.has_leapt() || Instant::now() >= deadline,
            explanation,
        })
    }
}

fn observed(reading: Reading, clean: &Profile, neighbours: Option<&Profile>) -> Option<Observed> {
    let mut observed = Observed::default();
    if let Some(spread) = clean.spread(reading) {
        observed.runs.clean = spread.runs;
        observed.spread.absorb(spread);
    }
    if let Some(spread) = neighbours.and_then(|it| it.spread(reading)) {
        observed.runs.neighbours = spread.runs;
        observed.spread.absorb(spread);
    }
    (observed.spread.runs > 0).then_some(observed)
}

/// The kind of routine whose first call is the crash, if a sanitizer reported it.
pub(crate) fn reporting_role(crash: &Crash<'_>) -> Option<Role> {
    let report = crash.observation.report.as_ref();
    report
        .filter(|it| !it.is_signal())
        .and_then(|it| match it.tool {
            Tool::Address if it.kind != Kind::OutOfMemory => Some(Role::MemoryReport),
            Tool::Undefined => Some(Role::UndefinedReport),
            _ => None,
        })
}

pub(crate) fn symptom(crash: &Crash<'_>) -> Symptom {
    let report = crash
        .observation
        .report
        .as_ref()
        .filter(|it| !it.is_signal());
    Symptom {
        kind: crash.symptom.kind,
        access: match crash.symptom.manner {
            Manner::Fault {
                access, address, ..
            } => access.zip(address),
            Manner::Reported { access, .. } => access,
            _ => None,
        },
        is_about_null: report.is_some_and(|it| it.is_about_null()),
        is_about_pool: report.is_some_and(|it| it.is_about_pool()),
        length: report.and_then(|it| it.access?.size),
        region: report.and_then(|it| it.region.clone()),
        check: report.and_then(|it| Some(it.arithmetic_check()?.to_owned())),
        is_overflow: report.is_some_and(|it| it.is_overflow()),
        location: report.and_then(|it| it.location.as_ref()).map(place_of),
    }
}
