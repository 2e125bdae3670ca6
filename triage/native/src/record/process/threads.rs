//! Runs the threads of a process one at a time, in an order that repeats.
//!
//! A thread keeps its turn until it blocks, yields, spins or has made many system calls. The next
//! that can run, in order of creation, follows it.

use super::{Process, waypoints};
use crate::record::Surroundings;
use crate::record::outputs::Call;
use rootward_tracee::{RawRegisters, Resume, SignalInfo, Stop, Tracee, procfs};
use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

pub(super) const CALLS_PER_TURN: u32 = 200;
/// How long a thread computes before it is looked at, if something is waiting for it.
const SLICE: Duration = Duration::from_millis(5);
/// A system call that neither returns nor sleeps for this long counts as blocked.
const LONGEST_CALL: Duration = Duration::from_secs(1);

pub(super) struct Thread {
    pub tracee: Tracee,
    pub state: State,
    /// The system call it is in.
    pub call: Option<Call>,
    /// The call that a signal interrupted, which `restart_syscall` continues.
    pub interrupted: Option<Call>,
    /// The kernel will act again before the thread runs an instruction.
    pub is_restarting: bool,
    /// The word that the kernel clears when the thread exits.
    pub exit_word: Option<u64>,
    /// Signals that came in the middle of an interval, and wait for its end.
    pub deferred: VecDeque<SignalInfo>,
    /// Deferred signals that have been sent again.
    pub resent: Vec<SignalInfo>,
    /// For how many slices of this interval something has waited for it, and since when.
    pub awaited: Option<(u32, Instant)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Computing,
    InKernel,
    /// In `vfork`, until its child execs.
    Suspended,
    /// In `execve`. No other thread is looked at meanwhile: its success is reported for the leader.
    Replacing,
    /// Stopped until its turn.
    Ready,
    Gone,
}

impl Thread {
    pub(super) fn new(tracee: Tracee, state: State) -> Self {
        Self {
            tracee,
            state,
            call: None,
            interrupted: None,
            is_restarting: false,
            exit_word: None,
            deferred: VecDeque::new(),
            resent: Vec::new(),
            awaited: None,
        }
    }
}

impl Process {
    pub(in crate::record) fn has(&self, tracee: Tracee) -> bool {
        tracee == self.leader || self.index_of(tracee).is_some()
    }

    fn index_of(&self, tracee: Tracee) -> Option<usize> {
        let is_it = |thread: &Thread| thread.tracee == tracee && thread.state != State::Gone;
        self.threads.iter().rposition(is_it)
    }

    pub(in crate::record) fn is_computing(&self) -> bool {
        self.threads[self.current].state == State::Computing
    }

    pub(super) fn others_are_ready(&self) -> bool {
        self.threads
            .iter()
            .any(|thread| thread.state == State::Ready)
    }

    /// Notes a stop to be dealt with in the thread's turn.
    pub(super) fn park(&mut self, tracee: Tracee, stop: Stop) {
        if stop.is_death() && tracee == self.leader {
            (self.death, self.is_dying) = (Some(stop), true);
        }
        if let Some(at) = self.index_of(tracee) {
            self.threads[at].state = if stop.is_death() {
                State::Gone
            } else {
                State::Ready
            };
        }
    }

    /// Takes in the thread or process that a thread has just made.
    pub(super) fn on_spawn(
        &mut self,
        parent: Tracee,
        around: &mut Surroundings<'_>,
    ) -> io::Result<()> {
        let child = parent.spawned()?;
        let registers = parent.registers()?;
        let call = Call::at_entry(parent, &registers)?;
        let request = call.clone_request(parent)?;
        let first_stop = around
            .unclaimed
            .remove(&child)
            .map_or_else(|| child.wait(), Ok)?;
        if first_stop.is_death() {
            // It was killed before it could run.
        } else if request.has(libc::CLONE_THREAD) {
            let mut thread = Thread::new(child, State::Ready);
            thread.exit_word = request
                .has(libc::CLONE_CHILD_CLEARTID)
                .then_some(request.child_word);
            self.threads.push(thread);
            around.has_threads = true;
        } else {
            let process = self.fork(child, request.has(libc::CLONE_VM), around)?;
            around.newborn.push(process);
            around.has_forked = true;
        }

        let pace = self.pace();
        if let Some(at) = self.index_of(parent).filter(|_| pace == Resume::ToSyscall) {
            let thread = &mut self.threads[at];
            thread.call.get_or_insert(call);
            let waits = request.has(libc::CLONE_VFORK);
            thread.state = if waits {
                State::Suspended
            } else {
                State::InKernel
            };
        }
        parent.resume(pace)
    }

    /// Gives a thread the turn if none has it and one can run.
    pub(super) fn schedule(&mut self, around: &mut Surroundings<'_>) -> io::Result<()> {
        if self.is_dying || self.thread().state == State::Replacing {
            return Ok(());
        }
        if !self.is_computing() {
            let Some(next) = self.choose(around)? else {
                return Ok(());
            };
            if next != self.current || self.calls_in_turn >= CALLS_PER_TURN {
                self.calls_in_turn = 0;
            }
            self.current = next;
            self.thread().awaited = None;
            self.leave_kernel(around)?;
        }
        let (watch, tracee) = (around.confined.watch(), self.tracee());
        // A run has one interruption pending at most, and waiting threads have the first claim.
        let is_contested = around.has_threads && around.has_forked;
        if self.others_are_ready() || !self.thread().deferred.is_empty() {
            watch.interrupt_after(self.leader.0, tracee.0, SLICE);
        } else if self.wants_waypoints(around) && !is_contested {
            watch.interrupt_after(self.leader.0, tracee.0, waypoints::SPACING);
        }
        Ok(())
    }

    fn choose(&mut self, around: &mut Surroundings<'_>) -> io::Result<Option<usize>> {
        let count = self.threads.len();
        let first = self.current + usize::from(self.calls_in_turn >= CALLS_PER_TURN);
        for at in (first..first + count).map(|at| at % count) {
            if count > 1 {
                self.settle(at, around)?;
            }
            if self.threads[at].state == State::Ready {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    /// Waits until a thread in the kernel has either come back or gone to sleep, so that the
    /// schedule does not depend on how quickly it does so.
    fn settle(&mut self, at: usize, around: &mut Surroundings<'_>) -> io::Result<()> {
        let tracee = self.threads[at].tracee;
        let started = Instant::now();
        while self.threads[at].state == State::InKernel {
            let is_asleep = matches!(procfs::state(tracee), b'S' | b'Z' | b'X');
            match tracee.poll()? {
                Some(Stop::Spawned) => self.on_spawn(tracee, around)?,
                Some(stop) => self.park(tracee, stop),
                None if is_asleep || started.elapsed() > LONGEST_CALL => break,
                None => std::thread::yield_now(),
            }
        }
        Ok(())
    }

    /// Stops the thread that best shows why the process does not end, and gives its registers.
    pub(super) fn halt(&mut self, stopped: Tracee) -> io::Result<RawRegisters> {
        if !self.is_computing() {
            // When all wait, the oldest says most about what for.
            let alive = self
                .threads
                .iter()
                .position(|thread| thread.state != State::Gone);
            self.current = alive.unwrap_or(0);
        }
        let tracee = self.tracee();
        if tracee != stopped && self.thread().state != State::Ready {
            tracee.send(libc::SIGSTOP)?;
            let started = Instant::now();
            while tracee.poll()?.is_none() && started.elapsed() < 5 * LONGEST_CALL {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
        tracee.registers()
    }
}
