//! One process while it is recorded. Each child module adds one concern to [`Process`].

mod calls;
mod effects;
mod signals;
mod spin;
mod threads;
mod waypoints;

pub(crate) use waypoints::Waypoint;
pub(super) use waypoints::Waypoints;

use super::load::{self, Entry};
use super::{Ending, Recorded, Remains, Surroundings};
use crate::log::{Context, Event, Log, Trigger};
use rootward_timeline::{End, Error, Registers, ThreadId};
use rootward_tracee::{
    Fork, Gadget, Parent, RawRegisters, Resume, Stop, Tracee, procfs, program_registers,
};
use signals::Handling;
use std::io;
use std::path::PathBuf;
use std::time::Duration;
use threads::{State, Thread};

/// A log that grows longer or larger is started afresh.
const MOST_EVENTS: usize = 500_000;
const MOST_BYTES: usize = 1 << 30;

pub(super) struct Process {
    pub leader: Tracee,
    program: PathBuf,
    pub gadget: Option<Gadget>,
    /// Set until the program's entry is reached.
    pub entry: Option<Entry>,
    origin: Option<Fork>,
    log: Log,
    pub logged_bytes: usize,
    waypoints: Waypoints,
    /// The processor time of the intervals in the log.
    pub computed: Duration,
    /// The process's processor time at the start of the current interval.
    interval_started: Duration,
    /// In order of creation. A thread's index is its id.
    threads: Vec<Thread>,
    /// The thread that runs, or ran last.
    pub current: usize,
    /// The system calls it has made since it was scheduled.
    pub calls_in_turn: u32,
    /// The end of the heap, once `brk` has told it.
    pub heap_end: Option<u64>,
    /// How the process ends, unless a signal handler still recovers.
    pub ending: Option<Ending>,
    handling: Option<Handling>,
    /// Set once nothing can save the process.
    pub is_dying: bool,
    pub death: Option<Stop>,
    pub may_vary: bool,
    /// The files that it has mapped as code since the loader was done.
    pub loaded: Vec<PathBuf>,
}

impl Process {
    /// Takes over the process that the runner started.
    pub(super) fn first(leader: Tracee) -> Result<Self, Error> {
        leader.wait()?;
        leader.follow_descendants()?;
        let process = Self::loaded(leader)?;
        if process.gadget.is_none() {
            let reason = "only x86-64 programs can be recorded, on a kernel with a vDSO";
            return Err(Error::Unsupported(reason.into()));
        }
        Ok(process)
    }

    fn loaded(leader: Tracee) -> io::Result<Self> {
        let mut process = Self::new(leader)?;
        (process.gadget, process.entry) = load::prepare(leader)?.unzip();
        leader.resume(Resume::Freely)?;
        Ok(process)
    }

    fn new(leader: Tracee) -> io::Result<Self> {
        let start = Context {
            thread: ThreadId(0),
            registers: leader.registers()?,
            vectors: None,
        };
        Ok(Self {
            leader,
            program: std::fs::read_link(procfs::path(leader, "exe")).unwrap_or_default(),
            gadget: None,
            entry: None,
            origin: None,
            log: Log {
                start,
                events: Vec::new(),
                gap: None,
            },
            logged_bytes: 0,
            waypoints: Waypoints::default(),
            computed: Duration::ZERO,
            interval_started: Duration::ZERO,
            threads: vec![Thread::new(leader, State::Computing)],
            current: 0,
            calls_in_turn: 0,
            heap_end: None,
            ending: None,
            handling: None,
            is_dying: false,
            death: None,
            may_vary: false,
            loaded: Vec::new(),
        })
    }

    /// Starts on a forked child. One that borrows its parent's memory is left alone until it execs.
    pub(super) fn fork(
        &self,
        child: Tracee,
        shares_memory: bool,
        around: &Surroundings<'_>,
    ) -> io::Result<Self> {
        let mut process = Self::new(child)?;
        (process.gadget, process.entry) = (self.gadget, self.entry);
        process.waypoints.are_refused = self.waypoints.are_refused;
        if !shares_memory && self.entry.is_none() {
            process.begin(around)?;
            process.unshare_origin()?;
        }
        child.resume(process.pace())?;
        Ok(process)
    }

