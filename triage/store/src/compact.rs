//! Gives back the space of what no target, crash or bug needs any more.

use crate::error::{At, Error};
use crate::layout::{Layout, sync_parent};
use crate::records::{decode, encode};
use crate::{CrashId, Digest, Store, Target, key, kv};
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use serde_json::Value;
use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Another process may be about to name a file that it wrote or found this recently.
const GRACE: Duration = Duration::from_secs(24 * 60 * 60);
/// The fields that name files which in turn name files.
const NESTED: [&str; 2] = ["report", "setup"];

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
    /// it also rewrites the database, which sled never shrinks.
    pub fn compact(path: &Path) -> Result<Compacted, Error> {
        let layout = Layout::open(path)?;
        let (presence, was_shared) = layout.attend_alone()?;
        let before = disk_use(layout.root(), &mut HashSet::new());
        let store = Self {
            kv: kv::Shared::open(layout.clone())?,
            layout: layout.clone(),
            _presence: None,
        };
        let needed = store.forget_old_results(was_shared)?;
        for digest in store.file_names() {
            let digest = digest?;
            if !needed.contains(&digest) {
                store.discard(digest, was_shared)?;
            }
        }
        store.discard_copies()?;
        if !was_shared {
            store.rewrite_records()?;
            let drafts = layout.join("tmp");
            fs::remove_dir_all(&drafts).at(&drafts)?;
        }
        let after = disk_use(layout.root(), &mut HashSet::new());
        drop(presence);
        Ok(Compacted {
            before,
            after,
            was_shared,
        })
    }

    /// Returns the files that are still needed.
    fn forget_old_results(&self, is_shared: bool) -> Result<HashSet<Digest>, Error> {
        let (snapshot, _) = self.snapshot()?;
        let mut needs = Needs {
            store: self,
            files: HashSet::new(),
            read: HashSet::new(),
        };
        let (mut cached, mut shelved) = (Vec::new(), Vec::new());
        for entry in kv::entries(snapshot.path())? {
            let (key, value) = entry?;
            if key::is_cache(&key) {
                cached.push((decode::<Digest>(&key, value.as_bytes())?, key));
                continue;
            } else if key::is_on_cache_shelf(&key) {
                shelved.push(key);
                continue;
            } else if key.starts_with(key::TARGETS) {
                let target: Target = decode(&key, value.as_bytes())?;
                needs.files.insert(Digest::of(&encode(&target.setup)));
            }
            needs.add("", &decode(&key, value.as_bytes())?)?;
        }
        cached.retain(|(digest, _)| !needs.files.contains(digest));
        let unneeded: Vec<_> = cached.iter().map(|(_, key)| key).chain(&shelved).collect();
        for page in unneeded.chunks(kv::Scan::MAX_LIMIT) {
            self.transact(|transaction| {
                page.iter().for_each(|&key| transaction.remove(key.clone()));
                Ok(())
            })?;
        }
        // Another process may just have looked one of them up.
        for (digest, _) in cached.iter().filter(|_| is_shared) {
            needs.add_nested(*digest)?;
        }
        Ok(needs.files)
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
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let id = name.get(..CrashId::LENGTH).and_then(|id| id.parse().ok());
            id.map_or(Ok(false), |id| self.crash(id).map(|it| it.is_some()))
        };
        for build in children(&self.layout.join("builds")) {
            let mut files =
                children(&build).map(|file| File::open(file).and_then(Digest::of_reader));
            if !files.all(|digest| digest.is_ok_and(is_kept)) {
                fs::remove_dir_all(&build).at(&build)?;
            }
        }
        for input in children(&self.layout.join("inputs")) {
            if !has_crash(&input)? {
                fs::remove_file(&input).at(&input)?;
            }
        }
        for bug in children(&self.layout.join("traces")) {
            for trace in children(&bug) {
                let setup = trace.extension().and_then(|hex| hex.to_str()?.parse().ok());
                if !setup.is_some_and(is_kept) || !has_crash(&trace)? {
                    fs::remove_dir_all(&bug).at(&bug)?;
                }
            }
        }
        Ok(())
    }

    /// The old database and the new change places in one step, so a kill leaves one of them whole.
    fn rewrite_records(self) -> Result<(), Error> {
        let (snapshot, _) = self.snapshot()?;
        let drafts = self.layout.drafts()?;
        let draft = tempfile::tempdir_in(&drafts).at(&drafts)?;
        let (old, new) = (self.layout.join("records"), draft.path().join("records"));
        drop(self);
        kv::load(snapshot.path(), &new)?;
        match renameat2(AT_FDCWD, &new, AT_FDCWD, &old, RenameFlags::RENAME_EXCHANGE) {
            Ok(()) => sync_parent(&old),
            Err(errno) => {
                tracing::warn!(%errno, "this file system cannot swap in a smaller database");
                Ok(())
            }
        }
    }
}

/// Takes every hash in a record for a file's name, so a new kind of record is safe from the start.
struct Needs<'a> {
    store: &'a Store,
    files: HashSet<Digest>,
    read: HashSet<Digest>,
}

impl Needs<'_> {
    fn add(&mut self, field: &str, value: &Value) -> Result<(), Error> {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.add(field, item)),
            Value::Object(fields) => fields.iter().try_for_each(|(name, it)| self.add(name, it)),
            Value::String(text) => match text.parse() {
                Ok(digest) if NESTED.contains(&field) => self.add_nested(digest),
                digest => {
                    self.files.extend(digest.ok());
                    Ok(())
                }
            },
            _ => Ok(()),
        }
    }

    fn add_nested(&mut self, digest: Digest) -> Result<(), Error> {
        self.files.insert(digest);
        if !self.read.insert(digest) {
            return Ok(());
        }
        match self
            .store
            .read_file(digest)
            .and_then(|bytes| decode(digest, &bytes))
        {
            Ok(value) => self.add("", &value),
            // A source file is not JSON, and a lost report names nothing.
            Err(Error::Damaged(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn is_recent(path: &Path) -> bool {
    let touched = path.metadata().and_then(|file| file.modified());
    !touched.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > GRACE))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// A file with several names counts once.
fn disk_use(path: &Path, linked: &mut HashSet<u64>) -> u64 {
    match path.symlink_metadata() {
        Ok(it) if it.is_dir() => children(path).map(|child| disk_use(&child, linked)).sum(),
        Ok(it) if it.nlink() == 1 || linked.insert(it.ino()) => it.blocks() * 512,
        _ => 0,
    }
}
