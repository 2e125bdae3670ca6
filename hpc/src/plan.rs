//! Shares events out between runs.

use crate::event::{Event, Recipe};
use crate::sensors::Encoding;

/// The counters that every CPU has, and also its breakpoints.
pub(crate) const SLOTS: usize = 4;

/// The perf counters of one run, each with its event's place in the profiler's list.
pub(crate) type Group = Vec<(usize, Encoding)>;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Rotation {
    /// The first is never left out. It also holds the counters that take no slot.
    pub groups: Vec<Group>,
    /// Whether breakpoints need runs of their own, as they would spoil what the groups count.
    pub is_delicate: bool,
}

pub(crate) fn rotation(events: &[(Event, Option<Encoding>)]) -> Rotation {
    let counters = events.iter().enumerate();
    let counters = counters.filter_map(|(at, (_, encoding))| Some((at, (*encoding)?)));
    let (hardware, software): (Group, Group) =
        counters.partition(|(at, _)| matches!(events[*at].0.recipe, Recipe::Hardware(_)));
    let mut rest = hardware.chunks(SLOTS);
    let first = [rest.next().unwrap_or_default(), &software].concat();
    let is_timed = events.iter().any(|(it, _)| it.recipe == Recipe::TaskClock);
    Rotation {
        groups: [first].into_iter().chain(rest.map(Vec::from)).collect(),
        is_delicate: is_timed || !hardware.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;
    use perf_event::events::Software;

    fn plan(events: impl IntoIterator<Item = Event>) -> (Vec<Vec<usize>>, bool) {
        let encoding = |event: Event| {
            let is_counter = event.source == Source::Hardware || event.class == "page-faults";
            (event, is_counter.then(|| Encoding::of(Software::DUMMY)))
        };
        let plan = rotation(&events.into_iter().map(encoding).collect::<Vec<_>>());
        let places = |group: &Group| group.iter().map(|(at, _)| *at).collect();
        (plan.groups.iter().map(places).collect(), plan.is_delicate)
    }

    #[test]
    fn the_whole_table_takes_the_papers_24_runs() {
        let (groups, is_delicate) = plan(crate::hardware::events());
        assert!(is_delicate);
        assert_eq!(groups.len(), 24);
        assert!(groups.iter().all(|group| group.len() <= 4));
        assert_eq!(groups.concat(), (0..94).collect::<Vec<_>>());
    }

    #[test]
    fn stand_ins_take_no_counter() {
        let named = |names: &str| plan(names.split(' ').map(|it| Event::named(it).unwrap()));
        let mixed = "branches minor-faults instructions free.calls dTLB-loads mem-loads iTLB-loads";
        assert_eq!(named(mixed), (vec![vec![0, 2, 4, 5, 1], vec![6]], true));
        assert_eq!(named("free.calls minor-faults"), (vec![vec![1]], false));
        assert!(named("free.calls task-clock").1);
    }
}
