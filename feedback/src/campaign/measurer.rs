//! Runs queue entries and scores them, within an allowance of time.

use super::steered::{Place, Scores};
use crate::policy::Allowance;
use crate::training::{Error, Judge, Model};
use rootward_runner::Launch;
use rootward_service::{Digest, read_input};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

/// A fuzzer replaces an entry's file when it trims it.
const TIME_TO_REWRITE: Duration = Duration::from_millis(20);

pub enum Order {
    /// Score with this model from now on, running this build.
    Use(Box<(Model, Launch)>),
    Measure(Vec<(Place, PathBuf)>),
}

pub enum Answer {
    /// Earlier scores are void, and entries that waited have been forgotten.
    Using(Box<Model>),
    /// The model's events cannot be counted. The one before it goes on.
    Refused(String),
    Scored(Place, Scores),
    /// An entry could not be run.
    Failed(String),
}

/// One model at work.
struct Bench {
    judge: Judge,
    /// The newest go first: they are the ones that the fuzzer is about to spend time on.
    waiting: Vec<(Place, PathBuf)>,
    /// Instances copy each other's entries.
    known: HashMap<Digest, Scores>,
}

pub fn work(orders: Receiver<Order>, answers: Sender<Answer>) {
    let (started, mut allowance) = (Instant::now(), Allowance::default());
    let (mut bench, mut rested): (Option<Bench>, _) = (None, started);
    loop {
        let wait = match bench.as_ref().is_some_and(|it| !it.waiting.is_empty()) {
            true => rested.saturating_duration_since(Instant::now()),
            false => Duration::MAX,
        };
        let answer = match (orders.recv_timeout(wait), &mut bench) {
            (Err(RecvTimeoutError::Disconnected), _) => return,
            (Ok(Order::Use(order)), _) => Some(match Bench::new(&order.0, &order.1) {
                Ok(new) => {
                    bench = Some(new);
                    Answer::Using(Box::new(order.0))
                }
                Err(error) => Answer::Refused(error.to_string()),
            }),
            (Ok(Order::Measure(entries)), Some(bench)) => {
                bench.waiting.extend(entries);
                None
            }
            (Err(RecvTimeoutError::Timeout), Some(bench)) => {
                let began = Instant::now();
                let answer = bench.score_next();
                rested = Instant::now() + allowance.spend(began.elapsed(), started.elapsed());
                answer
            }
            (_, None) => None,
        };
        if let Some(answer) = answer {
            let _ = answers.send(answer);
        }
    }
}

impl Bench {
    fn new(model: &Model, launch: &Launch) -> Result<Self, Error> {
        Ok(Self {
            judge: Judge::new(model.clone(), launch)?,
            waiting: Vec::new(),
            known: HashMap::new(),
        })
    }

    /// An entry that has gone gets no answer, and so stays wanted.
    fn score_next(&mut self) -> Option<Answer> {
        let (place, path) = self.waiting.pop()?;
        let input = read(&path)?;
        let digest = Digest::of(&input);
        if let Some(scores) = self.known.get(&digest) {
            return Some(Answer::Scored(place, *scores));
        }
        Some(match self.judge.judge(&input) {
            Ok(judgement) => {
                let scores = [0, 1].map(|set| judgement.scores.get(set).copied().flatten());
                self.known.insert(digest, scores);
                Answer::Scored(place, scores)
            }
            Err(error) => Answer::Failed(error.to_string()),
        })
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let read = || read_input(path).ok().filter(|input| !input.is_empty());
    read().or_else(|| {
        thread::sleep(TIME_TO_REWRITE);
        read()
    })
}
