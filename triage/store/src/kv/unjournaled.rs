//! The records of a store that has no journal: a new one, one of format 1, or one that lost it.

use super::PATIENCE;
use super::index::{STAMP, text};
use super::isolated::{FOLDER, LOG, Sled};
use crate::error::{At, Error};
use crate::layout::{FILES, Layout};
use crate::records::Records;
use crate::{Crash, CrashId, Loss, Standing, Target, key};
use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

const UNKNOWN: Loss = Loss::Unknown { after: None };

/// All that sled still has, and what it is seen to have lost.
pub fn read(layout: &Layout) -> Result<(Records, Vec<Loss>), Error> {
    let folder = layout.join(FOLDER);
    let log = folder.join(LOG);
    let has_files = layout.join(FILES).exists();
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
    // sled starts anew on a log whose first bytes are damaged.
    is_whole &= !(found.is_new && has_files);
    let dropped = dropped_crashes(&log, &copy.path().join(LOG), &found.records)?;
    let is_gone = |id: &&CrashId| !found.records.contains_key(&key::crash(**id));
    let count = dropped.iter().filter(is_gone).count() as u64;
    let losses = [
        (count > 0).then_some(Loss::Crashes { count }),
        (!dropped.is_empty() || !is_whole).then_some(UNKNOWN),
    ];
    Ok((found.records, losses.into_iter().flatten().collect()))
}

#[derive(Default)]
struct Found {
    records: Records,
    has_stamp: bool,
    is_new: bool,
}

/// Also says whether sled read to its end.
fn read_sled(path: &Path) -> Result<(Found, bool), Error> {
    let add = |found: &mut Found, key: &[u8], value: &[u8]| match key {
        STAMP => found.has_stamp = true,
        _ => drop(found.records.insert(text(key), text(value))),
    };
    // These are the only records, so a slow machine must not pass for damage.
    match Sled::read(path, PATIENCE * 4, Found::default(), add) {
        (found, Ok(sled)) => {
            let mut found = found.unwrap_or_default();
            found.is_new = !sled.call(|db| Ok(db.was_recovered()))?;
            Ok((found, true))
        }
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

/// sled takes damage in its log for the log's end, and says nothing. The crashes that came or were
/// run later are still in the bytes. Only the removal of its target takes a crash back on purpose.
fn dropped_crashes(
    log: &Path,
    opened_log: &Path,
    records: &Records,
) -> Result<HashSet<CrashId>, Error> {
    let mut absent = crashes_in(log).at(log)?;
    absent.retain(|_, crash| {
        let waiting = Crash {
            standing: Standing::Pending,
            ..crash.clone()
        };
        !records.contains_key(&key::crash(crash.id))
            || *crash != waiting && records.contains_key(&key::member(&waiting))
    });
    // In opening a log, sled wipes what follows the end that it found.
    let unwiped = crashes_in(opened_log).unwrap_or_default();
    let is_dropped = |crash: &&Crash| {
        let target = records.get(&key::target(&crash.target));
        let target = target.and_then(|text| serde_json::from_str::<Target>(text).ok());
        // A crash that is older than its target belonged to an earlier one of that name.
        target.is_some_and(|target| match crash.received.cmp(&target.updated) {
            Ordering::Less => false,
            Ordering::Equal => !unwiped.contains_key(&key::member(crash)),
            Ordering::Greater => true,
        })
    };
    Ok(absent.values().filter(is_dropped).map(|it| it.id).collect())
}

/// By the key that each had.
fn crashes_in(log: &Path) -> io::Result<HashMap<String, Crash>> {
    let mut crashes = HashMap::new();
    // JSON holds no zero byte, so no record is split.
    for piece in BufReader::new(File::open(log)?).split(0) {
        let piece = text(&piece?);
        for (start, _) in piece.match_indices(r#"{"id":"c-"#) {
            let mut values = serde_json::Deserializer::from_str(&piece[start..]).into_iter();
            if let Some(Ok::<Crash, _>(crash)) = values.next() {
                crashes.insert(key::member(&crash), crash);
            }
        }
    }
    Ok(crashes)
}

/// Makes the same tree of folders, if there is one, and has `file` put each file in it.
pub fn mirror(
    from: &Path,
    to: &Path,
    file: fn(&Path, &Path) -> Result<(), Error>,
) -> Result<(), Error> {
    if from.is_file() {
        return file(from, to);
    } else if from.is_dir() {
        fs::create_dir_all(to).at(to)?;
        for entry in fs::read_dir(from).at(from)? {
            let name = entry.at(from)?.file_name();
            mirror(&from.join(&name), &to.join(&name), file)?;
        }
    }
    Ok(())
}
