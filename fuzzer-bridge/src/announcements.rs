//! The folder in which fuzzers that users start themselves announce that they are there.

use crate::listing::{children, is_hidden};
use crate::protocol::announcement::{self, EXTENSION, Fields};
use crate::{FuzzerCommand, StartError, afl, hook, protocol};
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

const MAX_ANNOUNCEMENT_BYTES: u64 = 1 << 20;

/// A fuzzer that wants to be steered. It may have ended since: its report says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Announcement {
    /// The folder to give to [`Instance::new`](crate::Instance::new).
    pub instance: PathBuf,
    /// The fuzzer's process, as it sees itself.
    pub pid: u32,
    /// The fuzzer's working directory.
    pub cwd: PathBuf,
    /// The name of the target, if the user gave one. It has not been checked.
    pub target: Option<String>,
    /// The name of the strategy, if the user gave one. It has not been checked.
    pub strategy: Option<String>,
    /// How the fuzzer runs its target, if that is known.
    pub command: Option<FuzzerCommand>,
    file: PathBuf,
}

/// Holds the hook for AFL++, and the announcements.
#[derive(Clone, Debug)]
pub struct AnnouncementFolder {
    folder: PathBuf,
}

impl AnnouncementFolder {
    /// Makes the folder if need be, for its owner alone: an announcement names a program to run.
    pub fn open(folder: &Path) -> Result<Self, StartError> {
        let mut builder = DirBuilder::new();
        let made = builder.recursive(true).mode(0o700).create(folder);
        let real = made.and_then(|()| fs::canonicalize(folder));
        let folder = real.map_err(StartError::writing(folder))?;
        Ok(Self { folder })
    }

    /// Writes out the hook, and gives the variables with which afl-fuzz attaches. The libraries in
    /// this process's `AFL_CUSTOM_MUTATOR_LIBRARY` are kept.
    pub fn environment(
        &self,
        target: &str,
        strategy: Option<&str>,
    ) -> Result<Vec<(&'static str, OsString)>, StartError> {
        let hook = hook::install(&self.folder)?;
        let theirs = std::env::var_os(hook::VARIABLE).unwrap_or_default();
        let mut variables = vec![
            (hook::VARIABLE, hook::libraries(&theirs, Some(&hook))),
            (announcement::BRIDGE_VARIABLE, self.folder.clone().into()),
            (announcement::TARGET_VARIABLE, target.into()),
        ];
        variables.extend(strategy.map(|name| (announcement::STRATEGY_VARIABLE, name.into())));
        Ok(variables)
    }

    /// Every announcement that has not been dismissed. A fuzzer that was resumed has one for each
    /// run, all with the same `instance`. Files that are no announcements are passed over.
    pub fn announcements(&self) -> Vec<Announcement> {
        let mut files = children(&self.folder);
        // Drafts are hidden.
        files.retain(|it| !is_hidden(it) && it.extension() == Some(EXTENSION.as_ref()));
        files.into_iter().filter_map(read).collect()
    }

    /// Forgets a fuzzer that has ended. One that still runs announces itself again.
    pub fn dismiss(&self, announcement: &Announcement) -> io::Result<()> {
        match fs::remove_file(&announcement.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}

fn read(file: PathBuf) -> Option<Announcement> {
    let mut bytes = Vec::new();
    let mut limited = protocol::open(&file).ok()?.take(MAX_ANNOUNCEMENT_BYTES);
    limited.read_to_end(&mut bytes).ok()?;
    let fields = Fields::decode(&bytes)?;
    let command = match fields.command.split_first() {
        None => afl::command(&fields.instance, Some(&fields.cwd)),
        Some((program, args)) => Some(FuzzerCommand {
            program: fields.cwd.join(program),
            args: args.into(),
            cwd: Some(fields.cwd.clone()).filter(|cwd| afl::names_a_file_in(args, cwd)),
            ..FuzzerCommand::default()
        }),
    };
    let given = |name: String| Some(name).filter(|name| !name.is_empty());
    Some(Announcement {
        instance: fields.instance,
        pid: fields.pid,
        cwd: fields.cwd,
        target: given(fields.target),
        strategy: given(fields.strategy),
        command,
        file,
    })
}
