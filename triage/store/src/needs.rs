//! The files without which the records are not whole. What only saves work is not among them.

use crate::records::{Records, decode};
use crate::{
    CleanFile, Crash, Digest, Error, Life, MissingFile, Role, Setup, Store, Target, TargetName, key,
};
use serde::Deserialize;
use std::collections::BTreeMap;

/// How a record in a collection names a copy of clean inputs.
#[derive(Deserialize)]
struct WithCleanFile {
    file: CleanFile,
}

pub(crate) struct Needs<'a> {
    store: &'a Store,
    records: &'a Records,
    files: BTreeMap<Digest, Role>,
}

impl<'a> Needs<'a> {
    pub fn of(store: &'a Store, records: &'a Records) -> Result<Self, Error> {
        let mut needs = Self {
            store,
            records,
            files: BTreeMap::new(),
        };
        for (key, text) in records {
            let text = text.as_bytes();
            match key::owner_and_kind(key) {
                Some((_, key::MEMBER)) => needs.add_crash(&decode(key, text)?)?,
                Some((_, key::LIFE)) => {
                    let life: Life = decode(key, text)?;
                    (life.witnesses.iter()).try_for_each(|crash| needs.add_crash(crash))?;
                }
                Some((target, key::COLLECTION)) => {
                    if let Ok(WithCleanFile { file }) = serde_json::from_slice(text) {
                        needs.add(file.digest, Role::Clean(target));
                    }
                }
                None if key.starts_with(key::TARGETS) => {
                    let target: Target = decode(key, text)?;
                    needs.add_setup(&target.name, &target.setup);
                }
                _ => {}
            }
        }
        Ok(needs)
    }

    /// Those that `is_whole` denies, but for any that the user has given up.
    pub fn missing(&self, mut is_whole: impl FnMut(Digest) -> bool) -> Vec<MissingFile> {
        let is_given_up = |digest| self.records.contains_key(&key::written_off(digest));
        (self.files.iter())
            .filter(|(digest, _)| !is_whole(**digest) && !is_given_up(**digest))
            .map(|(&digest, role)| MissingFile {
                digest,
                role: role.clone(),
            })
            .collect()
    }

    /// Says whether the file is new to the list.
    fn add(&mut self, digest: Digest, role: Role) -> bool {
        self.files.insert(digest, role).is_none()
    }

    fn add_crash(&mut self, crash: &Crash) -> Result<(), Error> {
        self.add(crash.input, Role::Input(crash.id, crash.name.clone()));
        if let Some(digest) = crash.standing.report()
            && self.add(digest, Role::Report(crash.id))
            && let Some(report) = if_whole(self.store.report(digest))?
        {
            for (name, source) in report.sources {
                self.add(source, Role::Source(name));
            }
            if self.add(report.setup, Role::Setup(crash.id))
                && let Some(setup) = if_whole(self.store.setup(report.setup))?
            {
                self.add_setup(&crash.target, &setup);
            }
        }
        Ok(())
    }

    fn add_setup(&mut self, target: &TargetName, setup: &Setup) {
        for file in setup.builds().flat_map(|build| build.files()) {
            let path = file.path.path().to_owned();
            self.add(file.digest, Role::Build(target.clone(), path));
        }
        if let Some(clean) = setup.options.clean {
            self.add(clean.digest, Role::Clean(target.clone()));
        }
    }
}

/// A file that is missing or damaged names no others.
pub(crate) fn if_whole<T>(read: Result<T, Error>) -> Result<Option<T>, Error> {
    match read {
        Err(Error::Damaged(_)) => Ok(None),
        read => read.map(Some),
    }
}
