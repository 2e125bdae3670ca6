//! The first run: follows every process of a target, and keeps the log of the one that matters.
//!
//! A program does the same again if all that comes from outside is the same. So the log holds each
//! *event* that brings something in: a system call, a signal, a reading of the clock, a change of
//! thread. Between two events lies an *interval*, in which one thread just computes. Nothing is logged
//! there, and the program runs at full speed.

mod emulate;
mod input;
mod load;
mod outputs;
mod process;

mod tracing_cost;

pub(crate) use process::Waypoint;

use crate::log::Log;
use input::Input;
use process::{Process, Waypoints};
use rootward_runner::{Breach, Confined, Limits};
use rootward_timeline::{End, Error, Mapping};
use rootward_tracee::{Fork, Gadget, Stop, Tracee, procfs};
use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;
use tracing_cost::TracingCost;

/// What a recording may leave out.
#[derive(Clone, Copy, Debug)]
pub struct Shortcuts<'a> {
    /// The timeline of a process with one thread ends where it starts a write to standard error
    /// with these words. It runs on unrecorded, and its [`End`] says how it died.
    pub last_words: Option<&'a str>,
}

/// One process, from its start to its end.
pub(crate) struct Recorded {
    pub program: PathBuf,
    pub log: Log,
    /// A copy of the process at the start of the log, unless it ended while it was being loaded.
    pub origin: Option<(Fork, Gadget)>,
    waypoints: Waypoints,
    pub ending: Ending,
    pub may_vary: bool,
    pub loaded: Vec<std::path::PathBuf>,
}

/// What a whole run leaves.
pub(crate) struct Followed {
    pub process: Recorded,
    pub waypoints: Vec<Waypoint>,
    pub exit_status: Option<i32>,
}

/// The last moment of a process.
pub(crate) struct Ending {
    pub end: End,
    /// The index of the event that it is.
    pub event: usize,
    pub memory: Remains,
    pub mappings: Vec<Mapping>,
    pub is_at_last_words: bool,
}

/// Where the last moment's memory can be read.
pub(crate) enum Remains {
    Copy(Fork),
    /// A thread of the process itself, which stays stopped.
    Original(Tracee),
    Lost,
}

impl Remains {
    pub(crate) fn tracee(&self) -> Option<Tracee> {
        match self {
            Self::Copy(fork) => Some(fork.tracee),
            Self::Original(tracee) => Some(*tracee),
            Self::Lost => None,
        }
    }
}

/// What the processes of one run share.
struct Surroundings<'a> {
    confined: &'a Confined,
    input: Input<'a>,
    /// First stops of threads that came before the news of their creation.
    unclaimed: HashMap<Tracee, Stop>,
    /// Processes that were forked while a stop was handled.
    newborn: Vec<Process>,
    /// The files that were saved because they were mapped, and their size.
    saved_files: usize,
    saved_bytes: u64,
    /// How long a busy thread may keep others waiting.
    longest_wait: Duration,
    leaves_waypoints: bool,
    last_words: Option<&'a str>,
    has_threads: bool,
    has_forked: bool,
}

/// Records a started run to its end. Every process is then dead, but for the result's own.
pub(crate) fn follow(
    confined: &Confined,
    input: &[u8],
    limits: Limits,
    shortcuts: Option<Shortcuts<'_>>,
) -> Result<Followed, Error> {
    let first = Tracee(confined.pid());
    let mut run = Run {
        live: vec![Process::first(first)?],
        ended: Vec::new(),
        exit_status: None,
        cost: TracingCost::new(),
        around: Surroundings {
            confined,
            input: Input::new(confined.input_path(), input)?,
            unclaimed: HashMap::new(),
            newborn: Vec::new(),
            saved_files: 0,
            saved_bytes: 0,
            longest_wait: limits.time / 2,
            leaves_waypoints: shortcuts.is_some(),
            last_words: shortcuts.and_then(|it| it.last_words),
            has_threads: false,
            has_forked: false,
        },
    };
    let mut recorded = run.follow_until_death_of(first)?;
    recorded.may_vary |= run.around.has_forked;
    recorded.log.events.truncate(recorded.ending.event + 1);
    run.live.iter().for_each(Process::kill);
    let waypoints = std::mem::take(&mut recorded.waypoints).settle(&mut recorded.log);
    recorded.ending.event = recorded.log.events.len() - 1;
    Ok(Followed {
        process: recorded,
        waypoints,
        exit_status: run.exit_status,
    })
}

