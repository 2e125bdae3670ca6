//! Sorts a trace's events by process, and picks the process to examine.

use super::frames::{Frame, TaskChange};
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
