//! One copy on its way forward through the log.

use super::clock::Clock;
use super::event::{apply, is_spinning};
use super::position::{NthHit, Span};
use super::sensors::SAMPLED_SLOTS;
use super::{Point, Position, Script, Sensors, Trap, check_registers, sites};
use crate::log::{Event, Trigger};
use crate::process::{Fork, RawRegisters, Resume, Stop, Tracee};
use crate::{Error, Registers};
use std::io;
use std::rc::Rc;

/// More hits or ticks than any run has.
pub(super) const NEVER: u64 = 1 << 62;
const MOST_STEPS: usize = 32;
const PERIODS_BEFORE_RELAXING: u64 = 16;

/// Why a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    /// A timer period has passed.
    Timer,
    /// The cursor has reached a point on the way.
    Moved,
    /// It is at its goal.
    Arrived,
}

impl Progress {
    pub(super) fn is_arrival(self) -> bool {
        self == Self::Arrived
    }
}

/// Why the copy stopped.
pub(super) enum Halt {
    Timer,
    /// The chosen hit of the stopping trap.
    Hit,
    /// The installed clock ran out.
    Tick,
    /// The trigger of the interval's event.
    Event,
}

/// One hit of a sampled trap.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub base: Point,
    pub hit: NthHit,
}

impl Sample {
    pub(super) fn position(&self) -> Position {
        Position {
            base: self.base,
            hit: Some(self.hit),
        }
    }
}

pub(crate) struct Cursor {
    sensors: Sensors,
    fork: Fork,
    /// The last point that it passed.
    at: Point,
    /// The sampled traps, with their hits since that point.
    sampled: Vec<(Trap, u64)>,
    samples: Vec<Sample>,
    /// How many of the last samples may yet turn out to be of the same instant as a goal.
    unsettled: usize,
    periods: u64,
    is_stopping: bool,
    /// It stands in the waiting loop that ends its interval.
    is_in_spin: bool,
    /// The installed clocks.
    clocks: Vec<Rc<Clock>>,
}

impl Cursor {
    pub(super) fn new(
        fork: Fork,
        at: Point,
        registers: &RawRegisters,
        script: &Script,
    ) -> io::Result<Self> {
        script.cost.borrow_mut().copies += 1;
        let mut sensors = Sensors::new(script.backend, fork.tracee);
        sensors.start_timer(fork.tracee, script.gadget, registers)?;
        fork.tracee.jump(registers)?;
        Ok(Self {
            sensors,
            fork,
            at,
            sampled: Vec::new(),
            samples: Vec::new(),
            unsettled: 0,
            periods: 0,
            is_stopping: false,
            is_in_spin: false,
            clocks: Vec::new(),
        })
    }

    pub(crate) fn tracee(&self) -> Tracee {
        self.fork.tracee
    }

    pub(super) fn interval(&self) -> usize {
        self.at.interval()
    }

    pub(super) fn into_checkpoint(self) -> (Point, Fork) {
        (self.at, self.fork)
    }

    /// Gives back the slots and the ring of a copy that will only be read.
    pub(super) fn disarm(&mut self) {
        self.sensors = Sensors::new(super::Backend::Perf, self.tracee());
    }

    /// Samples these traps from here on. The cursor stands at a point.
    pub(super) fn sample(&mut self, traps: &[Trap]) -> io::Result<()> {
        self.sampled = traps.iter().map(|&trap| (trap, 0)).collect();
        self.sensors.sample(traps)
    }

    /// The samples since the last call, in order.
    pub(super) fn take_samples(&mut self) -> Vec<Sample> {
        self.samples
            .drain(..self.samples.len() - self.unsettled)
            .collect()
    }

    /// Counts a trap's hits from here on, and stops at the one with this number.
    pub(super) fn stop_at(&mut self, trap: Trap, count: u64) -> io::Result<()> {
        self.is_stopping = true;
        self.sensors.stop_at(Some((trap, count)))
    }

