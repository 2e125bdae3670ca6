//! Reading a journal that may be damaged: what it has, and what it lacks.

use super::NAME;
use super::line::{Base, Line, Moment};
use crate::Loss;
use crate::error::{At, Error};
use crate::kv::Changes;
use crate::layout::Layout;
use crate::records::{Records, decode};
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Seek};
use std::path::PathBuf;

#[derive(Default)]
pub struct Survey {
    path: PathBuf,
    /// Kept open, because the holder may put a new journal in its place.
    file: Option<File>,
    base: Option<Base>,
    /// How many of the base's records are whole.
    records: u64,
    /// The first and last of each run of whole writes.
    runs: Vec<(Moment, Moment)>,
    whole_bytes: u64,
    /// Where the last whole line ends.
    pub end: u64,
    length: u64,
}

impl Survey {
    pub fn of(layout: &Layout) -> Result<Self, Error> {
        let mut survey = Self {
            path: layout.join(NAME),
            ..Self::default()
        };
        let file = match File::open(&survey.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(survey),
            opened => opened.at(&survey.path)?,
        };
        let (mut reader, mut bytes) = (BufReader::new(&file), Vec::new());
        while reader.read_until(b'\n', &mut bytes).at(&survey.path)? > 0 {
            survey.length += bytes.len() as u64;
            if let Some(line) = Line::parse(&bytes) {
                survey.count(line);
                survey.whole_bytes += bytes.len() as u64;
                survey.end = survey.length;
            }
            bytes.clear();
        }
        survey.file = Some(file);
        Ok(survey)
    }

    fn count(&mut self, line: Line<'_>) {
        match line {
            Line::Base(base) => self.base = Some(base),
            Line::Record(base, _) => {
                self.base = Some(base);
                self.records += 1;
            }
            Line::Write(at, _) => match self.runs.last_mut() {
                Some((_, last)) if last.write + 1 == at.write => *last = at,
                _ => self.runs.push((at, at)),
            },
            Line::Acknowledged(_) => {}
        }
    }

    pub fn exists(&self) -> bool {
        self.file.is_some()
    }

    /// The number of the last write that the base includes.
    pub fn first(&self) -> u64 {
        self.base.map_or(0, |base| base.write)
    }

    /// The number of the last write that it has.
    pub fn last(&self) -> u64 {
        let writes = self.runs.iter().map(|(_, last)| last.write);
        writes.fold(self.first(), u64::max)
    }

    /// Whether it alone has every write up to `last`, and no damage but a torn end.
    pub fn is_sound(&self, last: u64) -> bool {
        self.base.is_some() && self.whole_bytes == self.end && self.lacks(last).is_empty()
    }

    /// What may be missing from its end, when nothing says how many writes there were.
    pub fn doubt(&self) -> Option<Loss> {
        let after = self.runs.last().map(|(_, last)| last.time);
        (self.end == 0 || self.end < self.length).then_some(Loss::Unknown { after })
    }

    /// What it alone lacks of the writes up to `last`.
    pub fn lacks(&self, last: u64) -> Vec<Loss> {
        let count = (self.base).map_or(0, |base| base.records.saturating_sub(self.records));
        let of_base = (count > 0).then_some(Loss::Records { count });
        let of_writes = self.lacks_after(self.first(), last);
        of_base.into_iter().chain(of_writes).collect()
    }

    /// Which it lacks of the writes after `known` and up to `last`.
    pub fn lacks_after(&self, mut known: u64, last: u64) -> Vec<Loss> {
        let (mut losses, mut after) = (Vec::new(), None);
        for run in self.runs.iter().map(Some).chain([None]) {
            let needed = run.map_or(last, |(first, _)| last.min(first.write - 1));
            if needed > known {
                losses.push(Loss::Writes {
                    count: needed - known,
                    after,
                    before: run.map(|(first, _)| first.time),
                });
            }
            known = known.max(run.map_or(last, |(_, end)| end.write));
            after = run.map(|(_, end)| end.time);
        }
        losses
    }

    /// All that it has of the records as they were after the write `last`.
    pub fn records(&self, last: u64) -> Result<Records, Error> {
        let mut records = Records::new();
        self.each_line(|line| {
            match line {
                Line::Record(_, json) => {
                    records.extend([decode::<(String, String)>(NAME, json.as_bytes())?]);
                }
                Line::Write(at, json) if at.write <= last => {
                    crate::kv::change(&mut records, decode(NAME, json.as_bytes())?);
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(records)
    }

    /// Hands over each write after `known`, with its number.
    pub fn replay(
        &self,
        known: u64,
        mut apply: impl FnMut(u64, Changes) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if known >= self.last() {
            return Ok(());
        }
        self.each_line(|line| match line {
            Line::Write(at, json) if at.write > known => {
                apply(at.write, decode(NAME, json.as_bytes())?)
            }
            _ => Ok(()),
        })
    }

    fn each_line(&self, mut visit: impl FnMut(Line<'_>) -> Result<(), Error>) -> Result<(), Error> {
        let Some(mut file) = self.file.as_ref() else {
            return Ok(());
        };
        file.rewind().at(&self.path)?;
        let (mut reader, mut bytes) = (BufReader::new(file), Vec::new());
        while reader.read_until(b'\n', &mut bytes).at(&self.path)? > 0 {
            Line::parse(&bytes).map(&mut visit).transpose()?;
            bytes.clear();
        }
        Ok(())
    }
}
