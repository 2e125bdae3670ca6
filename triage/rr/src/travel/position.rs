//! Names for instants that do not depend on where a run started, or on what else it looked for.

use crate::journal::CallWrite;
use crate::protocol::Clock;
use rootward_timeline::{Probe, Registers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spot {
    pub clock: Clock,
    pub thread: u32,
    pub registers: Registers,
    pub kind: Kind,
    /// How often all the above were the same before. rr counts only some branches, so a loop can
    /// come round with the clock and the registers unchanged.
    pub repeat: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    BeforeInstruction,
    AfterStore,
    /// The return of a system call, taken from the journal. No run stops exactly there.
    AfterCall,
    End,
}

impl Spot {
    pub(crate) fn is_before_instruction(&self) -> bool {
        self.kind == Kind::BeforeInstruction
    }
}

/// An instant, and the way to it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub spot: Spot,
    /// What stops a run there. The end needs nothing.
    pub trigger: Option<Probe>,
}

impl Position {
    pub(crate) fn after(call: &CallWrite) -> Self {
        let spot = Spot {
            clock: Clock {
                event: call.event,
                ticks: u64::MAX,
            },
            thread: call.thread,
            registers: call.registers,
            kind: Kind::AfterCall,
            repeat: 0,
        };
        Self {
            spot,
            trigger: Some(Probe::Execute(call.registers.pc)),
        }
    }

    pub(crate) fn clock(&self) -> Clock {
        self.spot.clock
    }
}
