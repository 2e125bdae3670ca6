//! What both kinds of breakpoint watch for, and report.

use rootward_timeline::Probe;
use rootward_tracee::USER_SPACE_END;

/// What one slot can watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Trap {
    Execute(u64),
    /// 1, 2, 4 or 8 bytes, aligned to their length.
    Write {
        address: u64,
        length: u8,
    },
    /// The same, but reads count too.
    Access {
        address: u64,
        length: u8,
    },
}

impl Trap {
    /// The traps that together watch exactly what a probe does.
    pub(crate) fn covering(probe: Probe) -> Vec<Self> {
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

    /// Whether it fires after an instruction, as a write does.
    pub(crate) fn is_write(self) -> bool {
        !matches!(self, Self::Execute(_))
    }
}

/// What a SIGTRAP of the sensors means. It may mean both, or neither.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Alarm {
    /// The chosen hit of the stopping trap.
    pub is_goal: bool,
    /// The instruction given to [`Sensors::pause_at`].
    pub is_pause: bool,
    /// The hits since the last such alarm have cost about one [`PERIOD`].
    pub is_period: bool,
}

/// One slot is kept for stopping at a position.
pub(super) const SAMPLED_SLOTS: usize = 3;
