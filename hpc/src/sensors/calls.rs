//! A perf breakpoint on a function, and what its calls add up to.

use crate::sys;
use nix::unistd::Pid;
use perf_event::events::Breakpoint;
use perf_event::{Builder, Counter, SampleFlag, Sampler};
use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

/// A breakpoint turns itself off after this many calls, and the count stays there.
pub(crate) const MOST_CALLS: u32 = 50_000;
/// About what a call costs the target while a breakpoint is on.
pub(crate) const HIT_COST: Duration = Duration::from_micros(10);

const PERF_RECORD_SAMPLE: u32 = 9;
/// dx, si, di and sp, which is also their order in a sample.
const REGISTERS: u64 = 1 << 3 | 1 << 4 | 1 << 5 | 1 << 7;

/// What an event takes from a function's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Quantity {
    Calls,
    /// The sum of their sizes.
    Bytes,
    Largest,
    Smallest,
    /// How many different sizes there are.
    Sizes,
    /// How many places they are made from.
    Callers,
    /// The bytes of stack between the shallowest and the deepest.
    Depth,
}

/// For how many of a function's first calls the arguments are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sampling {
    Off,
    /// A small ring is much quicker to set up, so it is tried first.
    Few,
    Full,
}

impl Sampling {
    /// The calls, and a ring's size that holds them at 72 bytes each.
    fn room(self) -> (u64, usize) {
        match self {
            Self::Off => (0, 0),
            Self::Few => (200, 16 << 10),
            Self::Full => (10_000, 1 << 20),
        }
    }
}

/// The calls of one function, or of several together.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    calls: u64,
    bytes: u64,
    sizes: BTreeSet<u64>,
    callers: BTreeSet<u64>,
    depth: u64,
    /// Whether a breakpoint could not be set or read.
    uncounted: bool,
    /// Whether arguments that should have been kept were not.
    unsampled: bool,
    /// Whether [`Sampling::Few`] was too few.
    pub overflowed: bool,
}

impl Tally {
    pub(crate) fn missing() -> Self {
        Self {
            uncounted: true,
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.sizes.extend(&other.sizes);
        self.callers.extend(&other.callers);
        self.depth = self.depth.max(other.depth);
        self.uncounted |= other.uncounted;
        self.unsampled |= other.unsampled;
        self.overflowed |= other.overflowed;
    }

    /// About how long the breakpoints held the target up.
    pub(crate) fn cost(&self) -> Duration {
        HIT_COST * self.calls.try_into().unwrap_or(u32::MAX)
    }

    pub(crate) fn get(&self, quantity: Quantity) -> Option<u64> {
        let value = match quantity {
            Quantity::Calls => self.calls.min(MOST_CALLS.into()),
            _ if self.unsampled || self.overflowed => return None,
            Quantity::Bytes => self.bytes,
            Quantity::Largest => self.sizes.last().copied().unwrap_or(0),
            Quantity::Smallest => self.sizes.first().copied().unwrap_or(0),
            Quantity::Sizes => self.sizes.len() as u64,
            Quantity::Callers => self.callers.len() as u64,
            Quantity::Depth => self.depth,
        };
        (!self.uncounted).then_some(value)
    }
}

/// One breakpoint in one thread. The kernel keeps no samples of a breakpoint that is inherited.
pub(crate) struct Probe {
    event: Armed,
    sampling: Sampling,
    size: &'static [usize],
    samples: Vec<Call>,
}

enum Armed {
    Counting(Counter),
    Sampling(Sampler),
}

struct Call {
    size: u64,
    stack: u64,
    caller: u64,
}

impl Probe {
    /// `size` lists the arguments whose product is a call's size.
    pub(crate) fn open(
        thread: Pid,
        address: u64,
        size: &'static [usize],
        sampling: Sampling,
    ) -> io::Result<Self> {
        Ok(Self {
            event: arm(thread, address, sampling)?,
            sampling,
            size,
            samples: Vec::new(),
        })
    }

    /// The calls so far.
    pub(crate) fn read(&mut self) -> Tally {
        let calls = match &mut self.event {
            Armed::Counting(counter) => counter.read(),
            Armed::Sampling(ring) => ring.read(),
        };
        let Ok(calls) = calls else {
            return Tally::missing();
        };
        let room = self.sampling.room().0;
        let wanted = calls.min(room) as usize;
        while self.samples.len() < wanted
            && let Armed::Sampling(ring) = &mut self.event
            && let Some(record) = ring.next_record()
        {
            if record.ty() == PERF_RECORD_SAMPLE {
                self.samples
                    .extend(parse(&record.to_contiguous(), self.size));
            }
        }
        let each = |field: fn(&Call) -> u64| self.samples.iter().map(field);
        let stacks = each(|it| it.stack).max().zip(each(|it| it.stack).min());
        Tally {
            calls,
            bytes: each(|it| it.size).fold(0, u64::saturating_add),
            sizes: each(|it| it.size).collect(),
            callers: each(|it| it.caller).collect(),
            depth: stacks.map_or(0, |(shallowest, deepest)| shallowest - deepest),
            uncounted: false,
            unsampled: self.samples.len() < wanted,
            overflowed: self.sampling == Sampling::Few && calls > room,
        }
    }
}

fn arm(thread: Pid, address: u64, sampling: Sampling) -> io::Result<Armed> {
    let mut builder = Builder::new(Breakpoint::execute(address));
    builder.observe_pid(thread.as_raw()).remove_on_exec(true);
    if sampling != Sampling::Off {
        let mut sampled = builder.clone();
        sampled
            .sample_period(1)
            .sample(SampleFlag::REGS_USER | SampleFlag::STACK_USER)
            .sample_regs_user(REGISTERS)
            .sample_stack_user(8);
        // Past the limit on locked memory there is no ring, and the calls are still counted.
        if let Ok(ring) = sampled.build()?.sampled(sampling.room().1) {
            sys::enable_for(&ring, MOST_CALLS)?;
            return Ok(Armed::Sampling(ring));
        }
    }
    let counter = builder.sample_period(MOST_CALLS.into()).build()?;
    sys::enable_for(&counter, 1)?;
    Ok(Armed::Counting(counter))
}

fn parse(sample: &[u8], size: &[usize]) -> Option<Call> {
    let (words, _) = sample.as_chunks::<8>();
    let [_abi, dx, si, di, stack, _length, caller] = words.first_chunk()?.map(u64::from_le_bytes);
    let factors = size.iter().map(|&argument| [di, si, dx][argument]);
    Some(Call {
        size: factors.fold(1, u64::saturating_mul),
        stack,
        caller,
    })
}
