//! AFL++'s fork server: its shared memory, its handshakes and its requests.
//!
//! Once it is up, nothing that it says is used. Tracing tells of each child and how it ended.

use crate::Error;
use crate::sensors::Edges;
use crate::sys::Segment;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use rootward_runner::{Channel, Launch, Resident};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;

const FIRST_DESCRIPTOR: u8 = 198;
const CLASSIC_MAP: usize = 64 << 10;
/// The map must exist before the server says how large it is.
const USUAL_MAP: usize = 8 << 20;
const LARGEST_MAP: usize = 128 << 20;
/// AFL++ cuts a longer input short too.
const LONGEST_SHARED_INPUT: usize = 1 << 20;

/// The first word up to 4.10c.
mod old {
    pub const ERROR: u32 = 0xf800_008f;
    pub const ENABLED: u32 = 0x8000_0001;
    pub const MAP_SIZE: u32 = 0x4000_0000;
    pub const SHARED_INPUT: u32 = 0x0100_0000;
}

/// The first word from 4.20c, and the options after it.
mod new {
    pub const ERROR: u32 = 0xeffe_0000;
    pub const VERSION_1: u32 = 0x4146_4c01;
    pub const MAP_SIZE: u32 = 1;
    pub const SHARED_INPUT: u32 = 2;
    pub const DICTIONARY: u32 = 0x800;
}

/// What a build's server must be told, or be given.
#[derive(Clone, Copy, Debug)]
pub(super) struct Features {
    is_persistent: bool,
    is_deferred: bool,
    map_room: usize,
}

impl Features {
    /// None if the program, whose text `holds` searches, has no AFL++ runtime.
    pub(super) fn detect(holds: impl Fn(&str) -> bool) -> Option<Self> {
        holds("__AFL_SHM_ID").then(|| Self {
            is_persistent: holds("##SIG_AFL_PERSISTENT##"),
            is_deferred: holds("##SIG_AFL_DEFER_FORKSRV##"),
            map_room: USUAL_MAP,
        })
    }

    /// Makes room for a larger map. False if there is room for the largest.
    pub(super) fn enlarge(&mut self) -> bool {
        let before = self.map_room;
        self.map_room = LARGEST_MAP.min(4 * before);
        before < self.map_room
    }
}

pub(super) struct Afl {
    pub is_persistent: bool,
    requests: PipeWriter,
    /// Held so that writing to a dead server raises no SIGPIPE.
    _unread: PipeReader,
    answers: PipeReader,
    map: Segment,
    input: Segment,
    /// How much of `input` the last one filled.
    filled: usize,
    terms: Terms,
}

/// What the handshake settles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Terms {
    /// None if the server's map is too large for it to say.
    map_size: Option<usize>,
    shares_input: bool,
}

impl Afl {
    /// Starts the program, which is left stopped after its `execve`.
    pub(super) fn start(launch: &Launch, features: Features) -> Result<(Resident, Self), Error> {
        let map = Segment::new(features.map_room)?;
        let input = Segment::new(size_of::<u32>() + LONGEST_SHARED_INPUT)?;
        let variables = [
            ("__AFL_SHM_ID", Some(map.id().to_string())),
            ("__AFL_SHM_FUZZ_ID", Some(input.id().to_string())),
            ("AFL_MAP_SIZE", Some(map.length().to_string())),
            (
                "__AFL_PERSISTENT",
                features.is_persistent.then(|| "1".into()),
            ),
            (
                "__AFL_DEFER_FORKSRV",
                features.is_deferred.then(|| "1".into()),
            ),
        ];
        let mut launch = launch.clone();
        for (name, value) in variables {
            // The environment's length moves the stack, so it must not depend on the ids.
            launch
                .env
                .extend(value.map(|it| (name.into(), format!("{it:0>10}").into())));
        }
        let (unread, requests) = io::pipe()?;
        let (answers, answering) = io::pipe()?;
        let segments = [map.id(), input.id()];
        let channel = Channel::new(
            FIRST_DESCRIPTOR,
            [unread.as_fd(), answering.as_fd()],
            &segments,
        );
        let resident = Resident::start(&launch, Some(channel))?;
        let afl = Self {
            is_persistent: features.is_persistent,
            requests,
            _unread: unread,
            answers,
            map,
            input,
            filled: 0,
            terms: Terms::default(),
        };
        Ok((resident, afl))
    }

