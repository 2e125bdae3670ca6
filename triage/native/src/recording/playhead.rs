//! A place in a recording that moves as a debugger asks. This file says what is to be seen there.

mod motion;

pub use motion::{Arrival, Stops, Watch};

use super::Recording;
use crate::log::Trigger;
use crate::moments::END;
use crate::rerun::{Rerunner, Window};
use rootward_timeline::{Error, Registers, ThreadId, Timeline};
use rootward_tracee::{Tracee, procfs};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{fs, io};

/// A place in a recording, just before an instruction or at the end.
///
/// After an error it is somewhere on the way that it was asked to go.
pub struct Playhead<'a> {
    recording: &'a mut Recording,
    /// The frame of a window, or nothing at the end.
    at: Option<(Window, usize)>,
    /// The intervals in which each thread runs, by its number.
    turns: BTreeMap<u32, Vec<usize>>,
    /// How many searches each breakpoint has been through since it was last hit.
    misses: HashMap<u64, u32>,
}

impl<'a> Playhead<'a> {
    /// Starts at the end, and lifts any deadline. Whatever needs a re-run fails with
    /// [`Error::OutOfTime`] while `interrupt` is set.
    pub fn new(recording: &'a mut Recording, interrupt: Arc<AtomicBool>) -> Self {
        (recording.past.deadline, recording.past.interrupt) = (None, interrupt);
        recording.views.release_cheap();
        let mut turns: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        for interval in 0..recording.log.events.len() {
            let thread = recording.log.context(interval).thread;
            turns.entry(thread.0).or_default().push(interval);
        }
        Self {
            recording,
            at: None,
            turns,
            misses: HashMap::new(),
        }
    }

    /// What it moves through.
    pub fn recording(&self) -> &Recording {
        self.recording
    }

    /// Why the recording starts later than the program did, if it does.
    pub fn gap(&self) -> Option<&'static str> {
        self.recording.log.gap
    }

    /// The thread that is running.
    pub fn thread(&self) -> ThreadId {
        self.recording.log.context(self.interval()).thread
    }

    /// The threads that have started to run, and have not exited.
    pub fn threads(&self) -> Vec<ThreadId> {
        let all = self.turns.keys().map(|&number| ThreadId(number));
        all.filter(|&it| self.registers(it).is_some()).collect()
    }

    /// The registers of one of those threads.
    pub fn registers(&self, thread: ThreadId) -> Option<Registers> {
        if thread == self.thread() {
            return Some(match &self.at {
                Some((window, index)) => window.frames[*index].registers,
                None => self.recording.registers(END),
            });
        }
        let event = &self.recording.log.events[*self.turns_of(thread).0.last()?];
        (event.trigger != Trigger::Syscall(libc::SYS_exit)).then_some(event.registers)
    }

    /// The running thread's x87, SSE and AVX registers, as `xsave` lays them out.
    pub fn vector_registers(&self) -> io::Result<Vec<u8>> {
        match &self.at {
            Some((window, index)) => Ok(window.frames[*index].vectors.to_vec()),
            None => Ok(self.process()?.vector_state()?.into()),
        }
    }

    /// Reads memory. The count is short where the mapping ends.
    pub fn read(&mut self, address: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        if let Some((window, index)) = self.at.as_ref().filter(|(it, at)| !it.remembers(*at)) {
            let (start, index) = (window.start, *index);
            let mut window = self.rerun("again", |it| it.window_from(start))?;
            while window.last() < index && window.extend()? {}
            let last = window.last();
            self.at = Some((window, last));
        }
        match &self.at {
            Some((window, index)) => Ok(window.read(*index, address, buffer)?),
            None => self.recording.read(END, address, buffer),
        }
    }

    /// The address space, as `/proc/PID/maps` gives it.
    pub fn memory_map(&self) -> io::Result<Vec<u8>> {
        fs::read(procfs::path(self.process()?, "maps"))
    }

    /// What the kernel told the program as it started, as `/proc/PID/auxv` gives it.
    pub fn auxiliary_vector(&self) -> io::Result<Vec<u8>> {
        let all = fs::read(procfs::path(self.process()?, "auxv"))?;
        let hidden = libc::AT_SYSINFO_EHDR.to_le_bytes();
        let entries = all.chunks(16).filter(|entry| !entry.starts_with(&hidden));
        Ok(entries.flatten().copied().collect())
    }

    fn process(&self) -> io::Result<Tracee> {
        let process = match &self.at {
            Some((window, _)) => Some(window.tracee()),
            None => self.recording.ending.memory.tracee(),
        };
        process.ok_or_else(|| io::Error::other("the process ended without warning"))
    }

    fn interval(&self) -> usize {
        let last = self.recording.ending.event;
        self.at.as_ref().map_or(last, |(it, _)| it.interval())
    }

    /// A thread's intervals before the present one, and after it.
    fn turns_of(&self, thread: ThreadId) -> (&[usize], &[usize]) {
        let turns = self.turns.get(&thread.0).map_or(&[][..], Vec::as_slice);
        let now = self.interval();
        (
            &turns[..turns.partition_point(|&it| it < now)],
            &turns[turns.partition_point(|&it| it <= now)..],
        )
    }

    fn rerun<T>(
        &mut self,
        purpose: &str,
        work: impl FnMut(&mut Rerunner) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.recording.past.rerun(format_args!("{purpose}"), work)
    }
}

impl Drop for Playhead<'_> {
    fn drop(&mut self) {
        self.recording.past.interrupt = Arc::default();
    }
}
