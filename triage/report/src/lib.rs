//! Every sentence that a person reads about a finding.
//!
//! Sentences start in lower case, have no full stop, and hold names between backticks. They are
//! plain text with parts that a target chose, so whoever shows them escapes them. None claims more
//! than the comment of the type that it is made from.

mod cause;
mod ending;
mod fact;
mod false_crash;
mod kind;
mod names;
mod repeat;
mod setback;
mod severity;
mod source_names;
mod step;
mod suggestion;
mod support;

pub use cause::{heading, how_known, label, other_cause, standing, summary, title};
pub use ending::{Frames, description, frames, message, quotes};
pub use false_crash::{failed_on_refusal, failed_start};
pub use kind::{meaning, remedy};
pub use names::{clip, count, noun_for, short_name, short_place, value};
pub use repeat::{hidden, precedent};
pub use setback::{PARTLY_REPLAYED, engine_reason, fallback_reason, lack, obstacle};
pub use severity::harm;
pub use step::{evidence, evidence_in_full, note, step_value, unsaid};
pub use suggestion::{Check, Position, suggested_check};
pub use support::{guard, support, usual};
