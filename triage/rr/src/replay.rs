//! A replay as a timeline.

use crate::journal::{CallWrite, Journal};
use crate::leases::Lease;
use crate::protocol::Client;
use crate::server::Server;
use crate::travel::{Cursor, Found, Position, Query, Spot};
use rootward_runner::SharedFolder;
use rootward_timeline::{
    Direction, End, Error, Filter, Hit, KernelWrite, Mapping, Moment, Probe, Registers, Resumed,
    ThreadId, Timeline, search_for_resumption,
};
use std::collections::HashMap;
use std::net::TcpStream;
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

const END: Moment = Moment(0);
/// Memory is fetched and kept in blocks of this size, since going back for more takes a run.
const BLOCK: u64 = 1024;
const MOST_BLOCKS: usize = 16 << 10;
/// This much of the last stack is kept from the start, so that a report has it whatever rr does.
const KEPT_STACK: usize = 32 << 10;
/// How much of a read is compared with the input, to tell that it came from there.
const COMPARED_BYTES: usize = 256;

/// A trace that rr is replaying. Only the thread that started it can use it.
pub struct Replay {
    cursor: Cursor,
    end: End,
    mappings: Vec<Mapping>,
    input: Vec<u8>,
    positions: Vec<Position>,
    moments: HashMap<Spot, Moment>,
    blocks: HashMap<(Moment, u64), Vec<u8>>,
    /// rr, and the folder of its trace.
    pub(crate) source: Option<(Server, Rc<SharedFolder>, Lease)>,
}

impl Replay {
    pub(crate) fn connect(
        stream: TcpStream,
        journal: Rc<Journal>,
        input: &[u8],
        deadline: Instant,
    ) -> Result<Self, Error> {
        let (mut cursor, last) = Cursor::new(Client::new(stream, deadline)?, journal)?;
        let mut end = cursor.journal.ending.end;
        if let End::Signal { code, address, .. } = &mut end {
            let known = &cursor.journal.signal_details;
            if known.get().is_none()
                && let Some(details) = cursor.client.signal_details()?
            {
                known.get_or_init(|| details);
                cursor.client.clock()?;
            }
            // Where another process sent the signal, its id takes the place of the address.
            if let Some(&(told, at)) = known.get() {
                (*code, *address) = (told, if told > 0 { at } else { 0 });
            }
        }
        let maps = cursor.client.memory_map(last.spot.thread)?;
        let mut replay = Self {
            cursor,
            end,
            mappings: Mapping::list(&maps),
            input: input.to_vec(),
            positions: vec![last],
            moments: HashMap::from([(last.spot, END)]),
            blocks: HashMap::new(),
            source: None,
        };
        replay.read(END, last.spot.registers.sp(), &mut vec![0; KEPT_STACK])?;
        Ok(replay)
    }

    /// Makes whatever needs rr fail with [`Error::OutOfTime`] from this instant on.
    pub fn set_deadline(&mut self, deadline: Instant) {
        self.cursor.client.set_deadline(deadline);
    }

    /// Whether `first` comes strictly before `second`, by the order that a search of several probes uses.
    #[cfg(test)]
    pub(crate) fn precedes(&mut self, first: Moment, second: Moment) -> Result<bool, Error> {
        let (first, second) = (self.positions[first.0], self.positions[second.0]);
        self.travel(|cursor| cursor.precedes(&first, &second))
    }

    /// Does work that needs rr. If the connection fails, rr's own words say why.
    fn travel<T>(
        &mut self,
        work: impl FnOnce(&mut Cursor) -> Result<T, Error>,
    ) -> Result<T, Error> {
        work(&mut self.cursor).map_err(|error| match &self.source {
            Some((server, ..)) => server.explain(error),
            None => error,
        })
    }

    fn name(&mut self, position: Position) -> Moment {
        if is_last_breakpoint(
            &position.spot,
            &self.positions[END.0].spot,
            &self.cursor.journal,
        ) {
            return END;
        }
        *self.moments.entry(position.spot).or_insert_with(|| {
            self.positions.push(position);
            Moment(self.positions.len() - 1)
        })
    }

