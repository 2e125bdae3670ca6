//! The one live copy of the program, run forward from hit to hit.

use super::access::{self, Access, CODE_BEFORE, Site};
use super::landmarks::Landmarks;
use super::load_filter::LoadFilter;
use super::position::{Kind, Position, Spot};
use super::traps::Traps;
use crate::journal::Journal;
use crate::protocol::{Client, Clock, Stop};
use rootward_timeline::{End, Error, PAGE, Probe, Registers};
use rootward_x86::LONGEST_INSTRUCTION;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

pub(crate) struct Cursor {
    pub client: Client,
    pub journal: Rc<Journal>,
    landmarks: Landmarks,
    traps: Traps,
    sites: HashMap<u64, Site>,
    /// The last stop, if the program still stands there.
    here: Option<Spot>,
    /// The breakpoint that has been reported, and must be passed before going on.
    obstacle: Option<u64>,
    /// What has been seen since the clock last moved, and how often.
    seen: HashMap<Spot, u32>,
    /// It lasts until the run looks for something else.
    pub(super) load_filter: Option<LoadFilter>,
}

/// A stop that may be the hit of a probe.
pub(super) struct Sighting {
    pub spot: Spot,
    pub stored: Range<u64>,
    /// The kernel made the store, and no journal says more about it.
    pub is_by_kernel: bool,
}

impl Sighting {
    pub(super) fn is_hit_of(&self, probe: Probe) -> bool {
        match probe {
            Probe::Execute(pc) => {
                self.spot.kind == Kind::BeforeInstruction && self.spot.registers.pc == pc
            }
            Probe::Write { address, length } => access::overlap(
                &self.stored,
                &(address..address.saturating_add(length.into())),
            ),
        }
    }
}

impl Cursor {
    /// Starts the timeline at the program's entry point, and runs to its end.
    pub(crate) fn new(mut client: Client, journal: Rc<Journal>) -> Result<(Self, Position), Error> {
        if !client.is_rr() {
            client.rewind()?;
        } else if let Some(entry) = client.entry_point()?.filter(|_| journal.is_loaded) {
            client.insert_breakpoint(entry)?;
            if !matches!(client.resume()?, Stop::Trap { .. }) {
                return Err(Error::Unsupported(
                    "the run ended before its entry point".into(),
                ));
            }
            client.remove_breakpoint(entry)?;
        }
        let mut cursor = Self {
            landmarks: Landmarks::starting_here(&mut client)?,
            client,
            journal,
            traps: Traps::default(),
            sites: HashMap::new(),
            here: None,
            obstacle: None,
            seen: HashMap::new(),
            load_filter: None,
        };
        cursor.arm(&[], cursor.landmarks.origin.0)?;
        loop {
            let spot = cursor.next()?.spot;
            if spot.kind == Kind::End {
                return Ok((
                    cursor,
                    Position {
                        spot,
                        trigger: None,
                    },
                ));
            }
        }
    }

    /// The clock where the timeline starts.
    pub(crate) fn origin(&self) -> Clock {
        self.landmarks.origin.0
    }

    pub(super) fn is_at(&self, spot: &Spot) -> bool {
        self.here.as_ref() == Some(spot)
    }

    /// Starts a run that looks for these probes, from before `clock` and `skipped` landmarks more.
    ///
    /// Unless that is the origin, it gives the clock there. Sightings at that very reading must be
    /// left out, since the run has not seen what they repeat.
    pub(super) fn start(
        &mut self,
        clock: Clock,
        skipped: usize,
        probes: &[Probe],
    ) -> Result<Option<Clock>, Error> {
        let landmark = self.landmarks.before(clock, skipped);
        let start = landmark.map_or(self.landmarks.origin.0, |(at, _)| at);
        self.here = None;
        match landmark
            .map(|(_, checkpoint)| checkpoint)
            .or(self.landmarks.origin.1)
        {
            Some(checkpoint) => {
                self.traps = Traps::default();
                self.client.restart(checkpoint)?;
            }
            None => {
                self.traps.set(&mut self.client, &[], &self.journal, 0)?;
                self.client.rewind()?;
            }
        }
        self.obstacle = None;
        self.seen.clear();
        self.landmarks.begin_run();
        self.arm(probes, start)?;
        Ok(landmark.map(|(at, _)| at))
    }

    /// Like [`Self::start`], but goes on from where the program stands if that is nearer.
    pub(super) fn approach(
        &mut self,
        clock: Clock,
        probes: &[Probe],
    ) -> Result<Option<Clock>, Error> {
        let landmark = self.landmarks.before(clock, 0).map(|(at, _)| at);
        let is_nearer = |it: &Spot| landmark <= Some(it.clock) && it.clock < clock;
        match self.here.filter(|it| it.kind != Kind::End && is_nearer(it)) {
            Some(here) => self.arm(probes, here.clock).map(|()| Some(here.clock)),
            None => self.start(clock, 0, probes),
        }
    }

    /// Abandons the current run for a landmark at a later count of its thread's branches.
    pub(super) fn leap(&mut self, ticks: u64) -> Result<(), Error> {
        self.here = None;
        self.traps = Traps::default();
        self.client.seek(ticks)?;
        let (now, sp) = (self.client.clock()?, self.client.registers()?.sp());
        self.landmarks.add(&mut self.client, now, sp)
    }

    /// Changes what the current run looks for.
    pub(super) fn arm(&mut self, probes: &[Probe], now: Clock) -> Result<(), Error> {
        self.load_filter = None;
        let ending = &self.journal.ending;
        let exit =
            matches!(ending.end, End::Exit(_)).then_some(Probe::Execute(ending.registers.pc));
        let probes: Vec<_> = probes.iter().copied().chain(exit).collect();
        self.traps
            .set(&mut self.client, &probes, &self.journal, now.event)
    }

