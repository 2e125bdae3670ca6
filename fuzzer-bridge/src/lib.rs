//! Each fuzzer's folders, hook and process.
//!
//! [`collect`] tells crashing inputs from the queues, logs and notes around them. It knows AFL++
//! and its relatives, libFuzzer, cargo-fuzz, honggfuzz and LibAFL, and treats anything else as a
//! plain folder of inputs. [`Watcher`] follows a folder as it fills. Neither changes a folder, nor
//! opens an input.
//!
//! [`Fuzzers`] starts AFL++ or libFuzzer, and an [`AnnouncementFolder`] finds the fuzzers that users start.
//! Either way each is an [`Instance`], which tells its new inputs and takes a weight for each entry.
//! [`queues`] reads the same from a folder in which no fuzzer runs.

mod afl;
mod announcements;
pub mod archive;
mod folder;
mod guards;
mod hook;
mod instance;
mod launch;
mod listing;
mod names;
mod project;
mod protocol;
mod queue;
mod start_error;
mod walk;
mod watch;

pub use afl::records::records;
pub use afl::replay::{install_replay, replay_variables};
pub use announcements::{Announcement, AnnouncementFolder};
pub use guards::{Action, Guard, GuardFile};
pub use instance::{Instance, News};
pub use launch::{Fuzzer, Fuzzers, Plan, end_with_this_thread};
pub use project::{Harness, harnesses, project_corpus};
pub use protocol::report::{Counters, Effort, Report};
pub use queue::{Crash, Entry, Queue, corpus, queues};
pub use start_error::StartError;
pub use watch::{Look, Settled, Watcher};

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

/// Stands for the input's path among a target's arguments.
const PLACEHOLDER: &str = "@@";
const PRELOAD: &str = "LD_PRELOAD";

/// The crashing inputs under a path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Collected {
    /// Regular files, sorted. Each starts with the path as it was given.
    pub inputs: Vec<PathBuf>,
    /// What was left out although the user may have meant it, and why.
    pub skipped: Vec<(PathBuf, String)>,
    /// How the fuzzer ran its target, where the folder says.
    pub command: Option<FuzzerCommand>,
}

/// How a fuzzer ran its target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FuzzerCommand {
    /// The target: absolute if it was found, else as the fuzzer wrote it.
    pub program: PathBuf,
    /// Its arguments, with `@@` for the input's path.
    pub args: Vec<OsString>,
    /// The fuzzer's working directory, if an argument names a file relative to it.
    pub cwd: Option<PathBuf>,
    /// How the input's file name ended, such as `.png`.
    pub input_suffix: String,
    /// The file that the target opens by itself to get its input, as the fuzzer named it.
    pub input_name: Option<PathBuf>,
    /// The variables that the fuzzer set for the target.
    pub env: Vec<(OsString, OsString)>,
    /// The time after which the fuzzer called a run a hang.
    pub time_limit: Option<Duration>,
    /// The limit on address space, in bytes.
    pub address_space: Option<u64>,
}

/// Why a path gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The path is missing or cannot be read.
    #[error("cannot read {path:?}: {reason}; check the path and its permissions")]
    Unreadable {
        /// The path as given.
        path: PathBuf,
        /// What the system said.
        reason: io::Error,
    },
    /// The path is a pipe, socket or device.
    #[error("{0:?} is neither a file nor a folder; save the input to a file and name that")]
    NotAFile(PathBuf),
    /// The folder is too large to be a folder of crashes.
    #[error("{0:?} holds over {max} files and folders; name the folder of crashes itself", max = crate::listing::MAX_ENTRIES)]
    TooManyEntries(PathBuf),
}

/// Finds the crashing inputs in a file, a folder of inputs or a fuzzer's output folder.
///
/// Whatever is named directly is taken at its word, so AFL++'s `hangs` and `queue` are read when
/// `path` is that folder, and only then.
pub fn collect(path: &Path) -> Result<Collected, Error> {
    let metadata = fs::metadata(path).map_err(|reason| Error::Unreadable {
        path: path.into(),
        reason,
    })?;
    let mut found = if metadata.is_dir() {
        walk::walk(path)?
    } else if metadata.is_file() {
        walk::Found {
            inputs: vec![path.into()],
            ..Default::default()
        }
    } else {
        return Err(Error::NotAFile(path.into()));
    };
    found.inputs.sort();
    found.skipped.sort();

    // Instances may run different builds. The one with the most crashes speaks for them.
    found.instances.sort_by_cached_key(|instance| {
        let crashes = found.inputs.iter().filter(|i| i.starts_with(instance));
        (std::cmp::Reverse(crashes.count()), instance.clone())
    });
    let command = found
        .instances
        .into_iter()
        .chain(afl::enclosing_instance(path))
        .find_map(|instance| afl::command(&instance, None));
    Ok(Collected {
        inputs: found.inputs,
        skipped: found.skipped,
        command,
    })
}
