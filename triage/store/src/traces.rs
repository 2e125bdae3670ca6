//! One recorded run for each bug. A trace can be made again, so the oldest give way to new ones.

use crate::error::{At, Error};
use crate::files::crash_of_copy;
use crate::layout::{TRACES, children, sync_parent};
use crate::{BugId, CrashId, Digest, Store};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

const LARGEST_TRACE: u64 = 128 << 20;
const ALL_TRACES: u64 = 1 << 30;

impl Store {
    fn traces_of(&self, bug: BugId) -> PathBuf {
        self.layout.join(TRACES).join(bug.to_string())
    }

    /// The crash of which a bug has a trace under this setup, and the trace's folder.
    pub fn trace(&self, bug: BugId, setup: Digest) -> Option<(CrashId, PathBuf)> {
        let folder = self.traces_of(bug);
        let crash = crash_of_copy(&children(&folder).next()?)?;
        Some((crash, folder.join(name(crash, setup)))).filter(|(_, path)| path.is_dir())
    }

    /// Copies in a folder of plain files as a bug's only trace. Says whether it was small enough.
    pub fn keep_trace(
        &self,
        bug: BugId,
        setup: Digest,
        crash: CrashId,
        trace: &Path,
    ) -> Result<bool, Error> {
        let bytes = size(trace);
        if bytes > LARGEST_TRACE {
            return Ok(false);
        }
        let draft = self.layout.draft_folder()?;
        copy_files(trace, &draft.path().join(name(crash, setup))).at(trace)?;

        let (all, own) = (self.layout.join(TRACES), self.traces_of(bug));
        self.layout.make_folder(&all)?;
        let _ = fs::remove_dir_all(&own);
        evict(&all, ALL_TRACES - bytes);
        match fs::rename(draft.path(), &own) {
            // Another process has just kept one, which is as good.
            Err(_) if own.is_dir() => Ok(true),
            renamed => renamed
                .at(&own)
                .and_then(|()| sync_parent(&own))
                .map(|()| true),
        }
    }
}

fn name(crash: CrashId, setup: Digest) -> String {
    format!("{crash}.{setup}")
}

fn copy_files(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        fs::copy(entry.path(), &copy)?;
        File::open(copy)?.sync_all()?;
    }
    File::open(to)?.sync_all()
}

fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

/// Removes the oldest entries of a folder until the rest fit. One that resists only wastes space.
fn evict(folder: &Path, room: u64) {
    let mut entries = Vec::from_iter(children(folder));
    entries.sort_by_cached_key(|entry| entry.symlink_metadata().and_then(|it| it.modified()).ok());
    let mut total = 0;
    for entry in entries.iter().rev() {
        total += size(entry);
        if total > room {
            let _ = fs::remove_dir_all(entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::{Duration, UNIX_EPOCH};

    fn folder_of(parent: &Path, name: &str, bytes: u64) -> PathBuf {
        let folder = parent.join(name);
        fs::create_dir(&folder).unwrap();
        File::create(folder.join("events"))
            .unwrap()
            .set_len(bytes)
            .unwrap();
        folder
    }

    #[test]
    fn a_bug_keeps_its_latest_trace_that_is_small_enough() {
        let root = tempfile::tempdir().unwrap();
        let store = Store::create(&root.path().join("store")).unwrap();
        let bug = "b-0000000000000001".parse().unwrap();
        let crash = "c-0000000000000002".parse().unwrap();
        let [old, new] = [b"old", b"new"].map(|setup| Digest::of(setup));
        let small = folder_of(root.path(), "small", 3);
        let large = folder_of(root.path(), "large", LARGEST_TRACE + 1);

        assert!(store.keep_trace(bug, old, crash, &small).unwrap());
        assert!(!store.keep_trace(bug, new, crash, &large).unwrap());
        assert_eq!(store.trace(bug, new), None);
        assert!(store.keep_trace(bug, new, crash, &small).unwrap());
        assert_eq!(store.trace(bug, old), None);
        let (kept, path) = store.trace(bug, new).unwrap();
        assert_eq!((kept, size(&path)), (crash, 3));
    }

    #[test]
    fn the_oldest_traces_give_way() {
        let root = tempfile::tempdir().unwrap();
        let folders = [3, 1, 2].map(|age| {
            let folder = folder_of(root.path(), &age.to_string(), 10);
            let written = UNIX_EPOCH + Duration::from_secs(100 - age);
            File::open(&folder).unwrap().set_modified(written).unwrap();
            folder
        });
        evict(root.path(), 25);
        assert_eq!(folders.map(|folder| folder.exists()), [false, true, true]);
    }
}
