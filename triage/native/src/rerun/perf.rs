//! Breakpoints as perf events.

use super::Trap;
use perf_event::events::{Breakpoint, Software};
use perf_event::{Builder, Counter, SampleFlag, Sampler};
use rootward_timeline::Registers;
use rootward_tracee::{Tracee, sys};
use std::io;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

/// The ring is emptied at every timer tick, and holds more hits than fit between two.
const RING_BYTES: usize = 128 << 10;
/// ax, bx, cx, dx, si, di, bp, sp, ip and flags, then r8 to r15.
const SAMPLED_REGISTERS: u64 = 0xff_03ff;
/// The event's id and the registers' ABI come first.
const SAMPLE_WORDS: usize = 2 + SAMPLED_REGISTERS.count_ones() as usize;
const RING_SAMPLES: usize = RING_BYTES / (8 + 8 * SAMPLE_WORDS);
pub(super) const PERF_RECORD_SAMPLE: u32 = 9;

const LONGEST_WAIT_FOR_SLOT: Duration = Duration::from_millis(500);

pub(crate) struct PerfEvents {
    tracee: Tracee,
    sampled: Vec<Counter>,
    /// All sampled traps write to this one ring, which keeps their hits in order and outlasts them.
    ring: Option<Sampler>,
    timer: Option<(Counter, Duration)>,
    /// The stopping trap, and the hit at which it stops.
    stopper: Option<(Counter, u64)>,
}

impl PerfEvents {
    pub(super) fn new(tracee: Tracee) -> Self {
        Self {
            tracee,
            ring: None,
            sampled: Vec::new(),
            timer: None,
            stopper: None,
        }
    }

    fn event(&self, trap: Trap, period: u64) -> Builder<'static> {
        let mut builder = Builder::new(match trap {
            Trap::Execute(address) => Breakpoint::execute(address),
            Trap::Write { address, length } => Breakpoint::write(address, length.into()),
            Trap::Access { address, length } => Breakpoint::read_write(address, length.into()),
        });
        builder
            .observe_pid(self.tracee.0.as_raw())
            .sample_period(period)
            .enabled(true);
        builder
    }

    pub(super) fn has_timer(&self) -> bool {
        self.timer.is_some()
    }

    pub(super) fn start_timer(&mut self, period: Duration) -> io::Result<()> {
        if self
            .timer
            .as_ref()
            .is_some_and(|&(_, running)| running == period)
        {
            return Ok(());
        }
        let timer = Builder::new(Software::TASK_CLOCK)
            .observe_pid(self.tracee.0.as_raw())
            .sample_period(period.as_nanos() as u64)
            .enabled(true)
            .build()?;
        sys::signal_on_overflow(timer.as_raw_fd(), self.tracee.0)?;
        self.timer = Some((timer, period));
        Ok(())
    }

    /// Has each sampled hit raise SIGIO, as the timer does, or no longer.
    pub(super) fn signal_hits(&self, is_wanted: bool) -> io::Result<()> {
        let mut events = self.sampled.iter().map(Counter::as_raw_fd);
        events.try_for_each(|event| match is_wanted {
            true => sys::signal_on_overflow(event, self.tracee.0),
            false => sys::stop_signalling(event),
        })
    }

    pub(super) fn sample(&mut self, traps: &[Trap]) -> io::Result<()> {
        for &trap in traps {
            let counter = take_slot(
                (self.event(trap, 1))
                    .sample(SampleFlag::IDENTIFIER | SampleFlag::REGS_USER)
                    .sample_regs_user(SAMPLED_REGISTERS),
            )?;
            sys::share_ring(counter.as_raw_fd(), self.ring()?.as_raw_fd())?;
            self.sampled.push(counter);
        }
        Ok(())
    }

    fn ring(&mut self) -> io::Result<&Sampler> {
        let ring = match self.ring.take() {
            Some(ring) => ring,
            None => (Builder::new(Software::DUMMY).observe_pid(self.tracee.0.as_raw()))
                .build()?
                .sampled(RING_BYTES)?,
        };
        Ok(self.ring.insert(ring))
    }

    /// Frees every slot, and forgets the hits that were not collected.
    pub(super) fn reset(&mut self) -> io::Result<()> {
        self.stop_at(None)?;
        self.sampled.drain(..).try_for_each(release_slot)?;
        while self.ring.as_mut().and_then(Sampler::next_record).is_some() {}
        Ok(())
    }

    pub(super) fn stop_at(&mut self, goal: Option<(Trap, u64)>) -> io::Result<()> {
        if let Some((counter, _)) = self.stopper.take() {
            release_slot(counter)?;
        }
        if let Some((trap, count)) = goal {
            let mut event = self.event(trap, count);
            self.stopper = Some((take_slot(event.sigtrap(true).remove_on_exec(true))?, count));
        }
        Ok(())
    }

    pub(super) fn counted(&mut self) -> io::Result<u64> {
        self.stopper
            .as_mut()
            .map_or(Ok(0), |(counter, _)| counter.read())
    }

    pub(super) fn has_reached_goal(&mut self) -> io::Result<bool> {
        let counted = self.counted()?;
        Ok(self
            .stopper
            .as_ref()
            .is_some_and(|&(_, goal)| counted == goal))
    }

    pub(super) fn drain(&mut self) -> io::Result<Vec<(usize, Registers)>> {
        let lost = || io::Error::other("the kernel dropped samples");
        let mut samples = Vec::new();
        while let Some(record) = self.ring.as_mut().and_then(Sampler::next_record) {
            let bytes = record.to_contiguous();
            if record.ty() != PERF_RECORD_SAMPLE || bytes.len() < 8 * SAMPLE_WORDS {
                return Err(lost());
            }
            let (words, _) = bytes.as_chunks::<8>();
            let word = |at: usize| u64::from_le_bytes(words[at]);
            let trap = self
                .sampled
                .iter()
                .position(|counter| counter.id() == word(0))
                .ok_or_else(lost)?;
            let registers = Registers {
                general: [2, 4, 5, 3, 9, 8, 6, 7, 12, 13, 14, 15, 16, 17, 18, 19].map(word),
                pc: word(10),
                flags: word(11) & Registers::PROGRAM_FLAGS,
                fs_base: 0,
            };
            samples.push((trap, registers));
        }
        if samples.len() + 1 >= RING_SAMPLES {
            Err(lost())
        } else {
            Ok(samples)
        }
    }
}

/// Closing is not enough: a child that another thread is starting holds every descriptor for a moment.
fn release_slot(mut counter: Counter) -> io::Result<()> {
    counter.disable()
}

/// For the same reason, a slot that was released may not be free at once.
fn take_slot(event: &mut Builder<'_>) -> io::Result<Counter> {
    let started = Instant::now();
    loop {
        match event.build() {
            Err(error)
                if error.raw_os_error() == Some(libc::ENOSPC)
                    && started.elapsed() < LONGEST_WAIT_FOR_SLOT =>
            {
                std::thread::sleep(Duration::from_micros(100))
            }
            result => return result,
        }
    }
}
