//! The operations on a replay, each made of one request or a few.

use super::reply::{self, Stop};
use super::request::{Request, Spelling, Trap};
use super::transport::Transport;
use super::unexpected;
use rootward_timeline::{Error, Registers};
use std::net::TcpStream;
use std::time::Instant;

const LONGEST_FILE: usize = 32 << 20;

/// How far a replay has come. It never goes down, but many instructions share one reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Clock {
    /// The event of the trace that the program is running towards.
    pub event: u64,
    /// The branches that the running thread has counted.
    pub ticks: u64,
}

/// A copy of the replay that rr keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Checkpoint(u64);

/// What a watchpoint must not miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Watch {
    /// Any store. It may stop after loads too.
    Stores,
    /// A store that changes the value.
    Changes,
}

/// A connection to rr, or to any server that can run backwards. One that lacks rr's commands has
/// no checkpoints, and a clock that stands still.
pub(crate) struct Client {
    transport: Transport,
    spelling: Option<Spelling>,
}

impl Client {
    pub(crate) fn new(stream: TcpStream, deadline: Instant) -> Result<Self, Error> {
        let mut client = Self {
            transport: Transport::new(stream)?,
            spelling: None,
        };
        client.set_deadline(deadline);
        client.ask(Request::Supported, |_| Some(()))?;
        client.transport.acknowledges = !client.ask(Request::StopAcknowledging, reply::granted)?;
        // The newer spelling is harmless to an older rr, which is not so the other way round.
        let when = Request::Command(Spelling::NameAndThread, "when", None);
        client.spelling = match client.ask(when, reply::printed)?.as_str() {
            "" => None,
            printed if reply::event(printed).is_some() => Some(Spelling::NameAndThread),
            _ => Some(Spelling::HexName),
        };
        Ok(client)
    }

    pub(crate) fn set_deadline(&mut self, deadline: Instant) {
        self.transport.deadline = Some(deadline);
    }

    pub(crate) fn is_rr(&self) -> bool {
        self.spelling.is_some()
    }

    /// The registers of the thread that stopped last.
    pub(crate) fn registers(&mut self) -> Result<Registers, Error> {
        self.ask(Request::Registers, reply::registers)
    }

