//! Answers questions about one recorded crash. It blames nothing and words nothing.
//!
//! The slice says how values were made, and the recording what memory held. A [`Point`] is a time
//! in both: `points` finds one from what an asker calls it. A run that cannot be sliced, such as a
//! hang or a stack exhaustion, still has stacks, variables and writers.

mod error;
mod evaluate;
mod frames;
mod line;
mod moments;
mod operand;
mod origin;
mod points;
mod reading;
mod region;
mod shared;
mod story;
mod syntax;
mod writer;

pub use error::Error;
pub use frames::{Call, Scope};
pub use line::{Comparison, LineValue, Part, Visit};
pub use operand::Operand;
pub use origin::{Deed, Hop, Lineage};
pub use points::{Point, Site};
pub use reading::{Content, Reading};
pub use region::{Holder, Region};
pub use shared::Shared;
pub use writer::Write;

use rootward_diagnose::Symptom;
use rootward_finding::Finding;
use rootward_slice::{Program, Slice};
use rootward_symbols::AddressSpace;
use rootward_timeline::Moment;
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};
use std::time::Instant;

/// A crash that has been recorded again.
pub struct Run<'a> {
    /// The recording.
    pub timeline: Shared<'a>,
    /// Its slice, if it could be played.
    pub slice: Option<&'a Slice<'a>>,
    /// Which of its code is the user's.
    pub program: &'a dyn Program,
    /// What its addresses mean.
    pub space: &'a AddressSpace,
    /// How it ended.
    pub symptom: &'a Symptom,
    /// What triage made of it.
    pub finding: &'a Finding,
    /// The input that it ran on.
    pub input: &'a [u8],
}

/// Questions about one run.
pub struct Inquiry<'a> {
    run: Run<'a>,
    story: OnceCell<story::Story>,
    moments: RefCell<FxHashMap<Point, Moment>>,
    /// The points that have no number of their own, in the order in which they were handed out.
    handed_out: RefCell<Vec<Point>>,
    withheld: Vec<Vec<u8>>,
}

impl<'a> Inquiry<'a> {
    /// Starts one. Nothing is worked out until it is asked for.
    pub fn new(run: Run<'a>) -> Self {
        Self {
            run,
            story: OnceCell::new(),
            moments: RefCell::default(),
            handed_out: RefCell::default(),
            withheld: Vec::new(),
        }
    }

    /// Makes memory that holds a piece of this text read as asterisks.
    pub fn withhold(&mut self, secret: &[u8]) {
        self.withheld.push(secret.to_vec());
    }

    /// Asks a question, which fails if it is not answered by the deadline.
    pub fn ask<T, E: From<Error>>(
        &self,
        deadline: Instant,
        question: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        self.run.timeline.set_deadline(deadline);
        self.run.slice.inspect(|it| it.renew(deadline));
        let answer = question()?;
        (self.run.slice.map_or(Ok(()), Slice::check)).map_err(Error::from)?;
        Ok(answer)
    }

    /// The input that the program ran on.
    pub fn input(&self) -> &[u8] {
        self.run.input
    }

    fn slice(&self) -> Result<&'a Slice<'a>, Error> {
        self.run.slice.ok_or(Error::NotSliced)
    }
}
