//! Named collections of a target's records, for the crates above to keep what the store need not
//! understand.

use crate::records::encode;
use crate::{Error, Store, TargetName, key};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

const MAX_RECORD_BYTES: usize = 1 << 20;
/// So many of the largest records fit in one message to the holder, even if every byte is escaped.
const RECORDS_A_MESSAGE: usize = 24;

/// One target's JSON records of one kind, by key.
///
/// They are backed up with the target and removed with it. Each should carry its own version.
pub struct Collection<'a> {
    store: &'a Store,
    target: TargetName,
    prefix: String,
}

impl Store {
    /// The target's collection of this name, which holds no `/`.
    pub fn collection(&self, target: &TargetName, name: &'static str) -> Collection<'_> {
        Collection {
            store: self,
            target: target.clone(),
            prefix: key::collection(target, name),
        }
    }

    /// A collection whose records only save work. [`Self::compact`] empties it.
    pub fn cache(&self, target: &TargetName, name: &'static str) -> Collection<'_> {
        Collection {
            prefix: key::cache(target, name),
            ..self.collection(target, name)
        }
    }
}

impl Collection<'_> {
    /// The record under a key, if there is one.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        self.store.get(&self.key(key))
    }

    /// Adds or replaces a record of at most 1 MiB.
    pub fn put(&self, key: &str, record: &impl Serialize) -> Result<(), Error> {
        self.put_all(&[(key, record)])
    }

    /// Adds or replaces many records with few flushes. A failure may leave some of them written.
    pub fn put_all(&self, records: &[(impl AsRef<str>, impl Serialize)]) -> Result<(), Error> {
        let mut largest = 1;
        for (key, record) in records {
            largest = largest.max(key.as_ref().len() + encode(record).len());
            if largest > MAX_RECORD_BYTES {
                let key = self.key(key.as_ref());
                return Err(Error::Database(format!("{key} is over the limit of 1 MiB")));
            }
        }
        for part in records.chunks(RECORDS_A_MESSAGE * (MAX_RECORD_BYTES / largest)) {
            self.store.transact(|transaction| {
                let target: Option<IgnoredAny> = transaction.get(&key::target(&self.target))?;
                target.ok_or_else(|| Error::UnknownTarget(self.target.clone()))?;
                for (key, record) in part {
                    transaction.put(self.key(key.as_ref()), record);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// The records whose keys start with `prefix`, with their keys, in the order of those.
    pub fn list<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<(String, T)>, Error> {
        let prefix = self.key(prefix);
        let mut found: Vec<(String, T)> = Vec::new();
        loop {
            let after = found.last().map(|(key, _)| self.key(key));
            let page = self.store.scan_entries(&prefix, after, RECORDS_A_MESSAGE)?;
            let is_last = page.len() < RECORDS_A_MESSAGE;
            for (mut key, record) in page {
                found.push((key.split_off(self.prefix.len()), record));
            }
            if is_last {
                return Ok(found);
            }
        }
    }

    /// Removes the record under a key, if there is one.
    pub fn delete(&self, key: &str) -> Result<(), Error> {
        self.store.remove(&[self.key(key)])
    }

    fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }
}