    /// Starts the log afresh, with a copy of the process for re-runs to start from.
    pub(super) fn begin(&mut self, around: &Surroundings<'_>) -> io::Result<()> {
        let tracee = self.tracee();
        self.origin = self.copy(around);
        (self.log.events, self.logged_bytes) = (Vec::new(), 0);
        self.waypoints.forget();
        (self.computed, self.interval_started) = (Duration::ZERO, self.leader.processor_time());
        self.log.start.thread = ThreadId(self.current as u32);
        self.log.start.registers = tracee.registers()?;
        (self.ending, self.handling) = (None, None);
        Ok(())
    }

    /// Shields the origin from later writes to memory that the process shares.
    fn unshare_origin(&self) -> io::Result<()> {
        match (&self.origin, self.gadget) {
            (Some(origin), Some(gadget)) => origin.unshare_memory(gadget),
            _ => Ok(()),
        }
    }

    /// Gives up the past, between two intervals, if re-runs could not get through it.
    pub(super) fn restart_log_if_needed(&mut self, around: &Surroundings<'_>) -> io::Result<()> {
        let is_full = self.log.events.len() >= MOST_EVENTS || self.logged_bytes > MOST_BYTES;
        let reason = match self.log.events.last().map(|event| &event.trigger) {
            Some(Trigger::Unrepeatable(reason)) => reason,
            _ if is_full => "the run was too long to keep",
            _ => return Ok(()),
        };
        if self.ending.is_none() && self.entry.is_none() && !self.thread().is_restarting {
            self.begin(around)?;
            self.unshare_origin()?;
            self.log.gap = Some(reason);
        }
        Ok(())
    }

    pub(super) fn has_origin(&self) -> bool {
        self.origin.is_some()
    }

    /// How many intervals have ended.
    pub(super) fn intervals(&self) -> usize {
        self.log.events.len()
    }

    /// How long the current interval has computed.
    pub(super) fn time_in_interval(&self) -> Duration {
        (self.leader.processor_time()).saturating_sub(self.interval_started)
    }

    pub(super) fn copy(&self, around: &Surroundings<'_>) -> Option<Fork> {
        let is_our_child = self.leader.0 == around.confined.pid();
        let parent = if is_our_child {
            Parent::Shared
        } else {
            Parent::Unaware
        };
        let fork = Fork::of_live(self.tracee(), self.gadget?, parent).ok()?;
        around.confined.watch().exempt(fork.tracee.0);
        Some(fork)
    }

    /// Handles one stop, and then any that were waiting for their turn.
    pub(super) fn on_stop(
        &mut self,
        tracee: Tracee,
        stop: Stop,
        around: &mut Surroundings<'_>,
    ) -> io::Result<()> {
        if stop == Stop::Exec {
            *self = Self::loaded(self.leader)?;
            return Ok(());
        }
        let is_current = self.is_computing() && self.tracee() == tracee;
        match stop {
            Stop::Syscall if is_current => self.enter_call(around)?,
            Stop::Signal(_) if is_current => self.on_signal(around)?,
            Stop::Spawned => self.on_spawn(tracee, around)?,
            _ => self.park(tracee, stop),
        }
        self.schedule(around)
    }

    /// The current thread.
    pub(super) fn tracee(&self) -> Tracee {
        self.threads[self.current].tracee
    }

    fn thread(&mut self) -> &mut Thread {
        &mut self.threads[self.current]
    }

    /// System calls are of no interest until there is a log to keep or a thread to schedule.
    pub(super) fn pace(&self) -> Resume {
        let has_spoken = self.ending.as_ref().is_some_and(|it| it.is_at_last_words);
        if (self.origin.is_some() && !has_spoken) || self.threads.len() > 1 {
            Resume::ToSyscall
        } else {
            Resume::Freely
        }
    }

