//! Turns the runs of one input into one value for each event.

use crate::catalogue::resolve;
use crate::event::{Event, Family, Recipe};
use crate::machine::Machine;
use crate::plan::{self, Rotation, SLOTS};
use crate::sensors::{Counter, Encoding, Quantity, Sampling, Tally};
use crate::target::{Outcome, Request, Site, Target};
use crate::{Error, Status};
use rootward_runner::Launch;
use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::time::Duration;

/// With more functions than this, a run that finds which are called at all saves others.
const WORTH_SCOUTING: usize = 3 * SLOTS;

/// What one input did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Measurement {
    /// How its first run ended.
    pub status: Status,
    /// Whether it crashed, even if a sanitizer, libFuzzer or a panic made an exit status of that.
    pub crashed: bool,
    /// One for each event. None where a counter did not run throughout, where a later run ended
    /// otherwise than the first, and everywhere if the first passed a limit.
    pub values: Vec<Option<u64>>,
    /// For each event, about how long its breakpoints held the target up. Events of one function
    /// share that time.
    pub costs: Vec<Duration>,
    /// How many runs it took.
    pub runs: usize,
}

pub(crate) struct Meter {
    target: Target,
    events: Vec<Event>,
    rotation: Rotation,
    _standby: Vec<Counter>,
    /// The functions that are counted, and for how many calls each keeps its arguments.
    families: HashMap<&'static Family, Sampling>,
}

/// What the runs of an input have given so far.
struct Sheet<'a> {
    input: &'a [u8],
    first: Outcome,
    counters: HashMap<usize, u64>,
    tallies: HashMap<&'static Family, Tally>,
    runs: usize,
}

impl Meter {
    pub(crate) fn new(launch: &Launch, events: &[Event]) -> Result<Self, Error> {
        let (machine, target) = (Machine::probe(), Target::start(launch)?);
        let encode = |&event| match resolve(event, &machine, Some(&target)) {
            Ok(encoding) => Ok((event, encoding)),
            Err(reason) => Err(Error::Uncountable { event, reason }),
        };
        let encoded = events.iter().map(encode).collect::<Result<Vec<_>, _>>()?;
        Ok(Self::encoded(target, &encoded))
    }

    fn encoded(target: Target, events: &[(Event, Option<Encoding>)]) -> Self {
        let mut families = HashMap::new();
        for (event, _) in events {
            if let Recipe::Calls(family, quantity) = event.recipe {
                let sampling = families.entry(family).or_insert(Sampling::Off);
                if quantity != Quantity::Calls {
                    *sampling = Sampling::Few;
                }
            }
        }
        let rotation = plan::rotation(events);
        let standby = |(_, encoding): &(usize, Encoding)| Counter::standby(*encoding).ok();
        Self {
            target,
            events: events.iter().map(|(event, _)| *event).collect(),
            _standby: rotation.groups[0].iter().filter_map(standby).collect(),
            rotation,
            families,
        }
    }

    pub(crate) fn measure(&mut self, input: &[u8]) -> Result<Measurement, Error> {
        let mut sites = self.target.sites();
        sites.retain(|site| self.families.contains_key(site.family));
        let shared = if self.rotation.is_delicate { 0 } else { SLOTS };
        let mut later = sites.split_off(shared.min(sites.len()));

        let mut sheet = self.first_run(input, &sites)?;
        let held_up: Duration = sheet.first.reading.tallies.iter().map(Tally::cost).sum();
        if sheet.first.status == Status::Timeout && held_up > self.target.time_limit() / 100 {
            // The breakpoints may be to blame.
            later.append(&mut sites);
            sheet = self.first_run(input, &[])?;
            sheet.runs += 1;
        }
        if sheet.first.status.is_cut_off() {
            return Ok(self.conclude(&sheet, |_, _| None));
        }
        let tallies = take(&mut sheet.first.reading.tallies);
        later.extend(self.note_tallies(&mut sheet, &sites, tallies));

        for group in &self.rotation.groups[1..] {
            let request = Request {
                counters: group.iter().map(|(_, encoding)| *encoding).collect(),
                ..Request::default()
            };
            if let Some(outcome) = sheet.repeat(&mut self.target, &request)? {
                sheet.note_counts(group, outcome.reading.counts);
            }
        }
        self.count_calls(&mut sheet, later)?;
        Ok(self.conclude(&sheet, |at, recipe| sheet.value(at, recipe)))
    }

    pub(crate) fn stop_target(&mut self) {
        self.target.stop();
    }

