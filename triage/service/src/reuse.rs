//! Whether a stored result would come out the same again.

use crate::read::is_packaged;
use crate::{Plan, Tried, read};
use rootward_finding::{Obstacle, Outcome};
use rootward_runner::Purpose;
use rootward_store::{Build, Digest, Report, Setup, UsedFile};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The files on which a result depends. None if it must not be reused at all.
pub fn used_files(
    tried: &Tried,
    plan: &Plan,
    setup: &Setup,
    started: SystemTime,
) -> Option<Vec<UsedFile>> {
    let runs_copy =
        (plan.launches(setup)).any(|(build, it)| it.program != build.program.path.path());
    let is_settled = tried.files.is_complete && !tried.was_hindered() && !runs_copy;
    if !is_settled || may_owe_to_the_clock(&tried.outcome, plan, started) {
        return None;
    }
    let mut by_content = BTreeMap::new();
    for touch in tried
        .files
        .touches
        .iter()
        .filter(|it| it.purpose != Purpose::Write)
    {
        // A package manager gives every new version a new date, and hashing the C library is slow.
        let is_read = touch.purpose != Purpose::Look && !is_packaged(&touch.path);
        *by_content.entry(&*touch.path).or_default() |= is_read;
    }
    // The setup names these by their content. A script is run as it is now.
    let compiled = setup.builds().filter(|build| !build.script);
    for file in compiled.flat_map(Build::files) {
        by_content.remove(file.path.path());
    }
    let used = by_content.into_iter().map(|(path, by_content)| {
        let state = state(path, by_content)?;
        (!has_changed_since(path, by_content, started)).then(|| UsedFile {
            path: path.into(),
            by_content,
            state,
        })
    });
    used.collect()
}

pub fn still_holds(report: &Report) -> bool {
    let is_unchanged = |it: &UsedFile| state(it.path.path(), it.by_content) == Some(it.state);
    (report.used.as_ref()).is_some_and(|files| files.iter().all(is_unchanged))
}

/// On a quieter machine it might have got further. A timeout's survey is never complete.
fn may_owe_to_the_clock(outcome: &Outcome, plan: &Plan, started: SystemTime) -> bool {
    let took = started.elapsed().unwrap_or_default();
    let is_slow = |it: &Obstacle| matches!(it, Obstacle::OutOfTime | Obstacle::SlowRecording);
    let may_lack_asan = plan.asan.as_ref().is_some_and(|it| took >= it.limits.time);
    may_lack_asan
        || matches!(outcome, Outcome::Crashed(finding)
            if finding.setbacks.iter().any(|it| is_slow(&it.obstacle))
                || (finding.partly_replayed && took >= plan.budget))
}

/// None for what can give something else each time, as a pipe does.
fn state(path: &Path, by_content: bool) -> Option<Digest> {
    let Ok(file) = fs::metadata(path) else {
        return Some(Digest::of(b"absent"));
    };
    match (file.is_dir(), by_content) {
        (true, true) => {
            let entries = fs::read_dir(path).ok()?.flatten();
            let mut names = Vec::from_iter(entries.map(|it| it.file_name().into_encoded_bytes()));
            names.sort();
            Some(Digest::of_parts(names))
        }
        (true, false) => Some(Digest::of(b"folder")),
        (false, true) => read::digest(path),
        (false, false) => {
            let stamp = (file.len(), file.mtime(), file.mtime_nsec());
            Some(Digest::of(format!("{stamp:?}").as_bytes()))
        }
    }
}

/// Then the runs may have seen another version than the one that is there now.
fn has_changed_since(path: &Path, by_content: bool, time: SystemTime) -> bool {
    let file = fs::metadata(path)
        .ok()
        .filter(|it| by_content || !it.is_dir());
    file.is_some_and(|it| {
        let seconds = it.ctime().try_into().unwrap_or(0);
        UNIX_EPOCH + Duration::new(seconds, it.ctime_nsec() as u32) >= time
    })
}
