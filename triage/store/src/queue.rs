//! The crashes that a server has promised to triage, and what it has announced.
//!
//! A pending crash is in the queue only if it has a ticket, so a server leaves alone the inputs
//! that a `triage` command is working on.

use crate::records::Ticket;
use crate::transaction::Transaction;
use crate::{Crash, Digest, Error, Standing, Store, TargetName, key};
use nix::fcntl::Flock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::time::UNIX_EPOCH;

/// A crash that was offered to the queue.
#[derive(Clone, Debug)]
pub struct Arrival {
    /// The crash as the store has it.
    pub crash: Crash,
    /// Whether the store did not have it before.
    pub is_new: bool,
}

/// A job that one process at a time does for a store. It is given up when dropped.
pub struct Duty(#[expect(dead_code, reason = "held for its lock")] Flock<File>);

impl Store {
    /// Takes on the duty of this name, unless another process has it.
    pub fn take_duty(&self, name: &str) -> Result<Option<Duty>, Error> {
        Ok(self.layout.try_lock(&format!("{name}.lock"))?.map(Duty))
    }

    /// Records crashes from [`Self::prepare_crash`] and queues those that have not been run, all
    /// with one flush.
    pub fn enqueue(&self, crashes: &[&Crash]) -> Result<Vec<Arrival>, Error> {
        self.sync_files(&Vec::from_iter(crashes.iter().map(|crash| crash.input)))?;
        let now = microseconds();
        self.transact(|transaction| {
            let mut arrivals = Vec::with_capacity(crashes.len());
            for (queued, crash) in (now..).zip(crashes) {
                let arrival = transaction.admit(crash)?;
                if arrival.crash.standing == Standing::Pending {
                    transaction.queue(&arrival.crash, queued)?;
                }
                arrivals.push(arrival);
            }
            Ok(arrivals)
        })
    }

    /// Queues crashes that have been run. Each keeps its result until it has a new one.
    pub fn requeue(&self, crashes: &[&Crash]) -> Result<(), Error> {
        let now = microseconds();
        self.transact(|transaction| {
            (now..).zip(crashes).try_for_each(|(queued, crash)| {
                transaction.require(&crash.target)?;
                transaction.queue(crash, queued)
            })
        })
    }

    /// The first tickets of a target's queue.
    pub fn tickets(&self, target: &TargetName, limit: usize) -> Result<Vec<Ticket>, Error> {
        self.scan(&key::queue(target), None, limit)
    }

    /// The length of a target's queue.
    pub fn queued_count(&self, target: &TargetName) -> Result<u64, Error> {
        Ok(self.get(&key::count(target, key::QUEUED))?.unwrap_or(0))
    }

    /// Replaces a crash's ticket, if it still has one.
    pub fn reissue(&self, ticket: &Ticket) -> Result<(), Error> {
        self.transact(|transaction| {
            if transaction.take_ticket(ticket)? {
                transaction.put_ticket(ticket);
            }
            Ok(())
        })
    }

    /// Notes how a queued crash looks, and moves it behind those that look newer.
    pub fn rank_by_look(&self, ticket: &Ticket, look: Digest) -> Result<(), Error> {
        self.transact(|transaction| transaction.rank_by_look(ticket, look))
    }

    /// Takes a crash out of the queue. `look` is how it looks, if that has not been noted yet.
    pub fn dequeue(&self, ticket: &Ticket, look: Option<Digest>) -> Result<(), Error> {
        self.transact(|transaction| transaction.dequeue(ticket, look).map(drop))
    }

    /// What the webhook was last told of a target's bugs.
    pub fn announced<T: DeserializeOwned>(&self, target: &TargetName) -> Result<Option<T>, Error> {
        self.get(&key::announced(target))
    }

    /// Records what the webhook has been told of a target's bugs.
    pub fn put_announced(&self, target: &TargetName, told: &impl Serialize) -> Result<(), Error> {
        self.transact(|transaction| {
            transaction.require(target)?;
            transaction.put(key::announced(target), told);
            Ok(())
        })
    }
}

fn microseconds() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros()) as u64
}

impl Transaction<'_> {
    /// Gives a crash a ticket, unless it has one.
    fn queue(&mut self, crash: &Crash, queued: u64) -> Result<(), Error> {
        let place = key::place_in_queue(&crash.target, crash.id);
        if self.get::<String>(&place)?.is_none() {
            self.put_ticket(&Ticket::new(crash, queued));
            self.add(key::count(&crash.target, key::QUEUED), 1)?;
        }
        Ok(())
    }

    pub(crate) fn rank_by_look(&mut self, ticket: &Ticket, look: Digest) -> Result<(), Error> {
        if self.take_ticket(ticket)? {
            let lookalikes = Some(self.add(key::look(&ticket.target, look), 1)?);
            self.put_ticket(&Ticket {
                lookalikes,
                ..ticket.clone()
            });
        }
        Ok(())
    }

    /// Says whether the crash was queued.
    pub(crate) fn dequeue(&mut self, ticket: &Ticket, look: Option<Digest>) -> Result<bool, Error> {
        let was_queued = self.take_ticket(ticket)?;
        if was_queued {
            self.add(key::count(&ticket.target, key::QUEUED), -1)?;
            if let Some(look) = look {
                self.add(key::look(&ticket.target, look), 1)?;
            }
        }
        Ok(was_queued)
    }

    fn put_ticket(&mut self, ticket: &Ticket) {
        let key = key::ticket(ticket);
        self.put(key::place_in_queue(&ticket.target, ticket.crash), &key);
        self.put(key, ticket);
    }

    /// Removes whichever ticket the crash has now, and says whether it had one.
    fn take_ticket(&mut self, ticket: &Ticket) -> Result<bool, Error> {
        let place = key::place_in_queue(&ticket.target, ticket.crash);
        let Some(key) = self.get::<String>(&place)? else {
            return Ok(false);
        };
        self.remove(key);
        self.remove(place);
        Ok(true)
    }
}
