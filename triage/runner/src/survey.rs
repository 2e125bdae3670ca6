//! A run that is made only to learn which files a program uses.
//!
//! Each call that names a file waits for Rootward, which slows the program and lets a signal
//! interrupt the call. So no verdict rests on such a run.

use crate::confined::standard_input;
use crate::mode::Role;
use crate::reading::Reads;
use crate::sandbox::{self, Readable, real};
use crate::scratch::Scratch;
use crate::touch::{Purpose, Touch};
use crate::{Confined, Error, Launch, Run, plain, sys};
use std::path::PathBuf;

/// The files that one run used, in all its processes.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// Without the run's scratch directory, devices, `/proc` and `/sys`.
    pub touches: Vec<Touch>,
    /// False if the run was cut off, or some of its calls could not be seen.
    pub is_complete: bool,
    /// How it ended, unless it could not be made.
    pub run: Option<Run>,
    /// Whether it ended by itself, and was not seen to read its input.
    pub left_input_unread: bool,
}

impl Survey {
    /// Whether the run was refused a name in `/tmp`, or read back one that other runs can write too.
    pub fn wants_own_tmp(&self) -> bool {
        let is_read = |path: &PathBuf| {
            let mut touches = self.touches.iter();
            touches.any(|it| it.path == *path && it.purpose == Purpose::Read)
        };
        let mut shared = (self.touches.iter()).filter(|it| sandbox::is_in_shared_folder(&it.path));
        shared.any(|it| match it.purpose {
            Purpose::Write | Purpose::Update => it.is_refused || is_read(&it.path),
            Purpose::Look | Purpose::Read => false,
        })
    }
}

/// Runs a program once on an input, and notes the files that it asks for.
pub fn survey(launch: &Launch, input: &[u8]) -> Result<Survey, Error> {
    let scratch = Scratch::of(launch, input)?;
    let stdin = standard_input(launch, &scratch)?;
    let reads = Reads::cheaply(&scratch.input)?;
    let mut confined = Confined::start_in(scratch, launch, &stdin, Role::Surveyed)?;
    let run = plain::finish(&mut confined)?;
    let has_ended = !run.status.is_cut_off();
    let (mut touches, saw_all) = confined.watch().take_touches();
    // The kernel opens these itself.
    let programs = [
        Some(launch.program.clone()),
        sandbox::interpreter(&launch.program),
    ];
    touches.extend(programs.into_iter().flatten().map(|path| Touch {
        path,
        purpose: Purpose::Read,
        is_refused: false,
    }));
    touches.retain(|it| Some(&*it.path) != launch.absolute_input_name());
    if launch.has_own_tmp() {
        leave_out_own_files(launch, &mut touches);
    }
    if !launch.access.unconfined && sys::landlock_version() > 0 {
        mark_refusals(launch, &mut touches);
    }
    Ok(Survey {
        touches,
        is_complete: saw_all && has_ended,
        run: Some(run),
        left_input_unread: has_ended && !reads.have_happened()?,
    })
}

/// What a run makes in its own `/tmp` is as private as its scratch directory.
fn leave_out_own_files(launch: &Launch, touches: &mut Vec<Touch>) {
    let readable = Readable::of(launch);
    let folders = sandbox::covered(launch, &readable);
    let is_made = |it: &&Touch| {
        matches!(it.purpose, Purpose::Write | Purpose::Update)
            && sandbox::is_in_shared_folder(&it.path)
            && folders.iter().any(|folder| it.path.starts_with(folder))
            && !readable.allows(&it.path)
    };
    let made = Vec::from_iter(touches.iter().filter(is_made).map(|it| it.path.clone()));
    touches.retain(|it| !made.iter().any(|own| it.path.starts_with(own)));
}

fn mark_refusals(launch: &Launch, touches: &mut [Touch]) {
    let readable = Readable::of(launch);
    let writable = Vec::from_iter(launch.access.write.iter().map(|it| real(it)));
    let can_write = |path: &PathBuf| writable.iter().any(|it| path.starts_with(it));
    for touch in touches {
        let file = touch.path.canonicalize().ok();
        touch.is_refused = match touch.purpose {
            Purpose::Look => false,
            Purpose::Read => file.is_some_and(|it| !readable.allows(&it) && !can_write(&it)),
            Purpose::Write | Purpose::Update => file
                .or_else(|| touch.path.parent()?.canonicalize().ok())
                .is_some_and(|it| !can_write(&it)),
        };
    }
}
