//! Requests to move, and the stops that answer them.

use super::{Debuggee, thread, tid};
use crate::signals;
use gdbstub::common::{Signal, Tid};
use gdbstub::stub::MultiThreadStopReason;
use gdbstub::target::ext::base::multithread::{
    MultiThreadRangeStepping, MultiThreadRangeSteppingOps, MultiThreadResume,
    MultiThreadSchedulerLocking, MultiThreadSchedulerLockingOps, MultiThreadSingleStep,
    MultiThreadSingleStepOps,
};
use gdbstub::target::ext::base::reverse_exec::{
    ReplayLogPosition, ReverseCont, ReverseContOps, ReverseStep, ReverseStepOps,
};
use rootward_native::{Arrival, Stops};
use rootward_timeline::Direction::{Backward, Forward};
use rootward_timeline::{Direction, End, Error, Moment, ThreadId, Timeline};
use std::convert::Infallible;
use std::ops::Range;
use std::sync::atomic::Ordering;

type Reason = MultiThreadStopReason<u64>;

#[derive(Clone, Debug)]
pub(super) enum Request {
    Run(Direction),
    /// One instruction, and then more for as long as they lie in the range.
    Step(Direction, ThreadId, Range<u64>),
}

impl Default for Request {
    fn default() -> Self {
        Self::Run(Forward)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Jump {
    To(Moment),
    Start,
}

impl Debuggee<'_> {
    /// Carries out the last request. Gives the stop, and anything to tell the user about it.
    pub(crate) fn go(&mut self) -> (Reason, Option<String>) {
        self.examined = None;
        let result = match self.jump.take() {
            Some(jump) => self.make_jump(jump).map(|reason| (reason, None)),
            None => self.travel().map(|arrival| self.announce(arrival)),
        };
        match result {
            Ok(stop) => stop,
            Err(Error::OutOfTime) => {
                self.interrupt.store(false, Ordering::Relaxed);
                (self.signal(Signal::SIGINT), None)
            }
            Err(error) => (
                self.signal(Signal::SIGZERO),
                Some(format!("rootward: {error}")),
            ),
        }
    }

    fn travel(&mut self) -> Result<Arrival, Error> {
        self.check_interrupt()?;
        let (direction, thread, range) = match self.request.clone() {
            Request::Run(direction) => {
                return self.past_mere_writes(false, |it| it.playhead.run(direction, &it.stops));
            }
            Request::Step(direction, thread, range) => (direction, thread, range),
        };
        loop {
            let arrival = self.past_mere_writes(true, |it| {
                it.playhead.step(direction, thread, &it.stops.watches)
            })?;
            let pc = self.playhead.registers(thread).map(|it| it.pc);
            let goes_on = |pc| range.contains(&pc) && !self.stops.breakpoints.contains(&pc);
            if arrival != Arrival::Stepped || !pc.is_some_and(goes_on) {
                return Ok(arrival);
            }
            self.check_interrupt()?;
        }
    }

    fn check_interrupt(&self) -> Result<(), Error> {
        match self.interrupt.load(Ordering::Relaxed) {
            true => Err(Error::OutOfTime),
            false => Ok(()),
        }
    }

    /// A stop for no reason that gdb knows, which it therefore never passes over.
    fn make_jump(&mut self, jump: Jump) -> Result<Reason, Error> {
        match jump {
            Jump::To(moment) => self.playhead.seek(moment)?,
            Jump::Start => drop(self.playhead.run(Backward, &Stops::default())?),
        }
        Ok(self.signal(Signal::SIGZERO))
    }

    fn announce(&self, arrival: Arrival) -> (Reason, Option<String>) {
        let tid = tid(self.playhead.thread());
        let edge = |pos| Reason::ReplayLog {
            tid: Some(tid),
            pos,
        };
        let reason = match (arrival, self.playhead.recording().end().1) {
            (Arrival::Stepped, _) => self.signal(Signal::SIGTRAP),
            (Arrival::Breakpoint, _) => Reason::SwBreak(tid),
            (Arrival::Watch(index), _) => Reason::Watch {
                tid,
                kind: self.watch_kinds[index],
                addr: self.stops.watches[index].range.start,
            },
            (Arrival::Start, _) => edge(ReplayLogPosition::Begin),
            // The program never dies, so there is always a way back.
            (Arrival::End, End::Signal { number, .. }) => self.signal(signals::from_linux(number)),
            (Arrival::End, _) => edge(ReplayLogPosition::End),
        };
        let gap = self.playhead.gap().filter(|_| arrival == Arrival::Start);
        let remark = gap.map(|why| format!("rootward: the recording starts here, because {why}"));
        (reason, remark)
    }

    fn signal(&self, signal: Signal) -> Reason {
        let tid = tid(self.playhead.thread());
        Reason::SignalWithThread { tid, signal }
    }

    fn ask(&mut self, request: Request) -> Result<(), Infallible> {
        self.request = request;
        Ok(())
    }
}

/// Which threads run, and which signals they get, was settled when the run was recorded.
impl MultiThreadResume for Debuggee<'_> {
    fn resume(&mut self) -> Result<(), Infallible> {
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> Result<(), Infallible> {
        self.ask(Request::default())
    }

    fn set_resume_action_continue(&mut self, _: Tid, _: Option<Signal>) -> Result<(), Infallible> {
        Ok(())
    }

    fn support_single_step(&mut self) -> Option<MultiThreadSingleStepOps<'_, Self>> {
        Some(self)
    }

    fn support_range_step(&mut self) -> Option<MultiThreadRangeSteppingOps<'_, Self>> {
        Some(self)
    }

    fn support_reverse_step(&mut self) -> Option<ReverseStepOps<'_, Tid, Self>> {
        Some(self)
    }

    fn support_reverse_cont(&mut self) -> Option<ReverseContOps<'_, Tid, Self>> {
        Some(self)
    }

    fn support_scheduler_locking(&mut self) -> Option<MultiThreadSchedulerLockingOps<'_, Self>> {
        Some(self)
    }
}

impl MultiThreadSchedulerLocking for Debuggee<'_> {
    fn set_resume_action_scheduler_lock(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

impl MultiThreadSingleStep for Debuggee<'_> {
    fn set_resume_action_step(&mut self, tid: Tid, _: Option<Signal>) -> Result<(), Infallible> {
        self.set_resume_action_range_step(tid, 0, 0)
    }
}

impl MultiThreadRangeStepping for Debuggee<'_> {
    fn set_resume_action_range_step(
        &mut self,
        tid: Tid,
        start: u64,
        end: u64,
    ) -> Result<(), Infallible> {
        self.ask(Request::Step(Forward, thread(tid), start..end))
    }
}

impl ReverseStep<Tid> for Debuggee<'_> {
    fn reverse_step(&mut self, tid: Tid) -> Result<(), Infallible> {
        // gdb does not name the thread that the user has selected, but has just looked at it.
        let is_default = thread(tid) == self.playhead.thread();
        let selected = self.examined.filter(|_| is_default);
        let selected = selected.unwrap_or(thread(tid));
        self.ask(Request::Step(Backward, selected, 0..0))
    }
}

impl ReverseCont<Tid> for Debuggee<'_> {
    fn reverse_cont(&mut self) -> Result<(), Infallible> {
        self.ask(Request::Run(Backward))
    }
}
