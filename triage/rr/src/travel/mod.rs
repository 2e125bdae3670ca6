//! Finds and revisits instants of a replay by only ever running forward from a checkpoint.
//!
//! rr's own reverse execution orders instants by single-stepping, and starts afresh for each hit
//! that a filter turns down. Here `position` names an instant so that any later run can know it
//! again, `cursor` runs and reports hits, and `search` reads windows of time, the latest first.

mod access;
mod cursor;
mod landmarks;
mod load_filter;
mod position;
mod search;
mod traps;

pub(crate) use cursor::Cursor;
pub(crate) use position::{Position, Spot};
pub(crate) use search::{Found, Query};
