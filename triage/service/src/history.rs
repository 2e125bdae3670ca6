//! The words for what has happened to a bug.

use crate::{Change, Event};

/// What an event says, as a sentence without its full stop. A note is its own text.
pub fn describe(event: &Event) -> String {
    match &event.change {
        Change::Became(state, reason) => format!("{}: {reason}", state.word()),
        Change::Note(text) => text.clone(),
        Change::Absorbed(other) => format!("took in {other}"),
        Change::SplitOff(other) => format!("{other} was split off"),
        Change::SplitFrom(other) => format!("split from {other}"),
    }
}
