//! What a crash depends on: values, the addresses that they went through, and the branches that let
//! it happen. It makes no judgement.
//!
//! The run is played again with every value logged, which gives a *window* of steps. A [`Use`] is
//! one operand of one step, and [`Slice::node`] says what made it, from which other uses. That is
//! the graph's data edge; [`Slice::address_terms`] and [`Slice::control`] are the other two. A
//! whole slice has millions of nodes, so each is worked out when it is asked for.
//!
//! A value that was written outside the window, by another thread or in a stretch too long to play,
//! is found with a watchpoint, and gets a small window of its own.

mod control;
mod flow_graph;
mod frames;
mod heap;
mod input;
mod memory;
mod moments;
mod names;
mod program;
mod reach;
mod registers;
mod replay;
mod thinning;
mod value;
mod window;

pub use control::{Decision, has_shadow};
pub use frames::{Frame, FrameId};
pub use input::ranges;
pub use names::Name;
pub use program::Program;
pub use rootward_tracer::library::{Role, Routine};
pub use rootward_x86::{Operation, Reg, Relation, WORD, likely_meaning, signed, truncate};
pub use value::{Location, Node, Origin, Use};
pub use window::{Block, Ending, LibraryCall, Touch};

use flow_graph::FlowGraph;
use rootward_finding::Place;
use rootward_runner::Launch;
use rootward_timeline::{End, Mapping, Timeline};
use rootward_tracer::{Pool, Stage, Translation};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;
use window::Window;

/// One step of the run: an instruction, or a whole call of a library routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Time {
    window: u8,
    index: u32,
}

impl Time {
    /// Whether two steps were played in one stretch, so that they share their calls.
    pub fn is_beside(self, other: Self) -> bool {
        self.window == other.window
    }
}

/// Why there is no slice.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The engine could not answer.
    #[error(transparent)]
    Timeline(#[from] rootward_timeline::Error),
    /// No moment was found from which to play the run.
    #[error("no call that leads to the crash was found in the recording")]
    NoStart,
    /// The run has more long stretches than may be leapt over.
    #[error("the run is too long to follow")]
    TooLong,
}

/// A crashed run, and how to read it.
pub struct Source<'a> {
    /// The run.
    pub timeline: &'a mut dyn Timeline,
    /// What its addresses mean.
    pub program: &'a dyn Program,
    /// Gives the sandbox and the limits under which it is played again.
    pub launch: &'a Launch,
    /// The input that it ran on.
    pub input: &'a [u8],
    /// The kind of routine whose first call is the crash, if a sanitizer reported it.
    pub report: Option<Role>,
    /// Saves translating a build's code anew for each of its crashes.
    pub translations: &'a Arc<Pool<Translation>>,
    /// When to give up.
    pub deadline: Instant,
}

/// The graph of one crash.
pub struct Slice<'a> {
    program: &'a dyn Program,
    mappings: Vec<Mapping>,
    how: End,
    /// The first one ends at the crash.
    windows: RefCell<Vec<Rc<Window>>>,
    past: RefCell<Past<'a>>,
    known: RefCell<Known>,
}

/// What it takes to look beyond the windows.
struct Past<'a> {
    source: Source<'a>,
    stage: Stage,
    searches: usize,
    /// An answer that could not be had. What was made without it cannot be trusted.
    failure: Option<Error>,
}

/// Answers that take long to work out.
#[derive(Default)]
struct Known {
    places: FxHashMap<u64, Rc<[(usize, Place)]>>,
    graphs: FxHashMap<u64, Rc<FlowGraph>>,
    returns: FxHashMap<u64, bool>,
    callers: FxHashMap<u64, usize>,
    writers: FxHashMap<(rootward_timeline::Moment, u64), Option<crate::window::Writer>>,
}

impl<'a> Slice<'a> {
    /// Plays the run up to its crash.
    pub fn of(source: Source<'a>) -> Result<Self, Error> {
        let (program, how) = (source.program, source.timeline.end().1);
        let mappings = source.timeline.mappings().to_vec();
        let halts_at = Vec::from_iter(source.report);
        let mut past = Past {
            stage: Stage::new(
                source.launch,
                &mappings,
                halts_at,
                source.translations.clone(),
            )?,
            source,
            searches: 0,
            failure: None,
        };
        let window = past.main_window()?;
        Ok(Self {
            program,
            mappings,
            how,
            windows: RefCell::new(vec![Rc::new(window)]),
            past: RefCell::new(past),
            known: RefCell::default(),
        })
    }

    /// Fails if a question since the start went unanswered, as when time ran out.
    pub fn check(&self) -> Result<(), Error> {
        self.past.borrow_mut().failure.take().map_or(Ok(()), Err)
    }

    /// The last step, and how the replay ended there.
    pub fn end(&self) -> (Time, Ending) {
        let window = self.window(0);
        (window.time(window.steps.len() - 1), window.ending)
    }

    /// How the recorded run ended.
    pub fn signal(&self) -> End {
        self.how
    }

    /// How many instructions were played on the way to the crash.
    pub fn length(&self) -> u64 {
        self.window(0).steps.last().map_or(0, |it| it.tick.into())
    }

    /// Whether part of the run was too long to be played.
    pub fn has_leapt(&self) -> bool {
        self.window(0).has_leapt
    }

    /// The address space at the end of the run.
    pub fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    /// The mapping that holds an address at the end of the run.
    pub fn mapping(&self, address: u64) -> Option<&Mapping> {
        let after = self.mappings.partition_point(|it| it.range.end <= address);
        self.mappings
            .get(after)
            .filter(|it| it.range.contains(&address))
    }

    /// A number by which steps sort as they happened.
    pub fn order(&self, at: Time) -> u64 {
        let window = self.window(at.window);
        let tick = window.steps[at.index as usize].tick;
        match window.precedes {
            None => u64::from(tick) << 32 | u64::from(u32::MAX),
            // A later window was reached by going further back.
            Some(main) => {
                u64::from(main) << 32 | u64::from(!at.window) << 24 | u64::from(tick >> 4)
            }
        }
    }

    /// How many instructions were played before a step, if it is in the stretch that ends at the crash.
    pub fn tick(&self, at: Time) -> Option<u32> {
        (at.window == 0).then(|| self.with_step(at, |_, step| step.tick))
    }

    /// The step with this tick, if it was kept.
    pub fn at_tick(&self, tick: u32) -> Option<Time> {
        Some(self.window(0).at_tick(tick)).filter(|it| self.tick(*it) == Some(tick))
    }

    /// Gives one more question the whole allowance of searches, and lets it try again what failed.
    pub fn renew(&self, deadline: Instant) {
        let mut past = self.past.borrow_mut();
        (past.searches, past.failure, past.source.deadline) = (0, None, deadline);
        self.known.borrow_mut().writers.retain(|_, it| it.is_some());
    }

    fn window(&self, number: u8) -> Rc<Window> {
        self.windows.borrow()[usize::from(number)].clone()
    }
}
