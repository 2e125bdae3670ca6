//! A target's bugs, for other tools to read.

mod markdown;
mod sarif;

use crate::sources::respell;
use crate::{Change, Event, Listing, wire};
use rootward_finding::Place;
use std::path::{Path, PathBuf};

/// What to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// SARIF 2.1.0, without the fixed bugs.
    Sarif,
    /// A section for each bug, to paste into an issue tracker.
    Markdown,
    /// The listing's own JSON.
    Json,
}

/// Writes a listing. Source files below `root`, an absolute path, are named relative to it.
pub fn render(listing: &Listing, format: Format, root: Option<&Path>) -> String {
    match format {
        Format::Sarif => wire::text(&sarif::log(listing, root)),
        Format::Markdown => markdown::document(listing, root),
        Format::Json => wire::text(&wire::listing(listing)),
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
