//! What a trace says without being replayed: which process crashed, how, and what the kernel wrote.

mod ending;
mod frames;
mod processes;
#[cfg(test)]
mod tests;
mod writes;

pub(crate) use ending::Ending;
pub(crate) use writes::CallWrite;

use rootward_timeline::Error;
use std::cell::OnceCell;
use std::io::BufRead;

/// The story of the one process that is examined.
#[derive(Debug)]
pub(crate) struct Journal {
    pub process: u32,
    /// The event that created it, or its last `execve`.
    pub start: u64,
    /// Whether that was an `execve`, so that its entry point is still to come.
    pub is_loaded: bool,
    /// In order of creation.
    pub threads: Vec<u32>,
    pub ending: Ending,
    /// The code and address of the ending's signal, once a replay has told them.
    pub signal_details: OnceCell<(i32, u64)>,
    /// Oldest first.
    pub writes: Vec<CallWrite>,
}

impl Journal {
    /// Reads the output of `rr dump`, which was asked for no more than so many events.
    pub(crate) fn read(dump: impl BufRead, most_events: u64) -> Result<Self, Error> {
        let frames = frames::parse(dump)?;
        if frames.last().is_some_and(|last| last.event >= most_events) {
            let reason = format!("rr's trace has more than {most_events} events");
            return Err(Error::Unsupported(reason));
        }
        let processes = processes::split(&frames);
        let (process, ending) = ending::culprit(&processes).ok_or_else(|| {
            Error::Unsupported("rr's trace does not show how the program ended".into())
        })?;
        let frames = process.frames.iter().copied();
        let before_end = frames.take_while(|frame| frame.event < ending.event);
        Ok(Self {
            process: process.id,
            start: process.start,
            is_loaded: process.is_loaded,
            threads: process.threads.clone(),
            writes: writes::collect(before_end),
            ending,
            signal_details: OnceCell::new(),
        })
    }

    /// The call that last mapped an address, unless it was mapped from the start.
    pub(crate) fn mapping_of(&self, address: u64) -> Option<&CallWrite> {
        let mut mappings = self.writes.iter().filter(|it| it.write.call == "mmap");
        mappings.rfind(|it| it.write.range.contains(&address))
    }
}