struct Run<'a> {
    /// In order of creation.
    live: Vec<Process>,
    /// Descendants that ended badly, in order of death.
    ended: Vec<Recorded>,
    /// That of the first process, once it has exited.
    exit_status: Option<i32>,
    cost: TracingCost,
    around: Surroundings<'a>,
}

impl Run<'_> {
    fn follow_until_death_of(&mut self, first: Tracee) -> Result<Recorded, Error> {
        loop {
            let (tracee, stop) = Tracee::wait_in_group(first.0)?;
            let watch = self.around.confined.watch();
            watch.discount(self.cost.count_stop());
            let Some(at) = self.live.iter().position(|process| process.has(tracee)) else {
                self.around.unclaimed.insert(tracee, stop);
                continue;
            };
            if let Some(breach) = watch.breach().filter(|_| !stop.is_death()) {
                return self.cut_off(breach, tracee);
            }
            if let Err(error) = self.live[at].on_stop(tracee, stop, &mut self.around)
                && !is_from_death(&error, self.live[at].tracee())
            {
                return Err(error.into());
            }
            self.live.append(&mut self.around.newborn);
            if let Some(death) = self.live[at].death {
                let process = self.live.remove(at);
                if process.leader == first {
                    if let Stop::Exited(status) = death {
                        self.exit_status = Some(status);
                    }
                    return Ok(self.culprit(process.into_recorded(death)));
                }
                self.keep(process.into_recorded(death));
            }
        }
    }

    /// Keeps the first crash and the last failure. Any other can never be the culprit.
    fn keep(&mut self, recorded: Recorded) {
        let has_crash = self.ended.iter().any(Recorded::crashed);
        if recorded.crashed() && !has_crash {
            self.ended = vec![recorded];
        } else if matches!(recorded.ending.end, End::Exit(1..)) && !has_crash {
            let is_passed_on = |kept: &Recorded| kept.ending.end == recorded.ending.end;
            // A shell that passes a status on is less to blame than the program that made it.
            if !(self.ended.last().is_some_and(is_passed_on) && recorded.is_shell()) {
                self.ended = vec![recorded];
            }
        }
    }

    /// Chooses between the first process and its descendants.
    fn culprit(&mut self, first: Recorded) -> Recorded {
        let has_own_fault = matches!(first.ending.end, End::Signal { code: 1.., .. });
        let explains = |other: &Recorded| other.crashed() || other.ending.end == first.ending.end;
        match self.ended.pop() {
            Some(descendant) if !has_own_fault && explains(&descendant) => descendant,
            _ => first,
        }
    }

    /// `stopped` is a thread whose stop has been waited for, but not handled.
    fn cut_off(&mut self, breach: Breach, stopped: Tracee) -> Result<Recorded, Error> {
        if let Some(crashed) = self.ended.pop_if(|recorded| recorded.crashed()) {
            return Ok(crashed);
        }
        // Of equals, the last is chosen: the youngest, for which the others probably wait.
        let blame = |process: &Process| match breach {
            Breach::Time => u64::from(process.is_computing()),
            Breach::Memory | Breach::Quota(_) => rootward_runner::resident_bytes(process.leader.0),
        };
        let at = (0..self.live.len()).max_by_key(|&at| blame(&self.live[at]));
        let end = match breach {
            Breach::Time => End::Timeout,
            // Which limit a program passes by itself is for a plain run to say.
            Breach::Memory | Breach::Quota(_) => End::OutOfMemory,
        };
        Ok(self.live.remove(at.unwrap_or(0)).cut_off(end, stopped)?)
    }
}

impl Recorded {
    fn crashed(&self) -> bool {
        self.ending.end.is_crash()
    }

    fn is_shell(&self) -> bool {
        let name = self.program.file_name().and_then(|name| name.to_str());
        matches!(
            name,
            Some("sh" | "dash" | "bash" | "zsh" | "busybox" | "timeout")
        )
    }
}

/// A thread can be killed at any time. The news of its death follows.
fn is_from_death(error: &io::Error, current: Tracee) -> bool {
    let is_missing = matches!(error.raw_os_error(), Some(libc::ESRCH | libc::ENOENT));
    is_missing && procfs::state(current) != b't'
}
