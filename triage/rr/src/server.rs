//! `rr replay` as a server that only Rootward can reach.
//!
//! rr listens on a port that any user can connect to, and asks for no proof. So it never accepts a
//! connection there: the runner answers that call with one that Rootward made.

use crate::diagnosis::Unusable;
use crate::tool::{self, Counters, Tool};
use nix::errno::Errno;
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use rootward_runner::{Breach, Confined, SharedFolder};
use rootward_timeline::Error;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

/// Rootward's own file in a packed trace.
const START_FILE: &str = "rootward-start";
const START_TIME: Duration = Duration::from_secs(60);
const POLL_EVERY: Duration = Duration::from_millis(2);
/// The runner adds up all of rr's checkpoints, although they share most of their pages.
const MOST_MEMORY: u64 = 16 << 30;

/// Where a replay hands over to its client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Start {
    pub process: u32,
    pub event: u64,
}

impl Start {
    pub(crate) fn save(self, counters: Counters, trace: &Path) -> io::Result<()> {
        let counters = match counters {
            Counters::Hardware => "hardware",
            Counters::Software => "software",
        };
        fs::write(
            trace.join(START_FILE),
            format!("{counters} {} {}\n", self.process, self.event),
        )
    }

    fn load(trace: &Path) -> Option<(Self, Counters)> {
        let text = fs::read_to_string(trace.join(START_FILE)).ok()?;
        let mut words = text.split_whitespace();
        let counters = match words.next()? {
            "hardware" => Counters::Hardware,
            "software" => Counters::Software,
            _ => return None,
        };
        let (process, event) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        Some((Self { process, event }, counters))
    }
}

/// A replay with one client. It ends when it is dropped, or with the thread that started it.
#[derive(Debug)]
pub struct Server {
    process: Confined,
    program: PathBuf,
    folder: SharedFolder,
}

impl Server {
    /// Serves a packed trace, stopped at the start of the process that crashed.
    pub fn start(trace: &Path) -> Result<(Self, TcpStream), Error> {
        let trace = std::path::absolute(trace)?;
        let (start, counters) = Start::load(&trace).ok_or_else(|| {
            Error::Unsupported(format!(
                "{} is not a trace that Rootward kept",
                trace.display()
            ))
        })?;
        let program =
            tool::locate().ok_or_else(|| Error::Unsupported(Unusable::missing().to_string()))?;
        Self::launch(
            &Tool { program, counters },
            &trace,
            start,
            Instant::now() + START_TIME,
        )
    }

    pub(crate) fn launch(
        tool: &Tool,
        trace: &Path,
        start: Start,
        deadline: Instant,
    ) -> Result<(Self, TcpStream), Error> {
        let folder = SharedFolder::new().map_err(Error::unsupported)?;
        let (process, event) = (start.process.to_string(), start.event.to_string());
        let words = [
            "replay",
            "-q",
            "-h",
            "127.0.0.1",
            "-s",
            "0",
            "-f",
            &process,
            "-g",
            &event,
        ];
        let mut launch = tool.on_trace(&words, trace, "", &log(&folder));
        // Its client has the deadlines, and may be a person.
        launch.limits.time = Duration::MAX;
        launch.limits.memory = MOST_MEMORY;
        // It listens on loopback. The program's own calls are replayed, not made.
        launch.access.network = true;
        let (ours, theirs) = connection()?;
        let mut server = Self {
            process: Confined::start_server(&launch, theirs.as_fd()).map_err(Error::unsupported)?,
            program: PathBuf::new(),
            folder,
        };
        loop {
            let has_ended = server.has_ended();
            if let Some((port, name)) =
                announcement(&fs::read(log(&server.folder)).unwrap_or_default())
            {
                server.program = trace.join(name);
                return match server.process.is_brokered() {
                    true => Ok((server, ours)),
                    false => Ok((server, TcpStream::connect((Ipv4Addr::LOCALHOST, port))?)),
                };
            } else if has_ended {
                return Err(server.explain(io::Error::other("rr replay did not start").into()));
            } else if Instant::now() >= deadline {
                return Err(Error::OutOfTime);
            }
            thread::sleep(POLL_EVERY);
        }
    }

    /// The trace's copy of the executable, which gdb must be given.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Puts the reason for rr's end, if it has ended, in the place of a lost connection.
    pub(crate) fn explain(&self, error: Error) -> Error {
        let reason = match (&error, self.process.watch().breach()) {
            (Error::Io(_), Some(Breach::Memory)) => Some("it ran out of memory".to_owned()),
            (Error::Io(_) | Error::OutOfTime, _) => tool::complaint_in(&log(&self.folder)),
            _ => None,
        };
        reason.map_or(error, |reason| {
            Error::Unsupported(format!("rr replay failed: {reason}"))
        })
    }

    fn has_ended(&self) -> bool {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        waitid(Id::Pid(self.process.pid()), flags) != Ok(WaitStatus::StillAlive)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill();
        while waitpid(self.process.pid(), None) == Err(Errno::EINTR) {}
    }
}

/// Both ends of a new connection.
fn connection() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let ours = TcpStream::connect(listener.local_addr()?)?;
    loop {
        let (theirs, from) = listener.accept()?;
        if from == ours.local_addr()? {
            theirs.set_nodelay(true)?;
            return Ok((ours, theirs));
        }
    }
}

fn log(folder: &SharedFolder) -> PathBuf {
    folder.path().join("log")
}

/// The port and the name of the program's file, from the command line that rr suggests for gdb.
fn announcement(log: &[u8]) -> Option<(u16, String)> {
    let log = String::from_utf8_lossy(log);
    let (line, _) = log
        .split_once("extended-remote 127.0.0.1:")?
        .1
        .split_once('\n')?;
    let port = line.split('\'').next()?.parse().ok()?;
    let name = line.rsplit('/').next()?.trim_end_matches([' ', '\'']);
    Some((port, name.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_announcement_is_read_in_either_form_once_it_is_whole() {
        let start = "Launch gdb with\n  gdb '-ex' 'target extended-remote 127.0.0.1:19804' ";
        for end in ["/a b/mmap_copy_5_app\n", "'/a b/mmap_copy_5_app' \n"] {
            let line = format!("{start}{end}").into_bytes();
            assert_eq!(
                announcement(&line),
                Some((19804, "mmap_copy_5_app".to_owned()))
            );
            assert_eq!(announcement(&line[..line.len() - 1]), None);
        }
    }
}
