//! What can be counted.

use crate::sensors::{EdgeFigure, Quantity, Usage};
use serde::{Deserialize, Serialize};
use std::fmt;

/// One number that can be measured over a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    /// Unique, and the same for every build and in every release.
    pub name: &'static str,
    /// Events of one class measure much the same thing.
    pub class: &'static str,
    /// What does the counting.
    pub source: Source,
    pub(crate) recipe: Recipe,
}

/// What counts an event. All but the first are stand-ins for the CPU's counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Source {
    /// The CPU's performance counters.
    Hardware,
    /// The kernel: its software events, and its accounts of a process.
    Software,
    /// Perf breakpoints on the C library's functions.
    Breakpoint,
    /// AFL++'s map of the edges taken.
    EdgeMap,
}

/// How an event's value is come by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Recipe {
    /// A counter of the CPU, with what else libpfm4 may call it.
    Hardware(&'static str),
    /// The count of all page faults would include the one that a run dies of.
    MinorFaults,
    MajorFaults,
    TaskClock,
    Usage(Usage),
    Tasks,
    Calls(&'static Family, Quantity),
    Edges(EdgeFigure),
}

/// Functions whose calls are counted together.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Family {
    /// Their symbols, with spaces between.
    pub symbols: &'static str,
    /// The arguments whose product is the size in bytes, counting from 0.
    pub size: &'static [usize],
}

impl Family {
    pub(crate) fn symbols(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.symbols.split(' ')
    }
}

impl Event {
    pub(crate) const fn new(name: &'static str, class: &'static str, recipe: Recipe) -> Self {
        let source = match recipe {
            Recipe::Hardware(_) => Source::Hardware,
            Recipe::Calls(..) => Source::Breakpoint,
            Recipe::Edges(_) => Source::EdgeMap,
            _ => Source::Software,
        };
        Self {
            name,
            class,
            source,
            recipe,
        }
    }
}

impl Source {
    /// The word for it in reports and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hardware => "hardware",
            Self::Software => "software",
            Self::Breakpoint => "breakpoint",
            Self::EdgeMap => "edge-map",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn a_name_finds_its_own_event() {
        for event in Event::all() {
            assert_eq!(Event::named(event.name), Some(event));
        }
    }

    #[test]
    fn no_class_holds_both_hardware_events_and_stand_ins() {
        let classes = |hardware: bool| -> BTreeSet<_> {
            let events = Event::all().filter(|it| (it.source == Source::Hardware) == hardware);
            events.map(|event| event.class).collect()
        };
        assert!(classes(true).is_disjoint(&classes(false)));
    }
}
