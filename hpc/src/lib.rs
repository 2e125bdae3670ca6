//! The catalogue of events, and counting them over a run.
//!
//! A [`Catalogue`] says which events this machine can count for a target, and a [`Profiler`] counts
//! some of them for one input after another. `docs/events.md` is the manual.

mod catalogue;
mod encoding;
mod error;
mod event;
mod hardware;
mod machine;
mod meter;
mod noise;
mod plan;
mod profiler;
mod sensors;
mod stand_ins;
#[allow(unsafe_code)]
mod sys;
mod target;

pub use catalogue::{Catalogue, Lacking};
pub use error::Error;
pub use event::{Event, Source};
pub use machine::cpu_name;
pub use meter::Measurement;
pub use noise::MOSTLY_NOISE;
pub use profiler::Profiler;
pub use rootward_runner::Status;
