//! A run at full speed, with its threads side by side, that can be stopped and looked at.
//!
//! It gives a stack where the engine has no recording: in a race, a hang or a run that fills memory.

mod stopped;

pub(crate) use stopped::Stopped;

use nix::libc::{
    PR_SET_TSC, PR_TSC_ENABLE, SIGKILL, SIGSTOP, SYS_kill, SYS_prctl, SYS_tgkill, SYS_tkill,
};
use nix::unistd::Pid;
use rootward_runner::{Confined, Launch, Mode, Status, resident_bytes};
use rootward_tracee::{Gadget, Stop, Tracee, procfs};
use std::io;
use std::time::{Duration, Instant};

const POLL_EVERY: Duration = Duration::from_micros(200);

/// How long a thread may take to stop.
const STOP_TIME: Duration = Duration::from_secs(5);

/// A thread that has used fewer clock ticks than this has only been waiting.
const BUSY_TICKS: u64 = 3;

pub(crate) enum Event {
    /// The thread is about to get this signal, and waits to be resumed.
    Signal(Tracee, i32),
    /// The first process has ended.
    Ended(Status),
}

pub(crate) struct LiveRun {
    confined: Confined,
    /// Each thread with its process, the oldest first.
    threads: Vec<(Tracee, Pid)>,
}

impl LiveRun {
    pub(crate) fn start(launch: &Launch, input: &[u8]) -> Option<Self> {
        let confined = Confined::start(launch, input, Mode::Traced).ok()?;
        let first = Tracee(confined.pid());
        let threads = vec![(first, first.0)];
        let run = Self { confined, threads };
        first.wait().ok()?;
        first.follow_to_exit().ok()?;
        allow_rdtsc(first).ok()?;
        first.go_on();
        Some(run)
    }

    /// Lets the run go on until something happens to it. `None` if `is_enough` says so first.
    pub(crate) fn next(&mut self, is_enough: impl Fn(&Self) -> bool) -> Option<Event> {
        let first = self.confined.pid();
        while !is_enough(self) {
            let Some((thread, stop)) = Tracee::poll_group(first).ok()? else {
                std::thread::sleep(POLL_EVERY);
                continue;
            };
            match stop {
                Stop::Signal(signal) => return Some(self.meet(thread, signal)),
                Stop::Exiting if kills_itself(thread) => return Some(self.meet(thread, SIGKILL)),
                Stop::Exited(status) if thread.0 == first => {
                    return Some(Event::Ended(Status::Exited(status)));
                }
                Stop::Killed(signal) if thread.0 == first => {
                    return Some(Event::Ended(Status::Signalled(signal)));
                }
                _ if stop.is_death() => self.threads.retain(|(other, _)| *other != thread),
                _ => thread.go_on(),
            }
        }
        None
    }

    /// Stops the thread that has run most. If all only wait, that is the newest process's first.
    pub(crate) fn stop_busiest(&mut self) -> Option<Tracee> {
        let rank = |&&(thread, process): &&(Tracee, Pid)| {
            let ticks = procfs::ticks(thread).filter(|&ticks| ticks >= BUSY_TICKS);
            (ticks, thread.0 == process)
        };
        let &(busiest, process) = self.threads.iter().max_by_key(rank)?;
        let watch = self.confined.watch();
        watch.interrupt_after(process, busiest.0, Duration::ZERO);
        let asked = Instant::now();
        loop {
            match self.next(|_| asked.elapsed() > STOP_TIME)? {
                Event::Signal(thread, SIGSTOP) if thread == busiest => return Some(thread),
                Event::Signal(thread, signal) => thread.pass(Stop::Signal(signal)),
                Event::Ended(_) => return None,
            }
        }
    }

    pub(crate) fn is_past_limit(&self) -> bool {
        self.confined.watch().breach().is_some()
    }

    pub(crate) fn resident_bytes(&self) -> u64 {
        let processes = self.threads.iter().filter(|(thread, of)| thread.0 == *of);
        processes.map(|&(_, process)| resident_bytes(process)).sum()
    }

    pub(crate) fn take_output(&mut self) -> String {
        self.confined.take_output()
    }

    fn meet(&mut self, thread: Tracee, signal: i32) -> Event {
        if self.threads.iter().all(|(known, _)| *known != thread) {
            (self.threads).extend(procfs::process(thread).map(|of| (thread, of)));
        }
        Event::Signal(thread, signal)
    }
}

impl Drop for LiveRun {
    fn drop(&mut self) {
        self.confined.take_output();
        self.confined.kill();
        self.threads.iter().for_each(|(thread, _)| thread.go_on());
        rootward_tracee::reap_group(self.confined.pid());
    }
}

/// A tracer is not told of SIGKILL, but the thread that sent it stops once more on its way out.
fn kills_itself(thread: Tracee) -> bool {
    let call = thread.registers().map(|it| it.orig_rax as i64);
    thread.killer() == Some(SIGKILL)
        && call.is_ok_and(|it| [SYS_kill, SYS_tkill, SYS_tgkill].contains(&it))
}

/// The runner makes `rdtsc` fault so that the engine can record it. This has the program undo that.
fn allow_rdtsc(process: Tracee) -> io::Result<()> {
    let saved = process.registers()?;
    let code = process.bytes(saved.rip, Gadget::LENGTH)?;
    let arguments = [PR_SET_TSC as u64, PR_TSC_ENABLE as u64];
    Gadget::install(process, saved.rip)?.call(process, &saved, SYS_prctl, &arguments)?;
    process.patch([(saved.rip, &code[..])])?;
    process.set_registers(&saved)
}
