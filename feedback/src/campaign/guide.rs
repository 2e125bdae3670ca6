//! Keeps a model at work: finds a stored one, trains better ones, and has entries scored.

use super::background::{Background, Helper};
use super::measurer::{self, Answer, Order};
use super::records::{ModelSummary, Training, seconds};
use super::steered::{Place, Steered};
use super::{Error, summary};
use crate::policy::tuning::{LONGEST_RUN, MOST_CRASHES};
use crate::policy::{Retrainer, Stock, Strategy};
use crate::training::{self, Labels, MIN_EXAMPLES, Model, Request, Trained};
use rootward_runner::Launch;
use rootward_service::{Queue, Service, Target};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How soon a model from `rootward train` is noticed.
const STORE_LOOK_EVERY: Duration = Duration::from_secs(5);

/// Each training reads them all.
const MOST_PARENTS: usize = 2000;

/// Where a model came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Stored,
    Trained,
}

struct Attempt {
    background: Background<Result<Trained, training::Error>>,
    reason: String,
    stock: Stock,
    started: Instant,
}

pub struct Guide {
    queue: Arc<Queue>,
    /// The target, with the fuzzer's build in place of its own.
    fuzzed: Target,
    measurer: Helper<Order, Answer>,
    retrainer: Retrainer,
    attempt: Option<Attempt>,
    model: Option<Model>,
    /// That of the model which the measurer is trying out.
    on_trial: Option<Origin>,
    /// Stored models to try, the newest last.
    stored: Vec<Model>,
    newest_stored: Option<Model>,
    store_looked: Option<Instant>,
    /// The earliest crashes, each with the entry that it was made from.
    parents: Vec<(PathBuf, PathBuf)>,
    /// Whether its models are controls, which neither come from the store nor go there.
    shuffles: bool,
    /// Why the last model was of no use.
    setback: Option<String>,
    /// Why the last entry could not be measured, or the last training failed.
    pub problem: Option<String>,
}

impl Guide {
    pub fn new(queue: Arc<Queue>, fuzzed: Target, strategy: Strategy) -> Result<Self, Error> {
        Ok(Self {
            queue,
            fuzzed,
            measurer: Helper::start("measurer", measurer::work)?,
            retrainer: Retrainer::default(),
            attempt: None,
            model: None,
            on_trial: None,
            stored: Vec::new(),
            newest_stored: None,
            store_looked: None,
            parents: Vec::new(),
            shuffles: strategy == Strategy::Shuffled,
            setback: None,
            problem: None,
        })
    }

    pub fn summary(&self) -> Option<ModelSummary> {
        self.model.as_ref().map(summary::of)
    }

    pub fn is_training(&self) -> bool {
        self.attempt.is_some()
    }

    /// Why no model is in use, if none is.
    pub fn why_unguided(&self, stock: Stock) -> Option<String> {
        let waiting = || match (self.is_training(), &self.setback) {
            _ if self.on_trial.is_some() => "a model is being made ready".to_owned(),
            (true, _) => "a model is being trained".to_owned(),
            (false, Some(setback)) => setback.clone(),
            (false, None) => match self.retrainer.lack(stock) {
                Some(lack) => format!("there are {lack}"),
                None => "a model is about to be trained".to_owned(),
            },
        };
        self.model.is_none().then(waiting)
    }

    pub fn measure(&self, entries: Vec<(Place, PathBuf)>) {
        if self.model.is_some() && !entries.is_empty() {
            let _ = self.measurer.orders.send(Order::Measure(entries));
        }
    }

    pub fn note_parent(&mut self, crash: PathBuf, parent: PathBuf) {
        self.parents.push((crash, parent));
        self.parents.truncate(MOST_PARENTS);
    }

    /// Hands the measurer's answers to the instances. If another model is in use now, says its origin.
    pub fn take_answers(
        &mut self,
        fuzzers: &mut [Steered],
        stock: Stock,
        now: Duration,
    ) -> Option<Origin> {
        let mut origin = None;
        while let Ok(answer) = self.measurer.answers.try_recv() {
            match answer {
                Answer::Scored(place, scores) => {
                    fuzzers[place.steered].score(place, scores);
                    self.problem = None;
                }
                Answer::Failed(why) => {
                    self.problem = Some(format!("entries cannot be measured: {why}"));
                }
                Answer::Refused(why) => {
                    self.on_trial = None;
                    self.setback = Some(format!("a model cannot be used: {why}"));
                }
                Answer::Using(model) => {
                    origin = self.on_trial.take();
                    if origin == Some(Origin::Stored) {
                        let bugs = stock.bugs.min(model.bugs);
                        (self.retrainer).trained(Stock { bugs, ..stock }, Duration::ZERO, now);
                    }
                    self.model = Some(*model);
                    self.stored.clear();
                    for steered in &mut *fuzzers {
                        steered.forget_scores();
                        self.measure(steered.entries().collect());
                    }
                }
            }
        }
        origin
    }

    /// Takes the next step towards a better model. A training that has ended has no number yet.
    pub fn improve(
        &mut self,
        fuzzers: &[Steered],
        stock: Stock,
        now: Duration,
    ) -> Result<Option<Training>, Error> {
        if self.attempt.is_some() {
            return self.end_training(now);
        }
        if self.on_trial.is_some() {
            return Ok(None);
        }
        self.look_in_store()?;
        if let Some(model) = self.stored.pop() {
            self.try_out(model, Origin::Stored)?;
        } else if let Some(reason) = self.retrainer.due(now, stock, self.model.is_some()) {
            self.start_training(fuzzers, stock, reason)?;
        }
        Ok(None)
    }

