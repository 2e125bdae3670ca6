//! One recording for two readers.

use rootward_native::Recording;
use rootward_timeline::{
    Direction, End, Error, Filter, Hit, Mapping, Moment, Probe, Registers, Resumed, ThreadId,
    Timeline,
};
use std::cell::RefCell;
use std::time::Instant;

/// A slice keeps its timeline for as long as it lives, and an inquiry must read memory meanwhile.
#[derive(Clone, Copy)]
pub struct Shared<'a> {
    recording: &'a RefCell<Recording>,
    mappings: &'a [Mapping],
}

impl<'a> Shared<'a> {
    /// `mappings` is a copy of the recording's.
    pub fn new(recording: &'a RefCell<Recording>, mappings: &'a [Mapping]) -> Self {
        Self {
            recording,
            mappings,
        }
    }

    pub(crate) fn set_deadline(self, deadline: Instant) {
        self.recording.borrow_mut().set_deadline(deadline);
    }
}

impl Timeline for Shared<'_> {
    fn start(&mut self) -> Result<Option<Moment>, Error> {
        self.recording.borrow_mut().start()
    }

    fn end(&self) -> (Moment, End) {
        self.recording.borrow().end()
    }

    fn thread(&self, at: Moment) -> ThreadId {
        self.recording.borrow().thread(at)
    }

    fn registers(&self, at: Moment) -> Registers {
        self.recording.borrow().registers(at)
    }

    fn mappings(&self) -> &[Mapping] {
        self.mappings
    }

    fn read(&mut self, at: Moment, address: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        self.recording.borrow_mut().read(at, address, buffer)
    }

    fn search(
        &mut self,
        from: Moment,
        direction: Direction,
        probes: &[Probe],
        filter: Filter<'_>,
    ) -> Result<Option<Hit>, Error> {
        (self.recording.borrow_mut()).search(from, direction, probes, filter)
    }

    fn after_event(&mut self, from: Moment, next: u64) -> Result<Option<Resumed>, Error> {
        self.recording.borrow_mut().after_event(from, next)
    }

    fn vectors(&mut self, at: Moment) -> Result<Option<Box<[u8]>>, Error> {
        self.recording.borrow_mut().vectors(at)
    }
}