    pub(super) fn counted(&mut self) -> io::Result<u64> {
        self.sensors.counted()
    }

    pub(super) fn run_to(&mut self, point: Point, script: &Script) -> Result<(), Error> {
        while !self.step_towards(&point.into(), script)?.is_arrival() {}
        Ok(())
    }

    /// Runs for at most one timer period. The goal must stay the same until it is reached.
    pub(super) fn step_towards(
        &mut self,
        goal: &Position,
        script: &Script,
    ) -> Result<Progress, Error> {
        if let Some(level) = self.at.parting(goal.base) {
            return self.step_on_level(level, goal.base, script);
        }
        let Some(hit) = goal.hit else {
            return Ok(Progress::Arrived);
        };
        if !self.is_stopping {
            self.stop_at(hit.trap, hit.count)?;
        }
        match self.resume(script)? {
            Halt::Timer => Ok(Progress::Timer),
            Halt::Hit => {
                check_registers(&hit.registers, &self.registers()?, "at a breakpoint")?;
                script.cost.borrow_mut().hits += hit.count;
                self.is_stopping = false;
                self.sensors.stop_at(None)?;
                Ok(Progress::Arrived)
            }
            Halt::Tick | Halt::Event => Err(missed("a breakpoint")),
        }
    }

    fn step_on_level(
        &mut self,
        level: usize,
        goal: Point,
        script: &Script,
    ) -> Result<Progress, Error> {
        if level > 0 && self.clocks.is_empty() {
            self.start_clock(
                self.at.span(level),
                goal.0[level] - self.at.0[level],
                script,
            )?;
        }
        match (self.resume(script)?, self.clocks.last().cloned()) {
            (Halt::Timer, _) => return Ok(Progress::Timer),
            (Halt::Tick, Some(clock)) => {
                clock.remove(self.tracee(), script.gadget)?;
                self.clocks.clear();
                self.at = goal.with(level, goal.0[level]);
            }
            (Halt::Event, None) => {
                let interval = self.at.interval();
                if interval + 1 < script.log.events.len() {
                    apply(&script.log.events[interval], self.tracee(), script.gadget)?;
                }
                self.at = Point::start_of(interval + 1);
            }
            _ => return Err(missed("a checkpoint")),
        }
        self.sampled.iter_mut().for_each(|(_, hits)| *hits = 0);
        Ok(Progress::Moved)
    }

    pub(super) fn start_clock(
        &mut self,
        span: Span,
        ticks: u64,
        script: &Script,
    ) -> Result<(), Error> {
        let clock = script.clock(span).ok_or_else(|| missed("a checkpoint"))?;
        self.install(clock.clone(), ticks, script)
    }

    pub(super) fn install(
        &mut self,
        clock: Rc<Clock>,
        ticks: u64,
        script: &Script,
    ) -> Result<(), Error> {
        clock.install(self.tracee(), script.gadget, ticks)?;
        script.cost.borrow_mut().clocks += 1;
        self.clocks.push(clock);
        Ok(())
    }

    /// The program's registers, as they would be without a clock.
    pub(super) fn registers(&self) -> io::Result<Registers> {
        let mut registers = Registers::of(&self.tracee().registers()?);
        registers.pc = self.program_address(registers.pc);
        Ok(registers)
    }

    fn program_address(&self, pc: u64) -> u64 {
        self.clocks
            .iter()
            .fold(pc, |pc, clock| clock.program_address(pc))
    }

    /// Steps on to an instruction that would suit a clock, and gives its address.
    pub(super) fn into_hint(self) -> io::Result<u64> {
        let tracee = self.tracee();
        for _ in 0..MOST_STEPS {
            let pc = self.registers()?.pc;
            let is_site = sites::after(tracee, pc)?
                .first()
                .is_some_and(|site| site.address == pc);
            if is_site || tracee.run(Resume::StepSkippingSyscall)? == Stop::Syscall {
                break;
            }
        }
        Ok(self.registers()?.pc)
    }

