//! Gives back the space of what no target, crash or bug needs any more.

use crate::builds::copies_in;
use crate::error::{At, Error, is_full};
use crate::files::{crash_of_copy, digest_at};
use crate::kv::{self, losses_in};
use crate::layout::{BUILDS, DRAFTS, INPUTS, Layout, TRACES, children, remove_draft};
use crate::mentions::Mentions;
use crate::needs::Needs;
use crate::records::{Records, decode};
use crate::{Digest, Store, key};
use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

/// Another process may be about to name a file that it wrote or found this recently.
const GRACE: Duration = Duration::from_secs(24 * 60 * 60);

/// What came of compacting a store.
#[derive(Clone, Copy, Debug)]
pub struct Compacted {
    /// The bytes on disk before.
    pub before: u64,
    /// The bytes on disk after.
    pub after: u64,
    /// Whether another process had the store open, so that some space had to wait.
    pub was_shared: bool,
}

impl Store {
    /// Deletes old results, and the files that nothing names. With no other process on the store,
    /// it also rewrites the journal and the index. While anything is missing it deletes nothing.
    pub fn compact(path: &Path) -> Result<Compacted, Error> {
        let layout = Layout::open(path)?;
        let (presence, was_shared) = layout.attend_alone()?;
        let before = disk_use(layout.root(), &mut HashSet::new());
        let store = Self {
            kv: kv::Shared::open(layout.clone())?,
            layout: layout.clone(),
            _presence: None,
        };
        let records = store.kv.snapshot()?;
        let is_whole = |digest| store.is_whole(digest);
        if !losses_in(&records)?.is_empty()
            || !Needs::of(&store, &records)?.missing(is_whole).is_empty()
        {
            return Err(Error::Incomplete);
        }
        if !was_shared {
            children(&layout.join(DRAFTS)).for_each(|draft| remove_draft(&draft));
        }
        store.discard_unneeded(records, was_shared)?;
        if !was_shared {
            match store.kv.shrink() {
                // The files' space has come back all the same.
                Err(Error::Io { source, .. }) if is_full(&source) => {
                    tracing::warn!("the disk is too full to write the records afresh");
                }
                shrunk => shrunk?,
            }
        }
        drop(store);
        let after = disk_use(layout.root(), &mut HashSet::new());
        drop(presence);
        Ok(Compacted {
            before,
            after,
            was_shared,
        })
    }

    fn discard_unneeded(&self, records: Records, is_shared: bool) -> Result<(), Error> {
        let mut mentions = Mentions::new(self);
        let (mut cached, mut beside, mut unneeded) = (Vec::new(), Vec::new(), Vec::new());
        for (key, text) in records {
            if key::is_cache(&key) {
                cached.push((decode::<Digest>(&key, text.as_bytes())?, key));
            } else if key::is_in_cache(&key) {
                unneeded.push(key);
            } else if let Some(program) = key::program_beside(&key) {
                beside.push((program, key, text));
            } else {
                mentions.add_record(&key, &text)?;
            }
        }
        for (program, key, text) in beside {
            match mentions.files().contains(&program) {
                true => mentions.add_record(&key, &text)?,
                false => unneeded.push(key),
            }
        }
        let needed = mentions.files().clone();
        for (digest, key) in cached.into_iter().filter(|(it, _)| !needed.contains(it)) {
            mentions.add_nested(digest)?;
            unneeded.push(key);
        }
        // First what takes no write, which makes room for the rest on a full disk.
        self.keep_only(mentions.files(), is_shared)?;
        for page in unneeded.chunks(kv::Scan::MAX_LIMIT) {
            self.remove(page)?;
        }
        match is_shared {
            // Another process may just have looked one of those results up.
            true => Ok(()),
            false => self.keep_only(&needed, is_shared),
        }
    }

    fn keep_only(&self, files: &HashSet<Digest>, is_shared: bool) -> Result<(), Error> {
        for digest in self.file_names() {
            let digest = digest?;
            if !files.contains(&digest) {
                self.discard(digest, is_shared)?;
            }
        }
        self.discard_copies()
    }

    fn discard(&self, digest: Digest, is_shared: bool) -> Result<(), Error> {
        let path = self.file_path(digest);
        if !is_shared {
            return fs::remove_file(&path).at(&path);
        } else if is_recent(&path) {
            return Ok(());
        }
        // A process that finds the file touches it first. Once it is moved, none can find it.
        let aside = self.layout.drafts()?.join(digest.to_string());
        if fs::rename(&path, &aside).is_ok() && is_recent(&aside) {
            return fs::rename(&aside, &path).at(&path);
        }
        let _ = fs::remove_file(aside);
        Ok(())
    }

    /// Removes the runnable builds, inputs and traces that were made from what is gone.
    fn discard_copies(&self) -> Result<(), Error> {
        let is_kept = |digest| self.file_path(digest).exists();
        let has_crash = |path: &Path| {
            crash_of_copy(path).map_or(Ok(false), |id| self.crash(id).map(|it| it.is_some()))
        };
        for build in children(&self.layout.join(BUILDS)) {
            if !(copies_in(&build).iter()).all(|file| digest_at(file).is_some_and(is_kept)) {
                fs::remove_dir_all(&build).at(&build)?;
            }
        }
        for input in children(&self.layout.join(INPUTS)) {
            if !has_crash(&input)? {
                fs::remove_file(&input).at(&input)?;
            }
        }
        for bug in children(&self.layout.join(TRACES)) {
            for trace in children(&bug) {
                let setup = trace.extension().and_then(|hex| hex.to_str()?.parse().ok());
                if !setup.is_some_and(is_kept) || !has_crash(&trace)? {
                    fs::remove_dir_all(&bug).at(&bug)?;
                }
            }
        }
        Ok(())
    }
}

fn is_recent(path: &Path) -> bool {
    let touched = path.metadata().and_then(|file| file.modified());
    !touched.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > GRACE))
}

/// A file with several names counts once.
fn disk_use(path: &Path, linked: &mut HashSet<u64>) -> u64 {
    match path.symlink_metadata() {
        Ok(it) if it.is_dir() => children(path).map(|child| disk_use(&child, linked)).sum(),
        Ok(it) if it.nlink() == 1 || linked.insert(it.ino()) => it.blocks() * 512,
        _ => 0,
    }
}
