//! Opening the records. The journal and the index are checked, and each mends the other.

use super::index::Index;
use super::isolated::FOLDER;
use super::journal::{self, Journal, Survey};
use super::unjournaled::mirror;
use super::{losses_in, unjournaled};
use crate::error::{At, Error};
use crate::layout::{DAMAGED, Layout, link, sync_parent};
use crate::records::{Records, to_text};
use crate::{Loss, Repair, key};

pub struct Recovered {
    pub journal: Journal,
    pub index: Index,
    pub repairs: Vec<Repair>,
}

/// `held` is an index that this process has in memory, and `written` the last write that it made.
pub fn recover(
    layout: &Layout,
    held: Option<Index>,
    written: Option<u64>,
) -> Result<Recovered, Error> {
    let survey = Survey::of(layout)?;
    let acknowledged = journal::acknowledged(layout.root()).max(written);
    if !survey.exists() && acknowledged.is_none() {
        let (mut records, losses) = unjournaled::read(layout)?;
        crate::dates::complete(&mut records);
        return start_afresh(layout, records, 0, losses);
    }
    let index = held.map_or_else(|| Index::open(layout), Ok);
    let last = [acknowledged, index.as_ref().ok().map(Index::last)];
    let last = last.into_iter().flatten().fold(survey.last(), u64::max);
    let doubt = survey.doubt().filter(|_| acknowledged.is_none());

    let mut repairs = Vec::new();
    let (index, mut losses) = match index.and_then(|index| catch_up(index, &survey, last)) {
        Ok(found) => found,
        // The index may well have what the journal lacks, once the machine lets it open.
        Err(error) if !matches!(error, Error::Database(_)) && !survey.lacks(last).is_empty() => {
            return Err(error);
        }
        Err(error) => {
            tracing::debug!(%error, "cannot use the store's index");
            repairs.extend(matches!(error, Error::Database(_)).then_some(Repair::Index));
            let index = Index::in_memory(survey.records(last)?, last);
            (index, survey.lacks(last))
        }
    };
    losses.extend(doubt);
    if !losses.is_empty() {
        let records = index.records()?;
        drop(index);
        // Under a new number, no index from before the loss can pass for a current one.
        return start_afresh(layout, records, last + 1, losses);
    }
    let mut journal = Journal::unwritten(layout, last);
    if survey.is_sound(last) {
        journal = Journal::resume(layout, &survey)?;
    } else {
        // Without room for a new journal the store can still be read. The next write tries again.
        match journal.rewrite(&index) {
            Ok(()) => repairs.push(Repair::Journal),
            Err(error) => tracing::warn!("the store's journal is damaged, and {error}"),
        }
    }
    Ok(finish(layout, journal, index, repairs))
}

/// Adds the journal's later writes to the index, and says which of them the journal lacks.
fn catch_up(mut index: Index, survey: &Survey, last: u64) -> Result<(Index, Vec<Loss>), Error> {
    let known = index.last();
    if known < survey.first() {
        return Err(Error::Database("it is older than the journal".into()));
    }
    let losses = survey.lacks_after(known, last);
    if !losses.is_empty() {
        // sled must not claim a write that comes after one that it never had.
        index = Index::in_memory(index.records()?, known);
    }
    survey.replay(known, |write, changes| index.apply(write, changes))?;
    Ok((index, losses))
}

/// Writes a first journal. One step both replaces a damaged one and records what it lost.
fn start_afresh(
    layout: &Layout,
    mut records: Records,
    write: u64,
    mut losses: Vec<Loss>,
) -> Result<Recovered, Error> {
    if !losses.is_empty() {
        set_aside(layout)?;
        losses.splice(..0, losses_in(&records)?);
        records.insert(key::LOSSES.into(), to_text(&losses));
    }
    let index = Index::in_memory(records, write);
    let mut journal = Journal::unwritten(layout, write);
    journal.rewrite(&index)?;
    Ok(finish(layout, journal, index, Vec::new()))
}

fn finish(layout: &Layout, journal: Journal, mut index: Index, repairs: Vec<Repair>) -> Recovered {
    if journal.is_in_place() {
        match index.to_sled(layout) {
            Ok(new) => index = new.unwrap_or(index),
            Err(error) => tracing::warn!("the store's index is kept in memory for now: {error}"),
        }
    }
    for repair in &repairs {
        tracing::warn!("{repair}");
    }
    Recovered {
        journal,
        index,
        repairs,
    }
}

/// Keeps the damaged files, since a person may get more out of them.
fn set_aside(layout: &Layout) -> Result<(), Error> {
    let all = layout.join(DAMAGED);
    layout.make_folder(&all)?;
    let folder = tempfile::TempDir::with_prefix_in("records-", &all).at(&all)?;
    for name in [journal::NAME, FOLDER] {
        mirror(&layout.join(name), &folder.path().join(name), link)?;
    }
    sync_parent(&folder.keep())
}
