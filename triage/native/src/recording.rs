//! The native engine's timeline.

mod playhead;

pub use playhead::{Arrival, Playhead, Stops, Watch};

use crate::log::{Log, Trigger};
use crate::moments::{END, Moments};
use crate::past::Past;
use crate::record::{self, Ending, Shortcuts};
use crate::rerun::{Backend, Point, Position, Query, Rerunner};
use crate::views::Views;
use rootward_runner::{Confined, Launch, Mode, resident_bytes};
use rootward_timeline::{
    Direction, End, Error, Filter, Hit, KernelWrite, Mapping, Moment, Probe, Registers, Resumed,
    ThreadId, Timeline, search_for_resumption,
};
use rootward_tracee::program_registers;
use rootward_x86::LONGEST_INSTRUCTION;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

/// Runs a program once on an input, and records the process that crashed, or else the first.
pub fn record(launch: &Launch, input: &[u8]) -> Result<Recording, Error> {
    record_with(launch, input, None)
}

/// Like [`record`], but a search near the end of a long run costs no more than in a short one.
/// In return a [`Playhead`] cannot step through all of it.
pub fn record_for_searching(
    launch: &Launch,
    input: &[u8],
    shortcuts: Shortcuts<'_>,
) -> Result<Recording, Error> {
    record_with(launch, input, Some(shortcuts))
}

fn record_with(
    launch: &Launch,
    input: &[u8],
    shortcuts: Option<Shortcuts<'_>>,
) -> Result<Recording, Error> {
    let started = Confined::start(launch, input, Mode::Traced);
    let mut group = Group(started.map_err(Error::unsupported)?);
    let followed = record::follow(&group.0, input, launch.limits, shortcuts)?;
    let recorded = followed.process;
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
        loaded: recorded.loaded,
        exit_status: followed.exit_status,
        moments: Moments::new(Point::start_of(log.events.len()).into()),
        views: Views::default(),
        past: Past::new(
            log.clone(),
            recorded.origin,
            followed.waypoints,
            obstacle,
            resident,
        ),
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
    loaded: Vec<PathBuf>,
    exit_status: Option<i32>,
    log: Rc<Log>,
    moments: Moments,
    views: Views,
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
        rootward_tracee::reap_group(self.0.pid());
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

    /// Whether it loaded a library that was gone again at the end.
    pub fn has_unloaded_code(&self) -> bool {
        let is_mapped = |path: &PathBuf| self.ending.mappings.iter().any(|it| it.path == *path);
        !self.loaded.iter().all(is_mapped)
    }

    /// The status with which the first process exited. A handler or a wrapper may exit after a crash.
    pub fn exit_status(&self) -> Option<i32> {
        self.exit_status
    }

    /// Whether the timeline ends early, at [`Shortcuts::last_words`].
    pub fn ends_at_last_words(&self) -> bool {
        self.ending.is_at_last_words
    }

    /// Makes whatever needs a re-run fail with [`Error::OutOfTime`] from this instant on.
    pub fn set_deadline(&mut self, deadline: Instant) {
        self.past.deadline = Some(deadline);
    }

    /// Whether searches have had to leave perf events for the slower debug registers.
    pub fn uses_debug_registers(&self) -> bool {
        self.past.backend() == Some(Backend::DebugRegisters)
    }

    fn start_of(&mut self, interval: usize) -> Result<Moment, Error> {
        let compare = &mut |one: &_, other: &_| self.past.order(one, other);
        (self.moments).name(Point::start_of(interval).into(), None, compare)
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
                    &program_registers(&event.next.registers),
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
    fn start(&mut self) -> Result<Option<Moment>, Error> {
        self.start_of(0).map(Some)
    }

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
            None => program_registers(&self.log.context(position.base.interval()).registers),
        }
    }

    fn mappings(&self) -> &[Mapping] {
        &self.ending.mappings
    }

    fn read(&mut self, at: Moment, address: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        if let Some(tracee) = self.ending.memory.tracee().filter(|_| at == END) {
            return Ok(tracee.read(address, buffer)?);
        }
        if let Some(count) = self.views.read(at, address, buffer)? {
            return Ok(count);
        }
        self.views.release_cheap();
        let mut position = self.moments.position(at);
        let visit = |rerunner: &mut Rerunner| rerunner.revisit(&mut position);
        let mut copy = self.past.rerun(format_args!("read"), visit)?;
        self.moments.rename(at, position);
        if !copy.is_cheap() {
            copy.hand_over();
        }
        self.views.add(at, copy);
        Ok(self.views.read(at, address, buffer)?.unwrap_or(0))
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
        self.views.release_cheap();
        let mut position = self.moments.position(from);
        let by_kernel = self.kernel_hit(&position, direction, probes, filter);
        let bound = by_kernel.as_ref().map(|&(point, ..)| point);
        let query = Query::new(probes, filter);
        let mut ceiling = self.moments.position(END);
        let interval = position.base.interval();
        if ceiling.base.interval() <= interval {
            ceiling = Point::start_of(interval + 1).into();
        }
        let ceiling = bound
            .filter(|&it| it <= ceiling.base)
            .map_or(ceiling, Position::from);
        let found = self.past.rerun(
            format_args!("search {direction:?} {probes:x?}"),
            |rerunner| match direction {
                Direction::Backward => {
                    rerunner.last_hit(bound.unwrap_or_default(), &mut position, &query)
                }
                Direction::Forward => rerunner.first_hit(&mut position, ceiling, &query),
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

    fn after_event(&mut self, from: Moment, next: u64) -> Result<Option<Resumed>, Error> {
        let log = self.log.clone();
        let (thread, last) = (self.thread(from), self.ending.event);
        let is_real = |&at: &usize| log.events[at].trigger != Trigger::Cut;
        let first = self.moments.position(from).base.interval();
        let Some(event) = (first..=last).find(is_real) else {
            return Ok(None);
        };
        // Not every processor traps `cpuid`, and then the log has nothing on it.
        let asked_at = log.events[event].registers.pc;
        if next.wrapping_sub(asked_at) > LONGEST_INSTRUCTION as u64 {
            return search_for_resumption(self, from, next);
        }
        let runs_on = |&at: &usize| {
            log.context(at).thread == thread && log.events[at].trigger != Trigger::Immediate
        };
        let Some(interval) = (event + 1..=last).find(runs_on) else {
            return Ok(None);
        };
        Ok(Some(Resumed {
            moment: self.start_of(interval)?,
            was_alone: interval == event + 1,
        }))
    }

    fn vectors(&mut self, at: Moment) -> Result<Option<Box<[u8]>>, Error> {
        let mut position = self.moments.position(at);
        let visit = |rerunner: &mut Rerunner| rerunner.revisit(&mut position);
        let copy = self.past.rerun(format_args!("vectors"), visit)?;
        self.moments.rename(at, position);
        Ok(Some(copy.tracee().vector_state()?))
    }
}
