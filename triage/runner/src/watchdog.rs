//! A thread beside each run that collects its output and enforces its limits.

use crate::output::Output;
use crate::sandbox::Referee;
use crate::{Limits, Mode, sys};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, getpgid};
use std::fs;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const CHECK_EVERY_MS: u16 = 10;
/// Finding the group's processes means going through all of `/proc`, so it is done less often.
const CHECKS_PER_CENSUS: u64 = 10;
/// However much of the time is the tracer's, a run ends after this many times its limit.
const MOST_SLOWDOWN: u32 = 5;

/// A limit that a run went past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    /// [`Limits::time`].
    Time,
    /// [`Limits::memory`].
    Memory,
}

/// A tracer's line to the watchdog.
///
/// A plain run that passes a limit is killed. A traced one is sent SIGSTOP until its tracer acts.
#[derive(Debug, Default)]
pub struct Watch(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    breach: Option<Breach>,
    overhead: Duration,
    exempt: Vec<Pid>,
    interrupt: Option<(Pid, Pid, Instant)>,
    shift: Shift,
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
        /// Its memory counts at once, and not from the next census.
        copy: Option<Pid>,
    },
}

impl Watch {
    /// The limit that was passed, if any.
    pub fn breach(&self) -> Option<Breach> {
        self.state().breach
    }

    /// Keeps time that tracing took from counting against the limit.
    pub fn discount(&self, overhead: Duration) {
        self.state().overhead += overhead;
    }

    /// Keeps the memory of one of the tracer's own copies from counting against the limit.
    pub fn exempt(&self, process: Pid) {
        self.state().exempt.push(process);
    }

    /// Sends one thread SIGSTOP after a delay. This replaces any earlier request.
    pub fn interrupt_after(&self, process: Pid, thread: Pid, delay: Duration) {
        self.state().interrupt = Some((process, thread, Instant::now() + delay));
    }

    /// Withdraws the request of [`Watch::interrupt_after`].
    pub fn cancel_interrupt(&self) {
        self.state().interrupt = None;
    }

    pub(crate) fn change_shift(&self, change: impl FnOnce(&mut Shift)) {
        change(&mut self.state().shift);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The memory that a process has in RAM. Zero if it is gone.
pub fn resident_bytes(process: Pid) -> u64 {
    let statm = fs::read_to_string(format!("/proc/{process}/statm")).unwrap_or_default();
    let pages = statm.split(' ').nth(1).and_then(|field| field.parse().ok());
    pages.unwrap_or(0) * 4096
}

#[derive(Debug)]
pub(crate) struct Watchdog {
    dismissal: PipeWriter,
    thread: JoinHandle<String>,
}

impl Watchdog {
    pub(crate) fn start(
        group: Pid,
        limits: Limits,
        mode: Mode,
        output: PipeReader,
        referee: Option<Referee>,
        watch: Arc<Watch>,
    ) -> io::Result<Self> {
        fcntl(&output, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let (dismissed, dismissal) = io::pipe()?;
        let patrol = Patrol {
            group,
            limits,
            mode,
            watch,
            started: Instant::now(),
            members: vec![group],
            checks: 0,
        };
        let thread = thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || patrol.run(output, referee, &dismissed))?;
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
    members: Vec<Pid>,
    checks: u64,
}

impl Patrol {
    fn run(
        mut self,
        mut pipe: PipeReader,
        mut referee: Option<Referee>,
        dismissed: &PipeReader,
    ) -> String {
        let mut output = Output::default();
        let mut last_check = self.started;
        let (mut open, mut listening) = (true, true);
        loop {
            // What has ended is no longer waited for: the dismissal stands in for it.
            let listener = referee.as_ref().filter(|_| listening).map(AsFd::as_fd);
            let mut waits = [None, open.then(|| pipe.as_fd()), listener]
                .map(|fd| PollFd::new(fd.unwrap_or(dismissed.as_fd()), PollFlags::POLLIN));
            let _ = poll(&mut waits, CHECK_EVERY_MS);
            let done = waits[0].any() == Some(true);
            let calls = waits[2].revents().filter(|_| listener.is_some());
            match (calls, &mut referee) {
                (Some(PollFlags::POLLIN), Some(referee)) => referee.serve(),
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
        let shift = self.watch.state().shift;
        match shift {
            Shift::Resting => return,
            Shift::Working {
                copy: Some(copy), ..
            } if !self.members.contains(&copy) => {
                self.members = vec![copy];
            }
            _ => {}
        }
        self.checks += 1;
        if self.checks.is_multiple_of(CHECKS_PER_CENSUS) {
            self.members = members_of(self.group);
        }
        let mut exempt = self.watch.state().exempt.clone();
        if matches!(shift, Shift::Working { copy: Some(_), .. }) {
            exempt.push(self.group);
        }
        let counted = self.members.iter().filter(|pid| !exempt.contains(pid));
        let resident: u64 = counted.map(|&pid| resident_bytes(pid)).sum();

        let mut state = self.watch.state();
        let (elapsed, limit) = match state.shift {
            Shift::First => (self.started.elapsed(), self.limits.time),
            Shift::Resting => return,
            Shift::Working { since, limit, .. } => (since.elapsed(), limit),
        };
        let charged = elapsed
            .saturating_sub(state.overhead)
            .max(elapsed / MOST_SLOWDOWN);
        if resident > self.limits.memory {
            state.breach.get_or_insert(Breach::Memory);
        } else if charged > limit {
            state.breach.get_or_insert(Breach::Time);
        }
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

fn members_of(group: Pid) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .map(Pid::from_raw)
        .filter(|&pid| getpgid(Some(pid)) == Ok(group))
        .collect()
}
