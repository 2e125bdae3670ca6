//! Shrinks an input while its cause stays the same.

use crate::life::LifeError;
use crate::trial::{Crashed, Trial, ample_time};
use crate::{Error, Examine, Found, Lives};
use rootward_finding::{Kind, Outcome};
use rootward_runner::{Launch, Status};
use rootward_store::{BugId, Crash, CrashId, IdPrefix, Target};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Up to this length, short runs of bytes are cut at every offset and not only at round ones.
const SHORT_INPUT: usize = 256;
const SHORT_RUN: usize = 8;
/// A result is named after the crash that it was cut from, with this ending.
const ENDING: &str = ".min";

/// The outcome of shrinking one crash.
#[derive(Debug)]
pub struct Minimized {
    /// The bug that both crashes are in.
    pub bug: BugId,
    /// The crash that was shrunk.
    pub original: Crash,
    /// The smallest one found, which is the original if nothing could go.
    pub smallest: Crash,
    /// Its content.
    pub input: Vec<u8>,
    /// A file in the store that holds it.
    pub path: PathBuf,
    /// Whether the search ended before its time did.
    pub is_complete: bool,
}

impl Lives<'_> {
    /// Shrinks a crash, or a bug's example, on the build that it crashed. The result joins the bug.
    pub fn minimize(
        &self,
        id: &IdPrefix,
        time: Duration,
        examine: Examine<'_>,
    ) -> Result<Minimized, Error> {
        let (original, bug) = match self.service.find(id)? {
            Found::Bug(bug) if bug.crashes.is_empty() => Err(LifeError::NoCrashes(bug.id))?,
            Found::Bug(bug) => (bug.example.crash, bug.id),
            Found::Crash(found, bug) => (found.crash, bug),
            Found::Input(_) => Err(LifeError::NoBug(id.clone()))?,
        };
        let store = &self.service.store;
        let not_repeatable = || LifeError::NotRepeatable(original.id);
        let report = store.report_of(&original)?.ok_or_else(not_repeatable)?;
        let target = Target {
            setup: store.setup(report.setup)?,
            ..self.service.target(&original.target)?
        };
        let trial = Trial::new(store, &target, examine)?;
        let input = store.read_file(original.input)?;
        let first = trial.run(&input)?.ok();
        let first = first.filter(|now| match &report.outcome {
            Outcome::Crashed(before) => before.cause.place == now.finding.cause.place,
            Outcome::Unreproduced { .. } => false,
        });
        let search = Search::new(&trial, &input, first.ok_or_else(not_repeatable)?, time)?;
        let smaller = search.run(&input)?;
        let is_complete = !search.is_late();
        let (smallest, input) = match smaller {
            Some((input, crashed)) => {
                let crash =
                    crashed.file_beside(store, &original, (ENDING, &input), report.setup)?;
                (crash, input)
            }
            None => (original.clone(), input),
        };
        Ok(Minimized {
            path: store.input_path(&smallest, &trial.plan.launch.input_suffix)?,
            bug,
            original,
            smallest,
            input,
            is_complete,
        })
    }
}

/// A plain run costs a small part of a trace, so it sifts the candidates first.
struct Search<'a> {
    trial: &'a Trial<'a>,
    first: Crashed,
    launch: Launch,
    /// How a plain run of the original ends, if that says anything.
    ending: Option<Status>,
    started: Instant,
    time: Duration,
}

impl<'a> Search<'a> {
    fn new(
        trial: &'a Trial<'a>,
        input: &[u8],
        first: Crashed,
        time: Duration,
    ) -> Result<Self, Error> {
        let mut launch = trial.plan.launch_that_showed(&first.finding).clone();
        let started = Instant::now();
        let status = plain_run(&launch, input)?;
        if first.finding.kind != Kind::Timeout {
            let ample = ample_time(started.elapsed());
            launch.limits.time = launch.limits.time.min(ample);
        }
        let is_telling = status != Status::Exited(0) && !first.traits.flaky;
        Ok(Self {
            trial,
            first,
            launch,
            ending: is_telling.then_some(status),
            started,
            time,
        })
    }

    fn is_late(&self) -> bool {
        self.started.elapsed() >= self.time
    }