    /// As many of these bytes as are mapped.
    pub(crate) fn memory(&mut self, address: u64, length: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = self.ask(Request::Memory { address, length }, reply::memory)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Says whether it was set. It is not where nothing is mapped.
    pub(crate) fn insert_breakpoint(&mut self, address: u64) -> Result<bool, Error> {
        self.ask(
            Request::Insert(Trap::Breakpoint, address, 1),
            reply::granted,
        )
    }

    pub(crate) fn remove_breakpoint(&mut self, address: u64) -> Result<(), Error> {
        self.ask(
            Request::Remove(Trap::Breakpoint, address, 1),
            reply::granted,
        )
        .map(drop)
    }

    pub(crate) fn insert_watchpoint(
        &mut self,
        (address, length): (u64, u8),
        watch: Watch,
    ) -> Result<(), Error> {
        match self.ask(
            Request::Insert(self.trap(watch), address, length),
            reply::granted,
        )? {
            true => Ok(()),
            false => Err(Error::Unsupported(
                "rr has no hardware watchpoint to give".into(),
            )),
        }
    }

    pub(crate) fn remove_watchpoint(
        &mut self,
        (address, length): (u64, u8),
        watch: Watch,
    ) -> Result<(), Error> {
        self.ask(
            Request::Remove(self.trap(watch), address, length),
            reply::granted,
        )
        .map(drop)
    }

    /// rr's write watchpoints pass over a store that leaves the value as it was.
    fn trap(&self, watch: Watch) -> Trap {
        match watch {
            Watch::Stores if self.is_rr() => Trap::AccessWatchpoint,
            _ => Trap::WriteWatchpoint,
        }
    }

    pub(crate) fn resume(&mut self) -> Result<Stop, Error> {
        self.ask(Request::Continue, reply::stop)
    }

    /// Runs one instruction. If rr were told the thread, it would let the others run freely.
    pub(crate) fn step(&mut self, thread: u32) -> Result<Stop, Error> {
        self.ask(
            Request::Step((!self.is_rr()).then_some(thread)),
            reply::stop,
        )
    }

    /// Runs back to the start of the history. Nothing may be set that would stop it sooner.
    pub(crate) fn rewind(&mut self) -> Result<(), Error> {
        while self.ask(Request::ReverseContinue, reply::stop)? != Stop::Idle {}
        Ok(())
    }

    pub(crate) fn clock(&mut self) -> Result<Clock, Error> {
        let event = self.command("when", None, reply::event)?;
        let ticks = self.command("when-ticks", None, |printed| {
            reply::number_after("Current tick:", printed)
        })?;
        Ok(Clock {
            event: event.unwrap_or_default(),
            ticks: ticks.unwrap_or_default(),
        })
    }

    pub(crate) fn checkpoint(&mut self) -> Result<Option<Checkpoint>, Error> {
        // rr reads a description without checking that there is one.
        self.command("checkpoint", Some("here"), |printed| {
            reply::number_after("Checkpoint", printed).map(Checkpoint)
        })
    }

    pub(crate) fn forget(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        let number = checkpoint.0.to_string();
        self.command("delete checkpoint", Some(&number), |_| Some(()))
            .map(drop)
    }

    /// Goes to a checkpoint. rr drops all breakpoints and watchpoints on the way.
    pub(crate) fn restart(&mut self, Checkpoint(checkpoint): Checkpoint) -> Result<(), Error> {
        self.jump(Request::Restart { checkpoint })
    }

    /// The same, to a count of the current thread's branches.
    pub(crate) fn seek(&mut self, ticks: u64) -> Result<(), Error> {
        self.jump(Request::Seek { ticks })
    }

    fn jump(&mut self, request: Request<'_>) -> Result<(), Error> {
        self.ask(request, reply::stop)?;
        // rr answers the first resumption after a restart without moving.
        let idle = |reply: &[u8]| reply::stop(reply).filter(|&stop| stop == Stop::Idle);
        self.ask(Request::Continue, idle).map(drop)
    }

    /// The `si_code` and `si_addr` of the signal that stopped the program, if the server tells.
    ///
    /// rr takes the question for the start of a function call, and forks until it is asked the time.
    pub(crate) fn signal_details(&mut self) -> Result<Option<(i32, u64)>, Error> {
        let info = self.ask(Request::Transfer("siginfo"), reply::transferred)?;
        let code = info.get(8..).and_then(<[u8]>::first_chunk);
        let address = info.get(16..).and_then(<[u8]>::first_chunk);
        Ok(code
            .zip(address)
            .map(|(&code, &address)| (i32::from_le_bytes(code), u64::from_le_bytes(address))))
    }

    /// The address at which the program's own code starts, if the server tells.
    pub(crate) fn entry_point(&mut self) -> Result<Option<u64>, Error> {
        let vector = self.ask(Request::Transfer("auxv"), reply::transferred)?;
        let key = libc::AT_ENTRY.to_le_bytes();
        let value = vector.chunks(16).find_map(|pair| pair.strip_prefix(&key));
        Ok(value
            .and_then(|value| value.try_into().ok())
            .map(u64::from_le_bytes))
    }

    /// The text of a thread's `/proc` memory map.
    pub(crate) fn memory_map(&mut self, thread: u32) -> Result<Vec<u8>, Error> {
        let path = format!("/proc/{thread}/maps");
        let (descriptor, _) = self.ask(Request::Open(&path), reply::file_result)?;
        let mut text = Vec::new();
        while text.len() < LONGEST_FILE {
            let offset = text.len();
            match self.ask(Request::ReadFile { descriptor, offset }, reply::file_result)? {
                (_, data) if data.is_empty() => break,
                (_, data) => text.extend(data),
            }
        }
        self.ask(Request::Close(descriptor), reply::file_result)?;
        Ok(text)
    }

    /// Runs one of rr's commands, unless the server has none.
    fn command<T>(
        &mut self,
        name: &'static str,
        argument: Option<&str>,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let Some(spelling) = self.spelling else {
            return Ok(None);
        };
        let printed = self.ask(Request::Command(spelling, name, argument), reply::printed)?;
        let wrong = || unexpected(&format!("an answer to {name}"), printed.as_bytes());
        parse(&printed).ok_or_else(wrong).map(Some)
    }

    fn ask<T>(
        &mut self,
        request: Request<'_>,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<T, Error> {
        let text = request.to_string();
        let reply = self.transport.exchange(&text, request.runs_program())?;
        parse(&reply).ok_or_else(|| unexpected(&format!("an answer to {text}"), &reply))
    }
}
