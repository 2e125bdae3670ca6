//! The checksummed file of records. A write counts once it is here.
//!
//! A journal that was cut short looks like one whose last write was interrupted. To tell them
//! apart, a second file has the number of the last write that was acknowledged. That one is never
//! flushed: a power cut leaves it behind the journal, which does no harm.

mod line;
mod survey;

pub use survey::Survey;

use super::Changes;
use super::index::Index;
use crate::error::{At, Error};
use crate::layout::{Layout, publish};
use crate::records::to_text;
use line::{Base, Line, Moment};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

pub const NAME: &str = "journal";
const ACKNOWLEDGED: &str = "acknowledged";
/// A journal is written afresh once it is this much larger than four times its records.
const SLACK_BYTES: u64 = 32 << 20;

pub struct Journal {
    layout: Layout,
    /// Open for writing, unless it must first be written afresh.
    file: Option<File>,
    end: u64,
    last: u64,
}

impl Journal {
    /// One that takes no write before [`Self::rewrite`].
    pub fn unwritten(layout: &Layout, last: u64) -> Self {
        Self {
            layout: layout.clone(),
            file: None,
            end: 0,
            last,
        }
    }

    /// Goes on with a sound journal, less what an interrupted write left at its end.
    pub fn resume(layout: &Layout, survey: &Survey) -> Result<Self, Error> {
        let path = layout.join(NAME);
        let file = File::options().write(true).open(&path).at(&path)?;
        if file.metadata().at(&path)?.len() > survey.end {
            file.set_len(survey.end).at(&path)?;
        }
        let journal = Self {
            file: Some(file),
            end: survey.end,
            ..Self::unwritten(layout, survey.last())
        };
        if acknowledged(layout.root()) != Some(journal.last) {
            // The last holder may have been killed between writing and flushing.
            (journal.file.iter().try_for_each(File::sync_data)).at(&path)?;
            journal.acknowledge();
        }
        Ok(journal)
    }

    /// The number of the last write.
    pub fn last(&self) -> u64 {
        self.last
    }

    /// Whether the file under the journal's name is still this one, at the length that it had.
    pub fn is_in_place(&self) -> bool {
        let own = self.file.as_ref().and_then(|file| file.metadata().ok());
        let named = fs::metadata(self.layout.join(NAME)).ok();
        (own.zip(named)).is_some_and(|(own, it)| own.ino() == it.ino() && it.len() == self.end)
    }

    pub fn has_outgrown(&self, index: &Index) -> bool {
        self.end > index.bytes() * 4 + SLACK_BYTES
    }

    /// Adds a write durably, and returns its number. After a failure the journal is as before.
    pub fn append(&mut self, changes: &Changes) -> Result<u64, Error> {
        let path = self.layout.join(NAME);
        let at = Moment {
            write: self.last + 1,
            time: crate::now(),
        };
        let line = Line::Write(at, &to_text(changes)).text();
        let file = (self.file.as_ref()).ok_or(io::Error::from(io::ErrorKind::NotFound));
        let file = file.at(&path)?;
        let written = file.write_all_at(line.as_bytes(), self.end);
        if let Err(error) = written.and_then(|()| file.sync_data()) {
            // Should this fail too, the journal is no longer in place and is written afresh.
            let _ = file.set_len(self.end);
            return Err(error).at(&path);
        }
        self.end += line.len() as u64;
        self.last = at.write;
        self.acknowledge();
        Ok(at.write)
    }

    /// Replaces the journal, in one step, by one that has the index's records and no history.
    pub fn rewrite(&mut self, index: &Index) -> Result<(), Error> {
        let path = self.layout.join(NAME);
        let base = Base {
            write: index.last(),
            records: index.count(),
        };
        let draft = self.layout.draft(0o666)?;
        let file = draft.as_file().try_clone().at(&path)?;
        let mut out = BufWriter::new(&file);
        (out.write_all(Line::Base(base).text().as_bytes())).at(&path)?;
        index.each(|key, value| {
            let line = Line::Record(base, &to_text(&[key, value])).text();
            out.write_all(line.as_bytes()).at(&path)
        })?;
        out.flush().at(&path)?;
        drop(out);
        let end = file.metadata().at(&path)?.len();
        publish(draft, &path)?;
        (self.file, self.end, self.last) = (Some(file), end, base.write);
        self.acknowledge();
        Ok(())
    }

    /// The write is durable already, so a failure here must not undo it.
    fn acknowledge(&self) {
        let line = Line::Acknowledged(self.last).text();
        let mut options = File::options();
        let options = options.write(true).create(true).truncate(false);
        let file = options.open(self.layout.join(ACKNOWLEDGED));
        if let Err(error) = file.and_then(|file| file.write_all_at(line.as_bytes(), 0)) {
            tracing::debug!(%error, "cannot note the last write");
        }
    }
}

/// The number of a write that is known to have been acknowledged, the last if the power held.
pub fn acknowledged(store: &Path) -> Option<u64> {
    match Line::parse(&first_line(&store.join(ACKNOWLEDGED))?)? {
        Line::Acknowledged(write) => Some(write),
        _ => None,
    }
}

/// Whether the folder has a journal, or has had one.
pub fn is_in(folder: &Path) -> bool {
    let starts_well = first_line(&folder.join(NAME)).is_some_and(|it| Line::parse(&it).is_some());
    starts_well || acknowledged(folder).is_some()
}

fn first_line(path: &Path) -> Option<Vec<u8>> {
    let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    let mut line = Vec::new();
    let read = BufReader::new(file.take(128)).read_until(b'\n', &mut line);
    read.ok().map(|_| line)
}
