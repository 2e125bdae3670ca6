//! The processor's four breakpoint slots, through whichever interface the system allows.

use super::debug_registers::DebugRegisters;
use super::perf::PerfEvents;
use crate::process::Tracee;
use crate::{Probe, Registers};
use std::io;

/// One slot is kept for stopping at a position.
pub(super) const SAMPLED_SLOTS: usize = 3;
/// The kernel refuses breakpoints from here on.
const USER_SPACE_END: u64 = (1 << 47) - 4096;

/// What one slot can watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Trap {
    Execute(u64),
    /// 1, 2, 4 or 8 bytes, aligned to their length.
    Write {
        address: u64,
        length: u8,
    },
}

impl Trap {
    /// The traps that together watch exactly what a probe does.
    pub(super) fn covering(probe: Probe) -> Vec<Self> {
        let (mut address, length) = match probe {
            Probe::Execute(address) if address < USER_SPACE_END => {
                return vec![Self::Execute(address)];
            }
            Probe::Execute(_) => return Vec::new(),
            Probe::Write { address, length } => (address, length),
        };
        let end = address.saturating_add(length.into()).min(USER_SPACE_END);
        let mut traps = Vec::new();
        while address < end {
            let length = 1 << address.trailing_zeros().min((end - address).ilog2()).min(3);
            traps.push(Self::Write { address, length });
            address += u64::from(length);
        }
        traps
    }

    pub(super) fn is_write(self) -> bool {
        matches!(self, Self::Write { .. })
    }
}

/// A way to reach the slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    /// The kernel counts and samples hits while the program runs on.
    Perf,
    /// Every hit stops the program.
    DebugRegisters,
}

/// The slots of one process: some that sample every hit, and one that stops at a chosen hit.
pub(crate) enum Sensors {
    Perf(PerfEvents),
    DebugRegisters(DebugRegisters),
}

impl Sensors {
    pub(crate) fn new(backend: Backend, tracee: Tracee) -> Self {
        match backend {
            Backend::Perf => Self::Perf(PerfEvents::new(tracee)),
            Backend::DebugRegisters => Self::DebugRegisters(DebugRegisters::new(tracee)),
        }
    }

    /// Starts sampling. It is called once.
    pub(crate) fn sample(&mut self, traps: &[Trap]) -> io::Result<()> {
        match self {
            Self::Perf(events) => events.sample(traps),
            Self::DebugRegisters(registers) => registers.sample(traps),
        }
    }

    /// Raises SIGTRAP at this hit of a trap, counted from now. `None` frees the slot.
    pub(crate) fn stop_at(&mut self, goal: Option<(Trap, u64)>) -> io::Result<()> {
        match self {
            Self::Perf(events) => events.stop_at(goal),
            Self::DebugRegisters(registers) => registers.stop_at(goal),
        }
    }

    /// The hits of the stopping trap so far.
    pub(super) fn counted(&mut self) -> io::Result<u64> {
        match self {
            Self::Perf(events) => events.counted(),
            Self::DebugRegisters(registers) => Ok(registers.counted()),
        }
    }

    /// Looks at a SIGTRAP. If it is the sensors' own, says whether it is the chosen hit.
    pub(super) fn on_trap(&mut self, code: i32) -> io::Result<Option<bool>> {
        match self {
            Self::Perf(_) => Ok((code == libc::TRAP_PERF).then_some(true)),
            Self::DebugRegisters(registers) if code == libc::TRAP_HWBKPT => {
                registers.on_trap().map(Some)
            }
            Self::DebugRegisters(_) => Ok(None),
        }
    }

    /// The samples since the last call, in order: the index of the trap, and the registers.
    pub(super) fn drain(&mut self) -> io::Result<Vec<(usize, Registers)>> {
        match self {
            Self::Perf(events) => events.drain(),
            Self::DebugRegisters(registers) => Ok(registers.drain()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
