//! A step of the chain, and when it happened.

use crate::Result;
use crate::run::{Point, Run};
use rootward_finding::{Evidence, Place};
use rootward_timeline::Moment;

/// How many frames may lie between a step's line and its point.
const DEEPEST_CALLEE: usize = 64;

pub struct Step {
    /// Within the line at `place`, or within something that it called.
    pub at: Point,
    pub place: Place,
    pub variable: Option<String>,
    pub value: Option<String>,
    pub note: String,
    pub evidence: Evidence,
}

impl Step {
    /// Just before the instruction at the step's place. A declaration has no such moment.
    pub fn moment(&self, run: &mut Run<'_>) -> Result<Option<Moment>> {
        let frames = run.frames(self.at, DEEPEST_CALLEE);
        let mut places = frames.iter().map(|frame| run.places(frame.instruction()));
        let point = match places.position(|places| places.contains(&self.place)) {
            Some(0) => Some(self.at),
            Some(index) => run.call_by(self.at, &frames, index)?,
            None => None,
        };
        point.map(|point| run.moment(point)).transpose()
    }
}

impl From<Step> for rootward_finding::Step {
    fn from(step: Step) -> Self {
        Self {
            place: step.place,
            variable: step.variable,
            value: None,
            fact: rootward_finding::Fact::Worded {
                sentence: step.note,
                value: step.value,
            },
            evidence: step.evidence,
        }
    }
}