    /// Waits until the server is up, or its processes are gone.
    pub(super) fn greet(&mut self) -> io::Result<()> {
        self.terms = handshake(&mut self.answers, &mut self.requests)?;
        if self.map_size() > self.map.length() {
            return Err(io::Error::other("has an edge map of over 128 MiB"));
        }
        for pipe in [self.requests.as_fd(), self.answers.as_fd()] {
            fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        Ok(())
    }

    /// Asks for a child that runs this input.
    pub(super) fn request(&mut self, input: &[u8]) -> io::Result<()> {
        let _ = self.answers.read(&mut [0; 256]);
        if self.terms.shares_input {
            let input = &input[..input.len().min(LONGEST_SHARED_INPUT)];
            let framed = [&(input.len() as u32).to_le_bytes(), input].concat();
            self.input
                .clear(std::mem::replace(&mut self.filled, framed.len()));
            self.input.write(&framed);
        }
        self.requests.write_all(&[0; 4])
    }

    pub(super) fn clear_edges(&mut self) {
        self.map.clear(self.map_size());
    }

    pub(super) fn edges(&self) -> Edges {
        Edges::of(&self.map.read(self.map_size()))
    }

    fn map_size(&self) -> usize {
        self.terms.map_size.unwrap_or(self.map.length())
    }
}

/// An error's text goes on from "the target".
fn handshake(answers: &mut impl Read, requests: &mut impl Write) -> io::Result<Terms> {
    let hello = word(answers)?;
    if hello & old::ERROR == old::ERROR || hello & 0xffff_0000 == new::ERROR {
        return Err(io::Error::other(format!("reported AFL++ error {hello:#x}")));
    }
    if hello >> 8 == new::VERSION_1 >> 8 {
        return new_handshake(hello, answers, requests);
    }
    if hello & old::ENABLED != old::ENABLED {
        return Ok(Terms {
            map_size: Some(CLASSIC_MAP),
            shares_input: false,
        });
    }
    let shares_input = hello & old::SHARED_INPUT != 0;
    // A server that offers only a dictionary takes the first request for a refusal of it.
    if shares_input {
        requests.write_all(&(old::ENABLED | old::SHARED_INPUT).to_le_bytes())?;
    }
    Ok(Terms {
        map_size: (hello & old::MAP_SIZE != 0).then_some(((hello & 0x00ff_fffe) >> 1) as usize + 1),
        shares_input,
    })
}

fn new_handshake(
    hello: u32,
    answers: &mut impl Read,
    requests: &mut impl Write,
) -> io::Result<Terms> {
    let unknown = || io::Error::other("speaks a later protocol than that of AFL++ 4.20c");
    if hello != new::VERSION_1 {
        return Err(unknown());
    }
    requests.write_all(&(!hello).to_le_bytes())?;
    let options = word(answers)?;
    let map_size = match options & new::MAP_SIZE {
        0 => CLASSIC_MAP,
        _ => word(answers)? as usize,
    };
    if options & new::DICTIONARY != 0 {
        let length = word(answers)?;
        io::copy(&mut answers.take(length.into()), &mut io::sink())?;
    }
    let terms = Terms {
        map_size: Some(map_size),
        shares_input: options & new::SHARED_INPUT != 0,
    };
    (word(answers)? == hello)
        .then_some(terms)
        .ok_or_else(unknown)
}

fn word(answers: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    match answers.read_exact(&mut bytes) {
        Ok(()) => Ok(u32::from_le_bytes(bytes)),
        Err(_) => Err(io::Error::other("ended without a handshake")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// The map's size, whether the input is shared, and what the server was told.
    fn settle(said: &[u32]) -> io::Result<(Option<usize>, bool, Vec<u8>)> {
        let mut told = Vec::new();
        let terms = handshake(&mut &bytes(said)[..], &mut told)?;
        Ok((terms.map_size, terms.shares_input, told))
    }

    #[test]
    fn the_old_handshake() {
        assert_eq!(settle(&[0]).unwrap(), (Some(65536), false, vec![]));
        assert_eq!(settle(&[0xd200_07cf]).unwrap(), (Some(1000), false, vec![]));
        assert_eq!(
            settle(&[0x8300_0001]).unwrap(),
            (None, true, bytes(&[0x8100_0001]))
        );
    }

    #[test]
    fn the_new_handshake() {
        let said = [0x4146_4c01, 0x803, 70_000, 8, 0, 0, 0x4146_4c01];
        assert_eq!(
            settle(&said).unwrap(),
            (Some(70_000), true, bytes(&[0xbeb9_b3fe]))
        );
        for length in 0..said.len() {
            assert!(settle(&said[..length]).is_err());
        }
    }

    #[test]
    fn errors_and_later_versions_are_refused() {
        for hello in [0xf800_088f, 0xeffe_0008, 0x4146_4c02] {
            assert!(settle(&[hello, 0, hello]).is_err());
        }
    }
}
