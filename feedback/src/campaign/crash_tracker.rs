//! A campaign's crashes, from the fuzzer's folder through the queue to their bugs.

use super::clock::Clock;
use super::finds::Firsts;
use super::records::{Find, Saved, Status, seconds};
use super::steered::Place;
use super::{Error, Journal};
use rootward_service::{
    BugId, CrashId, Digest, Input, Queue, Service, Sketch, Standing, TargetName, read_input,
};
use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// These keep one step short, however many crashes a resumed folder holds.
const MOST_CRASHES_A_STEP: usize = 256;
const MOST_BYTES_A_STEP: usize = 16 << 20;
/// Bugs also change by uploads and merges, of which the campaign hears nothing.
const SURVEY_EVERY: Duration = Duration::from_secs(5);

/// A crash that has been queued for triage.
#[derive(Clone, Copy)]
struct Sent {
    saved: Saved,
    parent: Option<Place>,
}

impl Sent {
    fn at(&self) -> Duration {
        Duration::try_from_secs_f64(self.saved.seconds).unwrap_or_default()
    }
}

/// A crash whose cause has just become known.
pub struct Triaged {
    pub crash: CrashId,
    pub bug: BugId,
    /// Whether the target had no such bug before.
    pub is_new_bug: bool,
    pub parent: Option<Place>,
    pub time: u64,
    pub at: Duration,
}

pub struct CrashTracker {
    target: TargetName,
    unsent: VecDeque<(PathBuf, Option<Place>)>,
    sent: HashSet<CrashId>,
    /// Those that the journal has, from this run or an earlier one.
    stored: HashMap<CrashId, Saved>,
    waiting: VecDeque<Sent>,
    unreproduced: u64,
    /// The queue's length when all that waits was last looked up.
    queued: Option<u64>,
    firsts: Firsts,
    known: HashSet<BugId>,
    survey: Vec<Sketch>,
    surveyed: Instant,
}

impl CrashTracker {
    /// `status` is how the campaign stood before it was resumed.
    pub fn new(service: &Service, status: &Status) -> Result<Self, Error> {
        let target = &status.target;
        let survey = service.survey(target)?;
        let stored = Journal::of(service, status).crashes()?;
        Ok(Self {
            target: target.clone(),
            unsent: VecDeque::new(),
            sent: HashSet::new(),
            stored: stored.into_iter().map(|it| (it.crash, it)).collect(),
            waiting: VecDeque::new(),
            unreproduced: 0,
            queued: None,
            firsts: Firsts::among(service, &status.found)?,
            known: survey.iter().map(|bug| bug.id).collect(),
            survey,
            surveyed: Instant::now(),
        })
    }

    pub fn add(&mut self, crashes: Vec<(PathBuf, Option<Place>)>) {
        self.unsent.extend(crashes);
    }

    pub fn crashes(&self) -> u64 {
        (self.sent.len() + self.unsent.len()) as u64
    }

    pub fn pending(&self) -> u64 {
        (self.waiting.len() + self.unsent.len()) as u64
    }

