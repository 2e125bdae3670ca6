//! From `--clean` and `--crashes` to files, and to what a fuzzer's folder says of their descent.

use crate::failure::Failure;
use crate::inputs::collect_outside;
use crate::terminal;
use rootward_fuzzer_bridge::{Queue, queues};
use rootward_service::shell;
use std::path::{Path, PathBuf};

/// The queues of a fuzzer's output folder, or every input in any other folder.
pub fn clean(path: &Path, store: &Path) -> Result<Vec<PathBuf>, Failure> {
    let entries = queues_in(path)?.into_iter().flat_map(|queue| queue.entries);
    let entries: Vec<_> = entries.map(|entry| entry.path).collect();
    // A folder that holds entries itself may hold other inputs too.
    let is_here = |folder: &Path| folder.canonicalize().ok() == path.canonicalize().ok();
    match entries.first().and_then(|entry| entry.parent()) {
        Some(folder) if !is_here(folder) => Ok(entries),
        _ => inputs(path, store),
    }
}

/// The crashes of a fuzzer's output folder, or every input in any other folder.
pub fn inputs(path: &Path, store: &Path) -> Result<Vec<PathBuf>, Failure> {
    let found = collect_outside(path, store)?;
    terminal::training::left_out(found.skipped.iter().map(|(path, why)| (&**path, &**why)));
    if found.inputs.is_empty() {
        terminal::warning(format!("{} holds no inputs to use", shell::quote(path)));
    }
    Ok(found.inputs)
}

/// Each crash of a fuzzer's output folder, with the entry that it was mutated from.
pub fn parents(path: &Path) -> Result<Vec<(PathBuf, PathBuf)>, Failure> {
    let mut pairs = Vec::new();
    for queue in queues_in(path)? {
        for crash in &queue.crashes {
            let parent = crash.parent.and_then(|id| queue.entry(id));
            pairs.extend(parent.map(|parent| (crash.path.clone(), parent.path.clone())));
        }
    }
    Ok(pairs)
}

fn queues_in(path: &Path) -> Result<Vec<Queue>, Failure> {
    match path.is_dir() {
        true => Ok(queues(path)?),
        false => Ok(Vec::new()),
    }
}
