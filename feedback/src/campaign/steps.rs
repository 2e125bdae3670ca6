//! One turn of a campaign's loop.

use super::guide::Origin;
use super::records::{Phase, Switch, seconds};
use super::steered::Steered;
use super::{Campaign, Error, Journal, Notice};
use crate::policy::{Stance, Stock, Strategy, Trigger, tuning};
use std::time::{Duration, Instant};

/// An entry can overstay its share of the time by this much.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
/// Well within the time for which a fuzzer trusts its weights.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Keeps the listing of a large queue to a small part of one CPU.
const PAUSE_PER_LOOK: u32 = 100;
const SAVE_EVERY: Duration = Duration::from_secs(2);
const RATE_OVER: Duration = Duration::from_secs(2);

impl Campaign {
    /// Does all that is due. A part that fails holds up no other, and is tried again.
    pub fn step(&mut self) -> Vec<Notice> {
        let started = Instant::now();
        self.look();
        self.pause = (started.elapsed() * PAUSE_PER_LOOK).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let parts = [
            self.follow_triage(),
            self.follow_guards(),
            self.follow_guide(),
            self.switch_if_due(),
            self.steer(),
        ];
        self.take_stock();
        let is_due = self.saved.is_none_or(|then| then.elapsed() >= SAVE_EVERY);
        let saved = match is_due || !self.notices.is_empty() {
            true => self.save(),
            false => Ok(()),
        };
        let error = parts.into_iter().chain([saved]).find_map(Result::err);
        let problem = (error.map(|error| error.to_string())).or_else(|| self.other_problem());
        if problem.is_some() && problem != self.last_problem {
            self.notices.extend(problem.clone().map(Notice::Problem));
            self.last_problem.clone_from(&problem);
        }
        self.status.problem = problem;
        std::mem::take(&mut self.notices)
    }

    /// Whether any instance still ran just before the last step.
    pub(super) fn has_fuzzer(&self) -> bool {
        self.fuzzers.iter().any(Steered::is_alive)
    }

