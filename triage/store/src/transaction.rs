//! Typed reads and atomic updates, on top of the key-value operations.

use crate::kv::{Batch, Scan};
use crate::records::{decode, to_text};
use crate::{Error, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Reads and writes that take effect together, and only if nothing that was read has changed.
pub(crate) struct Transaction<'a> {
    store: &'a Store,
    batch: Batch,
}

impl Transaction<'_> {
    pub fn get<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Error> {
        let Batch { expect, write } = &mut self.batch;
        if !write.contains_key(key) && !expect.contains_key(key) {
            expect.insert(key.to_owned(), self.store.kv.get(key)?);
        }
        let value = write.get(key).or(expect.get(key)).and_then(Option::as_ref);
        value.map(|text| decode(key, text.as_bytes())).transpose()
    }

    pub fn put(&mut self, key: String, record: &impl Serialize) {
        self.batch.write.insert(key, Some(to_text(record)));
    }

    /// Changes a counter, and returns what it was before.
    pub fn add(&mut self, key: String, change: i64) -> Result<u64, Error> {
        let count: u64 = self.get(&key)?.unwrap_or(0);
        self.put(key, &count.saturating_add_signed(change));
        Ok(count)
    }

    pub fn remove(&mut self, key: String) {
        self.batch.write.insert(key, None);
    }
}

impl Store {
    /// Runs `body` until it sees one consistent state, and commits its writes.
    ///
    /// If the holder dies between committing and answering, `body` runs again on its own writes,
    /// so it must be idempotent.
    pub(crate) fn transact<T>(
        &self,
        mut body: impl FnMut(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        loop {
            let mut transaction = Transaction {
                store: self,
                batch: Batch::default(),
            };
            let result = body(&mut transaction);
            if result.is_err() {
                // The error stands only if it was not drawn from a torn view.
                transaction.batch.write.clear();
            }
            if self.kv.apply(transaction.batch)? {
                return result;
            }
        }
    }

    pub(crate) fn remove(&self, keys: &[String]) -> Result<(), Error> {
        self.transact(|transaction| {
            keys.iter().for_each(|key| transaction.remove(key.clone()));
            Ok(())
        })
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        let value = self.kv.get(key)?;
        value.map(|text| decode(key, text.as_bytes())).transpose()
    }

    /// Up to `limit` records whose keys start with `prefix` and come after `after`, with the keys.
    pub(crate) fn scan_entries<T: DeserializeOwned>(
        &self,
        prefix: &str,
        mut after: Option<String>,
        limit: usize,
    ) -> Result<Vec<(String, T)>, Error> {
        let mut found = Vec::new();
        while found.len() < limit {
            let wanted = Scan::MAX_LIMIT.min(limit - found.len());
            let page = self.kv.scan(Scan {
                prefix: prefix.to_owned(),
                after,
                limit: wanted,
            })?;
            let is_last = page.len() < wanted;
            after = page.last().map(|(key, _)| key.clone());
            for (key, text) in page {
                let record = decode(&key, text.as_bytes())?;
                found.push((key, record));
            }
            if is_last {
                break;
            }
        }
        Ok(found)
    }

    pub(crate) fn scan<T: DeserializeOwned>(
        &self,
        prefix: &str,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<T>, Error> {
        let entries = self.scan_entries(prefix, after, limit)?;
        Ok(entries.into_iter().map(|(_, record)| record).collect())
    }
}
