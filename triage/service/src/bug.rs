//! Bugs and crashes as a report needs them.

use crate::grouping::{Grouping, Related};
use crate::secrets::Secrets;
use crate::sources::{Collection, Source};
use crate::{Engine, Error, Hidden, Plan, Service, hidden, shell, suggestion};
use rootward_finding::{Finding, Outcome, Place, Severity, Suggestion};
use rootward_store::{
    BugId, Crash, Digest, Event, Group, OsText, RunOptions, Standing, State, Store, TargetName,
};
use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

/// What is known of a target's crashes, or of one batch of them.
#[derive(Debug)]
pub struct Listing {
    /// The target.
    pub target: TargetName,
    /// Its bugs, the most dangerous first.
    pub bugs: Vec<Bug>,
    /// Inputs that did not crash.
    pub unreproduced: Vec<Crash>,
    /// How many did not, listed or not.
    pub unreproduced_count: u64,
    /// How many inputs are stored and have not been run.
    pub pending_count: u64,
    /// Inputs of a batch that could not be examined.
    pub skipped: Vec<Skipped>,
    /// How many inputs of a batch were answered from earlier results.
    pub reused_count: u64,
    /// The engine that a batch ran on.
    pub engine: Option<Engine>,
    /// Source files that a batch found to be newer than the build, so that their lines may be off.
    pub newer_sources: Vec<PathBuf>,
    /// Whether a batch ran the store's copy of the build, because the original has changed.
    pub ran_copy: bool,
    /// Whether a batch gave its inputs on standard input.
    pub used_standard_input: bool,
    /// What the program did with each of a batch's `unreproduced`, in their order.
    pub conduct: Vec<rootward_finding::Conduct>,
}

impl Listing {
    pub(crate) fn empty(target: TargetName) -> Self {
        Self {
            target,
            bugs: Vec::new(),
            unreproduced: Vec::new(),
            unreproduced_count: 0,
            pending_count: 0,
            skipped: Vec::new(),
            reused_count: 0,
            engine: None,
            newer_sources: Vec::new(),
            ran_copy: false,
            used_standard_input: false,
            conduct: Vec::new(),
        }
    }

    /// How many crashes its bugs have, listed or not.
    pub fn crash_count(&self) -> u64 {
        self.bugs.iter().map(|bug| bug.crash_count).sum()
    }
}

/// An input that could not be examined.
#[derive(Debug)]
pub struct Skipped {
    /// Its path as given.
    pub input: OsText,
    /// Why not.
    pub reason: String,
}

/// The crashes that share a cause.
#[derive(Debug)]
pub struct Bug {
    /// Its id.
    pub id: BugId,
    /// Where it stands.
    pub state: State,
    /// Its notes and changes, oldest first.
    pub history: Vec<Event>,
    /// The bugs that were merged into it.
    pub merged: Vec<BugId>,
    /// The crash that speaks for it.
    pub example: Explanation,
    /// That of its worst crash.
    pub severity: Severity,
    /// The example's guard, held against its other crashes.
    pub suggestion: Option<Box<Suggestion>>,
    /// The bugs that were kept apart from it, and have something in common with it.
    pub related: Vec<Related>,
    /// Where its crashes go on to once it is cured.
    pub hides: Box<[Hidden]>,
    /// Where its crashes ended, the most common first.
    pub sites: Vec<Site>,
    /// How many crashes it has, listed or not.
    pub crash_count: u64,
    /// How many of them crash only sometimes.
    pub flaky_count: u64,
    /// Its crashes, the example first. A bug with a history may have none left.
    pub crashes: Vec<Crash>,
}

impl Bug {
    /// Its target.
    pub fn target(&self) -> &TargetName {
        &self.example.crash.target
    }

    /// A check that would have stopped its crashes, at the cause's line.
    pub fn suggested_check(&self) -> Option<rootward_report::Check> {
        let finding = &self.example.finding;
        let source = self.example.source_at(&finding.cause.place);
        Some(rootward_report::suggested_check(
            finding,
            self.suggestion.as_ref()?,
            source,
        ))
    }
}

