//! One instance of the fuzzer: its queue as the gate sees it, and the weights that go back.

use super::Error;
use super::records::{Counts, Lane};
use crate::policy::{self, Candidate, Claim, Offspring, Shares, Stance, Strategy};
use rootward_fuzzer_bridge::{Crash, GuardFile, Instance};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Instant;

/// An entry's score by each of a model's sets.
pub type Scores = [Option<f64>; 2];

/// Names a queue entry within a campaign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub steered: usize,
    /// Counts the instance's runs, each of which numbers its entries afresh.
    run: u32,
    entry: u32,
}

struct Entry {
    path: PathBuf,
    scores: Scores,
}

/// What an instance has saved since the last look.
pub struct Finds {
    pub entries: Vec<(Place, PathBuf)>,
    /// Each with its parent.
    pub crashes: Vec<(PathBuf, Option<Place>)>,
}

pub struct Steered {
    index: usize,
    instance: Instance,
    run: u32,
    entries: BTreeMap<u32, Entry>,
    offspring: HashMap<u32, Offspring>,
    /// None if no entry may rest.
    shares: Option<Shares>,
    last_look: Instant,
    is_outdated: bool,
    is_alive: bool,
    pub lane: Lane,
    pub guards: GuardFile,
}

impl Steered {
    /// `former` are the campaign's instances as it last stored them.
    pub fn new(index: usize, instance: Instance, former: &[Lane]) -> Self {
        let name = instance.folder().file_name().unwrap_or_default();
        let name = name.to_string_lossy().into_owned();
        let former = former.iter().find(|lane| lane.name == name);
        let lane = Lane {
            name,
            strategy: Strategy::Off,
            run: former.map(|it| it.run.clone()).unwrap_or_default(),
            executions: former.map_or(0, |it| it.executions),
            resumed_at: former.and_then(|it| it.resumed_at),
            vetoes: former.map_or(0, |it| it.vetoes),
            ..Lane::default()
        };
        Self {
            index,
            guards: GuardFile::new(instance.folder()),
            instance,
            run: 0,
            entries: BTreeMap::new(),
            offspring: HashMap::new(),
            shares: None,
            last_look: Instant::now(),
            is_outdated: true,
            is_alive: true,
            lane,
        }
    }

    pub fn folder(&self) -> &Path {
        self.instance.folder()
    }

    /// Whether it still ran just before the last look.
    pub fn is_alive(&self) -> bool {
        self.is_alive
    }

    /// Takes in what is new, and adds the instance's latest work to `counts`.
    pub fn look(&mut self, counts: &mut Counts) -> Finds {
        self.read_report(counts);
        let news = self.instance.look();
        if news.is_new_run {
            self.run += 1;
            self.entries.clear();
            self.offspring.clear();
            self.shares = (!self.instance.has_long_stages()).then(Shares::default);
        }
        let time = std::mem::replace(&mut self.last_look, Instant::now()).elapsed();
        if let Some(shares) = &mut self.shares {
            let seeds = news.entries.iter().filter(|entry| entry.is_seed);
            seeds.for_each(|seed| shares.add_seed(seed.id));
            let executions = Vec::from_iter(self.instance.efforts().iter().map(|it| it.executions));
            self.is_outdated |= shares.spend(time, &executions);
        }
        self.is_outdated |= news.is_new_run || !news.entries.is_empty();
        let mut entries = Vec::new();
        for found in news.entries {
            entries.push((self.place(found.id), found.path.clone()));
            let (path, scores) = (found.path, Scores::default());
            self.entries.insert(found.id, Entry { path, scores });
        }
        self.lane.queue = self.entries.len() as u64;
        let with_parent = |crash: Crash| (crash.path, crash.parent.map(|id| self.place(id)));
        let crashes = news.crashes.into_iter().map(with_parent).collect();
        Finds { entries, crashes }
    }

