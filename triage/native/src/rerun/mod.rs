//! Going back by running forward again.
//!
//! A processor cannot run backwards, but a copy of the program from earlier can run forwards, with the
//! log answering its system calls. To find the last write to `p` before the crash:
//!
//! ```text
//! origin          checkpoint A          checkpoint B          crash
//!                                       |--- 1. no hit ------>|
//!                 |-- 2. three hits --->|
//!                 |-- 3. stop at the third
//! ```
//!
//! `search` does that, with a `cursor` for each copy and `sensors` for its watchpoints. The answer is a
//! `position`: "the third hit of this probe after A". `checkpoints` keeps the places to start from, and
//! `subdivide` adds one where a stretch is slow to cross, using a `clock` to get there.

mod approach;
mod changed_pages;
mod checkpoints;
mod clock;
mod cursor;
mod debug_registers;
mod event;
mod footprint;
mod frame;
mod perf;
mod position;
mod replica;
mod reshaping;
mod search;
mod sensors;
mod sites;
mod state;
mod stubs;
mod subdivide;
mod trap;
mod window;

pub(crate) use crate::repeated::is_at_repeated_instruction;
pub(crate) use cursor::Cursor;
pub(crate) use position::{Likeness, Point, Position};
pub(crate) use search::Query;
pub(crate) use sensors::{Backend, Sensors};
pub(crate) use trap::Trap;
pub(crate) use window::Window;

use crate::log::{Log, Trigger};
use crate::record::Waypoint;
use checkpoints::Checkpoints;
use clock::Clock;
use cursor::Progress;
use footprint::Footprints;
use position::Span;
use replica::Spares;
use rootward_timeline::{Error, Registers};
use rootward_tracee::{Fork, Gadget, Pin, Tracee};
use state::State;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const LONG_WAY: Duration = Duration::from_millis(100);

/// What every re-run goes by.
pub(crate) struct Script {
    pub log: Rc<Log>,
    gadget: Gadget,
    spares: Spares,
    /// The copies made while recording, by the interval that they start.
    waypoints: BTreeMap<usize, State>,
    origin: State,
    /// The clock of each span that has needed one, with its number of ticks there.
    clocks: HashMap<Span, (Rc<Clock>, u64)>,
    /// Where copies were at the timer's stops, in the intervals that one has run right through.
    sightings: RefCell<HashMap<usize, Vec<u64>>>,
    footprints: RefCell<Footprints>,
    /// How many traps one pass can sample.
    slots: usize,
    pub backend: Backend,
    /// Set while a question is being answered.
    pub pin: Option<Pin>,
    pub deadline: Option<Instant>,
    pub interrupt: Arc<AtomicBool>,
    pub cost: RefCell<Cost>,
}

/// The work done for one question.
#[derive(Debug, Default)]
pub(crate) struct Cost {
    copies: u64,
    forks: u64,
    events: u64,
    /// In whole timer periods.
    running: Duration,
    hits: u64,
    clocks: u64,
}

impl Cost {
    /// Roughly how long the copies ran, which a nearer checkpoint would have saved.
    fn running_time(&self) -> Duration {
        let at_hits = Duration::from_micros(10 * self.hits);
        at_hits.max(self.running) + Duration::from_micros(50 * self.events)
    }
}

impl Script {
    fn clock(&self, span: Span) -> Option<&Rc<Clock>> {
        self.clocks.get(&span).map(|(clock, _)| clock)
    }

    /// Places that are spread over a span's time, if they are known without running it.
    fn scouted(&self, span: Span) -> Option<Vec<u64>> {
        let interval = span.start.interval();
        let is_brief = self.log.events[interval].computed < sensors::PERIOD / 2;
        let known = self.sightings.borrow().get(&interval).cloned();
        known
            .filter(|_| span.level == 1)
            .or(is_brief.then(Vec::new))
    }

    /// The latest waypoint that is not after `point`, or else the origin.
    fn waypoint_before(&self, point: Point) -> (Point, &State) {
        let found = self.waypoints.range(..=point.interval()).next_back();
        let (&interval, state) = found.unwrap_or((&0, &self.origin));
        (Point::start_of(interval), state)
    }

    /// Brings a process to the tracer's processor.
    fn draw_near(&self, tracee: Tracee) {
        self.pin.iter().for_each(|pin| tracee.run_on(&pin.here));
    }

    /// Lets a process that has a long way to go find a free processor.
    fn let_roam(&self, tracee: Tracee) {
        self.pin.iter().for_each(|pin| tracee.run_on(&pin.anywhere));
    }

