//! Counting every event for many inputs.

use super::cache::{self, Cache};
use super::{Error, Request};
use rootward_hpc::{Catalogue, Event, Measurement, Profiler, Source, Status};
use rootward_service::{Crash, Digest, Service, read_input};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::{slice, thread};

/// Each write is flushed, so profiles are stored this many at a time.
const STORED_AT_ONCE: usize = 50;
const NOISE_REPEATS: usize = 3;

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Ending {
    /// It exited, with any status.
    Clean,
    /// A signal, a sanitizer or a panic ended it.
    Crashed,
    /// It passed the time limit.
    Hung,
    /// It passed the memory limit.
    OutOfMemory,
}

impl Ending {
    /// What an input does that ends so.
    pub fn words(self) -> &'static str {
        match self {
            Self::Clean => "does not crash",
            Self::Crashed => "crashes",
            Self::Hung => "hangs",
            Self::OutOfMemory => "runs out of memory",
        }
    }
}

/// What one input did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// How it ended.
    pub ending: Ending,
    /// One for each countable event of the catalogue. `None` was not counted.
    pub counts: Vec<Option<u64>>,
}

impl Profile {
    /// Whether a hardware counter was taken by someone else, as it may not be next time.
    fn was_crowded_out(&self, events: &[Event]) -> bool {
        let is_lost = |(event, count): (&Event, &Option<u64>)| {
            event.source == Source::Hardware && count.is_none()
        };
        matches!(self.ending, Ending::Clean | Ending::Crashed)
            && events.iter().zip(&self.counts).any(is_lost)
    }
}

impl From<Measurement> for Profile {
    fn from(measurement: Measurement) -> Self {
        let ending = match measurement.status {
            _ if measurement.crashed => Ending::Crashed,
            Status::Timeout | Status::OverQuota(_) => Ending::Hung,
            Status::OutOfMemory => Ending::OutOfMemory,
            _ => Ending::Clean,
        };
        Self {
            ending,
            counts: measurement.values,
        }
    }
}

/// A profile, or why its input could not be read.
type Outcome = Result<Profile, String>;
type OnDone<'a> = dyn FnMut(Option<&Profile>) -> Result<(), Error> + 'a;

/// Counts the catalogue's events for each file, or says why it could not be read.
///
/// Of the request, only the target, `jobs` and `fresh` matter.
pub fn profile(
    request: &Request<'_>,
    catalogue: &Catalogue,
    files: &[PathBuf],
    on_done: &mut dyn FnMut(),
) -> Result<Vec<Outcome>, Error> {
    let inputs: Vec<_> = files.iter().cloned().map(Input::File).collect();
    Profiles::new(request, catalogue)?.of_all(&Vec::from_iter(&inputs), &mut |_| {
        on_done();
        Ok(())
    })
}

pub struct Profiles<'a> {
    bench: Bench<'a>,
    /// One for each job, started when it is first needed.
    profilers: Vec<Option<Profiler>>,
    pub reused: usize,
}

/// What the jobs share.
struct Bench<'a> {
    request: &'a Request<'a>,
    events: &'a [Event],
    cache: Cache<'a>,
}

enum Found {
    Stored(Profile),
    Measured(Digest, Profile),
    Unreadable(String),
}

impl<'a> Profiles<'a> {
    pub fn new(request: &'a Request<'a>, catalogue: &'a Catalogue) -> Result<Self, Error> {
        let events = &catalogue.countable;
        Ok(Self {
            bench: Bench {
                request,
                events,
                cache: Cache::new(request, events)?,
            },
            profilers: (0..request.jobs.get()).map(|_| None).collect(),
            reused: 0,
        })
    }

