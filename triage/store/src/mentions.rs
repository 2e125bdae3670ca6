//! Every file that anything might name. Each hash in a record is taken for a file's name, so a new
//! kind of record is safe from deletion from the start.

use crate::needs::if_whole;
use crate::records::{decode, encode};
use crate::{Digest, Error, Store, Target, key};
use serde_json::Value;
use std::collections::HashSet;

/// The fields that name files which in turn name files.
const NESTED: [&str; 2] = ["report", "setup"];

pub(crate) struct Mentions<'a> {
    store: &'a Store,
    files: HashSet<Digest>,
    read: HashSet<Digest>,
}

impl<'a> Mentions<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            files: HashSet::new(),
            read: HashSet::new(),
        }
    }

    pub fn files(&self) -> &HashSet<Digest> {
        &self.files
    }

    pub fn add_record(&mut self, key: &str, text: &str) -> Result<(), Error> {
        if key::is_cache(key) {
            return self.add_nested(decode(key, text.as_bytes())?);
        } else if key.starts_with(key::TARGETS) {
            let target: Target = decode(key, text.as_bytes())?;
            self.files.insert(Digest::of(&encode(&target.setup)));
        }
        self.add("", &decode(key, text.as_bytes())?)
    }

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

    /// Adds a file, and those that it names.
    pub fn add_nested(&mut self, digest: Digest) -> Result<(), Error> {
        self.files.insert(digest);
        if !self.read.insert(digest) {
            return Ok(());
        }
        // A source file is not JSON.
        let value = (self.store.read_file(digest)).and_then(|bytes| decode(digest, &bytes));
        if_whole(value)?.map_or(Ok(()), |value| self.add("", &value))
    }
}