    fn block(&mut self, at: Moment, start: u64) -> Result<&[u8], Error> {
        if !self.blocks.contains_key(&(at, start)) {
            let position = self.positions[at.0];
            let bytes = self.travel(|cursor| {
                cursor.visit(&position)?;
                cursor.client.memory(start, BLOCK as usize)
            })?;
            if self.blocks.len() >= MOST_BLOCKS {
                self.blocks.clear();
            }
            self.blocks.insert((at, start), bytes);
        }
        Ok(&self.blocks[&(at, start)])
    }

    /// The nearest accepted write in the journal, and the index of its probe.
    fn nearest_call(
        &self,
        from: &Position,
        direction: Direction,
        probes: &[Probe],
        filter: Filter<'_>,
    ) -> Option<(CallWrite, usize)> {
        let hit = |call: &CallWrite| {
            let (range, thread) = (
                &call.write.range,
                number(&self.cursor.journal.threads, call.thread),
            );
            let is_hit = |index: &usize| {
                matches!(probes[*index], Probe::Write { address, length }
                    if range.start < address.saturating_add(length.into()) && address < range.end)
                    && filter(*index, thread, &call.registers)
            };
            (0..probes.len())
                .find(is_hit)
                .map(|index| (call.clone(), index))
        };
        let origin = self.cursor.origin();
        let clock = |call: &CallWrite| Position::after(call).clock();
        let calls = self
            .cursor
            .journal
            .writes
            .iter()
            .filter(|call| clock(call) > origin);
        match direction {
            Direction::Backward => calls
                .rev()
                .filter(|call| clock(call) < from.clock())
                .find_map(hit),
            Direction::Forward => calls
                .filter(|call| clock(call) > from.clock())
                .find_map(hit),
        }
    }

    fn hit(
        &mut self,
        position: Position,
        probe: usize,
        mut kernel: Option<KernelWrite>,
    ) -> Result<Hit, Error> {
        let moment = self.name(position);
        if let Some(write) = &mut kernel
            && !self.is_from_input(moment, write)?
        {
            write.input_offset = None;
        }
        Ok(Hit {
            moment,
            probe,
            kernel,
        })
    }

    /// Whether the bytes that a call left are those at its offset in the input.
    fn is_from_input(&mut self, after: Moment, write: &KernelWrite) -> Result<bool, Error> {
        let offset = write
            .input_offset
            .map_or(usize::MAX, |offset| offset as usize);
        let rest = self.input.len().saturating_sub(offset);
        let length = (write.range.end - write.range.start) as usize;
        // A mapping is filled up to whole pages.
        if rest == 0 || (length > rest && write.call != "mmap") {
            return Ok(false);
        }
        let mut bytes = vec![0; length.min(rest).min(COMPARED_BYTES)];
        let count = self.read(after, write.range.start, &mut bytes)?;
        Ok(count == bytes.len() && self.input[offset..].starts_with(&bytes))
    }
}

impl Timeline for Replay {
    fn end(&self) -> (Moment, End) {
        (END, self.end)
    }

    fn thread(&self, at: Moment) -> ThreadId {
        number(
            &self.cursor.journal.threads,
            self.positions[at.0].spot.thread,
        )
    }

