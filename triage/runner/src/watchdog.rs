//! A thread beside each run that collects its output and enforces its limits.

use crate::launch::Breach;
use crate::output::Output;
use crate::sandbox::Broker;
use crate::usage::{Disk, Usage};
use crate::{Limits, Mode, Touch, sys};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const CHECK_EVERY_MS: u16 = 10;
/// A run with many processes or files is measured less often, so that measuring stays cheap.
const REST_PER_MEASURE: u32 = 20;
const LONGEST_REST: Duration = Duration::from_millis(50);
/// However much of the time is the tracer's, a run ends after this many times its limit.
const MOST_SLOWDOWN: u32 = 5;
/// However busy the machine is, it ends after this many times.
const MOST_LOAD: u32 = 20;
const MOST_TOUCHES: usize = 20_000;

/// A tracer's line to the watchdog.
///
/// A plain run that passes a limit is killed. A traced one is sent SIGSTOP until its tracer acts.
#[derive(Debug, Default)]
pub struct Watch {
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    breach: Option<Breach>,
    overhead: Duration,
    exempt: Vec<Pid>,
    interrupt: Option<(Pid, Pid, Instant)>,
    shift: Shift,
    touches: BTreeSet<Touch>,
    /// Whether some may be missing from them.
    is_blind: bool,
}

/// What a resident program is doing. Any other is always on its first run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Shift {
    #[default]
    First,
    Resting,
    Working {
        since: Instant,
        limit: Duration,
        /// Once there is one, the program's own memory no longer counts.
        copy: Option<Pid>,
    },
}

impl Watch {
    /// The limit that was passed, if any.
    pub fn breach(&self) -> Option<Breach> {
        self.state.lock().breach
    }

    /// Keeps time that tracing took from counting against the limit.
    pub fn discount(&self, overhead: Duration) {
        self.state.lock().overhead += overhead;
    }

    /// Keeps the memory of one of the tracer's own copies from counting against the limit.
    pub fn exempt(&self, process: Pid) {
        self.state.lock().exempt.push(process);
    }

    /// Sends one thread SIGSTOP after a delay. This replaces any earlier request.
    pub fn interrupt_after(&self, process: Pid, thread: Pid, delay: Duration) {
        self.state.lock().interrupt = Some((process, thread, Instant::now() + delay));
    }

    /// Withdraws the request of [`Watch::interrupt_after`].
    pub fn cancel_interrupt(&self) {
        self.state.lock().interrupt = None;
    }

    /// The files that the run has named, and whether those are all.
    pub(crate) fn take_touches(&self) -> (Vec<Touch>, bool) {
        let mut state = self.state.lock();
        let touches = std::mem::take(&mut state.touches);
        (touches.into_iter().collect(), !state.is_blind)
    }

    fn note(&self, touch: io::Result<Option<Touch>>) {
        let mut state = self.state.lock();
        match touch {
            Ok(touch) if state.touches.len() < MOST_TOUCHES => state.touches.extend(touch),
            _ => state.is_blind = true,
        }
    }

    pub(crate) fn change_shift(&self, change: impl FnOnce(&mut Shift)) {
        change(&mut self.state.lock().shift);
    }
}

#[derive(Debug)]
pub(crate) struct Watchdog {
    dismissal: PipeWriter,
    thread: JoinHandle<String>,
}

impl Watchdog {
    pub(crate) fn start(
        (group, disk): (Pid, Disk),
        limits: Limits,
        mode: Mode,
        output: PipeReader,
        broker: Option<Broker>,
        watch: Arc<Watch>,
    ) -> io::Result<Self> {
        fcntl(&output, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let (dismissed, dismissal) = io::pipe()?;
        watch.state.lock().is_blind = broker.is_none();
        let patrol = Patrol {
            group,
            limits,
            mode,
            watch,
            started: Instant::now(),
            usage: Usage::new(group, disk),
            next_measure: Instant::now(),
        };
        let thread = thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || patrol.run(output, broker, &dismissed))?;
        Ok(Self { dismissal, thread })
    }

