//! The checkpoints from which runs start. They gather where runs have been costly.

use crate::protocol::{Checkpoint, Client, Clock};
use rootward_timeline::Error;

/// Each is a process, which shares most of its memory with the others.
const MOST_LANDMARKS: usize = 32;
/// A checkpoint costs about as much as this many stops or replayed events.
const WORTH_A_LANDMARK: u64 = 40;

/// rr borrows some of the program's stack to fork it, and dies if there is none.
const STACK_TO_FORK: u64 = 4096;

/// rr single-steps to order two checkpoints that share a clock reading, so these never do.
pub(super) struct Landmarks {
    /// Where the timeline starts. A server without checkpoints is rewound instead.
    pub origin: (Clock, Option<Checkpoint>),
    /// In order of time.
    later: Vec<(Clock, Checkpoint)>,
    /// The landmark that the current run passed last, and the run's stops since.
    stretch: (Clock, u64),
}

impl Landmarks {
    pub(super) fn starting_here(client: &mut Client) -> Result<Self, Error> {
        let clock = client.clock()?;
        Ok(Self {
            origin: (clock, client.checkpoint()?),
            later: Vec::new(),
            stretch: (clock, 0),
        })
    }

    /// The landmark that lies `skipped` more back than the last one before a time.
    pub(super) fn before(&self, clock: Clock, skipped: usize) -> Option<(Clock, Checkpoint)> {
        let count = self.later.partition_point(|&(at, _)| at < clock);
        Some(self.later[count.checked_sub(skipped + 1)?])
    }

    pub(super) fn begin_run(&mut self) {
        self.stretch.1 = 0;
    }

    /// Counts a stop of the current run, and makes it a landmark if the way here was long.
    pub(super) fn note_stop(
        &mut self,
        client: &mut Client,
        now: Clock,
        sp: u64,
    ) -> Result<(), Error> {
        let last = self.last_until(now).1;
        let stops = if self.stretch.0 == last {
            self.stretch.1 + 1
        } else {
            1
        };
        self.stretch = (last, stops);
        match stops + now.event.saturating_sub(last.event) {
            WORTH_A_LANDMARK.. => self.add(client, now, sp),
            _ => Ok(()),
        }
    }

    /// How many landmarks follow the origin up to a time, and the clock of the last of all.
    fn last_until(&self, now: Clock) -> (usize, Clock) {
        let count = self.later.partition_point(|&(at, _)| at <= now);
        (
            count,
            self.later[..count]
                .last()
                .map_or(self.origin.0, |&(at, _)| at),
        )
    }

    /// Makes a landmark of where the program stands, if it can be one.
    pub(super) fn add(&mut self, client: &mut Client, now: Clock, sp: u64) -> Result<(), Error> {
        let (count, last) = self.last_until(now);
        if now <= last || client.memory(sp.wrapping_sub(STACK_TO_FORK), 1)?.is_empty() {
            return Ok(());
        }
        if let Some(checkpoint) = client.checkpoint()? {
            self.later.insert(count, (now, checkpoint));
        }
        if self.later.len() > MOST_LANDMARKS {
            // Dropping every other one leaves the oldest the farthest apart.
            for index in (0..self.later.len())
                .rev()
                .filter(|index| index % 2 != count % 2)
            {
                client.forget(self.later.remove(index).1)?;
            }
        }
        Ok(())
    }
}