    /// Shrinks by plain runs alone and traces the result. If that has slid to another cause, starts
    /// again and traces every candidate.
    fn run(&self, input: &[u8]) -> Result<Option<(Vec<u8>, Crashed)>, Error> {
        if self.ending.is_some() {
            let is_over = || self.started.elapsed() >= self.time / 2;
            let rough = shrink(input, is_over, |candidate| self.ends_alike(candidate))?;
            if rough.len() < input.len()
                && let Some(crashed) = self.same_cause(&rough)?
            {
                return Ok(self.run_with_care(&rough)?.or(Some((rough, crashed))));
            }
        }
        self.run_with_care(input)
    }

    fn run_with_care(&self, input: &[u8]) -> Result<Option<(Vec<u8>, Crashed)>, Error> {
        let mut best = None;
        let keeps_cause = |candidate: &[u8]| {
            if !self.ends_alike(candidate)? {
                return Ok(false);
            }
            let crashed = self.same_cause(candidate)?;
            Ok(crashed.map(|crashed| best = Some(crashed)).is_some())
        };
        let smallest = shrink(input, || self.is_late(), keeps_cause)?;
        Ok(best.map(|crashed| (smallest, crashed)))
    }

    fn ends_alike(&self, candidate: &[u8]) -> Result<bool, Error> {
        match self.ending {
            Some(ending) => Ok(plain_run(&self.launch, candidate)? == ending),
            None => Ok(true),
        }
    }

    /// A smaller input that crashes less often, or only under ASan, is no gain.
    fn same_cause(&self, candidate: &[u8]) -> Result<Option<Crashed>, Error> {
        let before = &self.first.traits;
        let crashed = self.trial.run(candidate)?.ok();
        Ok(crashed.filter(|Crashed { traits, .. }| {
            (traits.cause, traits.kind) == (before.cause, before.kind)
                && traits.flaky <= before.flaky
                && traits.needs_asan <= before.needs_asan
        }))
    }
}

/// The crash that this one was cut from, if it was.
pub(crate) fn original_of(crash: &Crash) -> Option<CrashId> {
    crash.name.0.to_str()?.strip_suffix(ENDING)?.parse().ok()
}

fn plain_run(launch: &Launch, input: &[u8]) -> Result<Status, Error> {
    let run = rootward_runner::run(launch, input);
    Ok(run.map_err(Error::start)?.status)
}

/// Cuts out ever shorter runs of bytes while the rest `holds`, until no run can go.
fn shrink(
    input: &[u8],
    is_over: impl Fn() -> bool,
    mut holds: impl FnMut(&[u8]) -> Result<bool, Error>,
) -> Result<Vec<u8>, Error> {
    let mut best = input.to_vec();
    loop {
        let before = best.len();
        let halves = std::iter::successors(Some(before), |length| Some(length / 2));
        let long = halves.take_while(|length| *length > SHORT_RUN);
        for length in long.chain((1..=SHORT_RUN.min(before)).rev()) {
            let mut start = 0;
            while start + length <= best.len() {
                if is_over() {
                    return Ok(best);
                }
                let candidate = [&best[..start], &best[start + length..]].concat();
                if holds(&candidate)? {
                    best = candidate;
                } else if length <= SHORT_RUN && best.len() <= SHORT_INPUT {
                    start += 1;
                } else {
                    start += length;
                }
            }
        }
        if best.len() == before {
            return Ok(best);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_needed_stays() {
        let input = [&[b'.'; 3000][..], b"a", &[b'-'; 77], b"b", &[b'.'; 500]].concat();
        let has_both = |input: &[u8]| Ok(input.contains(&b'a') && input.contains(&b'b'));
        assert_eq!(shrink(&input, || false, has_both).unwrap(), b"ab");
        assert_eq!(shrink(&input, || true, has_both).unwrap(), input);
        assert_eq!(shrink(&input, || false, |_| Ok(true)).unwrap(), b"");
    }

    #[test]
    fn records_go_whole_wherever_they_start() {
        let is_valid = |input: &[u8]| {
            let body = input
                .strip_prefix(b"H")
                .and_then(|it| it.strip_suffix(b"!"));
            Ok(body.is_some_and(|body| body.chunks(3).all(|record| record == b"abc")))
        };
        assert_eq!(shrink(b"Habcabcabc!", || false, is_valid).unwrap(), b"H!");
    }
}
