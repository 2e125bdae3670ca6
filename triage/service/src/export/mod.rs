//! A target's bugs, for other tools to read.

mod archive;
mod command;
mod markdown;
mod markup;
mod paths;
mod repro_kit;
mod reproduction;
mod sarif;

use crate::sources::respell;
use crate::{Bug, Error, Listing, Service, wire};
use jiff::Timestamp;
use repro_kit::ReproKits;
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
                let mut repro_kits = ReproKits::new(self, &listing.target, root)?;
                let mut document = markdown::Document::new(listing);
                for bug in &listing.bugs {
                    let repro_kit = repro_kits.of(bug)?;
                    let is_small = repro_kit.crash.size <= reproduction::LARGEST_EMBEDDED;
                    let input = is_small
                        .then(|| self.content(&repro_kit.crash))
                        .transpose()?;
                    let input = input.as_deref();
                    document.add(bug, &repro_kit, input.map_or(Input::Apart, Input::Embedded));
                }
                document.finish()
            }
        })
    }

    /// A bug's Markdown, its input and a script that runs it, as a `.tar.gz`.
    pub fn archive(&self, bug: &Bug, root: Option<&Path>) -> Result<Vec<u8>, Error> {
        let repro_kit = ReproKits::new(self, bug.target(), root)?.of(bug)?;
        let input = self.content(&repro_kit.crash)?;
        let mut document = markdown::Document::default();
        document.add(bug, &repro_kit, Input::Packed(&input));
        archive::pack(&document.finish(), &repro_kit, &input).map_err(Error::Archive)
    }
}

/// A time in seconds since 1970, as `2024-02-29 13:05 UTC`.
pub fn date(time: u64) -> String {
    let time = i64::try_from(time)
        .ok()
        .and_then(|it| Timestamp::from_second(it).ok());
    let time = time.unwrap_or(Timestamp::MAX);
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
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
