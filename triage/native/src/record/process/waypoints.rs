//! Copies of a long run, made on its way, so that a search near its end need not start from the beginning.

use super::Process;
use crate::MEMORY_ALLOWANCE;
use crate::log::{Context, Event, Log, Trigger};
use crate::record::Surroundings;
use crate::rerun::is_at_repeated_instruction;
use rootward_tracee::{Fork, RawRegisters, procfs, program_registers};
use std::io;
use std::time::Duration;

/// The time spent computing between two waypoints of a long run.
pub(super) const SPACING: Duration = Duration::from_millis(100);
/// A large process is slow to fork, so its waypoints lie this many forks' time apart.
const FORKS_APART: u32 = 50;
/// Early in a run they lie closer, so that a program's start-up is not run again and again.
const LEAST_SPACING: Duration = Duration::from_millis(3);
const LEAST_FORKS_APART: u32 = 4;
/// A copy runs past a cut to the next real event. Cuts are kept so sparse that this costs little.
const CUTS_APART: u32 = 8;

pub(crate) struct Waypoint {
    pub fork: Fork,
    /// The interval that it lies in, and after [`Waypoints::settle`] the one that it starts.
    pub interval: usize,
    registers: RawRegisters,
    /// How long that interval had computed. None at its start.
    into_interval: Option<Duration>,
    /// How long the run had computed.
    time: Duration,
}

/// They thin out with age, so their number grows with the logarithm of the run's length.
#[derive(Default)]
pub(in crate::record) struct Waypoints {
    kept: Vec<Waypoint>,
    next_due: Duration,
    /// Set once a fork would not be a true copy.
    pub are_refused: bool,
}

impl Process {
    /// Leaves a waypoint where the current thread stands, if one is due.
    pub(super) fn leave_waypoint(
        &mut self,
        into_interval: Option<Duration>,
        around: &Surroundings<'_>,
    ) -> io::Result<()> {
        let (tracee, time) = (
            self.tracee(),
            self.computed + into_interval.unwrap_or_default(),
        );
        let is_due = time >= self.waypoints.next_due.max(LEAST_SPACING);
        if !is_due || !self.wants_waypoints(around) || self.thread().is_restarting {
            return Ok(());
        }
        let registers = tracee.registers()?;
        // A breakpoint on an instruction that was interrupted would be counted twice.
        if into_interval.is_some() && is_at_repeated_instruction(tracee, registers.rip)? {
            return Ok(());
        }
        let started = self.leader.processor_time();
        self.waypoints.are_refused =
            (procfs::shared_mappings(tracee)?.iter()).any(|it| it.writable);
        if let Some(fork) = (!self.waypoints.are_refused)
            .then(|| self.copy(around))
            .flatten()
        {
            let waypoint = Waypoint {
                fork,
                interval: self.intervals(),
                registers,
                into_interval,
                time,
            };
            let most = MEMORY_ALLOWANCE / rootward_runner::resident_bytes(self.leader.0).max(1);
            self.waypoints.add(waypoint, most.max(2) as usize);
        }
        let forking = self.leader.processor_time().saturating_sub(started);
        let spacing = (time / 2).min(SPACING.max(forking * FORKS_APART));
        self.waypoints.next_due =
            time + spacing.max(forking * LEAST_FORKS_APART).max(LEAST_SPACING);
        Ok(())
    }

    pub(super) fn wants_waypoints(&self, around: &Surroundings<'_>) -> bool {
        around.leaves_waypoints
            && self.has_origin()
            && self.ending.is_none()
            && !self.waypoints.are_refused
    }
}

impl Waypoints {
    fn add(&mut self, waypoint: Waypoint, most: usize) {
        let now = waypoint.time;
        self.kept.push(waypoint);
        let is_crowded = |three: &[Waypoint]| three[2].time - three[0].time <= now - three[2].time;
        if let Some(at) = self.kept.windows(3).position(is_crowded) {
            self.kept.remove(at + 1);
        }
        self.kept.drain(..self.kept.len().saturating_sub(most));
    }

    pub(super) fn forget(&mut self) {
        (self.kept, self.next_due) = (Vec::new(), Duration::ZERO);
    }

    /// Chooses those worth having, and cuts the finished log so that each starts an interval.
    pub(in crate::record) fn settle(self, log: &mut Log) -> Vec<Waypoint> {
        let length: Duration = log.events.iter().map(|event| event.computed).sum();
        let (mut chosen, mut least_age) = (Vec::<Waypoint>::new(), Duration::ZERO);
        for mut waypoint in self.kept.into_iter().rev() {
            let Some(event) = log.events.get_mut(waypoint.interval) else {
                continue;
            };
            if let Some(before) = waypoint.into_interval {
                let age = length.saturating_sub(waypoint.time);
                let is_met_again = !matches!(
                    event.trigger,
                    Trigger::Immediate | Trigger::Spin(_) | Trigger::Unrepeatable(_)
                );
                let after = event.computed.saturating_sub(before);
                if !is_met_again || age < least_age || before < age.min(after * 2) {
                    continue;
                }
                (event.computed, least_age) = (after, age * CUTS_APART);
                let cut = cut_at(&waypoint, before, log);
                log.events.insert(waypoint.interval, cut);
                chosen.iter_mut().for_each(|later| later.interval += 1);
                waypoint.interval += 1;
            }
            chosen.push(waypoint);
        }
        chosen
    }
}

fn cut_at(waypoint: &Waypoint, computed: Duration, log: &Log) -> Event {
    Event {
        trigger: Trigger::Cut,
        registers: program_registers(&waypoint.registers),
        computed,
        changes: Vec::new(),
        writes: Vec::new(),
        next: Context {
            thread: log.context(waypoint.interval).thread,
            registers: waypoint.registers,
            vectors: None,
        },
    }
}
