//! Keeps what was made for one process, for the next that has its code at the same addresses.

use parking_lot::Mutex;
use rootward_timeline::Mapping;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;

const KEPT: usize = 8;

/// Identifies the code of a process, and where it lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout(u64);

/// Translating costs more than a short run does, and every crash of a build runs much the same code.
pub struct Pool<T>(Mutex<Vec<(Layout, T)>>);

impl Layout {
    /// `purpose` is whatever else must be the same. None if the process makes code as it runs.
    pub fn of(mappings: &[Mapping], purpose: impl Hash) -> Option<Self> {
        let mut hasher = DefaultHasher::new();
        purpose.hash(&mut hasher);
        for code in mappings.iter().filter(|it| it.executable) {
            let file = code
                .path
                .metadata()
                .ok()
                .filter(|_| code.path.is_absolute());
            if code.writable {
                return None;
            }
            let version = file.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
            (&code.range, code.file_offset, version).hash(&mut hasher);
        }
        Some(Self(hasher.finish()))
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Pool<T> {
    /// One that is not in use.
    pub fn take(&self, layout: Option<Layout>) -> Option<T> {
        let mut kept = self.0.lock();
        let position = kept.iter().position(|it| Some(it.0) == layout)?;
        Some(kept.remove(position).1)
    }

    /// Gives one back, in place of the one that has lain unused the longest.
    pub fn put(&self, layout: Option<Layout>, item: T) {
        let mut kept = self.0.lock();
        kept.splice(..0, layout.map(|layout| (layout, item)));
        kept.truncate(KEPT);
    }
}
