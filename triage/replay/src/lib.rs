//! A crashed run as a timeline that can be searched in both directions.

mod registers;
mod timeline;

pub use registers::Registers;
pub use timeline::{
    Direction, End, Error, Filter, Hit, KernelWrite, Mapping, Moment, Probe, ThreadId, Timeline,
};
