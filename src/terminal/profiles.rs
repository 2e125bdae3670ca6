//! What `profile` counted.

use super::page::{Page, headings, plain};
use super::training::sources;
use super::words::{by_reason, count, near, some_of};
use super::{note, warning};
use rootward_feedback::training::{Model, Profile};
use rootward_hpc::{Catalogue, Source, cpu_name};
use std::path::Path;

/// More inputs than this are summed up, and do not get a column each.
const MOST_COLUMNS: usize = 4;

pub struct Row<'a> {
    pub input: &'a Path,
    pub profile: &'a Profile,
    /// One for each set of the target's model.
    pub scores: Vec<Option<f64>>,
}

/// Whether the model can score these profiles. If it cannot, or may do so badly, this says why.
pub fn applies(model: &Model, catalogue: &Catalogue) -> bool {
    let Ok(events) = model.needs(catalogue).inspect_err(|why| warning(why)) else {
        return false;
    };
    if events.iter().any(|it| it.source == Source::Hardware) && model.cpu != cpu_name() {
        let cpu = &model.cpu;
        note(format!(
            "the model was trained on another CPU, {cpu}; its scores may be off"
        ));
    }
    if model.forkserver != catalogue.forkserver {
        note("of this build and the model's, only one has a forkserver; its scores may be off");
    }
    true
}

pub fn report(catalogue: &Catalogue, rows: &[Row<'_>]) -> Page {
    let mut page = Page::default();
    inputs(&mut page, rows);
    events(page.end(), catalogue, rows);
    let counted = catalogue.countable.iter().map(|event| event.source.name());
    page.end()
        .line(format_args!("counted: {}", sources(counted)));
    let lacking = catalogue.lacking.iter();
    for (reason, names) in by_reason(lacking.map(|it| (&it.reason, it.event.name))) {
        let events = count(names.len() as u64, "event");
        let names = some_of(names.into_iter(), 2);
        page.line(format_args!("lacking: {events} ({names}): {reason}"));
    }
    page
}

fn inputs(page: &mut Page, rows: &[Row<'_>]) {
    let sets = rows.first().map_or(0, |row| row.scores.len());
    let scores = &["SET 1", "SET 2"][..sets.min(2)];
    let mut table = vec![headings(&[&["#", "RUN"], scores, &["INPUT"]].concat())];
    for (row, number) in rows.iter().zip(1..) {
        let score = |score: &Option<f64>| plain(score.map_or("-".into(), |it| format!("{it:.2}")));
        let mut cells = vec![plain(number), plain(row.profile.ending.words())];
        cells.extend(row.scores.iter().map(score));
        cells.push(plain(near(row.input).display()));
        table.push(cells);
    }
    page.table("", &table);
}

fn events(page: &mut Page, catalogue: &Catalogue, rows: &[Row<'_>]) {
    let is_summary = rows.len() > MOST_COLUMNS;
    let columns = match is_summary {
        true => &["LEAST", "MEDIAN", "MOST"][..],
        false => &["#1", "#2", "#3", "#4"][..rows.len()],
    };
    let mut table = vec![headings(&[&["EVENT", "CLASS", "SOURCE"], columns].concat())];
    for (at, event) in catalogue.countable.iter().enumerate() {
        let mut counts: Vec<_> = rows.iter().map(|row| row.profile.counts[at]).collect();
        if is_summary {
            let mut known: Vec<_> = counts.into_iter().flatten().collect();
            known.sort_unstable();
            let summary = [known.first(), known.get(known.len() / 2), known.last()];
            counts = summary.map(Option::<&u64>::copied).into();
        }
        let mut cells = Vec::from([event.name, event.class, event.source.name()].map(plain));
        cells.extend(counts.iter().map(|it| it.map_or(plain("-"), plain)));
        table.push(cells);
    }
    page.table("", &table);
}