    /// Runs within the current interval, and collects the samples.
    pub(super) fn resume(&mut self, script: &Script) -> Result<Halt, Error> {
        script.check_deadline()?;
        self.unsettled = 0;
        let interval = self.at.interval();
        let event = &script.log.events[interval];
        let halt = match &event.trigger {
            Trigger::Immediate => return Ok(Halt::Event),
            Trigger::Unrepeatable(reason) => return Err(Error::Diverged((*reason).into())),
            _ => self.run_until_halt(event)?,
        };
        for (index, mut registers) in self.sensors.drain()? {
            registers.pc = self.program_address(registers.pc);
            registers.fs_base = script.log.context(interval).registers.fs_base;
            let (trap, count) = &mut self.sampled[index];
            *count += 1;
            script.cost.borrow_mut().hits += 1;
            let hit = NthHit {
                trap: *trap,
                count: *count,
                registers,
            };
            self.samples.push(Sample { base: self.at, hit });
        }
        self.periods += u64::from(matches!(halt, Halt::Timer));
        if self.sampled.is_empty() && self.periods == PERIODS_BEFORE_RELAXING {
            self.sensors.relax_timer()?;
        }
        let mut cost = script.cost.borrow_mut();
        cost.periods += u64::from(matches!(halt, Halt::Timer));
        cost.events += u64::from(matches!(halt, Halt::Event));
        if matches!(halt, Halt::Timer) && !self.samples.is_empty() {
            let now = self.registers()?;
            let last = self.samples.iter().rev().take(SAMPLED_SLOTS);
            self.unsettled = last
                .take_while(|sample| sample.hit.registers == now)
                .count();
        }
        Ok(halt)
    }

    fn run_until_halt(&mut self, event: &Event) -> Result<Halt, Error> {
        let tracee = self.tracee();
        if matches!(event.trigger, Trigger::Spin(_)) {
            self.sensors.pause_at(Some(event.registers.pc))?;
        }
        loop {
            if std::mem::take(&mut self.is_in_spin) {
                self.sensors.pause_at(None)?;
                return Ok(Halt::Event);
            }
            let found = match tracee.run(Resume::ToSkippedSyscall)? {
                Stop::Signal(libc::SIGIO | libc::SIGPROF) => return Ok(Halt::Timer),
                Stop::Syscall => Trigger::Syscall(tracee.registers()?.orig_rax as i64),
                Stop::Signal(libc::SIGTRAP) => {
                    if let Some(alarm) = self.sensors.on_trap(tracee.signal_info()?.code())? {
                        self.is_in_spin = alarm.is_pause && is_spinning(tracee, event)?;
                        if alarm.is_goal {
                            return Ok(Halt::Hit);
                        } else if alarm.is_period {
                            return Ok(Halt::Timer);
                        }
                        continue;
                    }
                    let pc = tracee.registers()?.rip;
                    if self.program_address(pc) != pc {
                        return Ok(Halt::Tick);
                    }
                    Trigger::Fault(libc::SIGTRAP)
                }
                Stop::Signal(libc::SIGSEGV) if event.trigger == Trigger::Emulated => {
                    Trigger::Emulated
                }
                Stop::Signal(
                    signal @ (libc::SIGSEGV | libc::SIGBUS | libc::SIGILL | libc::SIGFPE),
                ) => Trigger::Fault(signal),
                stop if stop.is_death() => return Err(io::Error::other("a copy was killed").into()),
                _ => continue,
            };
            if found != event.trigger {
                let (was, is) = (&event.trigger, found);
                return Err(Error::Diverged(format!("it came to {is} instead of {was}")));
            }
            check_registers(&event.registers, &self.registers()?, &format!("at {found}"))?;
            return Ok(Halt::Event);
        }
    }
}

fn missed(what: &str) -> Error {
    Error::Diverged(format!("it did not come to {what} again"))
}
