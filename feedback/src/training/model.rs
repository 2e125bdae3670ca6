//! A trained model, as it is stored. Its records may gain fields with defaults, and lose none.

use super::examples::{Examples, Kind};
use super::screen::{Dropped, Screened};
use super::{Error, Labels, Request};
use rootward_hpc::{Catalogue, Event, cpu_name};
use rootward_model::{Classifier, Learnt, Reason, SET_SIZE, Score, Scores};
use rootward_service::{Digest, Service, StoreError, TargetName};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::time::UNIX_EPOCH;

/// A set whose F-measure is lower is not put to use.
pub const LEAST_F_MEASURE: f64 = 0.7;

const COLLECTION: &str = "models";
const VERSION: u32 = 1;
const KEPT: usize = 8;

/// What was learnt of one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Model {
    /// The version of this record.
    pub version: u32,
    /// When it was trained, in seconds since 1970.
    pub trained: u64,
    /// The processor that it was trained on.
    pub cpu: String,
    /// The id of the build that it was trained on.
    pub build: Digest,
    /// Where that build was.
    pub program: String,
    /// Whether runs were counted from a forkserver's fork, and so without the program's start-up.
    pub forkserver: bool,
    /// The seed that it was trained with.
    pub seed: u64,
    /// What it tells from other clean inputs.
    #[serde(default)]
    pub labels: Labels,
    /// How many of those it was trained on.
    pub crashes: usize,
    /// How many clean ones.
    pub clean: usize,
    /// How many bugs those crashes are known to have.
    pub bugs: usize,
    /// One or two, the one with the higher F-measure first.
    pub sets: Vec<EventSet>,
    /// How the first of `events` does alone.
    pub single_event: Score,
    /// Every event that could have been selected, the highest gain first.
    pub events: Vec<Counted>,
    /// The events that could be counted, and were found unfit.
    pub dropped: Vec<Dropped>,
}

/// Four events, and a classifier of their counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EventSet {
    /// The events.
    pub events: [Counted; SET_SIZE],
    /// Why each is in the set.
    pub reasons: [Reason; SET_SIZE],
    /// What cross-validation says of it.
    pub scores: Scores,
    classifier: Classifier,
    /// Whether its labels were shuffled. Such a set is never stored.
    #[serde(skip)]
    is_control: bool,
}

/// An event, and how it fared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counted {
    /// Its name in the catalogue.
    pub name: String,
    /// The class that it shares with events like it.
    pub class: String,
    /// What counts it: `hardware`, or the name of a stand-in.
    pub source: String,
    /// How often selection chose it, as a share of the most chosen event.
    pub gain: f64,
    /// The share of its variance that is from run to run, if that was measured.
    pub noise: Option<f64>,
}

impl Model {
    pub(super) fn new(
        request: &Request<'_>,
        catalogue: &Catalogue,
        examples: &Examples,
        screened: Screened,
        noise: &[Option<f64>],
        learnt: Learnt,
    ) -> Self {
        let counted = screened.kept.iter().zip(learnt.gains).map(|(&at, gain)| {
            let event = catalogue.countable[at];
            Counted {
                name: event.name.to_owned(),
                class: event.class.to_owned(),
                source: event.source.to_string(),
                gain,
                noise: noise[at],
            }
        });
        let mut events: Vec<_> = counted.collect();
        let sets = learnt.sets.into_iter().map(|set| EventSet {
            events: set.picks.map(|pick| events[pick.event].clone()),
            reasons: set.picks.map(|pick| pick.reason),
            scores: set.scores,
            classifier: set.classifier,
            is_control: request.shuffles,
        });
        let mut sets: Vec<_> = sets.collect();
        let is_best = |event: &Counted| event.name == sets[0].events[0].name;
        events.sort_by(|a, b| (b.gain.total_cmp(&a.gain)).then(is_best(b).cmp(&is_best(a))));
        sets.sort_by(|a, b| b.f_measure().total_cmp(&a.f_measure()));
        let build = &request.target.setup.build;
        Self {
            version: VERSION,
            trained: rootward_service::now(),
            cpu: cpu_name(),
            build: build.id(),
            program: build.program.path.path().display().to_string(),
            forkserver: catalogue.forkserver,
            seed: request.seed,
            labels: request.labels,
            crashes: examples.of(Kind::Crash).count(),
            clean: examples.of(Kind::Clean).count(),
            bugs: examples.bugs().len(),
            sets,
            single_event: learnt.single_event,
            events,
            dropped: screened.dropped,
        }
    }

