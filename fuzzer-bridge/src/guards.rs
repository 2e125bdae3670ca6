//! Gives a fuzzer's target the guards of known bugs, through the library that `build.rs` compiled
//! from `guards/`.

pub(crate) mod format;

pub use format::Action;

use crate::protocol;
use rootward_x86::Detour;
use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/guards.so"));
const _: () = assert!(
    format::HANDLER == Detour::HANDLER
        && format::CURE == Detour::CURE
        && format::ENTRY == Detour::ENTRY
);

/// One test in the target.
#[derive(Clone, Copy, Debug)]
pub struct Guard<'a> {
    /// The file name of the executable or library.
    pub module: &'a str,
    /// The instructions that the detour replaces.
    pub original: &'a [u8],
    /// The test.
    pub detour: &'a Detour,
    /// What is done when it holds.
    pub action: Action,
}

/// The guards of one instance.
#[derive(Debug)]
pub struct GuardFile {
    instance: PathBuf,
    published: Option<(Vec<u8>, File)>,
}

impl GuardFile {
    /// The most that a target takes.
    pub const MOST_GUARDS: usize = format::MOST_GUARDS;

    /// For the instance in this folder.
    pub fn new(instance: &Path) -> Self {
        Self {
            instance: instance.into(),
            published: None,
        }
    }

    /// Call it about once a second: after five seconds without it, the target runs unguarded.
    pub fn publish(&mut self, guards: &[Guard<'_>]) -> io::Result<()> {
        let content = Vec::from_iter(guards.iter().flat_map(encode));
        match &self.published {
            Some((known, file)) if *known == content => file.set_modified(SystemTime::now()),
            _ => {
                let file = protocol::replace(&paths(&self.instance).0, &content, |_| Ok(()))?;
                self.published = Some((content, file));
                Ok(())
            }
        }
    }

    /// How often a guard has skipped a run or cured a value, in all of the instance's runs.
    pub fn tally(&self) -> u64 {
        let bytes = fs::read(paths(&self.instance).1).unwrap_or_default();
        bytes.first_chunk().map_or(0, |it| u64::from_le_bytes(*it))
    }
}

fn encode(guard: &Guard<'_>) -> Vec<u8> {
    let Detour {
        replaced,
        code,
        distances,
    } = guard.detour;
    let distances = Vec::from_iter(distances.iter().flat_map(|it| it.to_le_bytes()));
    let mut record = [guard.action as u64, replaced.start]
        .map(u64::to_le_bytes)
        .concat();
    for part in [guard.module.as_bytes(), guard.original, code, &distances] {
        record.extend(part.len().to_le_bytes());
        record.extend(part);
    }
    record
}

/// Of the guards, and of their tally.
fn paths(instance: &Path) -> (PathBuf, PathBuf) {
    let folder = protocol::folder(instance);
    (folder.join("guards"), folder.join("guarded"))
}

/// The library, ready for the targets of one instance.
pub(crate) struct Preload {
    pub file: File,
    instance: PathBuf,
}

impl Preload {
    pub fn new(instance: &Path) -> io::Result<Self> {
        let (guards, tally) = paths(instance);
        // They may be of another build.
        let _ = fs::remove_file(guards);
        let tally = File::options().append(true).create(true).open(tally)?;
        tally.set_len(size_of::<u64>() as u64)?;
        Ok(Self {
            file: crate::hook::in_memory("rootward-guards.so", LIBRARY)?,
            instance: instance.into(),
        })
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self {
            file: self.file.try_clone()?,
            instance: self.instance.clone(),
        })
    }

    /// `variable` is the fuzzer's list of libraries for its target, and `theirs` what it holds.
    pub fn add_to(&self, command: &mut Command, variable: &str, theirs: Option<&OsStr>) {
        let ours = crate::hook::inherited_path(&self.file);
        let libraries = Vec::from_iter(theirs.into_iter().chain([ours.as_os_str()]));
        command.env(variable, libraries.join(OsStr::new(":")));
        let (guards, tally) = paths(&self.instance);
        let name = |it: &'static CStr| OsStr::from_bytes(it.to_bytes());
        command.env(name(format::GUARDS_VARIABLE), guards);
        command.env(name(format::TALLY_VARIABLE), tally);
    }
}
