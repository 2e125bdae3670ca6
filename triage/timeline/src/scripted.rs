//! A timeline in memory, for tests. It starts no process and runs no instruction.
//!
//! A script states only the moments that a reader cannot work out from the code: the start, what
//! the kernel does, and the end. Searches find nothing else, and memory changes only as stated.

use crate::{
    Direction, End, Error, Filter, Hit, KernelWrite, Mapping, Moment, Probe, Registers, ThreadId,
    Timeline,
};

const THREAD: ThreadId = ThreadId(0);

/// The run of one thread, told in order.
#[derive(Clone, Debug)]
pub struct Script {
    mappings: Vec<Mapping>,
    /// What each mapping starts with. The rest of it is zeros.
    contents: Vec<Vec<u8>>,
    /// By the number of their moment.
    instants: Vec<Instant>,
}

#[derive(Clone, Debug)]
struct Instant {
    registers: Registers,
    /// None just before an instruction.
    write: Option<(KernelWrite, Vec<u8>)>,
}

/// A script that has been told to its end.
#[derive(Clone, Debug)]
pub struct Scripted {
    script: Script,
    end: End,
}

impl Script {
    /// Starts with these registers, and no memory.
    pub fn new(registers: Registers) -> Self {
        let empty = Self {
            mappings: Vec::new(),
            contents: Vec::new(),
            instants: Vec::new(),
        };
        empty.reach(registers)
    }

    /// Adds memory that is there from the start. It holds `bytes`, and then zeros.
    pub fn map(mut self, mapping: Mapping, bytes: &[u8]) -> Self {
        let place = (self.mappings).partition_point(|it| it.range.start < mapping.range.start);
        self.mappings.insert(place, mapping);
        self.contents.insert(place, bytes.to_vec());
        self
    }

    /// The thread comes to the instruction at `registers.pc`.
    pub fn reach(mut self, registers: Registers) -> Self {
        let write = None;
        self.instants.push(Instant { registers, write });
        self
    }

    /// A `read` puts the whole input at an address, and the thread runs on with these registers.
    pub fn read_input(mut self, address: u64, input: &[u8], registers: Registers) -> Self {
        let write = KernelWrite {
            call: "read",
            range: address..address + input.len() as u64,
            input_offset: Some(0),
            moved_from: None,
        };
        let write = Some((write, input.to_vec()));
        self.instants.push(Instant { registers, write });
        self.reach(registers)
    }

    /// The run ends, with these registers.
    pub fn end(self, registers: Registers, end: End) -> Scripted {
        let script = self.reach(registers);
        Scripted { script, end }
    }
}

impl Instant {
    fn is_hit_by(&self, probe: Probe) -> bool {
        match (probe, &self.write) {
            (Probe::Execute(pc), None) => pc == self.registers.pc,
            (Probe::Write { address, length }, Some((write, _))) => {
                address < write.range.end
                    && write.range.start < address.saturating_add(length.into())
            }
            _ => false,
        }
    }
}

impl Timeline for Scripted {
    fn start(&mut self) -> Result<Option<Moment>, Error> {
        Ok(Some(Moment(0)))
    }

    fn end(&self) -> (Moment, End) {
        (Moment(self.script.instants.len() - 1), self.end)
    }

    fn thread(&self, _: Moment) -> ThreadId {
        THREAD
    }

    fn registers(&self, at: Moment) -> Registers {
        self.script.instants[at.0].registers
    }

    fn mappings(&self) -> &[Mapping] {
        &self.script.mappings
    }

    fn read(&mut self, at: Moment, address: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        let script = &self.script;
        let mut mapped = script.mappings.iter().zip(&script.contents);
        let Some((mapping, contents)) = mapped.find(|it| it.0.range.contains(&address)) else {
            return Ok(0);
        };
        let count = (mapping.range.end - address).min(buffer.len() as u64) as usize;
        let buffer = &mut buffer[..count];
        buffer.fill(0);
        overlay(buffer, address, contents, mapping.range.start);
        let past = &script.instants[..=at.0];
        for (write, bytes) in past.iter().filter_map(|it| it.write.as_ref()) {
            overlay(buffer, address, bytes, write.range.start);
        }
        Ok(count)
    }

    fn search(
        &mut self,
        from: Moment,
        direction: Direction,
        probes: &[Probe],
        filter: Filter<'_>,
    ) -> Result<Option<Hit>, Error> {
        let instants = &self.script.instants;
        let hit_at = |number: usize| {
            let instant = &instants[number];
            let probe = (0..probes.len()).find(|&it| {
                instant.is_hit_by(probes[it]) && filter(it, THREAD, &instant.registers)
            })?;
            Some(Hit {
                moment: Moment(number),
                probe,
                kernel: instant.write.as_ref().map(|it| it.0.clone()),
            })
        };
        Ok(match direction {
            Direction::Backward => (0..from.0).rev().find_map(hit_at),
            Direction::Forward => (from.0 + 1..instants.len()).find_map(hit_at),
        })
    }
}

/// Copies into a buffer for `address` the part that it shares with some bytes at `start`.
fn overlay(buffer: &mut [u8], address: u64, bytes: &[u8], start: u64) {
    let into = buffer
        .iter_mut()
        .skip(start.saturating_sub(address) as usize);
    let from = bytes.iter().skip(address.saturating_sub(start) as usize);
    into.zip(from).for_each(|(into, from)| *into = *from);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reads_two_bytes() -> Scripted {
        let at = |pc| Registers {
            pc,
            ..Registers::default()
        };
        let data = Mapping::list(b"1000-1006 rw-p 0 00:00 0").remove(0);
        Script::new(at(10))
            .map(data, b"abcd")
            .read_input(0x1002, b"XY", at(12))
            .reach(at(10))
            .end(at(20), End::Exit(0))
    }

    #[test]
    fn memory_is_as_it_was_at_the_moment() {
        let mut run = reads_two_bytes();
        let end = run.end().0;
        let mut read = |at, address| {
            let mut buffer = [0xff; 8];
            let count = run.read(at, address, &mut buffer).unwrap();
            buffer[..count].to_vec()
        };
        assert_eq!(read(Moment(0), 0x1001), b"bcd\0\0");
        assert_eq!(read(end, 0x1001), b"bXY\0\0");
        assert_eq!(read(end, 0x1003), b"Y\0\0");
        assert_eq!(read(end, 0x1006), b"");
    }

    #[test]
    fn a_search_gives_the_nearest_accepted_hit_beyond_its_start() {
        use Direction::{Backward, Forward};
        let mut run = reads_two_bytes();
        let end = run.end().0;
        let byte = |address| Probe::Write { address, length: 1 };
        let mut find = |from, direction, probe, is_accepted: bool| {
            let hit = run.search(from, direction, &[probe], &|_, _, _| is_accepted);
            hit.unwrap().map(|it| it.moment)
        };
        let again = find(end, Backward, Probe::Execute(10), true).unwrap();
        let first = find(again, Backward, Probe::Execute(10), true);
        assert_eq!(first, Some(Moment(0)));
        assert_eq!(find(again, Forward, Probe::Execute(10), true), None);
        assert_eq!(find(end, Backward, Probe::Execute(10), false), None);

        assert_eq!(find(end, Backward, byte(0x1004), true), None);
        let written = find(end, Backward, byte(0x1003), true).unwrap();
        assert!(find(written, Forward, Probe::Execute(12), true).is_some());
    }
}