    /// Ends the current interval.
    pub(super) fn open_event(&mut self, trigger: Trigger, registers: &RawRegisters) {
        let is_empty = std::mem::take(&mut self.thread().is_restarting);
        let computed = self.time_in_interval();
        self.computed += computed;
        self.log.events.push(Event {
            trigger: if is_empty {
                Trigger::Immediate
            } else {
                trigger
            },
            registers: program_registers(registers),
            computed,
            changes: Vec::new(),
            writes: Vec::new(),
            next: Context {
                thread: ThreadId(self.current as u32),
                registers: *registers,
                vectors: None,
            },
        });
    }

    /// The event whose outcome is being gathered.
    pub(super) fn event(&mut self) -> Option<&mut Event> {
        self.log.events.last_mut()
    }

    /// The registers with which the current interval started.
    pub(super) fn interval_start(&self) -> Registers {
        program_registers(&self.log.context(self.log.events.len()).registers)
    }

    /// Completes the event, and lets the current thread compute from these, its registers.
    pub(super) fn close_event(
        &mut self,
        registers: &RawRegisters,
        vectors_changed: bool,
    ) -> io::Result<()> {
        let (tracee, thread) = (self.tracee(), ThreadId(self.current as u32));
        if let Some(event) = self.log.events.last_mut() {
            if vectors_changed || event.next.thread != thread {
                let vectors = tracee.vector_state()?;
                self.logged_bytes += vectors.len();
                event.next.vectors = Some(vectors);
            }
            (event.next.thread, event.next.registers) = (thread, *registers);
        }
        self.thread().state = State::Computing;
        self.interval_started = self.leader.processor_time();
        tracee.resume(self.pace())
    }

    /// Makes the open event the end of the timeline, unless an earlier one is.
    pub(super) fn end_here(&mut self, end: End, around: &Surroundings<'_>) -> io::Result<()> {
        if self.ending.is_none() {
            let memory = self.copy(around).map_or(Remains::Lost, Remains::Copy);
            self.ending = Some(self.ending_at_event(end, memory)?);
        }
        Ok(())
    }

    fn ending_at_event(&self, end: End, memory: Remains) -> io::Result<Ending> {
        Ok(Ending {
            end,
            event: self.log.events.len().saturating_sub(1),
            memory,
            mappings: procfs::mappings(self.tracee())?,
            is_at_last_words: false,
        })
    }

    /// Stops the process for good, wherever it is.
    pub(super) fn cut_off(mut self, end: End, stopped: Tracee) -> io::Result<Recorded> {
        if self.ending.is_some() {
            self.kill();
            return Ok(self.into_recorded(Stop::Killed(libc::SIGKILL)));
        }
        let registers = self.halt(stopped)?;
        let thread = ThreadId(self.current as u32);
        self.log.start = Context {
            thread,
            registers,
            vectors: None,
        };
        self.log.events.clear();
        self.origin = None;
        self.waypoints.forget();
        self.open_event(Trigger::Immediate, &registers);
        self.ending = Some(self.ending_at_event(end, Remains::Original(self.tracee()))?);
        Ok(self.into_recorded(Stop::Killed(libc::SIGKILL)))
    }

    pub(super) fn kill(&self) {
        let _ = nix::sys::signal::kill(self.leader.0, nix::sys::signal::SIGKILL);
    }

    pub(super) fn into_recorded(mut self, death: Stop) -> Recorded {
        let end = match death {
            Stop::Killed(number) => End::Signal {
                number,
                code: 0,
                address: 0,
            },
            Stop::Exited(status) => End::Exit(status),
            _ => End::Exit(0),
        };
        let mut ending = self.ending.take().unwrap_or_else(|| {
            let registers = self.log.context(self.log.events.len()).registers;
            let trigger = Trigger::Unrepeatable("the process ended without warning");
            self.open_event(trigger, &registers);
            let event = self.log.events.len() - 1;
            Ending {
                end,
                event,
                memory: Remains::Lost,
                mappings: Vec::new(),
                is_at_last_words: false,
            }
        });
        if ending.is_at_last_words && !matches!(ending.end, End::Signal { .. }) {
            ending.end = end;
        }
        Recorded {
            program: self.program,
            log: self.log,
            origin: self.origin.zip(self.gadget),
            waypoints: self.waypoints,
            ending,
            loaded: std::mem::take(&mut self.loaded),
            may_vary: self.may_vary || self.threads.len() > 1,
        }
    }
}
