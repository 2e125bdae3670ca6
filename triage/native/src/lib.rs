//! A crashed run as a timeline that can be searched in both directions.
//!
//! [`record`] runs a program once and logs all that came to it from outside. The [`Recording`]
//! answers questions about the past by running copies of the program forward against that log.
//! A [`Playhead`] moves through it as a debugger does.

mod capabilities;
mod log;
mod moments;
mod past;
mod record;
mod recording;
mod repeated;
mod rerun;
mod views;

pub use capabilities::{Capabilities, capabilities};
pub use record::Shortcuts;
pub use recording::{Arrival, Playhead, Recording, Stops, Watch, record, record_for_searching};

/// What a recording's waypoints, or its checkpoints, would take if they shared no page.
const MEMORY_ALLOWANCE: u64 = 2 << 30;
