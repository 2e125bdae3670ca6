//! The native engine's timeline.

mod playhead;

pub use playhead::{Arrival, Playhead, Stops, Watch};

use crate::log::Log;
use crate::moments::{END, Moments};
use crate::past::Past;
use crate::process::{Fork, Tracee};
use crate::record::{self, Ending};
use crate::rerun::{Backend, Cursor, Point, Position, Query};
use crate::{
    Direction, End, Error, Filter, Hit, KernelWrite, Mapping, Moment, Probe, Registers, ThreadId,
    Timeline,
};
use rootward_runner::{Confined, Launch, Mode, resident_bytes};
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

/// How many moments keep a live process for reading.
const MOST_VIEWS: usize = 12;

/// Runs a program once on an input, and records the process that crashed, or else the first.
pub fn record(launch: &Launch, input: &[u8]) -> Result<Recording, Error> {
    let mut group = Group(Confined::start(launch, input, Mode::Traced)?);
    let recorded = record::follow(&group.0, input, launch.limits)?;
    let (log, ending) = (Rc::new(recorded.log), recorded.ending);
    let obstacle = match ending.end {
        End::Timeout | End::OutOfMemory => "it was cut off at a limit",
        _ => "it ended before its entry point, or could not be copied",
    };
    let resident = ending.memory.tracee().map_or(0, |it| resident_bytes(it.0));
    Ok(Recording {
        output: group.0.take_output(),
        program: recorded.program,
        may_vary: recorded.may_vary,
        moments: Moments::new(Point::start_of(log.events.len()).into()),
        views: VecDeque::new(),
        past: Past::new(log.clone(), recorded.origin, obstacle, resident),
        log,
        ending,
        _group: group,
    })
}

/// A recorded run. It holds stopped processes, which only the thread that recorded it can use.
pub struct Recording {
    output: String,
    program: PathBuf,
    may_vary: bool,
    log: Rc<Log>,
    moments: Moments,
    /// Copies stopped at moments, the most recently read first.
    views: VecDeque<(Moment, Cursor)>,
    past: Past,
    ending: Ending,
    /// Last, so that it is dropped after every copy.
    _group: Group,
}

/// All processes of a run. Dropping it kills and reaps those that are left.
pub(crate) struct Group(pub Confined);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.kill();
        while Tracee::wait_in_group(self.0.pid()).is_ok() {}
        Fork::reap_dropped();
    }
}

impl Recording {
    /// What the run printed, including what its signal handlers did after the timeline's end.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// The executable of the recorded process. Behind a wrapper, it is not the one that was launched.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Whether another run may well go differently: this one used time, chance, threads or processes.
    pub fn may_vary(&self) -> bool {
        self.may_vary
    }

    /// Makes whatever needs a re-run fail with [`Error::OutOfTime`] from this instant on.
    pub fn set_deadline(&mut self, deadline: Instant) {
        self.past.deadline = Some(deadline);
    }

    /// Whether searches have had to leave perf events for the slower debug registers.
    pub fn uses_debug_registers(&self) -> bool {
        self.past.backend() == Some(Backend::DebugRegisters)
    }

    /// The nearest accepted write by the kernel, and the point just after it.
    fn kernel_hit(
        &self,
        from: &Position,
        direction: Direction,
        probes: &[Probe],
        filter: Filter<'_>,
    ) -> Option<(Point, usize, KernelWrite)> {
        let hit_before = |interval: usize| {
            let (event, point) = (&self.log.events[interval - 1], Point::start_of(interval));
            probes.iter().enumerate().find_map(|(index, probe)| {
                let &Probe::Write { address, length } = probe else {
                    return None;
                };
                let end = address.saturating_add(length.into());
                let mut writes = event.writes.iter();
                let write = writes.rfind(|it| it.range.start < end && address < it.range.end)?;
                let is_accepted = filter(
                    index,
                    event.next.thread,
                    &Registers::of(&event.next.registers),
                );
                is_accepted.then(|| (point, index, write.clone()))
            })
        };
        let (current, count) = (from.base.interval(), self.log.events.len());
        match direction {
            Direction::Backward => (1..current + usize::from(from.hit.is_some()))
                .rev()
                .find_map(hit_before),
            Direction::Forward => (current + 1..count).find_map(hit_before),
        }
    }
}

impl Timeline for Recording {
    fn end(&self) -> (Moment, End) {
        (END, self.ending.end)
    }

    fn thread(&self, at: Moment) -> ThreadId {
        let interval = self.moments.position(at).base.interval();
        self.log.context(interval.min(self.ending.event)).thread
    }

    fn registers(&self, at: Moment) -> Registers {
        let position = self.moments.position(at);
        match position.hit {
            Some(hit) => hit.registers,
            None if at == END => self.log.events[self.ending.event].registers,
            None => Registers::of(&self.log.context(position.base.interval()).registers),
        }
    }

    fn mappings(&self) -> &[Mapping] {
        &self.ending.mappings
    }

    fn read(&mut self, at: Moment, address: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        if let Some(tracee) = self.ending.memory.tracee().filter(|_| at == END) {
            return Ok(tracee.read(address, buffer)?);
        }
        let known = self.views.iter().position(|(moment, _)| *moment == at);
        let view = match known.and_then(|index| self.views.remove(index)) {
            Some(view) => view,
            None => {
                let position = self.moments.position(at);
                (
                    at,
                    self.past
                        .rerun(format_args!("read"), |rerunner| rerunner.visit(&position))?,
                )
            }
        };
        let count = view.1.tracee().read(address, buffer)?;
        self.views.push_front(view);
        self.views.truncate(MOST_VIEWS);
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
        let mut position = self.moments.position(from);
        let by_kernel = self.kernel_hit(&position, direction, probes, filter);
        let bound = by_kernel.as_ref().map(|&(point, ..)| point);
        let (query, end) = (Query::new(probes, filter), self.moments.position(END).base);
        let found = self.past.rerun(
            format_args!("search {direction:?} {probes:x?}"),
            |rerunner| match direction {
                Direction::Backward => {
                    rerunner.last_hit(bound.unwrap_or_default(), &mut position, &query)
                }
                Direction::Forward => {
                    rerunner.first_hit(&mut position, bound.unwrap_or(end), &query)
                }
            },
        );
        self.moments.rename(from, position);

        let (position, probe, kernel) = match (found?, by_kernel) {
            (Some(found), _) => (found.position, found.probe, None),
            (None, Some((point, probe, write))) => (point.into(), probe, Some(write)),
            (None, None) => {
                return match self.log.gap.filter(|_| direction == Direction::Backward) {
                    Some(reason) => Err(Error::Unsupported(format!(
                        "its earlier part cannot be replayed: {reason}"
                    ))),
                    None => Ok(None),
                };
            }
        };
        let later = (direction == Direction::Backward).then_some(from);
        let moment = self.moments.name(position, later, &mut |one, other| {
            self.past.order(one, other)
        })?;
        Ok(Some(Hit {
            moment,
            probe,
            kernel,
        }))
    }

    fn precedes(&mut self, first: Moment, second: Moment) -> Result<bool, Error> {
        self.moments
            .precedes(first, second, &mut |one, other| self.past.order(one, other))
    }
}

impl From<rootward_runner::Error> for Error {
    fn from(error: rootward_runner::Error) -> Self {
        Self::Unsupported(error.to_string())
    }
}
