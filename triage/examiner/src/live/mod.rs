//! A run at full speed, with its threads side by side, that can be stopped and looked at.
//!
//! It gives a stack where the engine has no recording: in a race, a hang or a run that fills memory.

mod stopped;

pub(crate) use stopped::Stopped;

use nix::errno::Errno;
use nix::libc::{
    PR_SET_TSC, PR_TSC_ENABLE, PTRACE_EVENT_EXIT, SYS_kill, SYS_prctl, SYS_tgkill, SYS_tkill,
};
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use rootward_runner::{Confined, Launch, Mode, Status, resident_bytes};
use std::fs;
use std::time::{Duration, Instant};

const POLL_EVERY: Duration = Duration::from_micros(200);

/// How long a thread may take to stop.
const STOP_TIME: Duration = Duration::from_secs(5);

/// A thread that has used fewer clock ticks than this has only been waiting.
const BUSY_TICKS: u64 = 3;

pub(crate) enum Event {
    /// The thread is about to get a signal, and waits for [`LiveRun::resume`].
    Signal(Pid, Signal),
    /// The first process has ended.
    Ended(Status),
}

pub(crate) struct LiveRun {
    confined: Confined,
    /// Each thread with its process, the oldest first.
    threads: Vec<(Pid, Pid)>,
}

impl LiveRun {
    pub(crate) fn start(launch: &Launch, input: &[u8]) -> Option<Self> {
        let confined = Confined::start(launch, input, Mode::Traced).ok()?;
        let first = confined.pid();
        let threads = vec![(first, first)];
        let run = Self { confined, threads };
        waitpid(first, None).ok()?;
        let options = Options::PTRACE_O_TRACECLONE
            | Options::PTRACE_O_TRACEFORK
            | Options::PTRACE_O_TRACEVFORK
            | Options::PTRACE_O_TRACEEXEC
            | Options::PTRACE_O_TRACEEXIT
            | Options::PTRACE_O_EXITKILL;
        ptrace::setoptions(first, options).ok()?;
        allow_rdtsc(first).ok()?;
        run.resume(first, None);
        Some(run)
    }

    /// Lets the run go on until something happens to it. `None` if `is_enough` says so first.
    pub(crate) fn next(&mut self, is_enough: impl Fn(&Self) -> bool) -> Option<Event> {
        let first = self.confined.pid();
        while !is_enough(self) {
            match self.wait(WaitPidFlag::WNOHANG) {
                Ok(WaitStatus::Stopped(thread, signal)) => {
                    self.meet(thread);
                    return Some(Event::Signal(thread, signal));
                }
                Ok(WaitStatus::Exited(thread, status)) if thread == first => {
                    return Some(Event::Ended(Status::Exited(status)));
                }
                Ok(WaitStatus::Signaled(thread, signal, _)) if thread == first => {
                    return Some(Event::Ended(Status::Signalled(signal as i32)));
                }
                Ok(WaitStatus::Exited(thread, _) | WaitStatus::Signaled(thread, ..)) => {
                    self.threads.retain(|(other, _)| *other != thread);
                }
                Ok(WaitStatus::PtraceEvent(thread, _, PTRACE_EVENT_EXIT))
                    if kills_itself(thread) =>
                {
                    self.meet(thread);
                    return Some(Event::Signal(thread, Signal::SIGKILL));
                }
                Ok(WaitStatus::PtraceEvent(thread, ..)) => self.resume(thread, None),
                Err(Errno::ECHILD) => return None,
                _ => std::thread::sleep(POLL_EVERY),
            }
        }
        None
    }

    /// SIGSTOP is never passed on: it comes from the watchdog, or greets a new thread.
    pub(crate) fn resume(&self, thread: Pid, signal: Option<Signal>) {
        // It fails only if the thread has been killed, which the next wait shows.
        let _ = ptrace::cont(thread, signal.filter(|&signal| signal != Signal::SIGSTOP));
    }

