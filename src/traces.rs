//! Gives each bug an rr trace, for `rootward debug`, and has rr follow its crash back too.
//!
//! This comes after the report and changes no finding, so the bugs are the same without rr.

use crate::engine::Chosen;
use crate::failure::Failure;
use crate::options::StoreOption;
use crate::terminal::{self, Progress};
use parking_lot::Mutex;
use rootward_examiner::{Engine, packed_crash};
use rootward_finding::{Finding, Kind, Obstacle, Outcome, Place, Setback};
use rootward_report::count;
use rootward_rr::Rr;
use rootward_service::{Bug, Listing, Plan, Service};
use std::num::NonZeroUsize;
use std::thread;
use std::time::{Duration, Instant};

/// No recording starts later than this. The next triage takes up the bugs that are left.
const RECORDING_TIME: Duration = Duration::from_secs(60);
/// For following all the bugs' crashes back.
const TRACING_TIME: Duration = Duration::from_secs(10);

/// A bug that has just got its trace, and how its example is run.
struct Kept<'a> {
    bug: &'a Bug,
    plan: Plan,
    input: Vec<u8>,
}

pub fn keep(
    store: &StoreOption,
    listing: &Listing,
    chosen: &Chosen,
    jobs: NonZeroUsize,
) -> Result<(), Failure> {
    if !chosen.may_use_rr || listing.bugs.is_empty() || !Rr::is_installed() {
        return Ok(());
    }
    let service = Service::open(&store.path())?;
    let mut waiting = Vec::new();
    for bug in &listing.bugs {
        let example = &bug.example;
        if is_recordable(&example.finding) && service.kept_trace(bug.id, &example.crash)?.is_none()
        {
            waiting.push(bug);
        }
    }
    if waiting.is_empty() || Rr::with_any_counters().is_err() {
        return Ok(());
    }
    let bugs = count(waiting.len() as u64, "bug");
    let doing = format!("{bugs} under rr; Ctrl-C loses no result, and --engine native skips this");
    terminal::status("Recording", doing);
    let kept = share_out(&waiting, jobs, RECORDING_TIME, |bug, _| {
        let kept = record(&service, bug);
        kept.unwrap_or_else(|error| {
            terminal::warning(format!("{} has no rr trace: {error}", bug.id));
            None
        })
    });
    drop(service);
    let agreed = share_out(&kept, jobs, TRACING_TIME, |kept, left| {
        let (id, first) = (kept.bug.id, &kept.bug.example.finding.cause.place);
        let second = cause_under_rr(chosen, kept, left)?;
        let agrees = second.to_string() == first.to_string();
        if !agrees {
            terminal::note(format!("under rr, {id} leads to {second} and not {first}"));
        }
        agrees.then_some(())
    });
    let traces = count(kept.len() as u64, "rr trace");
    let agreement = match agreed.len() {
        0 => String::new(),
        agreed => format!("; rr found the same cause for {agreed}"),
    };
    let summary = format!("{traces} for `rootward debug --engine rr`{agreement}");
    terminal::status("Kept", summary);
    Ok(())
}

/// rr cannot replay a run that was cut off, and the leak checker does not work under it.
fn is_recordable(finding: &Finding) -> bool {
    let rules_out_rr = |setback: &Setback| match setback.obstacle {
        Obstacle::Unrecordable(_) => setback.engine.as_deref() == Some(Engine::Rr.name()),
        ref obstacle => *obstacle == Obstacle::HitLimit,
    };
    finding.kind != Kind::Leak && !finding.setbacks.iter().any(rules_out_rr)
}

fn record<'a>(service: &Service, bug: &'a Bug) -> Result<Option<Kept<'a>>, String> {
    let mut run = None;
    let is_kept = service.keep_trace(bug, |plan, input| {
        let plan = plan.fitted_to(&input);
        let asan = plan
            .asan
            .as_ref()
            .filter(|_| bug.example.finding.needs_asan);
        let packed = packed_crash(asan.unwrap_or(&plan.launch), &input);
        run = Some((plan, input, packed.as_ref().err().map(ToString::to_string)));
        packed.ok()
    });
    match (is_kept.map_err(|error| error.to_string())?, run) {
        (_, None) => Ok(None),
        (true, Some((plan, input, _))) => Ok(Some(Kept { bug, plan, input })),
        (false, Some((.., reason))) => Err(reason.unwrap_or_else(|| "it is too large".to_owned())),
    }
}

/// Nothing, unless the native engine traced the crash and rr does so in time.
fn cause_under_rr(chosen: &Chosen, kept: &Kept<'_>, time: Duration) -> Option<Place> {
    let first = &kept.bug.example.finding;
    if first.engine != Engine::Native.name() || !first.setbacks.is_empty() {
        return None;
    }
    let mut job = kept.plan.job(&kept.input);
    job.budget = job.budget.min(time);
    match chosen.examiner.examine_by(Engine::Rr, &job) {
        Ok(Outcome::Crashed(second)) if second.setbacks.is_empty() => Some(second.cause.place),
        _ => None,
    }
}

/// Works on the items in parallel, and starts none once `time` is up. `work` is told what is left of it.
fn share_out<T: Sync, R: Send>(
    items: &[T],
    jobs: NonZeroUsize,
    time: Duration,
    work: impl Fn(&T, Duration) -> Option<R> + Sync,
) -> Vec<R> {
    let (started, progress) = (Instant::now(), Progress::bar(items.len()));
    let pending = Mutex::new(items.iter());
    let next = || {
        let item = pending.lock().next()?;
        let result = work(item, time.checked_sub(started.elapsed())?);
        progress.advance();
        Some(result)
    };
    let work_through = || Vec::from_iter(std::iter::from_fn(&next).flatten());
    thread::scope(|scope| {
        let spawn = |_| {
            thread::Builder::new()
                .spawn_scoped(scope, work_through)
                .ok()
        };
        let helpers = Vec::from_iter((1..jobs.get().min(items.len())).filter_map(spawn));
        let mut results = work_through();
        results.extend(helpers.into_iter().flat_map(|it| it.join()).flatten());
        results
    })
}