/// A place where crashes ended.
#[derive(Debug)]
pub struct Site {
    /// The line, or the module and offset.
    pub place: Place,
    /// How many ended there.
    pub crash_count: u64,
}

/// One crash in full.
#[derive(Debug)]
pub struct Explanation {
    /// The crash.
    pub crash: Crash,
    /// What triage learnt.
    pub finding: Finding,
    /// A shell command that repeats it.
    pub reproduce: String,
    sources: BTreeMap<String, Arc<Source>>,
}

/// What an id names.
#[derive(Debug)]
pub enum Found {
    /// A bug.
    Bug(Bug),
    /// A crash, and the bug that it belongs to.
    Crash(Explanation, BugId),
    /// An input that did not crash, or has not been run.
    Input(Crash),
}

impl Explanation {
    /// One line that says what went wrong and where.
    pub fn title(&self) -> String {
        rootward_report::title(&self.finding)
    }

    /// Line `number` of the file that `place` is in, as it was when the build was triaged.
    pub fn source_line(&self, place: &Place, number: u32) -> Option<&str> {
        self.sources.get(place.file.as_ref()?)?.line(number)
    }

    /// The line that `place` is on.
    pub fn source_at(&self, place: &Place) -> Option<&str> {
        self.source_line(place, place.line?)
    }

    /// That file's lines from number `first` on. There are none if the file was not kept.
    pub fn source_from(&self, place: &Place, first: u32) -> impl Iterator<Item = &str> {
        let source = place.file.as_ref().and_then(|file| self.sources.get(file));
        source.into_iter().flat_map(move |it| it.lines_from(first))
    }
}

/// Loads what reports need, reading each shared thing once.
pub(crate) struct Reader<'a> {
    store: &'a Store,
    collection: Collection<'a>,
    plans: HashMap<Digest, (Plan, RunOptions)>,
    hidden: HashMap<TargetName, Vec<Hidden>>,
    hides_secrets: bool,
}

