//! A run that rr has recorded.

use crate::journal::Journal;
use crate::leases::Lease;
use crate::replay::Replay;
use crate::server::{Server, Start};
use crate::tool::{self, Tool};
use rootward_runner::{Launch, SharedFolder, Status};
use rootward_timeline::{End, Error};
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

/// Each system call makes two.
const MOST_EVENTS: u64 = 400_000;

/// A trace in a temporary folder, which lasts as long as it or any of its replays does.
pub struct Trace {
    tool: Tool,
    lease: Lease,
    folder: Rc<SharedFolder>,
    /// Nothing, if the run was cut off.
    journal: Option<Rc<Journal>>,
    status: Status,
    exit_status: Option<i32>,
    output: String,
    input: Vec<u8>,
}

/// A trace that holds a copy of every file that it needs. It is removed unless it is moved away.
#[derive(Debug)]
pub struct Packed {
    path: PathBuf,
    _folder: Rc<SharedFolder>,
}

/// Its folder, which holds only plain files.
impl AsRef<Path> for Packed {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Trace {
    pub(crate) fn record(
        tool: &Tool,
        lease: Lease,
        launch: &Launch,
        input: &[u8],
    ) -> Result<Self, Error> {
        if launch.limits.address_space.is_some() {
            return Err(Error::Unsupported(
                "rr cannot run under a limit on address space".into(),
            ));
        }
        let folder = Rc::new(SharedFolder::new().map_err(Error::unsupported)?);
        let path = folder.path().join("trace");
        let run = rootward_runner::run(&tool.recording(launch, &path, lease.number()), input)
            .map_err(Error::unsupported)?;
        let mut trace = Self {
            tool: tool.clone(),
            lease,
            folder,
            journal: None,
            status: run.status,
            exit_status: match run.status {
                Status::Exited(status) => Some(status),
                _ => None,
            },
            output: run.output,
            input: input.to_vec(),
        };
        if run.status.is_cut_off() {
            return Ok(trace);
        }
        // rr ends as its program did, so its status says nothing about itself.
        let journal =
            trace
                .read_journal()
                .map_err(|error| match tool::complaint(&trace.output) {
                    Some(complaint) => Error::Unsupported(format!("rr record failed: {complaint}")),
                    None => error,
                })?;
        trace.status = match journal.ending.end {
            End::Signal { number, .. } => Status::Signalled(number),
            End::Exit(status) => Status::Exited(status),
            End::Timeout | End::OutOfMemory => run.status,
        };
        trace.journal = Some(Rc::new(journal));
        Ok(trace)
    }

    /// How the process that crashed ended, or else the first.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The status with which the first process exited. A handler or a wrapper may exit after a crash.
    pub fn exit_status(&self) -> Option<i32> {
        self.exit_status
    }

    /// What the run printed.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// Starts `rr replay`, and runs it to the end of the trace before the deadline.
    pub fn replay(&self, deadline: Instant) -> Result<Replay, Error> {
        let details = &self.journal()?.signal_details;
        // rr forks after telling a signal's details, which kills it if the stack is exhausted.
        self.connect(deadline).or_else(|error| match details.get() {
            Some(_) => self.connect(deadline),
            None => Err(error),
        })
    }

    fn connect(&self, deadline: Instant) -> Result<Replay, Error> {
        let (server, stream) = Server::launch(&self.tool, &self.path(), self.start()?, deadline)?;
        let replay = Replay::connect(stream, self.journal()?.clone(), &self.input, deadline);
        let mut replay = replay.map_err(|error| server.explain(error))?;
        replay.source = Some((server, self.folder.clone(), self.lease.clone()));
        Ok(replay)
    }

    /// Makes the trace independent of the program's files, for [`Server::start`].
    pub fn pack(self) -> Result<Packed, Error> {
        let path = self.path();
        self.tool
            .run(&["pack"], &path, "", &self.folder.path().join("pack"))?;
        self.start()?.save(self.tool.counters, &path)?;
        Ok(Packed {
            path,
            _folder: self.folder,
        })
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("trace")
    }

    fn journal(&self) -> Result<&Rc<Journal>, Error> {
        let cut_off =
            || Error::Unsupported("rr cannot replay a run that was cut off at a limit".into());
        self.journal.as_ref().ok_or_else(cut_off)
    }

    fn start(&self) -> Result<Start, Error> {
        let journal = self.journal()?;
        Ok(Start {
            process: journal.process,
            event: journal.start,
        })
    }

    fn read_journal(&self) -> Result<Journal, Error> {
        let dump = self.folder.path().join("dump");
        let words = ["dump", "--task-events", "--recorded-metadata"];
        self.tool
            .run(&words, &self.path(), &format!("1-{MOST_EVENTS}"), &dump)?;
        let journal = Journal::read(BufReader::new(File::open(&dump)?), MOST_EVENTS);
        fs::remove_file(dump)?;
        journal
    }
}