    /// Runs to the next stop that means anything. The run is over after the end.
    pub(super) fn next(&mut self) -> Result<Sighting, Error> {
        let mut thread = self.here.take().map_or(0, |here| here.thread);
        loop {
            let obstacle = self.obstacle.take().filter(|&pc| self.traps.breaks_at(pc));
            let stop = match obstacle {
                Some(pc) => self.pass(pc, thread)?,
                None => self.client.resume()?,
            };
            let is_step = obstacle.is_some() && matches!(stop, Stop::Trap { .. });
            if is_step && !self.ends_in_trap() {
                continue;
            }
            thread = match stop {
                Stop::Trap { thread }
                | Stop::Signal { thread }
                | Stop::Watchpoint { thread, .. } => thread,
                Stop::Idle | Stop::Exited => {
                    return Err(Error::Diverged(
                        "rr's replay did not end as its trace does".into(),
                    ));
                }
            };
            let registers = self.client.registers()?;
            let mut sighting = Sighting {
                spot: Spot {
                    clock: self.client.clock()?,
                    thread,
                    registers,
                    kind: Kind::BeforeInstruction,
                    repeat: 0,
                },
                stored: 0..0,
                is_by_kernel: false,
            };
            match stop {
                Stop::Watchpoint { address, .. } => {
                    // A repeating instruction was stopped part of the way.
                    self.obstacle = obstacle.filter(|&pc| pc == registers.pc);
                    if !self.explain(&mut sighting, address)? {
                        continue;
                    }
                }
                _ if self.is_end(stop, &sighting.spot) => sighting.spot.kind = Kind::End,
                Stop::Trap { .. } if !is_step => self.obstacle = Some(registers.pc),
                _ => continue,
            }
            self.settle(&mut sighting.spot)?;
            return Ok(sighting);
        }
    }

    /// Fills in what a watchpoint saw. Says whether the stop is one to report.
    fn explain(&mut self, sighting: &mut Sighting, address: u64) -> Result<bool, Error> {
        let (registers, watched) = (sighting.spot.registers, self.traps.watched_at(address));
        let access = self.site(registers.pc)?.access(&registers, &watched);
        sighting.spot.kind = Kind::AfterStore;
        if let Some(load_filter) = &mut self.load_filter {
            load_filter.note(access == Access::Load, &mut self.traps, &mut self.client)?;
        }
        match access {
            Access::Store(range) => sighting.stored = range,
            // It hits no probe, but tells the time.
            Access::Load => {}
            // The journal has this write, and the clock may already be another thread's.
            Access::SystemCall if self.client.is_rr() => return Ok(false),
            Access::SystemCall => (sighting.stored, sighting.is_by_kernel) = (watched, true),
        }
        Ok(true)
    }

    /// Takes note of a stop, and numbers it among its like.
    fn settle(&mut self, spot: &mut Spot) -> Result<(), Error> {
        if self
            .seen
            .keys()
            .next()
            .is_some_and(|it| it.clock != spot.clock)
        {
            self.seen.clear();
        }
        let count = self.seen.entry(*spot).or_default();
        spot.repeat = std::mem::replace(count, count.saturating_add(1));
        if spot.kind != Kind::End {
            self.traps.catch_up(&mut self.client, spot.clock.event)?;
            self.landmarks
                .note_stop(&mut self.client, spot.clock, spot.registers.sp())?;
        }
        self.here = Some(*spot);
        Ok(())
    }

    /// Runs the instruction under a breakpoint.
    fn pass(&mut self, pc: u64, thread: u32) -> Result<Stop, Error> {
        self.traps.lift(&mut self.client, pc)?;
        let stop = match self.site(pc)?.end_of_repetition() {
            None => self.client.step(thread)?,
            Some(end) => {
                let is_temporary = self.traps.place(&mut self.client, end)?;
                let stop = self.client.resume()?;
                if is_temporary {
                    self.traps.lift(&mut self.client, end)?;
                }
                stop
            }
        };
        self.traps.place(&mut self.client, pc)?;
        Ok(stop)
    }

    fn ends_in_trap(&self) -> bool {
        matches!(
            self.journal.ending.end,
            End::Signal {
                number: libc::SIGTRAP,
                ..
            }
        )
    }

    fn is_end(&self, stop: Stop, now: &Spot) -> bool {
        let ending = &self.journal.ending;
        let state = |registers: &Registers| (registers.pc, registers.general);
        now.clock.event >= ending.event
            && match (ending.end, stop) {
                (End::Exit(_), _) => now.registers.pc == ending.registers.pc,
                (_, Stop::Trap { .. }) => {
                    self.ends_in_trap() && state(&now.registers) == state(&ending.registers)
                }
                _ => now.registers.pc == ending.registers.pc,
            }
    }

    fn site(&mut self, pc: u64) -> Result<&Site, Error> {
        if !self.sites.contains_key(&pc) {
            let mut before = self
                .client
                .memory(pc.wrapping_sub(CODE_BEFORE), CODE_BEFORE as usize)?;
            if before.len() < CODE_BEFORE as usize {
                let in_page = (pc % PAGE).min(CODE_BEFORE);
                before = self.client.memory(pc - in_page, in_page as usize)?;
            }
            let after = self.client.memory(pc, LONGEST_INSTRUCTION)?;
            self.sites.insert(pc, Site::decode(pc, &before, &after));
        }
        Ok(&self.sites[&pc])
    }
}
