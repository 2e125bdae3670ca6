//! Hands on each crash that appears in a fuzzer's folder: to the queue, or to a server.

use crate::failure::Failure;
use crate::inputs::store_inside;
use crate::terminal;
use rootward_fuzzer_bridge::Watcher;
use rootward_service::{read_input, shell};
use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::thread;

/// Why a file was not handed on.
pub enum Setback {
    /// No file can be now. They all stay in the folder, so they are offered again.
    Later(String),
    /// This one never can.
    Never(String),
    /// No file ever can.
    Fatal(Failure),
}

pub struct Follower {
    folder: PathBuf,
    store: PathBuf,
    watcher: Watcher,
    /// What is wrong with each path, so that it is said once and not at each look.
    troubles: HashMap<PathBuf, String>,
}

impl Follower {
    /// Leaves out the `store`, should it be in the folder.
    pub fn new(folder: &Path, store: &Path) -> Self {
        if !folder.exists() {
            let folder = shell::quote(folder);
            terminal::note(format!("{folder} does not exist yet; waiting for it"));
        }
        Self {
            folder: folder.into(),
            store: store.into(),
            watcher: Watcher::new(folder),
            troubles: HashMap::new(),
        }
    }

    pub fn run(mut self, mut deliver: impl FnMut(&Path, &[u8]) -> Result<(), Setback>) -> Failure {
        loop {
            match self.deliver_new(&mut deliver) {
                Ok(()) => drop(self.troubles.remove(Path::new(""))),
                Err(Setback::Fatal(failure)) => return failure,
                Err(Setback::Later(why) | Setback::Never(why)) => {
                    if self.troubles.insert(PathBuf::new(), why.clone()).as_ref() != Some(&why) {
                        let folder = shell::quote(&self.folder);
                        terminal::warning(format!("the crashes in {folder} have to wait: {why}"));
                    }
                }
            }
            thread::sleep(self.watcher.pause());
        }
    }

    fn deliver_new(
        &mut self,
        deliver: &mut impl FnMut(&Path, &[u8]) -> Result<(), Setback>,
    ) -> Result<(), Setback> {
        let look = self.watcher.look();
        let look = look.map_err(|error| Setback::Later(error.to_string()))?;
        let store = store_inside(&self.folder, &self.store);
        let is_input = |path: &Path| store.as_ref().is_none_or(|store| !path.starts_with(store));
        for (path, why) in look.skipped.iter().filter(|(path, _)| is_input(path)) {
            self.skip(path, why);
        }
        for file in look.settled.iter().filter(|file| is_input(&file.path)) {
            match read_input(&file.path) {
                _ if !file.is_unchanged() => {}
                // It is not taken, because mending its permissions would not make it look changed.
                Err(error) => self.skip(&file.path, error),
                Ok(content) => {
                    match deliver(&file.path, &content) {
                        Err(Setback::Never(why)) => self.skip(&file.path, why),
                        delivered => delivered?,
                    }
                    self.watcher.take(file);
                }
            }
        }
        Ok(())
    }

    fn skip(&mut self, path: &Path, why: impl Display) {
        if self.troubles.insert(path.into(), why.to_string()).is_none() {
            terminal::warning(format!("skipped {}: {why}", shell::quote(path)));
        }
    }
}
