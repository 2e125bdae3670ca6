//! Counts bugs by a program of the user's, so that Rootward does not judge its own trials.

use super::results::DRAFT;
use super::{Bug, Error, Trial};
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

/// The bugs that `program` names. It is given each folder of crashes, and prints a line for each
/// crash that it knows: the path, a tab, and the labels with commas between them.
pub fn label(program: &Path, trials: &[Trial]) -> Result<Vec<Bug>, Error> {
    let content = fs::read(program).map_err(Error::at(program))?;
    let kept_as = format!(".labels-{:.16}", blake3::hash(&content).to_hex().as_str());
    let pending = Mutex::new(trials.iter());
    let next = || pending.lock().next();
    let bugs = Mutex::new(BTreeMap::<_, Vec<_>>::new());
    let work = || {
        while let Some(trial) = next() {
            for (label, crash) in labels_of(trial, program, &kept_as)? {
                bugs.lock().entry(label).or_default().push(crash);
            }
        }
        Ok::<_, Error>(())
    };
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers = Vec::from_iter((0..cores).map(|_| scope.spawn(work)));
        let mut ends = workers.into_iter().map(|it| it.join());
        ends.try_for_each(|it| it.unwrap_or_else(|fault| std::panic::resume_unwind(fault)))
    })?;
    let bugs = bugs.into_inner();
    Ok(Vec::from_iter(bugs.into_iter().map(|(id, crashes)| Bug {
        id,
        title: String::new(),
        is_traced: true,
        crashes,
    })))
}

fn labels_of(
    trial: &Trial,
    program: &Path,
    kept_as: &str,
) -> Result<Vec<(String, PathBuf)>, Error> {
    let crashes = BTreeSet::from_iter(trial.crashes().map(|it| it.0));
    let mut labels = Vec::new();
    for folder in BTreeSet::from_iter(crashes.iter().filter_map(|it| it.parent())) {
        let lines = lines_for(folder, program, &folder.with_file_name(kept_as))?;
        for (path, names) in lines.lines().filter_map(|line| line.rsplit_once('\t')) {
            let crash = folder.join(Path::new(path).file_name().unwrap_or(OsStr::new("")));
            let names = names.split(',').map(str::trim).filter(|it| !it.is_empty());
            let names = names.filter(|_| crashes.contains(&crash));
            labels.extend(names.map(|it| (it.to_owned(), crash.clone())));
        }
    }
    Ok(labels)
}

/// Labelling can take longer than a trial, so its output is kept.
fn lines_for(folder: &Path, program: &Path, kept: &Path) -> Result<String, Error> {
    if let Ok(lines) = fs::read_to_string(kept) {
        return Ok(lines);
    }
    let mut command = Command::new(program);
    command
        .arg(folder)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit());
    let output = command.output().map_err(Error::at(program))?;
    if !output.status.success() {
        return Err(Error::Labeller(folder.into(), output.status));
    }
    let lines = String::from_utf8_lossy(&output.stdout);
    let draft = kept.with_extension(DRAFT);
    let written = fs::write(&draft, &*lines).and_then(|()| fs::rename(&draft, kept));
    written.map_err(Error::at(kept))?;
    Ok(lines.into())
}