    fn look_in_store(&mut self) -> Result<(), Error> {
        let is_recent = |then: Instant| then.elapsed() < STORE_LOOK_EVERY;
        if self.shuffles || self.store_looked.is_some_and(is_recent) {
            return Ok(());
        }
        self.store_looked = Some(Instant::now());
        let (service, target) = (self.queue.service(), &self.fuzzed.name);
        let newest = Model::newest(service, target)?;
        if newest != self.newest_stored {
            self.stored = match self.model {
                Some(_) => Vec::from_iter(newest.clone()),
                None => Model::stored(service, target)?.into_iter().rev().collect(),
            };
            self.stored.retain(Model::is_usable);
            self.newest_stored = newest;
        }
        Ok(())
    }

    /// Counts differ between a plain build and a fuzzer's, so a model gets the one that it knows.
    fn try_out(&mut self, model: Model, origin: Origin) -> Result<(), Error> {
        let service = self.queue.service();
        let registered = service.target(&self.fuzzed.name)?;
        let (fuzzed, plain) = (&self.fuzzed.setup.build, &registered.setup.build);
        let is_of_plain_build =
            model.build == plain.id() || !(model.forkserver || fuzzed.libfuzzer);
        let launch = match model.build != fuzzed.id() && is_of_plain_build {
            true => launch(service, &registered)?,
            false => launch(service, &self.fuzzed)?,
        };
        let order = Order::Use(Box::new((model, launch)));
        let _ = self.measurer.orders.send(order);
        self.on_trial = Some(origin);
        Ok(())
    }

    fn start_training(
        &mut self,
        fuzzers: &[Steered],
        stock: Stock,
        reason: String,
    ) -> Result<(), Error> {
        let launch = launch(self.queue.service(), &self.fuzzed)?;
        let entries = fuzzers.iter().flat_map(Steered::entries);
        let clean = entries.map(|(_, path)| path).collect();
        let (parents, shuffles) = (self.parents.clone(), self.shuffles);
        let (queue, target) = (Arc::clone(&self.queue), self.fuzzed.clone());
        let rival = self.model.clone();
        let background = Background::start("trainer", move |is_called_off| {
            let mut request = Request::new(queue.service(), &target, &launch);
            (request.clean, request.parents) = (clean, parents);
            (request.most_crashes, request.most_clean) = (MOST_CRASHES, stock.clean_sample());
            (request.rival, request.shuffles) = (rival.as_ref(), shuffles);
            let mut train = |labels| {
                request.labels = labels;
                training::train(&request, &mut |_| match is_called_off() {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                })
            };
            // Parents are what a scheduler needs to know, but they are few and hard to tell.
            match train(Labels::Parents) {
                Ok(trained) if trained.model.is_usable() => Ok(trained),
                _ => train(Labels::Crashes),
            }
        })?;
        self.attempt = Some(Attempt {
            background,
            reason,
            stock,
            started: Instant::now(),
        });
        Ok(())
    }

    fn end_training(&mut self, clock: Duration) -> Result<Option<Training>, Error> {
        let result = self.attempt.as_mut().and_then(|it| it.background.result());
        let Some((result, attempt)) = result.and_then(|it| Some((it, self.attempt.take()?))) else {
            return Ok(None);
        };
        let took = attempt.started.elapsed();
        let Ok(Ok(trained)) = result else {
            self.retrainer.failed(attempt.stock, took, clock);
            self.note_failure(result.ok().and_then(Result::err));
            return Ok(None);
        };
        self.problem = None;
        self.retrainer.trained(attempt.stock, took, clock);
        let training = Training {
            number: 0,
            time: rootward_service::now(),
            seconds: seconds(clock),
            took: seconds(took),
            reason: attempt.reason,
            f_measures: trained.model.sets.iter().map(|it| it.f_measure()).collect(),
            adopted: trained.beats_rival(),
            outcome: summary::outcome(&trained),
        };
        if training.adopted {
            let (service, target) = (self.queue.service(), &self.fuzzed.name);
            if !self.shuffles {
                trained.model.save(service, target)?;
            }
            self.newest_stored = Model::newest(service, target)?;
            self.try_out(trained.model, Origin::Trained)?;
        } else {
            self.setback = Some(format!("the last model was not used: {}", training.outcome));
        }
        Ok(Some(training))
    }

    /// With no error, the training panicked.
    fn note_failure(&mut self, error: Option<training::Error>) {
        let few = |count, which| {
            format!(
                "only {count} {which} the fuzzed build, of the {MIN_EXAMPLES} that training needs"
            )
        };
        self.setback = Some(match error {
            Some(training::Error::TooFewCrashes(count)) => few(count, "inputs crash"),
            Some(training::Error::TooFewClean(count)) => few(count, "entries run cleanly on"),
            other => {
                let why = other.map_or("Rootward has a fault".to_owned(), |it| it.to_string());
                self.problem = Some(format!("training failed: {why}"));
                "training failed".to_owned()
            }
        });
    }
}

fn launch(service: &Service, target: &Target) -> Result<Launch, Error> {
    let mut launch = service.plan(target)?.launch;
    if target.setup.options.timeout_ms.is_none() {
        launch.limits.time = LONGEST_RUN;
    }
    Ok(launch)
}