    fn journal(&self) -> Journal<'_> {
        Journal::of(self.queue.service(), &self.status)
    }

    fn other_problem(&self) -> Option<String> {
        let backlog =
            (self.crash_tracker.pending() > 0).then(|| self.queue.backlog(&self.status.target));
        let held_up = backlog.and_then(|backlog| backlog.ok()?.problem);
        let held_up = held_up.map(|why| format!("triage is held up: {why}"));
        held_up.or_else(|| self.guide.as_ref()?.problem.clone())
    }

    pub(super) fn look(&mut self) {
        for steered in &mut self.fuzzers {
            let finds = steered.look(&mut self.status.counts);
            if let Some(guide) = &mut self.guide {
                guide.measure(finds.entries);
                for (crash, parent) in &finds.crashes {
                    if let Some(parent) = parent.and_then(|place| steered.path_of(place)) {
                        guide.note_parent(crash.clone(), parent.into());
                    }
                }
            }
            self.crash_tracker.add(finds.crashes);
        }
    }

    pub(super) fn follow_triage(&mut self) -> Result<(), Error> {
        let offered = self.offer_corpus();
        let sent = self.crash_tracker.send(
            &self.queue,
            &self.clock,
            &Journal::of(self.queue.service(), &self.status),
        );
        if let Ok(Some(latest)) = sent {
            self.switcher.crashed(latest);
        }
        for crash in self.crash_tracker.collect(&self.queue)? {
            if crash.time >= self.resumed {
                self.switcher.triaged(crash.at, crash.bug);
            }
            if let Some(guards) = &mut self.guards {
                guards.note_crash(crash.bug, crash.crash);
            }
            if let Some(parent) = crash.parent {
                self.fuzzers[parent.steered].note_offspring(parent, crash.is_new_bug);
            }
        }
        let earlier = &self.status.found;
        let found = self.crash_tracker.finds(self.queue.service(), earlier)?;
        let new = (found.iter()).filter(|find| earlier.iter().all(|old| old.id != find.id));
        self.notices.extend(new.cloned().map(Notice::Found));
        self.status.found = found;
        sent.and(offered)
    }

    /// Lets triage compare the crashes that are about to be sent with the fuzzer's queue.
    fn offer_corpus(&self) -> Result<(), Error> {
        if self.crash_tracker.has_unsent() {
            let entries = self.fuzzers.iter().flat_map(Steered::entries);
            let paths = Vec::from_iter(entries.map(|(_, path)| path));
            let most = match self.is_pacing {
                true => tuning::MOST_CLEAN_WHILE_PACED,
                false => usize::MAX,
            };
            (self.queue.service())
                .intake()
                .offer_sample(&self.status.target, &paths, most)?;
        }
        Ok(())
    }

    fn follow_guards(&mut self) -> Result<(), Error> {
        let Some(guards) = &mut self.guards else {
            return Ok(());
        };
        let hidden = guards.update(self.crash_tracker.bugs());
        self.notices.extend(hidden.into_iter().map(Notice::Hidden));
        let all = guards.all();
        let mut alive = self.fuzzers.iter_mut().filter(|steered| steered.is_alive());
        alive.try_for_each(|steered| {
            (steered.guards.publish(&all))
                .map_err(|why| Error::Unusable(steered.folder().into(), why))
        })
    }

    fn stock(&self) -> Stock {
        let (crashes, bugs) = self.crash_tracker.stock();
        // Instances share their finds, so the longest queue has about all there is.
        let clean = self.fuzzers.iter().map(|steered| steered.lane.queue).max();
        Stock {
            crashes,
            bugs,
            clean: clean.unwrap_or(0) as usize,
        }
    }

    fn follow_guide(&mut self) -> Result<(), Error> {
        let (stock, now) = (self.stock(), self.clock.now());
        let Some(guide) = &mut self.guide else {
            return Ok(());
        };
        if let Some(origin) = guide.take_answers(&mut self.fuzzers, stock, now) {
            if self.status.model.is_none() {
                self.switcher.restart(now);
            }
            self.status.model = guide.summary();
            let loaded = guide.summary().filter(|_| origin == Origin::Stored);
            self.notices.extend(loaded.map(Notice::Loaded));
        }
        if let Some(mut training) = guide.improve(&self.fuzzers, stock, now)? {
            training.number = self.status.counts.trainings + 1;
            self.journal().add_training(&training)?;
            self.status.counts.trainings = training.number;
            self.notices.push(Notice::Trained(training));
        }
        Ok(())
    }

    fn switch_if_due(&mut self) -> Result<(), Error> {
        if self.status.bar_to_switching().is_some() {
            return Ok(());
        }
        let (now, number) = (self.clock.now(), self.status.counts.switches + 1);
        let trigger = match self.journal().is_asked(number)? {
            true => Some(Trigger::Asked),
            false => self.switcher.due(now),
        };
        let Some(trigger) = trigger else {
            return Ok(());
        };
        let stance = |index| self.stance_of(index, number).1;
        let switch = Switch {
            number,
            time: rootward_service::now(),
            seconds: seconds(now),
            trigger: trigger.word().to_owned(),
            reason: trigger.to_string(),
            stances: (0..self.fuzzers.len()).map(stance).collect(),
        };
        self.journal().add_switch(&switch)?;
        self.switcher.restart(now);
        self.status.counts.switches = number;
        self.status.last_switch = Some(switch.clone());
        self.notices.push(Notice::Switched(switch));
        Ok(())
    }

    fn stance_of(&self, index: usize, switches: u64) -> (Strategy, Option<Stance>) {
        let sets = self.status.model.iter().flat_map(|model| &model.sets);
        let (strategy, switches) =
            (self.status.strategy).share(index, self.fuzzers.len(), switches);
        let stance = strategy.stance(switches, sets.filter(|set| set.usable).count());
        (strategy, stance)
    }

    fn steer(&mut self) -> Result<(), Error> {
        let mut steered = Ok(());
        let steers = self.status.strategy != Strategy::Off && self.status.phase == Phase::Fuzzing;
        for index in (0..self.fuzzers.len()).filter(|_| steers) {
            let (strategy, stance) = self.stance_of(index, self.status.counts.switches);
            self.fuzzers[index].take_stance(strategy, stance);
            steered = steered.and(self.fuzzers[index].steer());
        }
        steered
    }

    /// Brings the status up to date.
    pub(super) fn take_stock(&mut self) {
        let (stock, guide, status) = (self.stock(), self.guide.as_ref(), &mut self.status);
        status.seconds = seconds(self.clock.now());
        status.instances = self.fuzzers.iter().map(|it| it.lane.clone()).collect();
        status.is_training = guide.is_some_and(|guide| guide.is_training());
        status.unguided = guide.and_then(|guide| guide.why_unguided(stock));

        let (counts, lanes) = (&mut status.counts, &status.instances);
        counts.queue = lanes.iter().map(|lane| lane.queue).sum();
        counts.measured = self.fuzzers.iter().map(Steered::measured).sum::<usize>() as u64;
        (counts.crashes, counts.pending) =
            (self.crash_tracker.crashes(), self.crash_tracker.pending());
        let guards = self.guards.as_ref();
        counts.pending += guards.map_or(0, |it| it.looks_owed);
        counts.guards = guards.map_or(0, |it| it.count());
        counts.guarded = self.fuzzers.iter().map(|it| it.guards.tally()).sum();
        counts.unreproduced = self.crash_tracker.unreproduced();
        counts.bugs = status.found.len() as u64;
        let vetoed: u64 = lanes.iter().map(|lane| lane.vetoed).sum();
        let is_gated = counts.queue > 0 && lanes.iter().any(|lane| lane.stance.is_some());
        counts.acceptance = is_gated.then(|| 1.0 - vetoed as f64 / counts.queue as f64);

        let now = (Instant::now(), counts.executions);
        let (then, before) = *self.rate_from.get_or_insert(now);
        if then.elapsed() >= RATE_OVER && status.phase == Phase::Fuzzing {
            let rate = (counts.executions - before) as f64 / then.elapsed().as_secs_f64();
            (counts.executions_per_second, self.rate_from) = (rate.round(), Some(now));
        }
    }

    pub(super) fn save(&mut self) -> Result<(), Error> {
        self.status.updated = rootward_service::now();
        self.journal().put_status(&self.status)?;
        self.saved = Some(Instant::now());
        Ok(())
    }
}