    /// Ends the watch, and gives what the run printed.
    pub(crate) fn finish(self) -> String {
        drop(self.dismissal);
        self.thread.join().unwrap_or_default()
    }
}

struct Patrol {
    group: Pid,
    limits: Limits,
    mode: Mode,
    watch: Arc<Watch>,
    started: Instant,
    usage: Usage,
    next_measure: Instant,
}

impl Patrol {
    fn run(
        mut self,
        mut pipe: PipeReader,
        mut broker: Option<Broker>,
        dismissed: &PipeReader,
    ) -> String {
        let mut output = Output::default();
        let mut last_check = self.started;
        let (mut open, mut listening) = (true, true);
        loop {
            // What has ended is no longer waited for: the dismissal stands in for it.
            let listener = broker.as_ref().filter(|_| listening).map(AsFd::as_fd);
            let mut waits = [None, open.then(|| pipe.as_fd()), listener]
                .map(|fd| PollFd::new(fd.unwrap_or(dismissed.as_fd()), PollFlags::POLLIN));
            let _ = poll(&mut waits, CHECK_EVERY_MS);
            let done = waits[0].any() == Some(true);
            let calls = waits[2].revents().filter(|_| listener.is_some());
            match (calls, &mut broker) {
                (Some(PollFlags::POLLIN), Some(broker)) => self.watch.note(broker.serve()),
                (Some(calls), _) => listening = !calls.contains(PollFlags::POLLHUP),
                (None, _) => {}
            }
            open = open && drain(&mut pipe, &mut output);
            if done {
                return output.into_text();
            }
            if last_check.elapsed() >= Duration::from_millis(CHECK_EVERY_MS.into()) {
                self.check();
                last_check = Instant::now();
            }
        }
    }

    fn check(&mut self) {
        let shift = self.watch.state.lock().shift;
        if matches!(shift, Shift::Resting) {
            return;
        }
        let breach = self.measure(shift);
        let mut state = self.watch.state.lock();
        let is_late = match state.shift {
            Shift::First => {
                let elapsed = self.started.elapsed();
                let own = self.usage.without_load(elapsed);
                let charged = own.saturating_sub(state.overhead).max(own / MOST_SLOWDOWN);
                charged.max(elapsed / MOST_LOAD) > self.limits.time
            }
            Shift::Resting => return,
            Shift::Working { since, limit, .. } => since.elapsed() > limit,
        };
        state.breach = (state.breach.or(breach)).or(is_late.then_some(Breach::Time));
        if state.breach.is_some() {
            let _ = match self.mode {
                Mode::Plain => killpg(self.group, Signal::SIGKILL),
                Mode::Traced => killpg(self.group, Signal::SIGSTOP),
            };
        }
        let due = |(_, _, at): &mut (Pid, Pid, Instant)| *at <= Instant::now();
        if let Some((process, thread, _)) = state.interrupt.take_if(due) {
            sys::stop_thread(process, thread);
        }
    }

    fn measure(&mut self, shift: Shift) -> Option<Breach> {
        let now = Instant::now();
        if now < self.next_measure {
            return None;
        }
        let mut exempt = self.watch.state.lock().exempt.clone();
        if matches!(shift, Shift::Working { copy: Some(_), .. }) {
            exempt.push(self.group);
        }
        let breach = self.usage.check(self.limits, &exempt);
        let cost = now.elapsed();
        self.next_measure = now + cost + (cost * REST_PER_MEASURE).min(LONGEST_REST);
        breach
    }
}

/// Reads what is waiting, but no more than a pipe can hold. Says whether more may come.
fn drain(pipe: &mut PipeReader, output: &mut Output) -> bool {
    let mut buffer = [0; 16 << 10];
    for _ in 0..64 {
        match pipe.read(&mut buffer) {
            Ok(0) => return false,
            Ok(count) => output.push(&buffer[..count]),
            Err(_) => break,
        }
    }
    true
}
