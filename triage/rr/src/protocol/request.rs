//! The text of each request. rr exits on a malformed one, so none is put together elsewhere.

use super::packet::to_hex;
use std::fmt;

#[derive(Clone, Copy, Debug)]
pub(super) enum Request<'a> {
    Supported,
    StopAcknowledging,
    Registers,
    Memory {
        address: u64,
        length: usize,
    },
    Insert(Trap, u64, u8),
    Remove(Trap, u64, u8),
    Continue,
    /// Steps one thread, or else whichever runs next.
    Step(Option<u32>),
    ReverseContinue,
    Restart {
        checkpoint: u64,
    },
    /// Goes to where the current thread has counted so many branches.
    Seek {
        ticks: u64,
    },
    /// The start of an object such as `auxv`.
    Transfer(&'static str),
    Open(&'a str),
    ReadFile {
        descriptor: u64,
        offset: usize,
    },
    Close(u64),
    Command(Spelling, &'static str, Option<&'a str>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Trap {
    Breakpoint = 0,
    WriteWatchpoint = 2,
    AccessWatchpoint = 4,
}

/// How one of rr's own commands is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spelling {
    /// Up to rr 5.7 the name is in hex. Later versions exit on this.
    HexName,
    /// From rr 5.8 the name is plain and a thread follows. Earlier versions find no such command.
    NameAndThread,
}

impl Request<'_> {
    pub(super) fn runs_program(&self) -> bool {
        use Request::{Command, Continue, Restart, ReverseContinue, Seek, Step};
        matches!(
            self,
            Continue
                | Step(_)
                | ReverseContinue
                | Restart { .. }
                | Seek { .. }
                | Command(_, "checkpoint", _)
        )
    }
}

impl fmt::Display for Request<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = |text: &str| to_hex(text.as_bytes());
        match *self {
            // rr needs at least one feature here.
            Self::Supported => write!(out, "qSupported:vContSupported+"),
            Self::StopAcknowledging => write!(out, "QStartNoAckMode"),
            Self::Registers => write!(out, "g"),
            Self::Memory { address, length } => write!(out, "m{address:x},{length:x}"),
            Self::Insert(trap, at, length) => write!(out, "Z{},{at:x},{length:x}", trap as u8),
            Self::Remove(trap, at, length) => write!(out, "z{},{at:x},{length:x}", trap as u8),
            Self::Continue => write!(out, "vCont;c"),
            Self::Step(None) => write!(out, "vCont;s"),
            Self::Step(Some(thread)) => write!(out, "vCont;s:{thread:x}"),
            Self::ReverseContinue => write!(out, "bc"),
            Self::Restart { checkpoint } => write!(out, "vRun;;{}", hex(&format!("c{checkpoint}"))),
            Self::Seek { ticks } => write!(out, "vRun;;{}", hex(&format!("t{ticks}"))),
            Self::Transfer(object) => write!(out, "qXfer:{object}:read::0,1000"),
            Self::Open(path) => write!(out, "vFile:open:{},0,0", hex(path)),
            Self::ReadFile { descriptor, offset } => {
                write!(out, "vFile:pread:{descriptor:x},10000,{offset:x}")
            }
            Self::Close(descriptor) => write!(out, "vFile:close:{descriptor:x}"),
            Self::Command(spelling, name, argument) => {
                match spelling {
                    Spelling::HexName => write!(out, "qRRCmd:{}", hex(name))?,
                    Spelling::NameAndThread => write!(out, "qRRCmd:{name}:-1")?,
                }
                argument.map_or(Ok(()), |argument| write!(out, ":{}", hex(argument)))
            }
        }
    }
}