    /// The outcomes, in the inputs' order. What was measured is stored even if `on_done` fails.
    pub fn of_all(
        &mut self,
        inputs: &[&Input],
        on_done: &mut OnDone<'_>,
    ) -> Result<Vec<Outcome>, Error> {
        let (mut outcomes, mut unsaved) = (vec![None; inputs.len()], Vec::new());
        let (bench, next) = (&self.bench, &AtomicUsize::new(0));
        let finished = thread::scope(|scope| {
            // Once the receiver has gone, each job stops after the input that it has in hand.
            let (sender, receiver) = mpsc::sync_channel(0);
            for profiler in self.profilers.iter_mut().take(inputs.len()) {
                let sender = sender.clone();
                let job = move || {
                    loop {
                        let at = next.fetch_add(1, Ordering::Relaxed);
                        let found = inputs.get(at).map(|input| bench.find(input, profiler));
                        if found.is_none_or(|found| sender.send((at, found)).is_err()) {
                            break;
                        }
                    }
                };
                let started = thread::Builder::new().spawn_scoped(scope, job);
                started.map_err(Error::Thread)?;
            }
            drop(sender);
            for (at, found) in receiver {
                let outcome = match found? {
                    Found::Stored(profile) => {
                        self.reused += 1;
                        Ok(profile)
                    }
                    Found::Measured(subject, profile) => {
                        if !profile.was_crowded_out(bench.events) {
                            unsaved.push((subject, profile.clone()));
                        }
                        Ok(profile)
                    }
                    Found::Unreadable(reason) => Err(reason),
                };
                if unsaved.len() >= STORED_AT_ONCE {
                    bench.cache.put_all(&std::mem::take(&mut unsaved))?;
                }
                on_done(outcomes[at].insert(outcome).as_ref().ok())?;
            }
            Ok::<_, Error>(())
        });
        bench.cache.put_all(&unsaved)?;
        finished.map(|()| outcomes.into_iter().flatten().collect())
    }

    /// For each event, the share of its variance over these inputs that is from run to run.
    pub fn noise(&mut self, inputs: &[Vec<u8>]) -> Result<Vec<Option<f64>>, Error> {
        let (bench, profiler) = (&self.bench, &mut self.profilers[0]);
        bench
            .cache
            .get_or_measure(cache::subject("noise", inputs), || {
                let noise = bench.started(profiler)?.noise(inputs, NOISE_REPEATS)?;
                // A float with few digits comes back from JSON exactly as it went in.
                let round = |share: f64| (share * 1e3).round() / 1e3;
                Ok(noise.into_iter().map(|share| share.map(round)).collect())
            })
    }
}

impl Bench<'_> {
    fn find(&self, input: &Input, profiler: &mut Option<Profiler>) -> Result<Found, Error> {
        let content = match input.read(self.request.service) {
            Ok(content) => content,
            Err(reason) => return Ok(Found::Unreadable(reason)),
        };
        let subject = cache::subject("profile", slice::from_ref(&content));
        Ok(match self.cache.get(subject)? {
            Some(profile) => Found::Stored(profile),
            None => Found::Measured(subject, self.started(profiler)?.measure(&content)?.into()),
        })
    }

    fn started<'p>(&self, profiler: &'p mut Option<Profiler>) -> Result<&'p mut Profiler, Error> {
        Ok(match profiler {
            Some(profiler) => profiler,
            None => profiler.insert(Profiler::new(self.request.launch, self.events)?),
        })
    }
}

/// Where an input is. It is read when it is needed, so that a large queue takes no memory.
#[derive(Clone)]
pub enum Input {
    File(PathBuf),
    Stored(Box<Crash>),
}

impl Input {
    pub fn read(&self, service: &Service) -> Result<Vec<u8>, String> {
        match self {
            Self::File(path) => read_file(path),
            Self::Stored(crash) => service.content(crash).map_err(|error| error.to_string()),
        }
    }

    pub(super) fn name(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Stored(crash) => crash.name.path(),
        }
    }
}

pub(super) fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    read_input(path).map_err(|error| format!("unreadable: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lost_hardware_count_keeps_a_profile_out_of_the_cache() {
        let first =
            |is_hardware| Event::all().find(|it| (it.source == Source::Hardware) == is_hardware);
        let events = [first(true).unwrap(), first(false).unwrap()];
        let is_left_out = |ending, counts: [Option<u64>; 2]| {
            let counts = counts.into();
            Profile { ending, counts }.was_crowded_out(&events)
        };
        assert!(is_left_out(Ending::Clean, [None, Some(1)]));
        assert!(!is_left_out(Ending::Clean, [Some(0), None]));
        assert!(!is_left_out(Ending::Hung, [None, None]));
    }
}