    /// A copy at the cut that ends an interval, if one does.
    fn copy_after_cut(&self, interval: usize) -> Result<Option<Cursor>, Error> {
        if self.log.events[interval].trigger != Trigger::Cut {
            return Ok(None);
        }
        let (at, state) = self.waypoint_before(Point::start_of(interval + 1));
        Ok(Some(Cursor::new(at, state, self)?))
    }

    /// Fails at once if running from one point to another would take past the deadline.
    fn check_time_for(&self, from: Point, to: Point) -> Result<(), Error> {
        let first = from.interval() + usize::from(from > Point::start_of(from.interval()));
        let needed = self.log.length(first..to.interval());
        match self.deadline {
            Some(deadline) if Instant::now() + needed >= deadline => Err(Error::OutOfTime),
            _ => Ok(()),
        }
    }

    fn check_deadline(&self) -> Result<(), Error> {
        match self.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(Error::OutOfTime),
            _ if self.interrupt.load(Ordering::Relaxed) => Err(Error::OutOfTime),
            _ => Ok(()),
        }
    }
}

/// Runs copies of a recorded process to answer questions about it.
pub(crate) struct Rerunner {
    checkpoints: Checkpoints,
    pub script: Script,
    /// The hints from which no clock could be made for a span.
    useless_hints: HashSet<(Span, u64)>,
    /// The time spent running from each checkpoint since the stretch after it was last subdivided.
    spent: HashMap<Point, Duration>,
}

impl Rerunner {
    pub(crate) fn new(
        log: Rc<Log>,
        origin: Fork,
        waypoints: Vec<Waypoint>,
        gadget: Gadget,
        resident: u64,
    ) -> Result<Self, Error> {
        let has_spin = log
            .events
            .iter()
            .any(|event| matches!(event.trigger, Trigger::Spin(_)));
        let adopt = |fork, interval| {
            State::of_recorded(fork, &log.context(interval).registers, gadget, &log)
        };
        let waypoints = (waypoints.into_iter())
            .map(|it| Ok((it.interval, adopt(it.fork, it.interval)?)))
            .collect::<Result<_, Error>>()?;
        let script = Script {
            origin: adopt(origin, 0)?,
            waypoints,
            spares: Spares::default(),
            slots: crate::rerun::trap::SAMPLED_SLOTS - usize::from(has_spin),
            log,
            gadget,
            clocks: HashMap::new(),
            sightings: RefCell::default(),
            footprints: RefCell::default(),
            backend: Backend::Perf,
            pin: None,
            deadline: None,
            interrupt: Arc::default(),
            cost: RefCell::default(),
        };
        Ok(Self {
            script,
            checkpoints: Checkpoints::new(resident),
            useless_hints: HashSet::new(),
            spent: HashMap::new(),
        })
    }

    /// A new copy, stopped at a point. A long way there leaves checkpoints behind.
    fn cursor_at(&mut self, point: Point) -> Result<Cursor, Error> {
        self.script.check_deadline()?;
        let mut cursor = self.checkpoints.start_before(point, &self.script)?;
        let mut since = Instant::now();
        loop {
            match cursor.step_towards(&point.into(), &self.script)? {
                Progress::Arrived => return Ok(cursor),
                Progress::Moved
                    if since.elapsed() > LONG_WAY
                        && cursor.interval() < self.script.log.events.len() =>
                {
                    self.checkpoints.keep(cursor)?;
                    cursor = self.checkpoints.start_before(point, &self.script)?;
                    since = Instant::now();
                }
                Progress::Moved | Progress::Timer => {}
            }
        }
    }

    /// A new copy, stopped at a position.
    pub(crate) fn visit(&mut self, position: &Position) -> Result<Cursor, Error> {
        let mut cursor = self.cursor_at(position.base)?;
        while !cursor.step_towards(position, &self.script)?.is_arrival() {}
        Ok(cursor)
    }

    /// The same, for a position that others will be counted from. It may be renamed.
    pub(crate) fn revisit(&mut self, position: &mut Position) -> Result<Cursor, Error> {
        self.shorten_if_far(position)?;
        self.visit(position)
    }
}

fn check_registers(recorded: &Registers, found: &Registers, place: &str) -> Result<(), Error> {
    let named = |registers: &Registers| {
        let general = Registers::NAMES.into_iter().zip(registers.general);
        // A system call copies the flags, with those that tracing changes, into r11.
        [("rip", registers.pc)]
            .into_iter()
            .chain(general.filter(|(name, _)| *name != "r11"))
    };
    match named(recorded)
        .zip(named(found))
        .find(|(was, is)| was != is)
    {
        Some(((name, was), (_, is))) => Err(Error::Diverged(format!(
            "{name} was {was:#x} {place}, and is now {is:#x}"
        ))),
        None => Ok(()),
    }
}
