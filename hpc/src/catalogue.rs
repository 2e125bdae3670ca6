//! Which events can be counted here, and why not the others.

use crate::machine::Machine;
use crate::sensors::Encoding;
use crate::target::Target;
use crate::{Error, Event, Source, hardware, stand_ins};
use rootward_runner::Launch;

/// Every event, sorted by whether it can be counted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Catalogue {
    /// Those that can, in the order of [`Event::all`].
    pub countable: Vec<Event>,
    /// The rest. Many share one reason.
    pub lacking: Vec<Lacking>,
    /// Whether the target is run through AFL++'s fork server.
    pub forkserver: bool,
    /// If perf events are denied altogether, what to change.
    pub warning: Option<String>,
}

/// An event that cannot be counted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lacking {
    /// The event.
    pub event: Event,
    /// Why, and the remedy if there is one.
    pub reason: String,
}

impl Event {
    /// Every event, countable here or not: the hardware's, then the stand-ins.
    pub fn all() -> impl Iterator<Item = Self> {
        hardware::events().chain(stand_ins::EVENTS.iter().copied())
    }

    /// The event of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|event| event.name == name)
    }
}

impl Catalogue {
    /// What can be counted for a target, which is started to find out.
    pub fn for_launch(launch: &Launch) -> Result<Self, Error> {
        Ok(Self::sort(Some(&Target::start(launch)?)))
    }

    /// What can be counted on this machine, for a target that allows everything.
    pub fn for_machine() -> Self {
        Self::sort(None)
    }

    fn sort(target: Option<&Target>) -> Self {
        let machine = Machine::probe();
        let (mut countable, mut lacking) = (Vec::new(), Vec::new());
        for event in Event::all() {
            match resolve(event, &machine, target) {
                Ok(_) => countable.push(event),
                Err(reason) => lacking.push(Lacking { event, reason }),
            }
        }
        Self {
            countable,
            lacking,
            forkserver: target.is_some_and(|it| it.without_edges().is_none()),
            warning: machine.denial,
        }
    }
}

/// Says why an event cannot be counted, or gives its encoding if it is a perf counter.
pub(crate) fn resolve(
    event: Event,
    machine: &Machine,
    target: Option<&Target>,
) -> Result<Option<Encoding>, String> {
    let encoding = machine.resolve(event)?;
    let obstacle = target.and_then(|target| match event.source {
        Source::Breakpoint => target.without_calls(),
        Source::EdgeMap => target.without_edges(),
        Source::Hardware | Source::Software => None,
    });
    obstacle.map_or(Ok(encoding), |reason| Err(reason.to_owned()))
}