    /// Stops the thread that has run most. If all only wait, that is the newest process's first.
    pub(crate) fn stop_busiest(&mut self) -> Option<Pid> {
        let rank = |&&(thread, process): &&(Pid, Pid)| {
            let ticks = cpu_ticks(thread, process).filter(|&ticks| ticks >= BUSY_TICKS);
            (ticks, thread == process)
        };
        let &(busiest, process) = self.threads.iter().max_by_key(rank)?;
        let watch = self.confined.watch();
        watch.interrupt_after(process, busiest, Duration::ZERO);
        let asked = Instant::now();
        loop {
            match self.next(|_| asked.elapsed() > STOP_TIME)? {
                Event::Signal(thread, Signal::SIGSTOP) if thread == busiest => return Some(thread),
                Event::Signal(thread, signal) => self.resume(thread, Some(signal)),
                Event::Ended(_) => return None,
            }
        }
    }

    pub(crate) fn is_past_limit(&self) -> bool {
        self.confined.watch().breach().is_some()
    }

    pub(crate) fn resident_bytes(&self) -> u64 {
        let processes = self.threads.iter().filter(|(thread, of)| thread == of);
        processes.map(|&(process, _)| resident_bytes(process)).sum()
    }

    pub(crate) fn take_output(&mut self) -> String {
        self.confined.take_output()
    }

    fn meet(&mut self, thread: Pid) {
        if self.threads.iter().all(|(known, _)| *known != thread) {
            self.threads
                .extend(process_of(thread).map(|of| (thread, of)));
        }
    }

    /// Waits on the run's process group alone, since other threads have runs of their own.
    fn wait(&self, flags: WaitPidFlag) -> nix::Result<WaitStatus> {
        let group = Pid::from_raw(-self.confined.pid().as_raw());
        waitpid(group, Some(flags | WaitPidFlag::__WALL))
    }
}

impl Drop for LiveRun {
    fn drop(&mut self) {
        self.confined.take_output();
        self.confined.kill();
        for (thread, _) in &self.threads {
            self.resume(*thread, None);
        }
        loop {
            match self.wait(WaitPidFlag::empty()) {
                Ok(WaitStatus::PtraceEvent(thread, ..)) => self.resume(thread, None),
                Err(Errno::ECHILD) => break,
                _ => {}
            }
        }
    }
}

/// A tracer is not told of SIGKILL, but the thread that sent it stops once more on its way out.
fn kills_itself(thread: Pid) -> bool {
    let call = ptrace::getregs(thread).map(|it| it.orig_rax as i64);
    ptrace::getevent(thread) == Ok(Signal::SIGKILL as i64)
        && call.is_ok_and(|it| [SYS_kill, SYS_tkill, SYS_tgkill].contains(&it))
}

/// The runner makes `rdtsc` fault so that the engine can record it. This has the program undo that.
fn allow_rdtsc(process: Pid) -> nix::Result<()> {
    const SYSCALL: i64 = 0x050f;
    let saved = ptrace::getregs(process)?;
    let pc = saved.rip as ptrace::AddressType;
    let code = ptrace::read(process, pc)?;
    let mut call = saved;
    (call.rax, call.rdi, call.rsi) = (SYS_prctl as u64, PR_SET_TSC as u64, PR_TSC_ENABLE as u64);
    ptrace::write(process, pc, SYSCALL)?;
    ptrace::setregs(process, call)?;
    ptrace::step(process, None)?;
    if waitpid(process, None)? != WaitStatus::Stopped(process, Signal::SIGTRAP) {
        return Err(Errno::EINTR);
    }
    ptrace::write(process, pc, code)?;
    ptrace::setregs(process, saved)
}

fn process_of(thread: Pid) -> Option<Pid> {
    let status = fs::read(format!("/proc/{thread}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let id = status.lines().find_map(|line| line.strip_prefix("Tgid:"))?;
    id.trim().parse().ok().map(Pid::from_raw)
}

fn cpu_ticks(thread: Pid, process: Pid) -> Option<u64> {
    let stat = fs::read(format!("/proc/{process}/task/{thread}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The time in user and kernel mode is the 12th and 13th field after the name.
    let times = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    times.map(|ticks| ticks.parse::<u64>().ok()).sum()
}