    pub fn unreproduced(&self) -> u64 {
        self.unreproduced
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// The target's bugs, as of a moment ago.
    pub fn bugs(&self) -> &[Sketch] {
        &self.survey
    }

    /// How many triaged crashes the target has, from any source, and how many bugs.
    pub fn stock(&self) -> (usize, usize) {
        let counts = || self.survey.iter().map(Sketch::crash_count);
        let bugs = counts().filter(|count| *count > 0).count();
        (counts().sum::<u64>() as usize, bugs)
    }

    /// Queues some new crashes for triage, and says when the latest of them was saved.
    pub fn send(
        &mut self,
        queue: &Queue,
        clock: &Clock,
        journal: &Journal<'_>,
    ) -> Result<Option<Duration>, Error> {
        let (mut inputs, mut bytes) = (Vec::new(), 0);
        while inputs.len() < MOST_CRASHES_A_STEP
            && bytes < MOST_BYTES_A_STEP
            && let Some((path, _)) = self.unsent.get(inputs.len())
        {
            match read_input(path) {
                Ok(content) => {
                    bytes += content.len();
                    let name = path.into();
                    inputs.push(Input { name, content });
                }
                Err(error) => {
                    tracing::warn!("skipped {path:?}: {error}");
                    self.unsent.remove(inputs.len());
                }
            }
        }
        if inputs.is_empty() {
            return Ok(None);
        }
        let arrivals = queue.submit_files(&self.target, &inputs)?;
        let (mut sent, mut unstored) = (Vec::new(), Vec::new());
        for (arrival, (path, parent)) in arrivals.iter().zip(&self.unsent) {
            let (crash, parent) = (arrival.crash.id, *parent);
            let saved = self.stored.get(&crash).copied().unwrap_or_else(|| {
                let saved = date(crash, path, clock);
                unstored.push(saved);
                saved
            });
            sent.push(Sent { saved, parent });
        }
        // If this fails they are sent again, which is harmless.
        journal.add_crashes(&unstored)?;
        self.stored
            .extend(unstored.iter().map(|it| (it.crash, *it)));
        self.unsent.drain(..inputs.len());
        sent.retain(|it| self.sent.insert(it.saved.crash));
        let latest = sent.iter().map(Sent::at).max();
        self.waiting.extend(sent);
        self.queued = None;
        Ok(latest)
    }

    /// What triage has finished with. It asks the store, since another process may work the queue.
    pub fn collect(&mut self, queue: &Queue) -> Result<Vec<Triaged>, Error> {
        let mut done = Vec::new();
        if !self.waiting.is_empty() {
            let queued = queue.backlog(&self.target)?.queued;
            if self.queued != Some(queued) || queued == 0 {
                done = self.look_up(queue.service())?;
                self.queued = Some(queued);
            }
        }
        if done.is_empty() && self.surveyed.elapsed() < SURVEY_EVERY {
            return Ok(Vec::new());
        }
        done.sort_by_key(|(_, sent)| sent.at());
        for (group, sent) in &done {
            self.firsts.note(*group, sent.saved);
        }
        (self.survey, self.surveyed) = (queue.service().survey(&self.target)?, Instant::now());
        let bugs: HashMap<_, _> = (self.survey.iter())
            .flat_map(|bug| bug.groups.iter().map(|(group, _)| (group.id, bug.id)))
            .collect();
        let triaged = done.into_iter().filter_map(|(group, sent)| {
            let bug = *bugs.get(&group)?;
            Some(Triaged {
                crash: sent.saved.crash,
                bug,
                is_new_bug: self.known.insert(bug),
                parent: sent.parent,
                time: sent.saved.time,
                at: sent.at(),
            })
        });
        Ok(triaged.collect())
    }

    /// Goes round those that wait, and takes out what has been run.
    fn look_up(&mut self, service: &Service) -> Result<Vec<(Digest, Sent)>, Error> {
        let count = self.waiting.len().min(MOST_CRASHES_A_STEP);
        let part = self.waiting.iter().take(count);
        let standings: Result<Vec<_>, _> =
            part.map(|it| service.standing(it.saved.crash)).collect();
        let mut done = Vec::new();
        for standing in standings? {
            match (self.waiting.pop_front(), standing) {
                (Some(sent), Some(Standing::Pending)) => self.waiting.push_back(sent),
                (Some(sent), Some(Standing::Grouped { group, .. })) => done.push((group, sent)),
                _ => self.unreproduced += 1,
            }
        }
        Ok(done)
    }

    /// The first crash of each bug that the campaign has hit. `earlier` saves reading reports again.
    pub fn finds(&self, service: &Service, earlier: &[Find]) -> Result<Vec<Find>, Error> {
        (self.firsts).finds(service, &self.target, &self.survey, earlier)
    }
}

fn date(crash: CrashId, path: &Path, clock: &Clock) -> Saved {
    let written = path.metadata().and_then(|it| it.modified());
    let written = written.unwrap_or_else(|_| SystemTime::now());
    let since_1970 = written.duration_since(UNIX_EPOCH).unwrap_or_default();
    Saved {
        crash,
        time: since_1970.as_secs(),
        seconds: seconds(clock.then(written)),
    }
}
