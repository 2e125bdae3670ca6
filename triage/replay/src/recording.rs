//! The native engine's timeline.

use crate::log::Log;
use crate::process::{Fork, Gadget, Tracee};
use crate::record::{self, Ending, Remains};
use crate::rerun::{Backend, Cursor, Likeness, Point, Position, Query, Rerunner};
use crate::{
    Direction, End, Error, Filter, Hit, KernelWrite, Mapping, Moment, Probe, Registers, ThreadId,
    Timeline,
};
use rootward_runner::{Confined, Launch, Mode};
use std::cmp::Ordering;
use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

/// How many moments keep a live process for reading.
const MOST_VIEWS: usize = 12;
const END: Moment = Moment(0);

/// Runs a program once on an input, and records the process that crashed, or else the first.
pub fn record(launch: &Launch, input: &[u8]) -> Result<Recording, Error> {
    let mut group = Group(Confined::start(launch, input, Mode::Traced)?);
    let recorded = record::follow(&group.0, input, launch.limits)?;
    let end = Point::start_of(recorded.log.events.len());
    Ok(Recording {
        output: group.0.take_output(),
        program: recorded.program,
        may_vary: recorded.may_vary,
        log: Rc::new(recorded.log),
        moments: vec![end.into()],
        lookalikes: HashMap::new(),
        orders: HashMap::new(),
        deadline: None,
        views: VecDeque::new(),
        rerunner: None,
        origin: recorded.origin,
        ending: recorded.ending,
        _group: group,
    })
}

/// A recorded run. It holds stopped processes, which only the thread that recorded it can use.
pub struct Recording {
    output: String,
    program: PathBuf,
    may_vary: bool,
    log: Rc<Log>,
    moments: Vec<Position>,
    /// The moments that look alike, in order of time.
    lookalikes: HashMap<Likeness, Vec<Moment>>,
    orders: HashMap<(Moment, Moment), Ordering>,
    deadline: Option<Instant>,
    /// Copies stopped at moments, the most recently read first.
    views: VecDeque<(Moment, Cursor)>,
    /// Made from the origin when the first question about the past is asked.
    rerunner: Option<Rerunner>,
    origin: Option<(Fork, Gadget)>,
    ending: Ending,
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
        self.deadline = Some(deadline);
    }

    /// Whether searches have had to leave perf events for the slower debug registers.
    pub fn uses_debug_registers(&self) -> bool {
        let backend = self.rerunner.as_ref().map(|it| it.script.backend);
        backend == Some(Backend::DebugRegisters)
    }

    /// Does work that needs re-runs. If perf events fail it, it is done again without them.
    fn rerun<T>(
        &mut self,
        purpose: fmt::Arguments<'_>,
        mut work: impl FnMut(&mut Rerunner) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if let Some((origin, gadget)) = self.origin.take() {
            let resident = self
                .ending
                .memory
                .tracee()
                .map_or(0, |it| rootward_runner::resident_bytes(it.0));
            self.rerunner = Some(Rerunner::new(self.log.clone(), origin, gadget, resident)?);
        }
        let Some(rerunner) = &mut self.rerunner else {
            let reason = match self.ending.end {
                End::Timeout | End::OutOfMemory => "it was cut off at a limit",
                _ => "it ended before its entry point, or could not be copied",
            };
            return Err(Error::Unsupported(format!(
                "the run cannot be replayed: {reason}"
            )));
        };
        rerunner.script.deadline = self.deadline;
        let started = Instant::now();
        let result = match work(rerunner) {
            Err(error @ (Error::Io(_) | Error::Diverged(_)))
                if rerunner.script.backend == Backend::Perf =>
            {
                tracing::debug!("trying debug registers instead of perf events: {error}");
                rerunner.script.backend = Backend::DebugRegisters;
                work(rerunner)
            }
            result => result,
        };
        tracing::trace!(
            "{purpose} took {:.2?}: {:?}",
            started.elapsed(),
            rerunner.script.cost.take()
        );
        result
    }

    /// Gives one instant one moment, however it was found. That keeps callers' answers from
    /// depending on where checkpoints happened to fall.
    fn name(&mut self, position: Position) -> Result<Moment, Error> {
        let likeness = position.likeness();
        let known = self.lookalikes.get(&likeness).cloned().unwrap_or_default();
        let mut range = 0..known.len();
        while !range.is_empty() {
            // Most often it is the earliest yet.
            let at = if range.start == 0 {
                0
            } else {
                range.start.midpoint(range.end)
            };
            let other = self.moments[known[at].0];
            match self.rerun(format_args!("name"), |rerunner| {
                rerunner.order(&position, &other)
            })? {
                Ordering::Equal => return Ok(known[at]),
                Ordering::Less => range.end = at,
                Ordering::Greater => range.start = at + 1,
            }
        }
        let moment = Moment(self.moments.len());
        self.moments.push(position);
        self.lookalikes
            .entry(likeness)
            .or_default()
            .insert(range.start, moment);
        Ok(moment)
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
        let interval = self.moments[at.0].base.interval();
        self.log.context(interval.min(self.ending.event)).thread
    }

    fn registers(&self, at: Moment) -> Registers {
        let position = &self.moments[at.0];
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
                let position = self.moments[at.0];
                (
                    at,
                    self.rerun(format_args!("read"), |rerunner| rerunner.visit(&position))?,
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
        let mut position = self.moments[from.0];
        let by_kernel = self.kernel_hit(&position, direction, probes, filter);
        let bound = by_kernel.as_ref().map(|&(point, ..)| point);
        let (query, end) = (Query::new(probes, filter), self.moments[END.0].base);
        let found = self.rerun(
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
        self.moments[from.0] = position;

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
        let moment = self.name(position)?;
        let pair = match direction {
            Direction::Backward => (moment, from),
            Direction::Forward => (from, moment),
        };
        self.orders.insert(pair, Ordering::Less);
        Ok(Some(Hit {
            moment,
            probe,
            kernel,
        }))
    }

    fn precedes(&mut self, first: Moment, second: Moment) -> Result<bool, Error> {
        if first == second || first == END || second == END {
            return Ok(first != END && first != second);
        }
        let reversed = || {
            self.orders
                .get(&(second, first))
                .map(|order| order.reverse())
        };
        let order = match self.orders.get(&(first, second)).copied().or_else(reversed) {
            Some(order) => order,
            None => {
                let (one, other) = (self.moments[first.0], self.moments[second.0]);
                self.rerun(format_args!("order"), |rerunner| {
                    rerunner.order(&one, &other)
                })?
            }
        };
        self.orders.insert((first, second), order);
        Ok(order.is_lt())
    }
}

impl Remains {
    fn tracee(&self) -> Option<Tracee> {
        match self {
            Self::Copy(fork) => Some(fork.tracee),
            Self::Original(tracee) => Some(*tracee),
            Self::Lost => None,
        }
    }
}

impl From<rootward_runner::Error> for Error {
    fn from(error: rootward_runner::Error) -> Self {
        Self::Unsupported(error.to_string())
    }
}
