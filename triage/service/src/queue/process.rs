//! A worker process, as its supervisor sees it.

use super::worker::Channel;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const START_TIME: Duration = Duration::from_secs(60);
/// A worker keeps the symbols of every build that it has seen. Ending it gives that memory back.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
const LONGEST_LIFE: Duration = Duration::from_secs(3600);

/// A place for one worker, which is started when it is needed.
#[derive(Default)]
pub struct Slot(Option<Process>);

impl Slot {
    /// Ends a worker that has long been idle, or has lived long enough.
    pub fn rest(&mut self) {
        self.0.take_if(|process| process.is_spent());
    }

    /// The worker, or else a new one.
    pub fn process(&mut self, command: impl FnOnce() -> Command) -> io::Result<&mut Process> {
        self.rest();
        let start = || Process::start(command());
        let process = self.0.take().map_or_else(start, Ok)?;
        Ok(self.0.insert(process))
    }
}

pub struct Process {
    child: Child,
    channel: Channel,
    started: Instant,
    last_used: Instant,
}

impl Process {
    /// Returns once the worker is ready, so that no crash is blamed for a failure to start.
    fn start(mut command: Command) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(START_TIME))?;
        // In a group of its own, so that Ctrl-C does not look like the death of an analysis.
        command.process_group(0).stdout(Stdio::null());
        let child = command.stdin(OwnedFd::from(theirs)).spawn()?;
        drop(command);
        let mut process = Self {
            child,
            channel: Channel::new(ours),
            started: Instant::now(),
            last_used: Instant::now(),
        };
        match process.channel.receive::<()>() {
            Ok(()) => Ok(process),
            Err(error) => Err(io::Error::other(format!("it {}", process.end(&error)))),
        }
    }

    /// An error says how the worker ended without an answer.
    pub fn ask<A: DeserializeOwned>(
        &mut self,
        job: &impl Serialize,
        patience: Duration,
    ) -> Result<A, String> {
        let answer = (self.channel.socket().set_read_timeout(Some(patience)))
            .and_then(|()| self.channel.send(job))
            .and_then(|()| self.channel.receive());
        self.last_used = Instant::now();
        answer.map_err(|error| self.end(&error))
    }

    /// Whether it has ended, or should.
    fn is_spent(&mut self) -> bool {
        self.last_used.elapsed() > LONGEST_IDLE
            || self.started.elapsed() > LONGEST_LIFE
            || !matches!(self.child.try_wait(), Ok(None))
    }

    /// Ends a worker that gave no answer, and says what became of it.
    fn end(&mut self, error: &io::Error) -> String {
        let _ = self.child.kill();
        match (self.child.wait(), error.kind()) {
            (_, ErrorKind::WouldBlock | ErrorKind::TimedOut) => "did not end in time".to_owned(),
            (Ok(status), _) => format!("ended with {status}"),
            (Err(error), _) => format!("was lost: {error}"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
