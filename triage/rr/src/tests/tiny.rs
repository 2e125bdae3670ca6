//! The program `tiny.s`, and the two ways in which it crashes.

use super::compile;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub(super) struct Crash {
    pub name: &'static str,
    pub input: &'static [u8],
    pub signal: i32,
    /// The label of the instruction that faults.
    pub site: &'static str,
    /// The label that follows the last store to `pointer`.
    pub after_pointer: &'static str,
}

pub(super) const CRASHES: [Crash; 2] = [
    Crash {
        name: "null",
        input: b"n\x01",
        signal: libc::SIGSEGV,
        site: "store",
        after_pointer: "after_clear",
    },
    Crash {
        name: "zero",
        input: b"d\0",
        signal: libc::SIGFPE,
        site: "divide",
        after_pointer: "after_set",
    },
];

pub(super) struct Tiny {
    pub path: PathBuf,
    labels: HashMap<String, u64>,
    _folder: TempDir,
}

impl Tiny {
    pub fn build() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let flags = [
            "-nostdlib",
            "-static",
            "-Wl,--build-id=none,-z,max-page-size=4096,-T,tiny.ld",
        ];
        let path = compile(Path::new("tiny.s"), &flags, folder.path());
        let listing = Command::new("nm").arg(&path).output().unwrap().stdout;
        let label = |line: &str| {
            let (address, name) = (line.split(' ').next()?, line.rsplit(' ').next()?);
            Some((name.to_owned(), u64::from_str_radix(address, 16).ok()?))
        };
        let listing = String::from_utf8(listing).unwrap();
        Self {
            path,
            labels: listing.lines().filter_map(label).collect(),
            _folder: folder,
        }
    }

    pub fn address(&self, label: &str) -> u64 {
        self.labels[label]
    }
}
