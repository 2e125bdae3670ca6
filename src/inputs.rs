//! From the INPUT arguments to files, and to what a fuzzer's folder says about its target.

use crate::archives::{Archive, Probe};
use crate::failure::Failure;
use crate::{as_fuzzed, terminal};
use itertools::Itertools;
use rootward_fuzzer_bridge::{Collected, FuzzerCommand, collect, corpus, project_corpus};
use rootward_report::count;
use rootward_runner::PLACEHOLDER;
use rootward_service::{Definition, Skipped, shell};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Inputs {
    /// The files outside archives, under the names that the user gave.
    files: Vec<PathBuf>,
    archives: Vec<Archive>,
    pub skipped: Vec<Skipped>,
    /// The arguments, with a folder in place of each archive.
    places: Vec<PathBuf>,
    /// The commands that fuzzers' folders record, each with its number of inputs.
    commands: Vec<(FuzzerCommand, usize)>,
}

impl Inputs {
    pub fn collect(given: &[PathBuf], store: &Path) -> Result<Self, Failure> {
        let is_placeholder = |path: &PathBuf| path.as_os_str() == PLACEHOLDER && !path.exists();
        if given.iter().any(is_placeholder) {
            return Err(Failure::wrong_call(
                "`@@` belongs to the target; put `--` before the program, as in \
                 `rootward triage crashes/ -- ./program @@`",
            ));
        }
        let (mut all, mut skipped) = (Self::default(), Vec::new());
        for path in given {
            if all.archives.iter().any(|it| it.path == *path) {
                continue;
            }
            if let Some(archive) = Archive::open(path)? {
                if let Ok(unpacked) = &archive.unpacked {
                    let found = &unpacked.found;
                    let command = found.command.clone();
                    all.commands
                        .extend(command.map(|it| (it, found.inputs.len())));
                    all.places.extend(unpacked.places());
                    skipped.extend(found.skipped.iter().cloned());
                }
                all.archives.push(archive);
                continue;
            }
            let mut found = collect_outside(path, store)?;
            if found.inputs.is_empty() {
                terminal::warning(format!("{} holds no crashing inputs", shell::quote(path)));
            }
            all.commands
                .extend(found.command.map(|command| (command, found.inputs.len())));
            all.places.push(path.clone());
            all.files.append(&mut found.inputs);
            skipped.append(&mut found.skipped);
        }
        skipped.sort();
        skipped.dedup();
        let skipped = skipped.into_iter().map(|(path, reason)| Skipped {
            input: all.name_of(&path).into(),
            reason,
        });
        all.skipped = skipped.collect();
        Ok(all)
    }

    /// Each input once. `probe` tells an archive that is a crash from one that holds crashes.
    pub fn paths(&self, probe: Option<Probe<'_>>) -> Result<Vec<PathBuf>, Failure> {
        let mut paths = self.files.clone();
        for archive in &self.archives {
            paths.extend(archive.inputs(probe)?);
        }
        let distinct = paths.into_iter().unique_by(|it| it.as_os_str().to_owned());
        Ok(distinct.collect())
    }

    /// What the user knows one of the paths as.
    pub fn name_of(&self, path: &Path) -> PathBuf {
        let name = self.archives.iter().find_map(|it| it.name_of(path));
        name.unwrap_or_else(|| path.into())
    }

    /// The entries of the fuzzer's queue or corpus.
    pub fn corpus(&self) -> Vec<PathBuf> {
        let (mut entries, own) = (corpus(&self.places), project_corpus(&self.files));
        if let Some(folder) = own.first().and_then(|it| it.parent()) {
            let folder = shell::quote(terminal::near(folder));
            let inputs = count(own.len() as u64, "input");
            terminal::note(format!(
                "comparing with the corpus in {folder}, of {inputs}"
            ));
        }
        entries.extend(own);
        entries
    }

    /// Fills in from the fuzzer's folder what the user left out.
    pub fn complete(&self, definition: &mut Definition) -> Result<(), Failure> {
        let has_command = definition.command.is_some();
        match self.commands.iter().max_by_key(|(_, inputs)| inputs) {
            Some((fuzzer, _)) => {
                as_fuzzed::by_afl(fuzzer, definition)?;
                let mut programs = self.commands.iter().map(|(it, _)| &it.program);
                if !has_command && !programs.all_equal() {
                    terminal::warning(
                        "other folders name other programs; to use those, triage each apart",
                    );
                }
                Ok(())
            }
            None if has_command => Ok(()),
            None => as_fuzzed::by_project(&self.files, definition),
        }
    }
}

/// The inputs under `path`, but for the store's own files.
pub fn collect_outside(path: &Path, store: &Path) -> Result<Collected, Failure> {
    let mut found = collect(path)?;
    if let Some(store) = store_inside(path, store) {
        found.inputs.retain(|input| !input.starts_with(&store));
        found.skipped.retain(|(it, _)| !it.starts_with(&store));
    }
    Ok(found)
}

/// The store's path as a walk of `folder` spells it, if the walk would enter it.
pub fn store_inside(folder: &Path, store: &Path) -> Option<PathBuf> {
    let store = store.canonicalize().ok()?;
    let below = store.strip_prefix(folder.canonicalize().ok()?).ok()?;
    Some(folder.join(below))
}
