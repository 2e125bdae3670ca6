//! The processor's four breakpoint slots, through whichever interface the system allows.

use super::debug_registers::DebugRegisters;
use super::perf::PerfEvents;
use super::trap::{Alarm, Trap};
use rootward_timeline::Registers;
use rootward_tracee::{Gadget, RawRegisters, Tracee};
use std::io;
use std::time::Duration;

/// A running copy stops this often, so that its samples are collected and its cost is known.
/// It is processor time: on a busy machine, wall-clock signals would leave a copy no time to run.
pub(super) const PERIOD: Duration = Duration::from_micros(400);
pub(super) const RELAXED_PERIOD: Duration = Duration::from_millis(10);

/// A way to reach the slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    /// The kernel counts and samples hits while the program runs on.
    Perf,
    /// Every hit stops the program.
    DebugRegisters,
}

/// The slots of one process: some that sample every hit, and one that stops at a chosen hit.
pub(crate) struct Sensors {
    perf: Option<PerfEvents>,
    registers: DebugRegisters,
}

impl Sensors {
    pub(crate) fn new(backend: Backend, tracee: Tracee) -> Self {
        Self {
            perf: (backend == Backend::Perf).then(|| PerfEvents::new(tracee)),
            registers: DebugRegisters::new(tracee),
        }
    }

    /// Raises SIGIO or SIGPROF after each [`PERIOD`]. This may spoil the registers.
    pub(super) fn start_timer(
        &mut self,
        tracee: Tracee,
        gadget: Gadget,
        template: &RawRegisters,
    ) -> io::Result<()> {
        match &mut self.perf {
            Some(events) => events.start_timer(PERIOD),
            None => gadget.start_timer(tracee, template),
        }
    }

    /// Slows the timer down, or undoes that. While it is slow, any sampled hit stops the copy.
    pub(super) fn relax_timer(&mut self, is_relaxed: bool) -> io::Result<()> {
        let Some(events) = &mut self.perf else {
            return Ok(());
        };
        events.signal_hits(is_relaxed)?;
        events.start_timer(if is_relaxed { RELAXED_PERIOD } else { PERIOD })
    }

    /// Frees the slots of a copy that was using perf events, so that it can start afresh.
    pub(super) fn reset(&mut self) -> io::Result<()> {
        self.perf.iter_mut().try_for_each(PerfEvents::reset)?;
        self.registers.pause_at(None)
    }

    /// Starts sampling. It is called once.
    pub(crate) fn sample(&mut self, traps: &[Trap]) -> io::Result<()> {
        match &mut self.perf {
            Some(events) => {
                if events.has_timer() {
                    events.start_timer(PERIOD)?;
                }
                events.sample(traps)
            }
            None => self.registers.sample(traps),
        }
    }

    /// Raises SIGTRAP at this hit of a trap, counted from now. `None` frees the slot.
    pub(crate) fn stop_at(&mut self, goal: Option<(Trap, u64)>) -> io::Result<()> {
        match &mut self.perf {
            Some(events) => events.stop_at(goal),
            None => self.registers.stop_at(goal),
        }
    }

    /// Raises SIGTRAP whenever this instruction is next. It takes one of the sampling slots.
    pub(super) fn pause_at(&mut self, address: Option<u64>) -> io::Result<()> {
        self.registers.pause_at(address)
    }

    /// The hits of the stopping trap so far.
    pub(super) fn counted(&mut self) -> io::Result<u64> {
        match &mut self.perf {
            Some(events) => events.counted(),
            None => Ok(self.registers.counted()),
        }
    }

    /// Looks at a SIGTRAP with this `si_code`. Gives nothing if it is not the sensors' own.
    pub(super) fn on_trap(&mut self, code: i32) -> io::Result<Option<Alarm>> {
        let mut alarm = match code {
            libc::TRAP_HWBKPT => self.registers.on_trap()?,
            libc::TRAP_PERF => Alarm::default(),
            _ => return Ok(None),
        };
        // Two SIGTRAPs at once arrive as one.
        if let Some(events) = &mut self.perf {
            alarm.is_goal = code == libc::TRAP_PERF || events.has_reached_goal()?;
        }
        Ok(Some(alarm))
    }

    /// The samples since the last call, in order: the index of the trap, and the registers.
    pub(super) fn drain(&mut self) -> io::Result<Vec<(usize, Registers)>> {
        match &mut self.perf {
            Some(events) => events.drain(),
            None => Ok(self.registers.drain()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rootward_timeline::Probe;

    #[test]
    fn traps_cover_any_probe_exactly() {
        for (address, length) in (64..72).flat_map(|at| (1..=8).map(move |length| (at, length))) {
            let mut next = address;
            for trap in Trap::covering(Probe::Write { address, length }) {
                let Trap::Write { address, length } = trap else {
                    panic!("{trap:?}")
                };
                assert!(address == next && address % u64::from(length) == 0);
                next += u64::from(length);
            }
            assert_eq!(next, address + u64::from(length));
        }
        assert_eq!(
            Trap::covering(Probe::Write {
                address: u64::MAX,
                length: 8
            }),
            []
        );
    }
}
