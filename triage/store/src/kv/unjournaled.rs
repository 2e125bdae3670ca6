//! The records of a store that has no journal: a new one, one of format 1, or one that lost it.

use super::guarded::{FOLDER, Sled};
use super::index::{STAMP, text};
use super::recovery::mirror;
use super::{PATIENCE, Records};
use crate::error::{At, Error};
use crate::layout::Layout;
use crate::{Crash, Loss, Target, key};
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

const UNKNOWN: Loss = Loss::Unknown { after: None };

/// All that sled still has, and what it is seen to have lost.
pub fn read(layout: &Layout) -> Result<(Records, Vec<Loss>), Error> {
    let folder = layout.join(FOLDER);
    let log = folder.join("db");
    let has_files = layout.join("files").exists();
    if !log.exists() || log.metadata().at(&log)?.len() == 0 {
        return Ok((Records::new(), Vec::from_iter(has_files.then_some(UNKNOWN))));
    }
    // sled cuts off what it cannot read, so it gets a copy.
    let copy = layout.draft_folder()?;
    mirror(&folder, copy.path(), |from, to| {
        let copied = File::open(from).and_then(|mut it| io::copy(&mut it, &mut File::create(to)?));
        copied.map(drop).at(to)
    })?;
    let (mut found, mut is_whole) = read_sled(copy.path())?;
    if !is_whole && remove_snapshots(copy.path())? {
        // A snapshot only spares sled the reading of its whole log.
        let (mut more, _) = read_sled(copy.path())?;
        more.records.append(&mut found.records);
        found = more;
    }
    // With a stamp there was a journal, and it may have had later writes.
    is_whole &= !found.has_stamp;
    let count = dropped_crashes(&log, &found.records).at(&log)?;
    let losses = [
        (count > 0).then_some(Loss::Crashes { count }),
        (count > 0 || !is_whole).then_some(UNKNOWN),
    ];
    Ok((found.records, losses.into_iter().flatten().collect()))
}

#[derive(Default)]
struct Found {
    records: Records,
    has_stamp: bool,
}

/// Also says whether sled read to its end.
fn read_sled(path: &Path) -> Result<(Found, bool), Error> {
    let add = |found: &mut Found, key: &[u8], value: &[u8]| match key {
        STAMP => found.has_stamp = true,
        _ => drop(found.records.insert(text(key), text(value))),
    };
    // These are the only records, so a slow machine must not pass for damage.
    match Sled::read(path, PATIENCE * 4, Found::default(), add) {
        (found, Ok(_)) => Ok((found.unwrap_or_default(), true)),
        (found, Err(Error::Database(_))) => Ok((found.unwrap_or_default(), false)),
        (_, Err(error)) => Err(error),
    }
}

/// Says whether there were any.
fn remove_snapshots(folder: &Path) -> Result<bool, Error> {
    let mut found = false;
    for entry in fs::read_dir(folder).at(folder)? {
        let path = entry.at(folder)?.path();
        if path.file_stem() == Some("snap".as_ref()) {
            fs::remove_file(&path).at(&path)?;
            found = true;
        }
    }
    Ok(found)
}

/// sled takes damage in its log for the log's end, and says nothing. The crashes that came later
/// are still in the bytes. Only the removal of its target takes a crash away on purpose.
fn dropped_crashes(log: &Path, records: &Records) -> io::Result<u64> {
    let mut dropped = HashSet::new();
    let is_dropped = |crash: &Crash| {
        let target = records.get(&key::target(&crash.target));
        let target = target.and_then(|text| serde_json::from_str::<Target>(text).ok());
        target.is_some_and(|target| target.updated <= crash.received)
    };
    // JSON holds no zero byte, so no record is split.
    for piece in BufReader::new(File::open(log)?).split(0) {
        let piece = text(&piece?);
        for (start, _) in piece.match_indices(r#"{"id":"c-"#) {
            let mut values = serde_json::Deserializer::from_str(&piece[start..]).into_iter();
            if let Some(Ok::<Crash, _>(crash)) = values.next()
                && !records.contains_key(&key::crash(crash.id))
                && is_dropped(&crash)
            {
                dropped.insert(crash.id);
            }
        }
    }
    Ok(dropped.len() as u64)
}
