//! What watches a run.

mod calls;
mod counter;
mod edges;
mod usage;

pub(crate) use crate::encoding::Encoding;
pub(crate) use calls::{HIT_COST, MOST_CALLS, Probe, Quantity, Sampling, Tally};
pub(crate) use counter::Counter;
pub(crate) use edges::{EdgeFigure, Edges};
pub(crate) use usage::{Accounts, Usage};
