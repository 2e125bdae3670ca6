//! The inputs that pass, which an analysis compares a crash with.
//!
//! A target's are kept as one file, so that they cost one write, one transfer and one hash.

use crate::{Error, read};
use rootward_store::{CleanFile, Digest, Store};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

/// Clean inputs, within the limits. Which ones are kept depends on their content alone.
#[derive(Clone, Debug, Default)]
pub struct Clean {
    by_hash: BTreeMap<Digest, Vec<u8>>,
    bytes: usize,
    /// The lowest hash that did not fit. No higher one is taken, so order cannot matter.
    first_dropped: Option<Digest>,
}

impl Clean {
    /// The most inputs that are kept.
    pub const MOST_INPUTS: usize = 1000;
    /// The largest input that is kept.
    pub const LARGEST_INPUT: u64 = 1 << 20;
    /// The most bytes that are kept in all.
    pub const MOST_BYTES: usize = 32 << 20;

    /// Offers the content of a file.
    pub fn read(&mut self, path: &Path) -> io::Result<()> {
        read::bounded(path, Self::LARGEST_INPUT).map(|content| self.add(content))
    }

    /// Takes those with the lowest hashes: a fair sample, which changes little as a corpus grows.
    pub fn add(&mut self, content: Vec<u8>) {
        let hash = Digest::of(&content);
        if self.first_dropped.is_some_and(|dropped| hash >= dropped)
            || self.by_hash.contains_key(&hash)
        {
            return;
        }
        self.bytes += content.len();
        self.by_hash.insert(hash, content);
        while (self.by_hash.len() > Self::MOST_INPUTS || self.bytes > Self::MOST_BYTES)
            && let Some((hash, content)) = self.by_hash.pop_last()
        {
            self.bytes -= content.len();
            self.first_dropped = Some(hash);
        }
    }

    /// How many are kept.
    pub fn count(&self) -> usize {
        self.by_hash.len()
    }

    /// Whether some were left out for the limits' sake.
    pub fn is_sample(&self) -> bool {
        self.first_dropped.is_some()
    }

    /// Stores them. `None` if there are none.
    pub(crate) fn keep(&self, store: &Store) -> Result<Option<CleanFile>, Error> {
        if self.by_hash.is_empty() {
            return Ok(None);
        }
        Ok(Some(CleanFile {
            digest: store.put_file(&self.pack())?,
            count: self.count() as u64,
        }))
    }

    /// Each input after its length, sorted by content.
    fn pack(&self) -> Vec<u8> {
        let mut inputs = Vec::from_iter(self.by_hash.values());
        inputs.sort();
        let mut file = Vec::new();
        for input in inputs {
            file.extend((input.len() as u32).to_le_bytes());
            file.extend(input);
        }
        file
    }
}

/// The inputs in a stored file. Its hash has been checked, so one that is cut short is not ours.
pub(crate) fn unpack(mut file: &[u8]) -> Arc<[Vec<u8>]> {
    let next = || {
        let (length, rest) = file.split_first_chunk()?;
        let (input, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        file = rest;
        Some(input.to_vec())
    };
    std::iter::from_fn(next).take(Clean::MOST_INPUTS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(inputs: impl IntoIterator<Item = Vec<u8>>) -> Arc<[Vec<u8>]> {
        let mut clean = Clean::default();
        inputs.into_iter().for_each(|input| clean.add(input));
        unpack(&clean.pack())
    }

    #[test]
    fn inputs_come_back_sorted_and_once_each() {
        let inputs = ["b", "", "a", "b"].map(Vec::from);
        assert_eq!(*kept(inputs), ["", "a", "b"].map(Vec::from));
    }

    #[test]
    fn the_same_sample_is_taken_in_any_order() {
        let many = || (0..3000_u32).map(|number| number.to_le_bytes().to_vec());
        assert_eq!(kept(many()).len(), Clean::MOST_INPUTS);
        assert_eq!(kept(many()), kept(many().rev()));

        let large = || (0..120_u8).map(|byte| vec![byte; usize::from(byte) << 13]);
        let sample = kept(large());
        assert!(sample.iter().map(Vec::len).sum::<usize>() <= Clean::MOST_BYTES);
        assert!(sample == kept(large().rev()));
    }

    #[test]
    fn a_file_that_is_cut_short_gives_its_whole_inputs() {
        assert_eq!(*unpack(b"\x01\0\0\0a\xff\xff\xff\xffb"), [b"a"]);
    }
}