impl Service {
    /// A reader for whoever this service answers.
    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader {
            hides_secrets: self.hides_secrets,
            ..Reader::new(&self.store)
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            collection: Collection::new(store),
            plans: HashMap::new(),
            hidden: HashMap::new(),
            hides_secrets: false,
        }
    }

    /// `None` for an input that has not crashed.
    pub fn explain(&mut self, crash: &Crash) -> Result<Option<Explanation>, Error> {
        let Some(report) = self.store.report_of(crash)? else {
            return Ok(None);
        };
        let Outcome::Crashed(mut finding) = report.outcome else {
            return Ok(None);
        };
        let (plan, options) = match self.plans.entry(report.setup) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let setup = self.store.setup(report.setup)?;
                entry.insert((Plan::new(self.store, &crash.target, &setup)?, setup.options))
            }
        };
        let mut withheld = &[][..];
        if self.hides_secrets {
            Secrets::of(options).hide_in_finding(&mut finding);
            withheld = &options.env;
        }
        let launch = plan.launch_that_showed(&finding);
        let input = self.store.input_path(crash, &launch.input_suffix)?;
        let sources = report.sources.into_iter();
        Ok(Some(Explanation {
            crash: crash.clone(),
            finding: *finding,
            reproduce: shell::reproduce(launch, &input, withheld),
            sources: sources
                .map(|(file, digest)| Ok((file, self.collection.get(digest)?)))
                .collect::<Result<_, Error>>()?,
        }))
    }

    /// What triage learnt of a crash, if there is one and it crashed.
    pub fn finding(&self, crash: Option<&Crash>) -> Result<Option<Finding>, Error> {
        let Some(report) = crash.and_then(|crash| crash.standing.report()) else {
            return Ok(None);
        };
        let report = self.store.report(report)?;
        let Outcome::Crashed(mut finding) = report.outcome else {
            return Ok(None);
        };
        if self.hides_secrets {
            Secrets::of(&self.store.setup(report.setup)?.options).hide_in_finding(&mut finding);
        }
        Ok(Some(*finding))
    }

    /// `None` if another process has just moved all the bug's crashes elsewhere.
    pub fn bug(
        &mut self,
        grouping: &Grouping,
        id: BugId,
        groups: &[Group],
        mut crashes: Vec<Crash>,
    ) -> Result<Option<Bug>, Error> {
        let witness = || grouping.life(id)?.witnesses.first();
        let example = crashes
            .first()
            .or_else(witness)
            .map(|crash| self.explain(crash));
        let Some(mut example) = example.transpose()?.flatten() else {
            return Ok(None);
        };
        if let Some(analysed) = self.precedent_in(grouping, id, &example)? {
            let place = crashes.iter().position(|it| it.id == analysed.crash.id);
            crashes[..place.map_or(0, |it| it + 1)].rotate_right(place.map_or(0, |_| 1));
            example = analysed;
        }
        let flaky = groups.iter().filter(|group| group.traits.flaky);
        let crash_count = groups.iter().map(|group| group.count).sum();
        let hidden = match self.hidden.entry(example.crash.target.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(hidden::all(self.store, &example.crash.target)?),
        };
        let hides = hidden.iter().filter(|it| grouping.follow(it.behind) == id);
        Ok(Some(Bug {
            hides: hides.cloned().collect(),
            suggestion: (self.suggestion(&example, &crashes, crash_count)?).map(Box::new),
            id,
            state: grouping.state(id),
            history: grouping.history(self.store, &example.crash.target, id)?,
            merged: grouping.merged(id),
            severity: self.severity(&example, groups)?,
            related: grouping.related(id, groups),
            example,
            sites: sites_of(groups),
            crash_count,
            flaky_count: flaky.map(|group| group.count).sum(),
            crashes,
        }))
    }

    /// The crash whose steps a repeat has, if it is still in the bug.
    fn precedent_in(
        &mut self,
        grouping: &Grouping,
        bug: BugId,
        repeat: &Explanation,
    ) -> Result<Option<Explanation>, Error> {
        let id = (repeat.finding.precedent.as_ref()).and_then(|it| it.crash.parse().ok());
        let crash = id.map(|id| self.store.crash(id)).transpose()?.flatten();
        let is_here = |it: &Crash| match it.standing {
            Standing::Grouped { group, .. } => grouping.bug_with(group) == Some(bug),
            _ => false,
        };
        crash
            .filter(is_here)
            .map_or(Ok(None), |it| self.explain(&it))
    }

    fn suggestion(
        &self,
        example: &Explanation,
        crashes: &[Crash],
        count: u64,
    ) -> Result<Option<Suggestion>, Error> {
        let mut guards = vec![example.finding.guard.clone()];
        if guards[0].is_some() {
            for crash in crashes.iter().take(suggestion::MOST_COMPARED).skip(1) {
                guards.push(self.finding(Some(crash))?.and_then(|it| it.guard));
            }
        }
        Ok(suggestion::suggest(&guards, count))
    }

    fn severity(&self, example: &Explanation, groups: &[Group]) -> Result<Severity, Error> {
        let own = &example.finding.severity;
        let worse = groups.iter().filter(|group| group.traits.level > own.level);
        let worst = match worse.min_by_key(|group| Reverse(group.traits.level)) {
            Some(group) => self.store.smallest(&example.crash.target, group.id)?,
            None => None,
        };
        Ok(self
            .finding(worst.as_ref())?
            .map_or_else(|| own.clone(), |it| it.severity))
    }
}

/// Where the crashes of some groups ended, the most common first.
pub fn sites_of<'a>(groups: impl IntoIterator<Item = &'a Group>) -> Vec<Site> {
    let mut by_name = BTreeMap::new();
    for group in groups {
        let place = &group.traits.site;
        let new = || Site {
            place: place.clone(),
            crash_count: 0,
        };
        by_name
            .entry(place.to_string())
            .or_insert_with(new)
            .crash_count += group.count;
    }
    let mut sites: Vec<_> = by_name.into_values().collect();
    sites.sort_by_key(|site| Reverse(site.crash_count));
    sites
}

pub(crate) fn sort_bugs(bugs: &mut [Bug]) {
    bugs.sort_by_key(|bug| {
        (
            Reverse((bug.state.is_active(), bug.severity.level, bug.crash_count)),
            bug.id,
        )
    });
}
