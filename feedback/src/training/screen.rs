//! Which of the counted events are fit to be selected.

use super::cache::{self, Cache};
use super::examples::{Candidates, Example};
use super::{Error, Listener, Progress, Request, tell};
use rootward_hpc::{Catalogue, Event, MOSTLY_NOISE, Measurement, Profiler};
use rootward_model::SET_SIZE;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// An event is slow if counting it holds up most runs for longer than this.
const MOST_DELAY: Duration = Duration::from_millis(10);
/// An event that is missing from a greater share of the profiles is dropped.
const MOST_MISSING: f64 = 0.2;

pub struct Screened {
    /// Places among the catalogue's countable events.
    pub kept: Vec<usize>,
    pub dropped: Vec<Dropped>,
}

/// Takes the slow events out of the catalogue, if enough others vary to make two sets.
///
/// A breakpoint on a function that is called all the time can cost many times the run itself. The
/// verdict is stored, since profiles are reused only for the same events.
pub fn drop_slow(
    request: &Request<'_>,
    candidates: &Candidates,
    catalogue: &mut Catalogue,
    listener: &mut Listener<'_>,
) -> Result<Vec<Dropped>, Error> {
    let events = &catalogue.countable;
    let pilot = || {
        let mut profiler = Profiler::new(request.launch, events)?;
        let mut runs = Vec::new();
        for input in candidates.probes(request.service) {
            tell(listener, Progress::Piloting)?;
            let run = profiler.measure(&input)?;
            if run.values.iter().all(Option::is_none) {
                // One hang is dear enough.
                break;
            }
            runs.push(run);
        }
        Ok(slow_events(events, &runs))
    };
    let slow = Cache::new(request, events)?.get_or_measure(cache::subject("slow", &[]), pilot)?;
    catalogue
        .countable
        .retain(|event| !slow.iter().any(|name| name == event.name));
    Ok(slow
        .iter()
        .map(|name| Dropped::new(name, "slow to count"))
        .collect())
}

fn slow_events(events: &[Event], runs: &[Measurement]) -> Vec<String> {
    let is_slow = |at: &usize| {
        let delayed = runs.iter().filter(|run| run.costs[*at] > MOST_DELAY);
        2 * delayed.count() > runs.len()
    };
    let varies = |at: &&usize| {
        runs.iter()
            .any(|run| run.values[**at] != runs[0].values[**at])
    };
    let (slow, quick): (Vec<_>, Vec<_>) = (0..events.len()).partition(is_slow);
    if quick.iter().filter(varies).count() < 2 * SET_SIZE {
        return Vec::new();
    }
    slow.iter().map(|at| events[*at].name.to_owned()).collect()
}

/// Drops the events that are too noisy, or too often missing, besides those `dropped` before.
pub fn screen(
    catalogue: &Catalogue,
    examples: &[Example],
    noise: &[Option<f64>],
    mut dropped: Vec<Dropped>,
) -> Screened {
    let mut kept = Vec::new();
    for (at, event) in catalogue.countable.iter().enumerate() {
        let missing = examples.iter().filter(|it| it.profile.counts[at].is_none());
        match flaw(noise[at], missing.count() as f64 / examples.len() as f64) {
            None => kept.push(at),
            Some(reason) => dropped.push(Dropped::new(event.name, reason)),
        }
    }
    Screened { kept, dropped }
}

fn flaw(noise: Option<f64>, missing: f64) -> Option<&'static str> {
    if missing > MOST_MISSING {
        Some("too often missing")
    } else if noise.is_some_and(|noise| noise > MOSTLY_NOISE) {
        Some("mostly noise")
    } else {
        None
    }
}

/// An event that was not fit to be selected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dropped {
    /// Its name in the catalogue.
    pub name: String,
    /// Why not.
    pub reason: String,
}

impl Dropped {
    pub(super) fn new(name: &str, reason: &str) -> Self {
        Self {
            name: name.to_owned(),
            reason: reason.to_owned(),
        }
    }
}
