//! Hands out tickets: each to one foreman, and from each target in turn.

use crate::sources::lock;
use crate::{CrashId, Error, TargetName};
use rootward_store::{Duty, Store, Ticket};
use std::collections::HashMap;
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

/// Another server on the same store wakes nobody here when it queues something.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const HOLD_UP: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Schedule {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    duty: Option<Duty>,
    claimed: HashMap<CrashId, TargetName>,
    last_served: Option<TargetName>,
    /// Targets that cannot be worked on: why, and when to try again.
    held_up: HashMap<TargetName, (String, Instant)>,
}

/// A ticket that no other foreman gets until this is dropped.
pub struct Claim<'a> {
    schedule: &'a Schedule,
    pub ticket: Ticket,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        lock(&self.schedule.state)
            .claimed
            .remove(&self.ticket.crash);
    }
}

impl Schedule {
    /// The next ticket, or `None` after waiting a while for one.
    pub fn claim(&self, store: &Store) -> Result<Option<Claim<'_>>, Error> {
        let mut state = lock(&self.state);
        match state.next(store) {
            Ok(Some(ticket)) => {
                state.claimed.insert(ticket.crash, ticket.target.clone());
                state.last_served = Some(ticket.target.clone());
                let schedule = self;
                Ok(Some(Claim { schedule, ticket }))
            }
            nothing => {
                drop(self.changed.wait_timeout(state, LONGEST_WAIT));
                nothing.map(|_| None)
            }
        }
    }

    pub fn wake(&self) {
        let _state = lock(&self.state);
        self.changed.notify_all();
    }

    /// Notes whether work on a target could be done. If not, its queue rests for a while.
    pub fn report(&self, target: &TargetName, problem: Option<String>) {
        let held_up = &mut lock(&self.state).held_up;
        let before = held_up.remove(target).map(|(problem, _)| problem);
        if let Some(problem) = problem {
            if before.as_ref() != Some(&problem) {
                tracing::warn!("the queue of {target} is held up: {problem}");
            }
            held_up.insert(target.clone(), (problem, Instant::now() + HOLD_UP));
        }
    }

    /// How many of a target's inputs are being examined, and what holds up its queue.
    pub fn status(&self, target: &TargetName) -> (u64, Option<String>) {
        let state = lock(&self.state);
        let running = state.claimed.values().filter(|name| *name == target);
        let problem = state.held_up.get(target).map(|(text, _)| text.clone());
        (running.count() as u64, problem)
    }
}

impl State {
    fn next(&mut self, store: &Store) -> Result<Option<Ticket>, Error> {
        if self.duty.is_none() {
            self.duty = store.take_duty("queue")?;
        }
        if self.duty.is_none() {
            return Ok(None);
        }
        let mut names: Vec<_> = store.targets()?.into_iter().map(|it| it.name).collect();
        let served = names.partition_point(|name| Some(name) <= self.last_served.as_ref());
        names.rotate_left(served);
        for name in names {
            let resting = self.held_up.get(&name);
            if resting.is_some_and(|(_, until)| Instant::now() < *until) {
                continue;
            }
            let tickets = store.tickets(&name, self.claimed.len() + 1)?;
            if tickets.is_empty() {
                self.held_up.remove(&name);
            }
            let is_free = |ticket: &Ticket| !self.claimed.contains_key(&ticket.crash);
            if let Some(ticket) = tickets.into_iter().find(is_free) {
                return Ok(Some(ticket));
            }
        }
        Ok(None)
    }
}
