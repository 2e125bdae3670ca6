//! A recorded run, as something that can be searched in both directions.
//!
//! A [`Moment`] names one instant of the run. A [`Timeline`] gives the registers and the memory at a
//! moment, and finds the nearest moment at which a [`Probe`] is hit. "Who wrote this pointer?" is a
//! search backwards from the crash for a write to its eight bytes.
//!
//! Each engine implements the trait, and the analysis knows nothing else of them. `scripted` implements
//! it for a few assembled instructions, so that rules can be tested with no compiler.

mod mapping;
mod registers;
#[cfg(any(test, feature = "scripted"))]
pub mod scripted;

pub use mapping::Mapping;
pub use registers::Registers;

use std::ops::Range;

/// The size of a page.
pub const PAGE: u64 = 4096;

/// One recorded run of one process, from its start to its end.
///
/// Threads run one at a time, so all moments are in one order.
pub trait Timeline {
    /// The first moment, if the engine can name it.
    fn start(&mut self) -> Result<Option<Moment>, Error> {
        Ok(None)
    }

    /// The last moment, and what ended the run there.
    fn end(&self) -> (Moment, End);

    /// The thread that is running at a moment.
    fn thread(&self, at: Moment) -> ThreadId;

    /// That thread's registers.
    fn registers(&self, at: Moment) -> Registers;

    /// The address space at the end, in order of address.
    fn mappings(&self) -> &[Mapping];

    /// Reads memory as it was at a moment. The count is short where the mapping ends.
    fn read(&mut self, at: Moment, address: u64, buffer: &mut [u8]) -> Result<usize, Error>;

    /// Finds the nearest hit of any probe that the filter accepts, strictly before or after `from`.
    ///
    /// The filter may be called on hits in any order, and on hits that are out of range.
    fn search(
        &mut self,
        from: Moment,
        direction: Direction,
        probes: &[Probe],
        filter: Filter<'_>,
    ) -> Result<Option<Hit>, Error>;

    /// The last hit of any probe before a moment, if there is one and it can be found.
    fn last_hit(&mut self, before: Moment, probes: &[Probe]) -> Option<Moment> {
        let hit = self.search(before, Direction::Backward, probes, &|_, _, _| true);
        Some(hit.ok()??.moment)
    }

    /// Where the thread at `from` runs on after the next thing that it takes from outside: a system
    /// call, the clock, or a fault that a handler deals with. `next` is the instruction after the
    /// one that asks. None if the thread never runs on.
    fn after_event(&mut self, from: Moment, next: u64) -> Result<Option<Resumed>, Error> {
        search_for_resumption(self, from, next)
    }

    /// The floating-point and vector registers as `xsave` lays them out, if the engine has them.
    fn vectors(&mut self, _at: Moment) -> Result<Option<Box<[u8]>>, Error> {
        Ok(None)
    }
}

/// Answers [`Timeline::after_event`] for an engine that keeps no list of events.
pub fn search_for_resumption(
    timeline: &mut (impl Timeline + ?Sized),
    from: Moment,
    next: u64,
) -> Result<Option<Resumed>, Error> {
    let thread = timeline.thread(from);
    let probes = [Probe::Execute(next)];
    let hit = timeline.search(from, Direction::Forward, &probes, &|_, it, _| it == thread)?;
    Ok(hit.map(|hit| Resumed {
        moment: hit.moment,
        was_alone: false,
    }))
}

/// A thread that runs on after an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resumed {
    /// Just before its next instruction.
    pub moment: Moment,
    /// Whether the event is known to be all that happened meanwhile, with no other thread or signal.
    pub was_alone: bool,
}

/// A point between two instructions. It means something only to the timeline that gave it.
///
/// The hit of a write comes before the hit of a breakpoint on the next instruction, and before a
/// fault there, although the machine's state is the same. That breakpoint and that fault are one
/// instant. An instant that is found twice is the same moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Moment(pub usize);

/// A thread, numbered from 0 in order of creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadId(pub u32);

/// Which way a search goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Towards the start.
    Backward,
    /// Towards the end.
    Forward,
}

/// Something to look for. A search takes any number of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Probe {
    /// The instruction at this address is about to run.
    Execute(u64),
    /// Any of these bytes has just been written, changed or not, by the program or the kernel.
    Write {
        /// The first byte. It need not be aligned.
        address: u64,
        /// From 1 to 8.
        length: u8,
    },
}

/// Decides on a hit from the index of its probe, its thread and its registers.
pub type Filter<'a> = &'a dyn Fn(usize, ThreadId, &Registers) -> bool;

/// What a search found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    /// When it happened.
    pub moment: Moment,
    /// The index of the probe.
    pub probe: usize,
    /// Set when the kernel wrote the bytes. The moment is then the system call's return.
    pub kernel: Option<KernelWrite>,
}

/// A write by the kernel. Mapping memory afresh, or moving a mapping, counts as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelWrite {
    /// The system call, such as "read".
    pub call: &'static str,
    /// All the bytes that it wrote in this place.
    pub range: Range<u64>,
    /// Where in the crashing input the first of them came from, if they came from it.
    pub input_offset: Option<u64>,
    /// Where the first of them was before, if a mapping was moved.
    pub moved_from: Option<u64>,
}

/// What ended a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// A signal from which the program did not recover. The timeline stops where it was raised,
    /// before any handler ran.
    Signal {
        /// Linux's number for it.
        number: i32,
        /// Its `si_code`.
        code: i32,
        /// Its `si_addr`, for a fault.
        address: u64,
    },
    /// The program exited with this status. The timeline stops at that system call.
    Exit(i32),
    /// The time limit. Only the last moment can be examined.
    Timeout,
    /// The memory limit. Only the last moment can be examined.
    OutOfMemory,
}

impl End {
    /// Whether it is a signal by which programs crash.
    pub fn is_crash(self) -> bool {
        matches!(self, Self::Signal { number, .. } if is_crash_signal(number))
    }
}

/// Whether programs crash by this signal, as opposed to being told to stop.
pub fn is_crash_signal(number: i32) -> bool {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGSYS].contains(&number)
}

/// Why a timeline cannot answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A re-run did something that the recorded run did not.
    #[error("the run does not repeat: {0}")]
    Diverged(String),
    /// The deadline passed.
    #[error("the time for analysis ran out")]
    OutOfTime,
    /// The machine or the program lacks something that the engine needs.
    #[error("{0}")]
    Unsupported(String),
    /// Tracing failed.
    #[error("cannot trace the target: {0}")]
    Io(#[from] std::io::Error),
}

impl Error {
    /// For what keeps an engine from starting at all.
    pub fn unsupported(why: impl std::fmt::Display) -> Self {
        Self::Unsupported(why.to_string())
    }
}
