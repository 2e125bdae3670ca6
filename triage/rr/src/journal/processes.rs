//! Sorts a trace's events by process, and picks the process to examine.

use super::ending::{self, Ending};
use super::frames::{Frame, TaskChange};
use rootward_timeline::End;
use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Process<'a> {
    pub id: u32,
    pub start: u64,
    pub is_loaded: bool,
    pub threads: Vec<u32>,
    /// Its events since the start.
    pub frames: Vec<&'a Frame>,
    pub wait_status: Option<i32>,
}

/// The processes in order of creation.
pub(super) fn split(frames: &[Frame]) -> Vec<Process<'_>> {
    let created = |id, start| Process {
        id,
        start,
        threads: vec![id],
        ..Process::default()
    };
    let first = frames.first().map(|frame| created(frame.thread, 0));
    let mut processes = Vec::from_iter(first);
    let mut owners: HashMap<u32, usize> = processes.iter().map(|first| (first.id, 0)).collect();
    for frame in frames {
        if let Some(&owner) = owners.get(&frame.thread) {
            processes[owner].frames.push(frame);
        }
        for &change in &frame.tasks {
            let (TaskChange::Cloned { parent: thread, .. }
            | TaskChange::Executed { thread }
            | TaskChange::Exited { thread, .. }) = change;
            let Some(&owner) = owners.get(&thread) else {
                continue;
            };
            let process = &mut processes[owner];
            match change {
                TaskChange::Cloned {
                    child,
                    is_thread: true,
                    ..
                } => {
                    process.threads.push(child);
                    owners.insert(child, owner);
                }
                TaskChange::Cloned { child, .. } => {
                    owners.insert(child, processes.len());
                    processes.push(created(child, frame.event));
                }
                TaskChange::Executed { .. } => {
                    *process = created(process.id, frame.event);
                    process.is_loaded = true;
                }
                TaskChange::Exited { wait_status, .. } => process.wait_status = Some(wait_status),
            }
        }
    }
    processes
}

/// The first process, unless a descendant's end explains its own, as behind a wrapper script.
pub(super) fn culprit<'a>(processes: &'a [Process<'a>]) -> Option<(&'a Process<'a>, Ending)> {
    let ended = |process| Some((process, ending::find(process)?));
    let (first, descendants) = processes.split_first()?;
    let (first, own) = ended(first)?;
    if own.is_fault {
        return Some((first, own));
    }
    let descendants: Vec<_> = descendants.iter().filter_map(ended).collect();
    let crashed = descendants.iter().filter(|(_, ending)| ending.is_crash());
    let has_failed = matches!(own.end, End::Exit(1..));
    let failed_alike = descendants
        .iter()
        .filter(|(_, it)| has_failed && it.end == own.end);
    let crashed = crashed.min_by_key(|(_, ending)| ending.event);
    // A shell that passes a status on is older than the program that made it.
    let chosen = crashed.or_else(|| failed_alike.max_by_key(|(process, _)| process.start));
    Some(chosen.copied().unwrap_or((first, own)))
}