    /// The F-measure of its best set.
    pub fn f_measure(&self) -> f64 {
        self.sets.first().map_or(0.0, EventSet::f_measure)
    }

    /// Whether any of its sets is good enough to be put to use.
    pub fn is_usable(&self) -> bool {
        self.sets.iter().any(EventSet::is_usable)
    }

    /// The events of its usable sets, each once, or why it cannot be applied with this catalogue.
    pub fn needs(&self, catalogue: &Catalogue) -> Result<Vec<Event>, Error> {
        let mut needed = Vec::new();
        let usable = self.sets.iter().filter(|set| set.is_usable());
        for Counted { name, .. } in usable.flat_map(|set| &set.events) {
            let Some(event) = catalogue.countable.iter().find(|it| it.name == name) else {
                let lacking = catalogue.lacking.iter().find(|it| it.event.name == name);
                let unknown = "this version of Rootward does not know it";
                return Err(Error::Uncountable {
                    event: name.clone(),
                    reason: lacking.map_or(unknown, |it| &it.reason).to_owned(),
                });
            };
            if !needed.contains(event) {
                needed.push(*event);
            }
        }
        match needed.is_empty() {
            true => Err(Error::Unusable),
            false => Ok(needed),
        }
    }

    /// What each set makes of the `counts` of these `events`: from 0 for a clean run to 1 for a
    /// crash. A set has no score if it is not usable, or its events were not counted.
    pub fn scores(&self, events: &[Event], counts: &[Option<u64>]) -> Vec<Option<f64>> {
        let score = |set: &EventSet| set.score(events, counts).filter(|_| set.is_usable());
        self.sets.iter().map(score).collect()
    }

    /// Makes it the target's newest model. A few earlier ones are kept.
    pub fn save(&self, service: &Service, target: &TargetName) -> Result<(), Error> {
        let collection = service.collection(target, COLLECTION);
        let earlier = collection.list::<IgnoredAny>("")?;
        // The time keeps two writers apart, and the last key guards against a clock that was set back.
        let now = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos());
        let last = earlier.last().and_then(|(key, _)| key.parse::<u128>().ok());
        let number = last.map_or(now, |last| now.max(last.saturating_add(1)));
        collection.put(&format!("{number:024}"), self)?;
        for (key, _) in earlier.iter().rev().skip(KEPT - 1) {
            collection.delete(key)?;
        }
        Ok(())
    }

    /// The target's models, the newest first, without any that only a later Rootward can read.
    pub fn stored(service: &Service, target: &TargetName) -> Result<Vec<Self>, Error> {
        let mut records = service.collection(target, COLLECTION).list::<Value>("")?;
        records.retain(|(_, record)| record["version"].as_u64() <= Some(VERSION.into()));
        let read = |(key, record)| {
            let damaged = |error| StoreError::Damaged(format!("cannot read model {key} ({error})"));
            Ok(serde_json::from_value(record).map_err(damaged)?)
        };
        records.into_iter().rev().map(read).collect()
    }

    /// The first of [`Self::stored`].
    pub fn newest(service: &Service, target: &TargetName) -> Result<Option<Self>, Error> {
        Ok(Self::stored(service, target)?.into_iter().next())
    }
}

impl EventSet {
    /// The crashing class's, on balanced sets, by cross-validation.
    pub fn f_measure(&self) -> f64 {
        self.scores.mlp.f_measure
    }

    /// Whether it reaches [`LEAST_F_MEASURE`], or is a control that is to steer however it does.
    pub fn is_usable(&self) -> bool {
        self.f_measure() >= LEAST_F_MEASURE || self.is_control
    }

    /// Where each of its events is among `events`.
    pub(super) fn columns(&self, events: &[Event]) -> Option<[usize; SET_SIZE]> {
        let mut columns = [0; SET_SIZE];
        for (column, own) in columns.iter_mut().zip(&self.events) {
            *column = events.iter().position(|event| event.name == own.name)?;
        }
        Some(columns)
    }

    pub(super) fn score(&self, events: &[Event], counts: &[Option<u64>]) -> Option<f64> {
        let counts = self.columns(events)?.map(|at| *counts.get(at)?);
        let is_counted = counts.iter().any(Option::is_some);
        is_counted.then(|| self.classifier.predict(counts.map(as_number)))
    }
}

pub(super) fn as_number(count: Option<u64>) -> f64 {
    count.map_or(f64::NAN, |count| count as f64)
}
