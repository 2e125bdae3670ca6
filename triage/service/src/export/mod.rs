//! A target's bugs, for other tools to read.

mod archive;
mod command;
mod handout;
mod markdown;
mod markup;
mod paths;
mod reproduction;
mod sarif;

use crate::sources::respell;
use crate::{Bug, Change, Error, Event, Listing, Service, wire};
use handout::Handouts;
use reproduction::Input;
use rootward_finding::Place;
use std::path::{Path, PathBuf};

/// What to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// SARIF 2.1.0, without the fixed bugs.
    Sarif,
    /// A report on each bug that stands alone, to paste into an issue tracker.
    Markdown,
    /// The listing's own JSON.
    Json,
}

impl Service {
    /// Writes a listing. Source files below `root`, an absolute path, are named relative to it.
    pub fn export(
        &self,
        listing: &Listing,
        format: Format,
        root: Option<&Path>,
    ) -> Result<String, Error> {
        Ok(match format {
            Format::Sarif => wire::text(&sarif::log(listing, root)),
            Format::Json => wire::text(&wire::listing(listing)),
            Format::Markdown => {
                let mut handouts = Handouts::new(self, &listing.target, root)?;
                let mut document = markdown::Document::new(listing);
                for bug in &listing.bugs {
                    let handout = handouts.of(bug)?;
                    let is_small = handout.crash.size <= reproduction::LARGEST_EMBEDDED;
                    let input = is_small.then(|| self.content(&handout.crash)).transpose()?;
                    let input = input.as_deref();
                    document.add(bug, &handout, input.map_or(Input::Apart, Input::Embedded));
                }
                document.finish()
            }
        })
    }

    /// A bug's Markdown, its input and a script that runs it, as a `.tar.gz`.
    pub fn archive(&self, bug: &Bug, root: Option<&Path>) -> Result<Vec<u8>, Error> {
        let handout = Handouts::new(self, bug.target(), root)?.of(bug)?;
        let input = self.content(&handout.crash)?;
        let mut document = markdown::Document::default();
        document.add(bug, &handout, Input::Packed(&input));
        archive::pack(&document.finish(), &handout, &input).map_err(Error::Archive)
    }
}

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

/// A time in seconds since 1970, as `2024-02-29 13:05 UTC`.
pub fn date(time: u64) -> String {
    let length = |year: u64| {
        let every = |years| u64::from(year.is_multiple_of(years));
        365 + every(4) - every(100) + every(400)
    };
    // The calendar repeats every 400 years.
    const CYCLE_DAYS: u64 = 146_097;
    let days = time / 86_400;
    let (mut year, mut day) = (1970 + days / CYCLE_DAYS * 400, days % CYCLE_DAYS);
    while day >= length(year) {
        day -= length(year);
        year += 1;
    }
    let mut month = 1;
    for days in [31, length(year) - 337, 31, 30, 31, 30, 31, 31, 30, 31, 30] {
        if day < days {
            break;
        }
        (month, day) = (month + 1, day - days);
    }
    let (hour, minute) = (time / 3600 % 24, time / 60 % 60);
    format!("{year}-{month:02}-{:02} {hour:02}:{minute:02} UTC", day + 1)
}

/// A place's file, relative if it lies below `root`.
fn file_of(place: &Place, root: Option<&Path>) -> Option<PathBuf> {
    let file = respell(Path::new(place.file.as_ref()?));
    let below = root.and_then(|root| file.strip_prefix(root).ok());
    Some(below.unwrap_or(&file).to_owned())
}

/// The word that JSON has for a variant.
fn word(variant: impl serde::Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn dates_know_leap_years() {
        assert_eq!(super::date(0), "1970-01-01 00:00 UTC");
        assert_eq!(super::date(1_709_211_900), "2024-02-29 13:05 UTC");
        assert_eq!(super::date(1_735_689_599), "2024-12-31 23:59 UTC");
        assert_eq!(super::date(4_107_542_400), "2100-03-01 00:00 UTC");
    }
}
