//! Hands out tickets: each to one taker, and from each target in turn.

use crate::{CrashId, Error, TargetName};
use parking_lot::{Condvar, Mutex};
use rootward_store::{Duty, Store, Ticket};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Another server on the same store wakes nobody here when it queues something.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const HOLD_UP: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Schedule {
    state: Mutex<State>,
    /// Apart from the state, so that ending a claim never waits for the store.
    claimed: Arc<Mutex<Claimed>>,
    changed: Condvar,
}

type Claimed = HashMap<CrashId, TargetName>;

#[derive(Default)]
struct State {
    duty: Option<Duty>,
    last_served: Option<TargetName>,
    /// Targets that cannot be worked on.
    held_up: Obstacles,
    /// Targets that cannot be worked on by other machines.
    kept_back: Obstacles,
}

/// Why each of some targets rests, and when to try it again.
#[derive(Default)]
struct Obstacles(HashMap<TargetName, (String, Instant)>);

impl Obstacles {
    /// Says whether the reason is a new one.
    fn raise(&mut self, target: &TargetName, reason: &str) -> bool {
        let obstacle = (reason.to_owned(), Instant::now() + HOLD_UP);
        let before = self.0.insert(target.clone(), obstacle);
        before.is_none_or(|(known, _)| known != reason)
    }

    fn lift(&mut self, target: &TargetName) {
        self.0.remove(target);
    }

    fn bars(&self, target: &TargetName) -> bool {
        (self.0.get(target)).is_some_and(|(_, until)| Instant::now() < *until)
    }

    fn reason(&self, target: &TargetName) -> Option<String> {
        self.0.get(target).map(|(reason, _)| reason.clone())
    }
}

/// A ticket that nobody else gets until this is dropped.
pub struct Claim {
    claimed: Arc<Mutex<Claimed>>,
    pub ticket: Ticket,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.claimed.lock().remove(&self.ticket.crash);
    }
}

pub struct Status {
    pub running: u64,
    pub held_up: Option<String>,
    pub kept_back: Option<String>,
}

impl Schedule {
    /// The next ticket, or `None` after waiting a while for one.
    pub fn claim(&self, store: &Store) -> Result<Option<Claim>, Error> {
        Ok(self.claim_some(store, 1, false)?.pop())
    }

    /// The next tickets that may go to other machines, or none after waiting a while.
    pub fn claim_for_workers(&self, store: &Store, most: usize) -> Result<Vec<Claim>, Error> {
        self.claim_some(store, most, true)
    }

    fn claim_some(&self, store: &Store, most: usize, to_travel: bool) -> Result<Vec<Claim>, Error> {
        let mut state = self.state.lock();
        // Copied first: a claim that ends during the search may have had its ticket changed.
        let claimed = self.claimed.lock().clone();
        let tickets = state.next(store, &claimed, most, to_travel);
        let Some(last) = tickets.iter().flatten().last() else {
            self.changed.wait_for(&mut state, LONGEST_WAIT);
            return tickets.map(|_| Vec::new());
        };
        state.last_served = Some(last.target.clone());
        let claim = |ticket: Ticket| {
            self.claimed
                .lock()
                .insert(ticket.crash, ticket.target.clone());
            let claimed = Arc::clone(&self.claimed);
            Claim { claimed, ticket }
        };
        Ok(tickets?.into_iter().map(claim).collect())
    }

    pub fn wake(&self) {
        let _state = self.state.lock();
        self.changed.notify_all();
    }

    /// Notes whether work on a target could be done. If not, its queue rests for a while.
    pub fn report(&self, target: &TargetName, problem: Option<String>) {
        let held_up = &mut self.state.lock().held_up;
        match problem {
            None => held_up.lift(target),
            Some(problem) if held_up.raise(target, &problem) => {
                tracing::warn!("the queue of {target} is held up: {problem}");
            }
            Some(_) => {}
        }
    }

    /// Gives other machines none of a target's tickets for a while.
    pub fn keep_back(&self, target: &TargetName, reason: String) {
        if self.state.lock().kept_back.raise(target, &reason) {
            tracing::warn!("only the server's own --jobs examine {target}: {reason}");
        }
    }

    /// Notes that another machine has examined one of a target's inputs.
    pub fn let_go(&self, target: &TargetName) {
        self.state.lock().kept_back.lift(target);
    }

    pub fn status(&self, target: &TargetName) -> Status {
        let state = self.state.lock();
        let claimed = self.claimed.lock();
        Status {
            running: claimed.values().filter(|name| *name == target).count() as u64,
            held_up: state.held_up.reason(target),
            kept_back: state.kept_back.reason(target),
        }
    }
}

impl State {
    fn next(
        &mut self,
        store: &Store,
        claimed: &Claimed,
        most: usize,
        to_travel: bool,
    ) -> Result<Vec<Ticket>, Error> {
        if self.duty.is_none() {
            self.duty = store.take_duty("queue")?;
        }
        if self.duty.is_none() {
            return Ok(Vec::new());
        }
        let mut names: Vec<_> = store.targets()?.into_iter().map(|it| it.name).collect();
        let served = names.partition_point(|name| Some(name) <= self.last_served.as_ref());
        names.rotate_left(served);
        // Each free ticket, after the number of its target's that come before it.
        let (mut free, mut targets) = (Vec::new(), 0);
        for name in names {
            if self.held_up.bars(&name) || to_travel && self.kept_back.bars(&name) {
                continue;
            }
            let taken = claimed.values().filter(|other| **other == name).count();
            let mut tickets = store.tickets(&name, taken + most)?;
            if tickets.is_empty() {
                self.held_up.lift(&name);
                self.kept_back.lift(&name);
            }
            tickets.retain(|ticket| !claimed.contains_key(&ticket.crash));
            targets += usize::from(!tickets.is_empty());
            free.extend(tickets.into_iter().enumerate());
            if targets == most {
                break;
            }
        }
        free.sort_by_key(|(turn, _)| *turn);
        Ok(Vec::from_iter(free.into_iter().take(most).map(|it| it.1)))
    }
}
