//! One folder's entries, and which fuzzer's layout they form.

use crate::names;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub struct Entry {
    name: OsString,
    pub path: PathBuf,
    pub is_link: bool,
    /// Of what a link leads to.
    pub metadata: io::Result<Metadata>,
}

impl Entry {
    pub fn name(&self) -> &[u8] {
        self.name.as_bytes()
    }

    pub fn is_folder(&self) -> bool {
        self.metadata.as_ref().is_ok_and(Metadata::is_dir)
    }

    pub fn is_executable_file(&self) -> bool {
        self.metadata.as_ref().is_ok_and(is_executable)
    }
}

pub fn is_executable(file: &Metadata) -> bool {
    file.is_file() && file.permissions().mode() & 0o111 != 0
}

/// Which of a folder's entries can be crashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One fuzzer's state: the crashes are in subfolders of their own, beside a queue.
    Campaign,
    /// Where a fuzzer ran, among sources, binaries and logs: only a name marks a crash.
    Workspace,
    /// Every file but a fuzzer's notes.
    Plain,
}

pub struct Folder {
    /// Sorted by name, without hidden entries: those are LibAFL's locks and metadata, AFL++'s
    /// state, and the desktop's litter.
    pub entries: Vec<Entry>,
}

impl Folder {
    /// Lists at most `limit` entries.
    pub fn read(path: &Path, limit: usize) -> io::Result<Self> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(path)?.take(limit) {
            let entry = entry?;
            let name = entry.file_name();
            if !name.as_bytes().starts_with(b".") {
                let path = entry.path();
                entries.push(Entry {
                    name,
                    is_link: entry.file_type().is_ok_and(|kind| kind.is_symlink()),
                    metadata: fs::metadata(&path),
                    path,
                });
            }
        }
        entries.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(Self { entries })
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.entries
            .binary_search_by(|entry| entry.name().cmp(name))
            .is_ok()
    }

    pub fn has_file(&self, test: impl Fn(&[u8]) -> bool) -> bool {
        self.files().any(|entry| test(entry.name()))
    }

    pub fn layout(&self) -> Layout {
        let is_cargo_fuzz = self.contains(b"Cargo.toml") && self.contains(b"fuzz_targets");
        let has_queue = self.has_folder(names::is_queue_folder);
        if self.has_file(names::is_crash) {
            let has_corpus = self.contains(b"corpus")
                || (self.has_file(names::is_libfuzzer_crash) && self.has_sha1_names());
            // On a drive without permissions every file is executable, and none is the fuzzer.
            let has_binary = self.files().any(Entry::is_executable_file)
                && !self.files().all(Entry::is_executable_file);
            if has_corpus || has_binary {
                return Layout::Workspace;
            }
        } else if is_cargo_fuzz || (has_queue && self.has_folder(names::is_crash_folder)) {
            return Layout::Campaign;
        }
        if self.has_file(names::is_fuzzer_log) || self.is_oss_fuzz_build() {
            Layout::Workspace
        } else {
            Layout::Plain
        }
    }

    /// Whether this is the `/out` of OSS-Fuzz or ClusterFuzzLite.
    pub fn is_oss_fuzz_build(&self) -> bool {
        let has_own_files = |program: &Entry| {
            let has = |ending: &str| self.contains(&[program.name(), ending.as_bytes()].concat());
            program.name() == b"llvm-symbolizer" || has(".options") || has("_seed_corpus.zip")
        };
        (self.files().filter(|it| it.is_executable_file())).any(has_own_files)
    }

    /// Whether files named by their digest alone lie here or one level down.
    fn has_sha1_names(&self) -> bool {
        const SAMPLE: usize = 16;
        let holds_some = |entry: &Entry| {
            Self::read(&entry.path, SAMPLE).is_ok_and(|folder| folder.has_file(names::is_sha1))
        };
        self.has_file(names::is_sha1) || self.folders().any(holds_some)
    }

    fn has_folder(&self, test: impl Fn(&[u8]) -> bool) -> bool {
        self.folders().any(|entry| test(entry.name()))
    }

    pub fn folders(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.is_folder())
    }

    /// Everything that is not a folder.
    pub fn files(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.is_folder())
    }
}
