//! One copy on its way forward through the log.

use super::clock::Clock;
use super::event::{apply, is_spinning};
use super::footprint::LONG_STRETCH;
use super::position::{NthHit, Span};
use super::replica::Lease;
use super::sensors::{PERIOD, RELAXED_PERIOD};
use super::state::State;
use super::trap::SAMPLED_SLOTS;
use super::{Point, Position, Script, Sensors, Trap, check_registers, sites};
use crate::log::{Event, Trigger};
use rootward_timeline::{Error, Registers};
use rootward_tracee::{Resume, Stop, Tracee, has_passed_breakpoint, program_registers};
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// More hits or ticks than any run has.
pub(super) const NEVER: u64 = 1 << 62;
const MOST_STEPS: usize = 32;
const PERIODS_BEFORE_RELAXING: u64 = 6;
/// A re-run is taken to be no more than this many times as fast as the recording was.
const MOST_SPEED_UP: u32 = 4;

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
    replica: Lease,
    /// The last point that it passed.
    at: Point,
    /// The sampled traps, with their hits since that point.
    sampled: Vec<(Trap, u64)>,
    samples: Vec<Sample>,
    /// How many of the last samples may yet turn out to be of the same instant as a goal.
    unsettled: usize,
    /// The timer periods in a row without a hit.
    quiet_periods: u64,
    stopping_trap: Option<Trap>,
    /// It stands in the waiting loop that ends its interval.
    is_in_spin: bool,
    /// No more than this much of its interval's time has passed.
    age: Duration,
    /// How many of the samples up to the next real event come after the cut that ends this interval.
    past_cut: Option<usize>,
    /// Where it was at the timer's stops, if it has run since its interval's start.
    sightings: Option<Vec<u64>>,
    /// The first interval that this replica runs from its start.
    first_whole: usize,
    /// How long it has run.
    effort: Duration,
}

impl Cursor {
    pub(super) fn new(at: Point, state: &State, script: &Script) -> io::Result<Self> {
        let is_at_start = at == Point::start_of(at.interval());
        Ok(Self {
            replica: Lease::new(state, script)?,
            at,
            sampled: Vec::new(),
            samples: Vec::new(),
            unsettled: 0,
            quiet_periods: 0,
            stopping_trap: None,
            is_in_spin: false,
            age: state.age,
            past_cut: None,
            sightings: is_at_start.then(Vec::new),
            first_whole: at.interval() + usize::from(!is_at_start),
            effort: Duration::ZERO,
        })
    }

    pub(crate) fn tracee(&self) -> Tracee {
        self.replica.tracee()
    }

    pub(super) fn interval(&self) -> usize {
        self.at.interval()
    }

    pub(super) fn into_state(self) -> io::Result<(Point, State)> {
        Ok((self.at, self.replica.into_state(self.age)?))
    }

    /// Whether another copy could be brought here in less time than a fork takes.
    pub(crate) fn is_cheap(&self) -> bool {
        self.replica.can_be_wound_back() && self.effort < 2 * PERIOD
    }

    /// Gives back the slots and the rings of a copy that is only read or moved by others from now on.
    pub(crate) fn hand_over(&mut self) {
        self.replica.spoil();
        self.replica.sensors = Sensors::new(super::Backend::Perf, self.tracee());
    }

    /// Samples these traps from here on. The cursor stands at a point.
    pub(super) fn sample(&mut self, traps: &[Trap]) -> io::Result<()> {
        self.sampled = traps.iter().map(|&trap| (trap, 0)).collect();
        // Intel reports a write and a breakpoint on the next instruction at once, in slot order.
        self.sampled.sort_by_key(|(trap, _)| !trap.is_write());
        self.quiet_periods = 0;
        let traps = self.sampled_traps();
        self.replica.sensors.sample(&traps)
    }

    /// The samples since the last call, in order.
    pub(super) fn take_samples(&mut self) -> Vec<Sample> {
        self.samples
            .drain(..self.samples.len() - self.unsettled)
            .collect()
    }

    /// Counts a trap's hits from here on, and stops at the one with this number.
    pub(super) fn stop_at(&mut self, trap: Trap, count: u64) -> io::Result<()> {
        self.stopping_trap = Some(trap);
        self.replica.sensors.stop_at(Some((trap, count)))
    }