    /// This one gives the status, and every event that takes no slot.
    fn first_run<'a>(&mut self, input: &'a [u8], sites: &[Site]) -> Result<Sheet<'a>, Error> {
        let group = &self.rotation.groups[0];
        let request = Request {
            counters: group.iter().map(|(_, encoding)| *encoding).collect(),
            probes: self.probes(sites),
            accounts: self.wants(|recipe| matches!(recipe, Recipe::Usage(_))),
            edges: self.wants(|recipe| matches!(recipe, Recipe::Edges(_))),
            ..Request::default()
        };
        let mut sheet = Sheet {
            input,
            first: self.target.run(input, &request)?,
            counters: HashMap::new(),
            tallies: HashMap::new(),
            runs: 1,
        };
        let counts = take(&mut sheet.first.reading.counts);
        sheet.note_counts(group, counts);
        Ok(sheet)
    }

    fn count_calls(&mut self, sheet: &mut Sheet<'_>, mut sites: Vec<Site>) -> Result<(), Error> {
        if sites.len() > WORTH_SCOUTING {
            let request = Request {
                scouted: sites.clone(),
                ..Request::default()
            };
            if let Some(outcome) = sheet.repeat(&mut self.target, &request)? {
                let called: HashSet<_> = outcome.called.into_iter().collect();
                sites.retain(|site| called.contains(site));
            }
        }
        while !sites.is_empty() {
            let now: Vec<_> = sites.drain(..SLOTS.min(sites.len())).collect();
            let request = Request {
                probes: self.probes(&now),
                is_lenient: true,
                ..Request::default()
            };
            let Some(outcome) = sheet.repeat(&mut self.target, &request)? else {
                // An input that behaves otherwise under breakpoints is not worth more runs.
                let rest = now.iter().chain(&sites);
                sheet
                    .tallies
                    .extend(rest.map(|it| (it.family, Tally::missing())));
                break;
            };
            sites.extend(self.note_tallies(sheet, &now, outcome.reading.tallies));
        }
        Ok(())
    }

    /// Gives the sites that must be run again, with more room for their arguments.
    fn note_tallies(
        &mut self,
        sheet: &mut Sheet<'_>,
        sites: &[Site],
        tallies: Vec<Tally>,
    ) -> Vec<Site> {
        let mut again = Vec::new();
        for (site, tally) in sites.iter().zip(tallies) {
            if tally.overflowed {
                self.families.insert(site.family, Sampling::Full);
                again.push(*site);
            } else {
                sheet.tallies.entry(site.family).or_default().add(&tally);
            }
        }
        again
    }

    fn probes(&self, sites: &[Site]) -> Vec<(Site, Sampling)> {
        sites
            .iter()
            .map(|it| (*it, self.families[it.family]))
            .collect()
    }

    fn wants(&self, is_wanted: impl Fn(Recipe) -> bool) -> bool {
        self.events.iter().any(|event| is_wanted(event.recipe))
    }

    fn conclude(
        &self,
        sheet: &Sheet<'_>,
        value: impl Fn(usize, Recipe) -> Option<u64>,
    ) -> Measurement {
        let recipes = self.events.iter().map(|event| event.recipe);
        let cost = |recipe| match recipe {
            Recipe::Calls(family, _) => sheet.tallies.get(family).map(Tally::cost),
            _ => None,
        };
        Measurement {
            status: sheet.first.status,
            crashed: sheet.first.crashed,
            values: recipes
                .clone()
                .enumerate()
                .map(|(at, it)| value(at, it))
                .collect(),
            costs: recipes.map(|it| cost(it).unwrap_or_default()).collect(),
            runs: sheet.runs,
        }
    }
}

impl Sheet<'_> {
    /// One more run. None if it ended otherwise than the first, as its counts are then of another thing.
    fn repeat(&mut self, target: &mut Target, request: &Request) -> Result<Option<Outcome>, Error> {
        self.runs += 1;
        let outcome = target.run(self.input, request)?;
        Ok((outcome.status == self.first.status).then_some(outcome))
    }

    fn note_counts(&mut self, group: &[(usize, Encoding)], counts: Vec<Option<u64>>) {
        let places = group.iter().map(|(at, _)| *at).zip(counts);
        self.counters
            .extend(places.filter_map(|(at, count)| Some((at, count?))));
    }

    fn value(&self, at: usize, recipe: Recipe) -> Option<u64> {
        let reading = &self.first.reading;
        match recipe {
            Recipe::Hardware(_) | Recipe::MinorFaults | Recipe::MajorFaults | Recipe::TaskClock => {
                self.counters.get(&at).copied()
            }
            Recipe::Usage(usage) => reading.accounts.as_ref()?.get(usage),
            Recipe::Tasks => Some(reading.tasks_started),
            Recipe::Edges(figure) => reading.edges.as_ref().map(|edges| edges.get(figure)),
            Recipe::Calls(family, quantity) => match self.tallies.get(family) {
                Some(tally) => tally.get(quantity),
                None => Some(0),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use perf_event::events::Software;

    /// The kernel's events take the hardware's places, so that this runs without counters.
    #[test]
    fn each_group_of_four_gets_a_run_and_each_value_its_place() {
        let unknown = Encoding {
            config: u64::MAX,
            ..Encoding::of(Software::DUMMY)
        };
        let kinds = [
            Encoding::of(Software::PAGE_FAULTS),
            Encoding::of(Software::DUMMY),
            unknown,
        ];
        let encodings = kinds.into_iter().map(Some).cycle().take(10);
        let events: Vec<_> = Event::all().zip(encodings).collect();
        let target = Target::start(&Launch::new("/bin/true")).unwrap();
        let measurement = Meter::encoded(target, &events).measure(b"").unwrap();

        assert_eq!(measurement.runs, 3);
        let counted = measurement
            .values
            .iter()
            .map(|it| it.map(|count| count > 0));
        let expected = match Machine::probe().denial {
            None => [Some(true), Some(false), None],
            Some(_) => [None; 3],
        };
        assert!(
            counted.eq(expected.into_iter().cycle().take(10)),
            "{measurement:?}"
        );
    }
}
