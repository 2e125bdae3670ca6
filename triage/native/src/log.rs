//! All that a recorded process got from outside its own instructions.
//!
//! A run alternates between *intervals*, in which one thread computes undisturbed, and *events*.
//! Event `n` ends interval `n`. An event holds its whole outcome, so a re-run needs no kernel state
//! but its memory: no descriptors, no signal handlers, and only one real thread.

use rootward_timeline::{KernelWrite, Registers, ThreadId};
use rootward_tracee::RawRegisters;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug)]
pub(crate) struct Log {
    /// How interval 0 starts.
    pub start: Context,
    /// The last event is the end of the timeline. Its outcome is never applied.
    pub events: Vec<Event>,
    /// Why the log starts later than the process did, if it does.
    pub gap: Option<&'static str>,
}

impl Log {
    /// How an interval starts.
    pub(crate) fn context(&self, interval: usize) -> &Context {
        match interval.checked_sub(1) {
            Some(previous) => &self.events[previous].next,
            None => &self.start,
        }
    }

    /// The event at which a copy that runs in an interval really stops.
    pub(crate) fn next_real_event(&self, interval: usize) -> &Event {
        let rest = &self.events[interval..];
        let real = rest.iter().find(|event| event.trigger != Trigger::Cut);
        real.unwrap_or(&rest[0])
    }

    /// How long some intervals computed when they were recorded.
    pub(crate) fn length(&self, intervals: Range<usize>) -> Duration {
        let events = self.events.get(intervals).unwrap_or_default();
        events.iter().map(|event| event.computed).sum()
    }
}

/// A thread about to run.
#[derive(Clone, Debug)]
pub(crate) struct Context {
    pub thread: ThreadId,
    pub registers: RawRegisters,
    /// The vector registers, unless they are as the previous interval left them.
    pub vectors: Option<Box<[u8]>>,
}

#[derive(Debug)]
pub(crate) struct Event {
    pub trigger: Trigger,
    /// The registers at the trigger, which every re-run must match.
    pub registers: Registers,
    /// The processor time of its interval.
    pub computed: Duration,
    /// What a re-run does to its memory, in order.
    pub changes: Vec<Change>,
    /// The same, as searches report it.
    pub writes: Vec<KernelWrite>,
    pub next: Context,
}

/// What ends an interval.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Trigger {
    /// Nothing: the interval is empty.
    Immediate,
    Syscall(i64),
    /// An instruction raised this signal.
    Fault(i32),
    /// An instruction that the recorder answered itself, such as `rdtsc`.
    Emulated,
    /// The thread was set aside in a loop that waits. A re-run leaves the loop in its first turn.
    Spin(Spin),
    /// A waypoint was left at an arbitrary instruction. A re-run cannot stop there, so it runs on
    /// to the next real event, and takes away what a copy of the waypoint sees on its way there.
    Cut,
    /// Something that a re-run cannot find again, and why.
    Unrepeatable(&'static str),
}

/// How to know a waiting loop: by the event's program counter, and by what keeps it going.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Spin {
    /// Which general registers are the same in every turn.
    pub steady: [bool; 16],
    /// The memory that every turn reads and finds the same.
    pub inputs: Vec<(u64, Vec<u8>)>,
}

#[derive(Debug)]
pub(crate) enum Change {
    Bytes {
        address: u64,
        bytes: Vec<u8>,
    },
    /// A system call that shapes the address space, and so is really made.
    Call {
        number: i64,
        arguments: [u64; 6],
        result: u64,
    },
    /// A private mapping of a file, with the arguments of `mmap` but for the descriptor.
    MapFile {
        path: PathBuf,
        arguments: [u64; 6],
    },
}

impl std::fmt::Display for Trigger {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Syscall(number) => write!(formatter, "system call {number}"),
            Self::Fault(signal) => write!(formatter, "signal {signal}"),
            Self::Emulated => formatter.write_str("rdtsc or cpuid"),
            Self::Spin(_) => formatter.write_str("a waiting loop"),
            Self::Immediate | Self::Cut | Self::Unrepeatable(_) => {
                formatter.write_str("an interruption")
            }
        }
    }
}
