//! What `train` is doing, and what it has learnt.

use super::page::{Cell, Page, headings, plain, style};
use super::words::{by_reason, count, near, some_of};
use super::{note, status, warning};
use itertools::Itertools;
use rootward_feedback::training::{
    LEAST_F_MEASURE, LeftOut, Model, Progress, Reason, Score, THRESHOLD, Trained,
};
use rootward_service::{TargetName, shell};
use std::ops::ControlFlow;
use std::path::Path;

/// Follows a training on standard error.
pub struct Narrator<'a> {
    target: &'a TargetName,
    bar: Option<super::Progress>,
    left_out: Vec<LeftOut>,
}

impl<'a> Narrator<'a> {
    pub fn new(target: &'a TargetName) -> Self {
        Self {
            target,
            bar: None,
            left_out: Vec::new(),
        }
    }

    pub fn hear(&mut self, progress: Progress<'_>) -> ControlFlow<()> {
        match progress {
            Progress::Catalogued(catalogue) => {
                catalogue.warning.iter().for_each(warning);
                let events = catalogue.countable.iter().map(|event| event.source.name());
                status(
                    "Profiling",
                    format!("{} with {}", self.target, sources(events)),
                );
            }
            Progress::LeftOut(input) => self.left_out.push(input.clone()),
            Progress::MeasuringNoise => {
                self.finish();
                status("Training", format_args!("a model of {}", self.target));
            }
            Progress::Profiling(done, all) | Progress::Learning(done, all) => {
                let bar = self.bar.get_or_insert_with(|| super::Progress::bar(all));
                bar.reach(done, all);
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    /// Takes the bar away, and gives the warnings that would have broken into it.
    pub fn finish(&mut self) {
        self.bar = None;
        left_out(self.left_out.iter().map(|it| (&*it.input, &*it.reason)));
        self.left_out.clear();
    }
}

/// One warning for each reason.
pub fn left_out<'a>(inputs: impl Iterator<Item = (&'a Path, &'a str)>) {
    let named = inputs.map(|(input, reason)| (reason, shell::quote(near(input))));
    for (reason, names) in by_reason(named) {
        let names = some_of(names.iter(), 3);
        warning(format!("left out {names}: {reason}"));
    }
}

/// "31 events (25 breakpoint, 6 software)", from the source of each.
pub fn sources<'a>(of_events: impl Iterator<Item = &'a str>) -> String {
    let sources = of_events.sorted();
    let all = count(sources.len() as u64, "event");
    let part = |(events, source): (usize, &str)| format!("{events} {source}");
    let parts = sources.dedup_with_count().map(part).join(", ");
    format!("{all} ({parts})")
}

/// What narrows a model, and how to widen it.
pub fn advise(trained: &Trained) {
    let model = &trained.model;
    if trained.spare > 0 {
        let spare = count(trained.spare as u64, "input");
        note(format!("{spare} went unused; a larger --sample takes more"));
    }
    let passed = model
        .events
        .iter()
        .filter(|it| it.gain >= THRESHOLD)
        .count();
    let reasons = || model.sets.iter().flat_map(|set| set.reasons);
    if let filled @ 1.. = reasons().filter(|it| *it != Reason::Selected).count() {
        let why = match passed {
            ..8 => "fewer than eight",
            _ => "too few of other classes",
        };
        note(format!(
            "a gain of {THRESHOLD} is reached by {}, {why}; {filled} of the sets' places went to \
             the events that add most to their set's merit",
            count(passed as u64, "event")
        ));
    }
    if reasons().contains(&Reason::Constant) {
        note(
            "nearly every event is constant, whatever the input; check that the target reads it, \
             or use an AFL++ build, whose edges can be counted",
        );
    }
    if model.sets.len() < 2 {
        note("there is no second set, since too few classes of events are left for one");
    }
    if model.bugs == 0 {
        note("no bugs were held out, since none of these crashes has been triaged");
    }
    if !model.is_usable() {
        warning(format!(
            "no set reaches an F-measure of {LEAST_F_MEASURE}, so the model is not stored; \
             train on more crashes, or on an AFL++ build, whose edges can be counted"
        ));
    }
}

pub fn report(target: &TargetName, model: &Model) -> Page {
    let mut page = Page::default();
    page.table("", &events(model)).end();
    page.table("", &scores(model)).end();
    for (set, number) in model.sets.iter().zip(1..) {
        if let Some(parents) = set.scores.parents {
            page.line(format_args!(
                "set {number} ranks a crash's parent above {:.0}% of other clean inputs ({}; chance is 50%)",
                parents.rank * 100.0,
                count(parents.count as u64, "parent")
            ));
        }
        if !set.is_usable() {
            page.line(format_args!(
                "set {number} is under {LEAST_F_MEASURE}, and is not put to use"
            ));
        }
    }
    for (reason, names) in by_reason(model.dropped.iter().map(|it| (&it.reason, &it.name))) {
        let names = some_of(names.iter(), 6);
        page.line(format_args!("dropped as {reason}: {names}"));
    }
    let bugs = match model.bugs {
        0 => String::new(),
        bugs => format!(" of {}", count(bugs as u64, "bug")),
    };
    match model.is_usable() {
        true => page.put(style::GOOD, "stored"),
        false => page.put(style::BAD, "not stored"),
    };
    page.line(format_args!(
        ": a model of {target}, from {} {}{bugs} and {} clean inputs",
        model.crashes, model.labels, model.clean
    ));
    page
}

fn events(model: &Model) -> Vec<Vec<Cell>> {
    let mut rows = vec![headings(&[
        "SET", "EVENT", "CLASS", "SOURCE", "GAIN", "WHY",
    ])];
    for (set, number) in model.sets.iter().zip(1..) {
        for (event, reason) in set.events.iter().zip(set.reasons) {
            let why = match reason {
                Reason::Selected => "selected",
                Reason::Shared => "shared with the other set",
                Reason::Constant => "constant, for want of others",
                _ => "filled by merit",
            };
            let (number, gain) = (format!("{number}"), format!("{:.2}", event.gain));
            let cells = [
                &number,
                &event.name,
                &event.class,
                &event.source,
                &gain,
                why,
            ];
            rows.push(cells.map(plain).into());
        }
    }
    rows
}

fn scores(model: &Model) -> Vec<Vec<Cell>> {
    let mut rows = vec![headings(&[
        "SET",
        "MODEL",
        "PRECISION",
        "RECALL",
        "F-MEASURE",
    ])];
    let mut add = |set: &str, name: &str, score: Score| {
        let figures = [score.precision, score.recall, score.f_measure];
        let figures = figures.map(|figure| plain(format_args!("{figure:.2}")));
        rows.push([&[plain(set), plain(name)][..], &figures].concat());
    };
    for (set, number) in model.sets.iter().zip(["1", "2"]) {
        add(number, "MLP", set.scores.mlp);
        add(number, "decision tree", set.scores.tree);
        if let Some(held_out) = set.scores.bugs_held_out {
            add(number, "MLP, bugs held out", held_out.score);
        }
    }
    add("-", "MLP, best single event", model.single_event);
    rows
}
