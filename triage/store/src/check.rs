//! Checks every record and file, repairs what it can, and says what is left.

use crate::builds::copies_in;
use crate::error::{At, Error};
use crate::files::{crash_of_copy, digest_at};
use crate::kv::{Scan, losses_in};
use crate::layout::{BUILDS, DAMAGED, INPUTS, children, link};
use crate::mentions::Mentions;
use crate::needs::{Needs, if_whole};
use crate::records::{Records, decode};
use crate::{Digest, Loss, MissingFile, Repair, Role, Store, Target, key};
use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// What came of checking a store.
#[derive(Debug, Default)]
pub struct Checked {
    /// How many records it has.
    pub records: u64,
    /// How many whole files it has.
    pub files: u64,
    /// What was done for the journal and the index.
    pub repairs: Vec<Repair>,
    /// How many counts and lists were put right after a loss.
    pub mended: u64,
    /// The files that were put back from a copy.
    pub replaced: Vec<MissingFile>,
    /// The records that are gone.
    pub losses: Vec<Loss>,
    /// The files that are gone.
    pub missing: Vec<MissingFile>,
    /// After a loss, a copy of each file that may be the input of a lost crash.
    pub unclaimed: Vec<PathBuf>,
}

impl Checked {
    /// Whether nothing is missing.
    pub fn is_whole(&self) -> bool {
        self.losses.is_empty() && self.missing.is_empty()
    }
}

impl Store {
    /// Reads all of the store, and repairs what it can. It deletes nothing that cannot be made again.
    pub fn check(&self) -> Result<Checked, Error> {
        let mut checked = Checked {
            repairs: self.kv.check()?,
            losses: self.losses()?,
            ..Checked::default()
        };
        if !checked.losses.is_empty() {
            checked.mended = self.mend()?;
        }
        let records = self.kv.snapshot()?;
        let mut whole = HashSet::new();
        for digest in self.file_names() {
            let digest = digest?;
            whole.extend(self.is_whole(digest).then_some(digest));
        }
        // A file that comes back may name others.
        loop {
            checked.missing = Needs::of(self, &records)?.missing(|it| whole.contains(&it));
            let before = checked.replaced.len();
            for file in &checked.missing {
                if self.replace(file, &records)? {
                    whole.insert(file.digest);
                    checked.replaced.push(file.clone());
                }
            }
            if checked.replaced.len() == before {
                break;
            }
        }
        self.discard_spoilt_copies(&whole)?;
        if !losses_in(&records)?.is_empty() {
            checked.unclaimed = self.keep_unclaimed(&records, &whole)?;
        }
        (checked.records, checked.files) = (records.len() as u64, whole.len() as u64);
        Ok(checked)
    }

    /// Gives up what a check has found missing, so that the store counts as whole again.
    pub fn accept_loss(&self, checked: &Checked) -> Result<(), Error> {
        for page in checked.missing.chunks(Scan::MAX_LIMIT) {
            self.transact(|transaction| {
                for file in page {
                    transaction.put(key::written_off(file.digest), &true);
                }
                Ok(())
            })?;
        }
        self.transact(|transaction| {
            // A loss that has come since is not accepted unseen.
            if transaction.get(key::LOSSES)?.as_ref() == Some(&checked.losses) {
                transaction.remove(key::LOSSES.into());
            }
            Ok(())
        })
    }

    /// Looks for the same content elsewhere, and says whether it was found.
    fn replace(&self, file: &MissingFile, records: &Records) -> Result<bool, Error> {
        let places: Vec<PathBuf> = match &file.role {
            Role::Input(id, _) => children(&self.layout.join(INPUTS))
                .filter(|path| crash_of_copy(path) == Some(*id))
                .collect(),
            Role::Build(_, path) => children(&self.layout.join(BUILDS))
                .flat_map(|build| copies_in(&build))
                .chain([path.clone()])
                .collect(),
            Role::Source(name) => vec![name.into()],
            Role::Setup(_) => return self.replace_setup(file.digest, records),
            Role::Report(_) | Role::Clean(_) => Vec::new(),
        };
        let Some(place) = places.iter().find(|it| digest_at(it) == Some(file.digest)) else {
            return Ok(false);
        };
        Ok(self.copy_file(&mut File::open(place).at(place)?)? == file.digest)
    }

    fn replace_setup(&self, digest: Digest, records: &Records) -> Result<bool, Error> {
        for (key, text) in (records.iter()).filter(|(key, _)| key.starts_with(key::TARGETS)) {
            let target: Target = decode(key, text.as_bytes())?;
            if self.put_setup(&target.setup)? == digest {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Runnable builds and inputs are made again from the whole files when they are next needed.
    fn discard_spoilt_copies(&self, whole: &HashSet<Digest>) -> Result<(), Error> {
        // Another process may have added a file since they were listed.
        let is_copy = |path: &Path| {
            digest_at(path).is_some_and(|it| whole.contains(&it) || self.is_whole(it))
        };
        for build in children(&self.layout.join(BUILDS)) {
            if !copies_in(&build).iter().all(|file| is_copy(file)) {
                fs::remove_dir_all(&build).at(&build)?;
            }
        }
        for input in children(&self.layout.join(INPUTS)) {
            let crash = crash_of_copy(&input).map(|id| self.crash(id));
            let original = crash.transpose()?.flatten().map(|crash| crash.input);
            if original.is_some_and(|it| whole.contains(&it) && digest_at(&input) != Some(it)) {
                fs::remove_file(&input).at(&input)?;
            }
        }
        Ok(())
    }

    /// Puts the files that no record names where [`Self::compact`] leaves them alone.
    fn keep_unclaimed(
        &self,
        records: &Records,
        whole: &HashSet<Digest>,
    ) -> Result<Vec<PathBuf>, Error> {
        let mut mentions = Mentions::new(self);
        (records.iter()).try_for_each(|(key, text)| mentions.add_record(key, text))?;
        // A report or a setup is no input, and neither is what it names.
        for digest in Vec::from_iter(whole.difference(mentions.files()).copied()) {
            if if_whole(self.report(digest))?.is_some() || if_whole(self.setup(digest))?.is_some() {
                mentions.add_nested(digest)?;
            }
        }
        let folder = self.layout.join(DAMAGED).join(INPUTS);
        let mut kept = Vec::new();
        for digest in whole.difference(mentions.files()) {
            let path = folder.join(digest.to_string());
            if !path.exists() {
                self.layout.make_folder(&folder)?;
                link(&self.file_path(*digest), &path)?;
            }
            kept.push(path);
        }
        kept.sort();
        Ok(kept)
    }
}
