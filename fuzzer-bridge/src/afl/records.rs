//! The inputs that `AFL_PERSISTENT_RECORD` saves beside a crash.

use crate::listing::{children, name};
use crate::names;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Each record in a folder of crashes: the inputs of one process in order, the crashing one last.
///
/// AFL++ makes one for every crash but keeps only new crashes, so their numbers do not match.
pub fn records(folder: &Path) -> Vec<Vec<PathBuf>> {
    let mut records = BTreeMap::<u64, Vec<PathBuf>>::new();
    for path in children(folder) {
        if let Some(number) = number(name(&path)) {
            records.entry(number).or_default().push(path);
        }
    }
    records.into_values().collect()
}

/// `RECORD:000002,cnt:000017`, whose zeros make the names sort in order.
fn number(name: &[u8]) -> Option<u64> {
    let rest = name.strip_prefix(b"RECORD")?.get(1..)?;
    names::number(rest.split(|byte| *byte == b',').next()?)
}