    pub(super) fn counted(&mut self) -> io::Result<u64> {
        self.replica.sensors.counted()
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
        if self.stopping_trap.is_none() {
            self.stop_at(hit.trap, hit.count)?;
        }
        match self.resume(script)? {
            Halt::Timer => Ok(Progress::Timer),
            Halt::Hit => {
                check_registers(&hit.registers, &self.registers()?, "at a breakpoint")?;
                script.cost.borrow_mut().hits += hit.count;
                self.stopping_trap = None;
                self.replica.sensors.stop_at(None)?;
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
        if level > 0 && self.replica.clocks.is_empty() {
            self.start_clock(
                self.at.span(level),
                goal.0[level] - self.at.0[level],
                script,
            )?;
        }
        let halt = self.resume(script)?;
        if level == 0 {
            self.hold_back_past_cut(&halt, script)?;
        }
        match (halt, self.replica.clocks.last().cloned()) {
            (Halt::Timer, _) => return Ok(Progress::Timer),
            (Halt::Tick, Some(clock)) => {
                clock.remove(self.tracee(), script.gadget)?;
                self.replica.clocks.clear();
                self.at = goal.with(level, goal.0[level]);
            }
            (Halt::Event, None) => self.pass_event(script)?,
            _ => return Err(missed("a checkpoint")),
        }
        self.sampled.iter_mut().for_each(|(_, hits)| *hits = 0);
        Ok(Progress::Moved)
    }

    /// Goes on into the next interval, from the trigger of this one's event.
    pub(super) fn pass_event(&mut self, script: &Script) -> Result<(), Error> {
        let interval = self.at.interval();
        let event = &script.log.events[interval];
        if let Some(seen) = self
            .sightings
            .replace(Vec::new())
            .filter(|it| !it.is_empty())
        {
            script.sightings.borrow_mut().insert(interval, seen);
        }
        self.leave_footprint(script);
        if let Some(copy) = script.copy_after_cut(interval)? {
            let kept = self
                .samples
                .len()
                .checked_sub(self.past_cut.take().unwrap_or(0));
            self.samples
                .truncate(kept.ok_or_else(|| missed("a waypoint"))?);
            (self.replica, self.unsettled) = (copy.replica, 0);
            self.first_whole = copy.first_whole;
            self.sample(&self.sampled_traps())?;
        } else if interval + 1 < script.log.events.len() {
            self.replica.note_changes(event, script.gadget);
            apply(event, self.tracee(), script.gadget)?;
        }
        (self.at, self.age) = (Point::start_of(interval + 1), Duration::ZERO);
        Ok(())
    }

    /// Says what it has written, if it has come a long way to a waypoint.
    fn leave_footprint(&mut self, script: &Script) {
        let intervals = self.first_whole..self.interval() + 1;
        let mut footprints = script.footprints.borrow_mut();
        if script.waypoints.contains_key(&intervals.end)
            && script.log.length(intervals.clone()) >= LONG_STRETCH
            && footprints.lack(&intervals)
            && let Some(untouched) = self.replica.untouched()
        {
            footprints.add(intervals, untouched);
        }
    }

    /// Makes its state one whose copies have written nothing yet.
    pub(super) fn forget_writes(&mut self) {
        self.replica.spoil();
    }

    fn sampled_traps(&self) -> Vec<Trap> {
        self.sampled.iter().map(|&(trap, _)| trap).collect()
    }

    /// Keeps to itself the samples that may have come after the cut that ends its interval.
    fn hold_back_past_cut(&mut self, halt: &Halt, script: &Script) -> Result<(), Error> {
        let interval = self.at.interval();
        let is_near = matches!(halt, Halt::Event)
            || self.age * MOST_SPEED_UP >= script.log.events[interval].computed;
        if is_near
            && self.past_cut.is_none()
            && !self.samples.is_empty()
            && let Some(mut copy) = script.copy_after_cut(interval)?
        {
            copy.sample(&self.sampled_traps())?;
            let mut count = 0;
            while matches!(copy.resume(script)?, Halt::Timer) {
                count += copy.take_samples().len();
            }
            self.past_cut = Some(count + copy.samples.len());
        }
        let doubtful = self.past_cut.unwrap_or(0).min(self.samples.len());
        self.unsettled = self.unsettled.max(doubtful);
        Ok(())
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
        let installed = clock.install(self.tracee(), script.gadget, ticks);
        installed.inspect_err(|_| self.replica.spoil())?;
        script.cost.borrow_mut().clocks += 1;
        self.replica.clocks.push(clock);
        Ok(())
    }

    /// The program's registers, as they would be without a clock.
    pub(super) fn registers(&self) -> io::Result<Registers> {
        let mut registers = program_registers(&self.tracee().registers()?);
        registers.pc = self.program_address(registers.pc);
        Ok(registers)
    }

    fn program_address(&self, pc: u64) -> u64 {
        self.replica
            .clocks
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
        let (event, started) = (script.log.next_real_event(interval), Instant::now());
        let halt = match &event.trigger {
            Trigger::Immediate => return Ok(Halt::Event),
            Trigger::Unrepeatable(reason) => return Err(Error::Diverged((*reason).into())),
            _ => self.run_until_halt(event)?,
        };
        let took = started.elapsed();
        (self.age, self.effort) = (self.age + took, self.effort + took);
        let mut hits = self.replica.sensors.drain()?;
        if matches!(halt, Halt::Hit) && self.stopping_trap.is_some_and(Trap::is_write) {
            self.put_off_next_breakpoint(&mut hits)?;
        }
        self.adjust_timer(&halt, !hits.is_empty(), script)?;
        for (index, mut registers) in hits {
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
        script.cost.borrow_mut().events += u64::from(matches!(halt, Halt::Event));
        if matches!(halt, Halt::Timer) {
            let now = self.registers()?;
            self.sightings.iter_mut().for_each(|seen| seen.push(now.pc));
            let last = self.samples.iter().rev().take(SAMPLED_SLOTS);
            self.unsettled = last
                .take_while(|sample| sample.hit.registers == now)
                .count();
        }
        Ok(halt)
    }

    /// Takes back a breakpoint that came with the write just before it, so that it comes again.
    fn put_off_next_breakpoint(&self, hits: &mut Vec<(usize, Registers)>) -> io::Result<()> {
        let Some(&(_, seen)) = hits.last().filter(|it| !self.sampled[it.0].0.is_write()) else {
            return Ok(());
        };
        let now = self.tracee().registers()?;
        let is_this_instant = Registers {
            fs_base: now.fs_base,
            ..seen
        } == program_registers(&now);
        if is_this_instant && has_passed_breakpoint(&now) {
            hits.pop();
            self.tracee().jump(&now)?;
        }
        Ok(())
    }

    /// Stopping for the timer slows a copy by a tenth or more, which a stretch without hits is spared.
    fn adjust_timer(&mut self, halt: &Halt, has_hits: bool, script: &Script) -> io::Result<()> {
        let was_relaxed = self.quiet_periods >= PERIODS_BEFORE_RELAXING;
        let is_timer = matches!(halt, Halt::Timer);
        if has_hits || (is_timer && self.counted()? > 0) {
            self.quiet_periods = 0;
        } else if is_timer {
            self.quiet_periods += 1;
        }
        script.cost.borrow_mut().running += match (is_timer, was_relaxed && !has_hits) {
            (true, true) => RELAXED_PERIOD,
            (true, false) => PERIOD,
            (false, _) => Duration::ZERO,
        };
        let is_relaxed = self.quiet_periods >= PERIODS_BEFORE_RELAXING;
        if is_relaxed != was_relaxed {
            self.replica.sensors.relax_timer(is_relaxed)?;
        }
        if is_timer && self.quiet_periods == PERIODS_BEFORE_RELAXING + 1 {
            script.let_roam(self.tracee());
        }
        Ok(())
    }

    fn run_until_halt(&mut self, event: &Event) -> Result<Halt, Error> {
        let tracee = self.tracee();
        if matches!(event.trigger, Trigger::Spin(_)) {
            self.replica.sensors.pause_at(Some(event.registers.pc))?;
        }
        loop {
            if std::mem::take(&mut self.is_in_spin) {
                self.replica.sensors.pause_at(None)?;
                return Ok(Halt::Event);
            }
            let found = match tracee.run(Resume::ToSkippedSyscall)? {
                Stop::Signal(libc::SIGIO | libc::SIGPROF) => return Ok(Halt::Timer),
                Stop::Syscall => Trigger::Syscall(tracee.registers()?.orig_rax as i64),
                Stop::Signal(libc::SIGTRAP) => {
                    if let Some(alarm) =
                        self.replica.sensors.on_trap(tracee.signal_info()?.code())?
                    {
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
