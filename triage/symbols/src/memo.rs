//! Remembers costly answers across threads.

use parking_lot::RwLock;
use std::collections::HashMap;
use std::hash::Hash;

/// Past this many answers the memo starts afresh, so a long-lived service stays small.
const CAPACITY: usize = 1 << 16;

pub(crate) struct Memo<K, V>(RwLock<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// No lock is held during `compute`: two threads may do the same work, but neither waits for the other.
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        if let Some(known) = self.0.read().get(&key) {
            return known.clone();
        }
        let value = compute();
        let mut answers = self.0.write();
        if answers.len() >= CAPACITY {
            answers.clear();
        }
        answers.insert(key, value.clone());
        value
    }
}
