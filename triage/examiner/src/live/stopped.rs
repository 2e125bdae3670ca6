//! A stopped thread, seen as a timeline of one moment so that it reads like the end of a recording.

use rootward_timeline::{
    Direction, End, Error, Filter, Hit, Mapping, Moment, Probe, Registers, ThreadId, Timeline,
};
use rootward_tracee::{Tracee, procfs, program_registers};

pub(crate) struct Stopped {
    thread: Tracee,
    registers: Registers,
    mappings: Vec<Mapping>,
    signal: End,
}

impl Stopped {
    pub(crate) fn new(thread: Tracee) -> Option<Self> {
        let signal = thread.signal_info().ok()?;
        Some(Self {
            thread,
            registers: program_registers(&thread.registers().ok()?),
            mappings: procfs::mappings(thread).ok()?,
            signal: End::Signal {
                number: signal.number(),
                code: signal.code(),
                address: signal.address(),
            },
        })
    }
}

impl Timeline for Stopped {
    fn end(&self) -> (Moment, End) {
        (Moment(0), self.signal)
    }

    fn thread(&self, _: Moment) -> ThreadId {
        ThreadId(0)
    }

    fn registers(&self, _: Moment) -> Registers {
        self.registers
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn read(&mut self, _: Moment, address: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        Ok(self.thread.read(address, buffer).unwrap_or(0))
    }

    fn search(
        &mut self,
        _: Moment,
        _: Direction,
        _: &[Probe],
        _: Filter<'_>,
    ) -> Result<Option<Hit>, Error> {
        Err(Error::Unsupported("the run was not recorded".to_owned()))
    }
}
