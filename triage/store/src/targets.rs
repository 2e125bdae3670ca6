//! Targets, and the source files kept for their builds.

use crate::kv::Scan;
use crate::{Crash, Digest, Error, Store, Target, TargetName, key};
use serde::de::IgnoredAny;

impl Store {
    /// The target of this name, if there is one.
    pub fn target(&self, name: &TargetName) -> Result<Option<Target>, Error> {
        self.get(&key::target(name))
    }

    /// Every target, by name.
    pub fn targets(&self) -> Result<Vec<Target>, Error> {
        self.scan(key::TARGETS, None, usize::MAX)
    }

    /// Adds or replaces a target. One that was declared gives way only to another such.
    pub fn put_target(&self, target: &Target) -> Result<(), Error> {
        let key = key::target(&target.name);
        self.transact(|transaction| {
            let old: Option<Target> = transaction.get(&key)?;
            if target.declared || !old.is_some_and(|old| old.declared) {
                transaction.put(key.clone(), target);
            }
            Ok(())
        })
    }

    /// Forgets a target with its crashes and bugs. Their files stay.
    pub fn remove_target(&self, name: &TargetName) -> Result<(), Error> {
        if self.target(name)?.is_none() {
            return Err(Error::UnknownTarget(name.clone()));
        }
        // The target's own record goes last, so that an interrupted removal can be run again.
        loop {
            let crashes: Vec<Crash> = self.scan(&key::members(name), None, Scan::MAX_LIMIT)?;
            let rest =
                self.scan_entries::<IgnoredAny>(&key::owned_by(name), None, Scan::MAX_LIMIT)?;
            self.transact(|transaction| {
                for crash in &crashes {
                    transaction.remove(key::crash(crash.id));
                    transaction.remove(key::member(crash));
                }
                if crashes.is_empty() {
                    rest.iter()
                        .for_each(|(key, _)| transaction.remove(key.clone()));
                }
                if rest.is_empty() {
                    transaction.remove(key::target(name));
                }
                Ok(())
            })?;
            if rest.is_empty() {
                return Ok(());
            }
        }
    }

    /// The copy of a source file that was kept for a build, if it is still whole.
    pub fn source(
        &self,
        target: &TargetName,
        build: Digest,
        file: &str,
    ) -> Result<Option<Digest>, Error> {
        match self.get(&key::source(target, build, file))? {
            Some(kept) if self.has_file(kept)? => Ok(Some(kept)),
            _ => Ok(None),
        }
    }

    /// Keeps a source file for a build, unless one is kept already. Returns the one that is.
    pub fn keep_source(
        &self,
        target: &TargetName,
        build: Digest,
        file: &str,
        content: &[u8],
    ) -> Result<Digest, Error> {
        let digest = self.put_file(content)?;
        let key = key::source(target, build, file);
        self.transact(|transaction| {
            let kept = match transaction.get(&key)? {
                Some(kept) if self.has_file(kept)? => kept,
                _ => digest,
            };
            transaction.put(key.clone(), &kept);
            Ok(kept)
        })
    }
}
