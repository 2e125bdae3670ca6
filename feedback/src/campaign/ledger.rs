//! A campaign's crashes, from the fuzzer's folder through the queue to their bugs.

use super::Error;
use super::clock::Clock;
use super::records::{Find, seconds};
use super::seat::Place;
use rootward_service::{
    BugId, CrashId, Digest, Error as ServiceError, Input, Queue, Service, Sketch, Standing,
    TargetName, read_input,
};
use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// These keep one step short, however many crashes a resumed folder holds.
const MOST_CRASHES_A_STEP: usize = 256;
const MOST_BYTES_A_STEP: usize = 16 << 20;
/// Bugs also change by uploads and merges, of which the campaign hears nothing.
const SURVEY_EVERY: Duration = Duration::from_secs(5);
/// So that the status stays one record.
const MOST_FINDS: usize = 1000;
const LONGEST_TITLE: usize = 200;

/// A crash that the fuzzer saved.
#[derive(Clone, Copy)]
struct Saved {
    id: CrashId,
    parent: Option<Place>,
    /// In seconds since 1970.
    time: u64,
    /// On the campaign's clock.
    at: Duration,
}

/// A crash whose cause has just become known.
pub struct Triaged {
    pub bug: BugId,
    /// Whether the target had no such bug before.
    pub is_new_bug: bool,
    pub parent: Option<Place>,
    pub time: u64,
    pub at: Duration,
}

pub struct Ledger {
    target: TargetName,
    unsent: VecDeque<(PathBuf, Option<Place>)>,
    sent: HashSet<CrashId>,
    waiting: VecDeque<Saved>,
    unreproduced: u64,
    /// The queue's length when all that waits was last looked up.
    queued: Option<u64>,
    /// By group, since groups stay the same while bugs merge and split.
    firsts: HashMap<Digest, Saved>,
    known: HashSet<BugId>,
    survey: Vec<Sketch>,
    surveyed: Instant,
}

impl Ledger {
    /// `found` is what the campaign had found before it was resumed.
    pub fn new(service: &Service, target: &TargetName, found: &[Find]) -> Result<Self, Error> {
        let survey = service.survey(target)?;
        let mut firsts = HashMap::new();
        for find in found {
            if let Some(Standing::Grouped { group, .. }) = standing(service, find.crash)? {
                let first = Saved {
                    id: find.crash,
                    parent: None,
                    time: find.time,
                    at: Duration::try_from_secs_f64(find.seconds).unwrap_or_default(),
                };
                firsts.insert(group, first);
            }
        }
        Ok(Self {
            target: target.clone(),
            unsent: VecDeque::new(),
            sent: HashSet::new(),
            waiting: VecDeque::new(),
            unreproduced: 0,
            queued: None,
            firsts,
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

    /// How many triaged crashes the target has, from any source, and how many bugs.
    pub fn stock(&self) -> (usize, usize) {
        let counts = || self.survey.iter().map(Sketch::crash_count);
        let bugs = counts().filter(|count| *count > 0).count();
        (counts().sum::<u64>() as usize, bugs)
    }

    /// Queues some new crashes for triage, and says when the latest of them was saved.
    pub fn send(&mut self, queue: &Queue, clock: &Clock) -> Result<Option<Duration>, Error> {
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
        let arrivals = queue.submit(&self.target, &inputs)?;
        let mut latest = None;
        for (arrival, (path, parent)) in arrivals.iter().zip(self.unsent.drain(..inputs.len())) {
            if self.sent.insert(arrival.crash.id) {
                let written = path.metadata().and_then(|it| it.modified());
                let written = written.unwrap_or_else(|_| SystemTime::now());
                let since_1970 = written.duration_since(UNIX_EPOCH).unwrap_or_default();
                let saved = Saved {
                    id: arrival.crash.id,
                    parent,
                    time: since_1970.as_secs(),
                    at: clock.then(written),
                };
                latest = latest.max(Some(saved.at));
                self.waiting.push_back(saved);
            }
        }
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
        done.sort_by_key(|(_, saved)| saved.at);
        for (group, saved) in &done {
            let first = self.firsts.entry(*group).or_insert(*saved);
            if saved.at < first.at {
                *first = *saved;
            }
        }
        (self.survey, self.surveyed) = (queue.service().survey(&self.target)?, Instant::now());
        let bugs: HashMap<_, _> = (self.survey.iter())
            .flat_map(|bug| bug.groups.iter().map(|(group, _)| (group.id, bug.id)))
            .collect();
        let triaged = done.into_iter().filter_map(|(group, saved)| {
            let bug = *bugs.get(&group)?;
            Some(Triaged {
                bug,
                is_new_bug: self.known.insert(bug),
                parent: saved.parent,
                time: saved.time,
                at: saved.at,
            })
        });
        Ok(triaged.collect())
    }

    /// Goes round those that wait, and takes out what has been run.
    fn look_up(&mut self, service: &Service) -> Result<Vec<(Digest, Saved)>, Error> {
        let count = self.waiting.len().min(MOST_CRASHES_A_STEP);
        let part = self.waiting.iter().take(count);
        let standings: Result<Vec<_>, _> = part.map(|it| standing(service, it.id)).collect();
        let mut done = Vec::new();
        for standing in standings? {
            match (self.waiting.pop_front(), standing) {
                (Some(saved), Some(Standing::Pending)) => self.waiting.push_back(saved),
                (Some(saved), Some(Standing::Grouped { group, .. })) => done.push((group, saved)),
                _ => self.unreproduced += 1,
            }
        }
        Ok(done)
    }

    /// The first crash of each bug that the campaign has hit. `earlier` saves reading reports again.
    pub fn finds(&self, service: &Service, earlier: &[Find]) -> Result<Vec<Find>, Error> {
        let mut finds = Vec::new();
        for bug in &self.survey {
            let firsts = (bug.groups.iter()).filter_map(|(group, _)| self.firsts.get(&group.id));
            let Some(first) = firsts.min_by_key(|saved| saved.at) else {
                continue;
            };
            let title = match earlier.iter().find(|find| find.id == bug.id) {
                Some(find) => Some(find.title.clone()),
                None => service.headline(&self.target, bug)?.map(|it| it.0),
            };
            finds.extend(title.map(|title| Find {
                id: bug.id,
                title: title.chars().take(LONGEST_TITLE).collect(),
                crash: first.id,
                time: first.time,
                seconds: seconds(first.at),
            }));
        }
        finds.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        finds.truncate(MOST_FINDS);
        Ok(finds)
    }
}

/// `None` if the crash has gone.
fn standing(service: &Service, id: CrashId) -> Result<Option<Standing>, Error> {
    let Ok(id) = id.to_string().parse() else {
        return Ok(None);
    };
    match service.crash(&id) {
        Err(ServiceError::UnknownId(_)) => Ok(None),
        crash => Ok(Some(crash?.standing)),
    }
}