    fn registers(&self, at: Moment) -> Registers {
        self.positions[at.0].spot.registers
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn read(&mut self, at: Moment, address: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        let mut count = 0;
        while let Some(next) = address
            .checked_add(count as u64)
            .filter(|_| count < buffer.len())
        {
            let block = self.block(at, next - next % BLOCK)?;
            let bytes = block.get((next % BLOCK) as usize..).unwrap_or_default();
            let taken = bytes.len().min(buffer.len() - count);
            if taken == 0 {
                break;
            }
            buffer[count..][..taken].copy_from_slice(&bytes[..taken]);
            count += taken;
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
        if (from, direction) == (END, Direction::Forward) {
            return Ok(None);
        }
        let (from, end) = (self.positions[from.0], self.positions[END.0].spot);
        let call = self.nearest_call(&from, direction, probes, filter);
        let bound = call.as_ref().map(|(call, _)| Position::after(call).clock());
        let mut nearest: Option<Found> = None;
        for indices in batches(probes) {
            let batch: Vec<_> = indices.iter().map(|&index| probes[index]).collect();
            nearest = self.travel(|cursor| {
                let journal = cursor.journal.clone();
                let accepts = |index: usize, now: &Spot| {
                    !(direction == Direction::Backward && is_last_breakpoint(now, &end, &journal))
                        && filter(
                            indices[index],
                            number(&journal.threads, now.thread),
                            &now.registers,
                        )
                };
                let query = Query {
                    probes: &batch,
                    accepts: &accepts,
                    bound,
                };
                let found = match direction {
                    Direction::Backward => cursor.last_hit(&from, &query)?,
                    Direction::Forward => cursor.first_hit(&from, &query)?,
                };
                let found = found.map(|found| Found {
                    probe: indices[found.probe],
                    ..found
                });
                Ok(match (nearest, found) {
                    (Some(one), Some(other)) => {
                        let is_earlier = cursor.precedes(&one.position, &other.position)?;
                        Some(if is_earlier == (direction == Direction::Forward) {
                            one
                        } else {
                            other
                        })
                    }
                    (one, other) => one.or(other),
                })
            })?;
        }
        match (nearest, call) {
            (Some(found), _) => {
                let registers = &found.position.spot.registers;
                let write = found
                    .by_kernel
                    .map(|watched| unlisted_write(watched, registers));
                self.hit(found.position, found.probe, write).map(Some)
            }
            (None, Some((call, probe))) => self
                .hit(Position::after(&call), probe, Some(call.write))
                .map(Some),
            (None, None) => Ok(None),
        }
    }

    fn after_event(&mut self, from: Moment, next: u64) -> Result<Option<Resumed>, Error> {
        let was_alone = self.cursor.journal.threads.len() == 1;
        let resumed = search_for_resumption(self, from, next)?;
        Ok(resumed.map(|it| Resumed { was_alone, ..it }))
    }
}

/// What the registers tell of a system call that no journal lists: it may have read the input.
fn unlisted_write(watched: Range<u64>, after: &Registers) -> KernelWrite {
    let (result, buffer) = (after.general[0], after.general[6]);
    let filled =
        Some(buffer..buffer.saturating_add(result)).filter(|it| it.contains(&watched.start));
    KernelWrite {
        call: "a system call",
        input_offset: filled.is_some().then_some(0),
        range: filled.unwrap_or(watched),
        moved_from: None,
    }
}

fn number(threads: &[u32], thread: u32) -> ThreadId {
    ThreadId(
        threads
            .iter()
            .position(|&it| it == thread)
            .map_or(thread, |index| index as u32),
    )
}

/// A breakpoint on the instruction that faults is one instant with the fault.
fn is_last_breakpoint(now: &Spot, end: &Spot, journal: &Journal) -> bool {
    journal.ending.is_fault
        && now.is_before_instruction()
        && (now.thread, now.clock.ticks, now.registers)
            == (end.thread, end.clock.ticks, end.registers)
        && now.clock.event >= journal.ending.event
}

/// The indices of the probes, in groups that have one write each at most.
fn batches(probes: &[Probe]) -> Vec<Vec<usize>> {
    let is_write = |&index: &usize| matches!(probes[index], Probe::Write { .. });
    let (writes, executions): (Vec<_>, Vec<_>) = (0..probes.len()).partition(is_write);
    let all = writes
        .into_iter()
        .map(|index| vec![index])
        .chain([executions]);
    all.filter(|batch| !batch.is_empty()).collect()
}