    fn read_report(&mut self, counts: &mut Counts) {
        let report = self.instance.report();
        self.is_alive = report.is_some_and(|report| report.is_alive);
        // A run that ended before this campaign began was another's.
        let Some(report) = report.filter(|it| it.is_alive || !self.lane.run.is_empty()) else {
            return;
        };
        let (lane, now, run) = (&mut self.lane, report.counters, format!("{:x}", report.run));
        if lane.run != run {
            // The last run may have gone on after it was last looked at.
            let counted = lane.resumed_at.map(|it| it.saturating_add(lane.executions));
            let missed = counted.map_or(0, |counted| now.resumed_at.saturating_sub(counted));
            counts.executions = counts.executions.saturating_add(missed);
            (lane.run, lane.executions, lane.vetoes) = (run, 0, 0);
        }
        lane.resumed_at = Some(now.resumed_at);
        let add = |total: &mut u64, counted: &mut u64, now: u64| {
            *total = total.saturating_add(now.saturating_sub(*counted));
            *counted = now.max(*counted);
        };
        add(&mut counts.executions, &mut lane.executions, now.executions);
        add(&mut counts.vetoes, &mut lane.vetoes, now.vetoed);
        lane.is_steered = self.is_alive && now.generation > 0;
    }

    fn place(&self, entry: u32) -> Place {
        let (steered, run) = (self.index, self.run);
        Place {
            steered,
            run,
            entry,
        }
    }

    /// The whole queue, oldest first.
    pub fn entries(&self) -> impl Iterator<Item = (Place, PathBuf)> {
        (self.entries.iter()).map(|(id, entry)| (self.place(*id), entry.path.clone()))
    }

    pub fn path_of(&self, place: Place) -> Option<&Path> {
        let entry = self.entries.get(&place.entry)?;
        (place.run == self.run).then_some(&entry.path)
    }

    pub fn measured(&self) -> usize {
        let is_measured = |entry: &&Entry| entry.scores != Scores::default();
        self.entries.values().filter(is_measured).count()
    }

    pub fn score(&mut self, place: Place, scores: Scores) {
        let entry = self.entries.get_mut(&place.entry);
        if let Some(entry) = entry.filter(|_| place.run == self.run) {
            entry.scores = scores;
            self.is_outdated = true;
        }
    }

    pub fn forget_scores(&mut self) {
        for entry in self.entries.values_mut() {
            entry.scores = Scores::default();
        }
        self.is_outdated = true;
    }

    /// Notes what a crash that was mutated from this entry turned out to be.
    pub fn note_offspring(&mut self, parent: Place, is_new_bug: bool) {
        if parent.run == self.run {
            let offspring = self.offspring.entry(parent.entry).or_default();
            offspring.note(is_new_bug);
            if is_new_bug && let Some(shares) = &mut self.shares {
                shares.reward(parent.entry);
            }
            self.is_outdated = true;
        }
    }

    /// Scores are kept for both sets, so a new stance redoes every verdict without a run.
    pub fn take_stance(&mut self, strategy: Strategy, stance: Option<Stance>) {
        self.is_outdated |= self.lane.stance != stance;
        (self.lane.strategy, self.lane.stance) = (strategy, stance);
    }

    /// Gives the fuzzer the gate's verdicts, or tells it that they still hold.
    pub fn steer(&mut self) -> Result<(), Error> {
        if !self.is_alive {
            return Ok(());
        }
        let told = match self.is_outdated {
            true => self.publish(),
            false => self.instance.heartbeat(),
        };
        told.map_err(|error| Error::Unusable(self.folder().into(), error))
    }

    fn publish(&mut self) -> std::io::Result<()> {
        let stance = self.lane.stance;
        let candidate = |(id, entry): (&u32, &Entry)| Candidate {
            score: stance.and_then(|stance| entry.scores[stance.set.index()]),
            offspring: self.offspring.get(id).copied().unwrap_or_default(),
            claim: self
                .shares
                .as_ref()
                .map_or(Claim::Usual, |it| it.claim(*id)),
        };
        let queue = Vec::from_iter(self.entries.iter().map(candidate));
        let verdicts = policy::weigh(stance.map(|stance| stance.wants), &queue);
        let weights = verdicts.weights.into_iter().map(f64::from);
        let chances = self.entries.keys().copied().zip(weights).collect();
        self.instance.publish(&chances, verdicts.unjudged.into())?;
        self.lane.vetoed = verdicts.vetoed as u64;
        self.lane.floored = verdicts.floored as u64;
        self.lane.damped = verdicts.damped as u64;
        self.is_outdated = false;
        Ok(())
    }
}
