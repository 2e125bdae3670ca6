//! Loads each file once, and again when it has been replaced.

use crate::elf::debug_file::SYSTEM_ROOT;
use crate::lazy_module::LazyModule;
use crate::{AddressSpace, FileAddress, MappedFile};
use parking_lot::Mutex;
use rootward_finding::Place;
use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

/// Each loaded file holds a descriptor or two, so the one unused for longest makes room beyond this many.
const CAPACITY: usize = 128;

/// The symbols of every file seen so far, shared between threads.
pub struct Symbols {
    debug_root: Arc<Path>,
    files: Mutex<HashMap<PathBuf, Entry>>,
}

struct Entry {
    version: Option<Version>,
    last_used: Instant,
    file: Arc<LazyModule>,
}

#[derive(PartialEq)]
struct Version {
    inode: (u64, u64),
    length: u64,
    changed: (i64, i64),
}

impl From<Metadata> for Version {
    fn from(file: Metadata) -> Self {
        Self {
            inode: (file.dev(), file.ino()),
            length: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

impl Default for Symbols {
    fn default() -> Self {
        Self::new()
    }
}

impl Symbols {
    /// An empty cache that looks for separate debug files beside each build and under `/usr/lib/debug`.
    pub fn new() -> Self {
        Self::with_debug_root(Path::new(SYSTEM_ROOT))
    }

    /// An empty cache that looks under `root` in place of `/usr/lib/debug`.
    pub fn with_debug_root(root: &Path) -> Self {
        Self {
            debug_root: root.into(),
            files: Mutex::default(),
        }
    }

    /// The view of a process that has these mappings. No file is read until a question needs it.
    pub fn address_space(&self, files: impl IntoIterator<Item = MappedFile>) -> AddressSpace {
        AddressSpace::new(files, |path| self.file(path))
    }

    /// The view of one file by itself, at the addresses that its own tables give.
    pub fn file_space(&self, path: &Path) -> AddressSpace {
        AddressSpace::unmoved(self.file(path))
    }

    /// Like [`AddressSpace::places`], for a frame that a sanitizer gave as module and offset.
    pub fn places_in_file(&self, path: &Path, address: FileAddress) -> Vec<Place> {
        self.file(path).places(address)
    }

    /// Whether libFuzzer is linked into a file.
    pub fn has_libfuzzer(&self, path: &Path) -> bool {
        let module = self.file(path);
        module.get().is_some_and(|it| it.elf.has_libfuzzer())
    }

    /// Whether a file takes this name from a shared library.
    pub fn imports(&self, path: &Path, name: &str) -> bool {
        let module = self.file(path);
        module
            .get()
            .is_some_and(|it| it.imports().values().any(|it| it == name))
    }

    /// Whether an address lies in a glibc, sanitizer runtime or libFuzzer that is linked into the
    /// file. It goes by the order of linking, so it works on a stripped file, but may miss some.
    pub fn is_linked_runtime(&self, path: &Path, address: FileAddress) -> bool {
        let file = self.file(path);
        file.get()
            .is_some_and(|module| module.is_linked_runtime(address))
    }

    fn file(&self, path: &Path) -> Arc<LazyModule> {
        let version = fs::metadata(path).ok().map(Version::from);
        let last_used = Instant::now();
        let mut files = self.files.lock();
        // A failure to open may pass, as when descriptors ran out, so it is not kept.
        let is_current = |entry: &Entry| entry.version == version && !entry.file.has_failed();
        if let Some(entry) = files.get_mut(path).filter(|entry| is_current(entry)) {
            entry.last_used = last_used;
            return entry.file.clone();
        }
        let file = Arc::new(LazyModule::new(path, self.debug_root.clone()));
        let entry = Entry {
            version,
            last_used,
            file: file.clone(),
        };
        let mut stale = files.insert(path.into(), entry);
        if files.len() > CAPACITY {
            let oldest = files
                .iter()
                .min_by_key(|(_, entry)| entry.last_used)
                .map(|(path, _)| path.clone());
            stale = oldest.and_then(|path| files.remove(&path));
        }
        // Freeing a large module takes a while, and nobody should wait for it.
        drop(files);
        drop(stale);
        file
    }
}
