//! What is stored, as JSON. These types are promises: add fields with defaults, and never rename
//! or remove one without a new format version.

use crate::{BugId, CrashId, Digest, Fuzzing, OsText, TargetName};
use rootward_finding::{Attempts, Confidence, Hindrance, Kind, Level, Method, Outcome, Place};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Keys, and their values as JSON.
pub(crate) type Records = BTreeMap<String, String>;

/// A program and how to run it, under a name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// Its name.
    pub name: TargetName,
    /// Whether the user set it up by name. If not, it follows the last triage that gave a program.
    pub declared: bool,
    /// When it was last set up, in seconds since 1970.
    pub updated: u64,
    /// Its current build and options.
    pub setup: Setup,
}

/// All that decides what comes of running an input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The program.
    pub build: Build,
    /// The same program built with ASan.
    pub asan: Option<Build>,
    /// Its arguments, with `@@` for the input's path.
    pub args: Vec<OsText>,
    /// The folder that the arguments are relative to, if some could not be made absolute.
    pub args_folder: Option<OsText>,
    /// What the user chose.
    pub options: RunOptions,
}

impl Setup {
    /// The build, then the ASan build if there is one.
    pub fn builds(&self) -> impl Iterator<Item = &Build> {
        std::iter::once(&self.build).chain(&self.asan)
    }
}

/// A target's options. What is unset takes its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    /// The time limit of one run, in milliseconds.
    pub timeout_ms: Option<u64>,
    /// The limit on resident memory, in bytes.
    pub memory: Option<u64>,
    /// The limit on what a run writes, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<u64>,
    /// The limit on a run's processes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processes: Option<u64>,
    /// The limit on address space, in bytes. Zero lifts it.
    pub address_space: Option<u64>,
    /// The time limit of one analysis, in milliseconds.
    pub budget_ms: Option<u64>,
    /// Environment variables. Of two with one name, the later counts.
    pub env: Vec<(OsText, OsText)>,
    /// The working directory.
    pub cwd: Option<OsText>,
    /// Ends the input's file name.
    pub suffix: Option<String>,
    /// The name under which the target finds its input in its working directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_name: Option<OsText>,
    /// Where source files are now.
    pub source_maps: Vec<SourceMap>,
    /// Globs on functions, source paths and modules that cannot hold a cause.
    pub ignore: Vec<String>,
    /// What the target may read besides what the sandbox allows by itself.
    pub allow_read: Vec<OsText>,
    /// What it may write.
    pub allow_write: Vec<OsText>,
    /// Whether it may open Internet sockets.
    pub allow_network: bool,
    /// Whether it runs without the sandbox.
    pub no_sandbox: bool,
    /// Inputs that pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clean: Option<CleanFile>,
}

/// The file that holds a target's clean inputs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CleanFile {
    /// Its name.
    pub digest: Digest,
    /// How many inputs it holds.
    pub count: u64,
}

/// Says that source which was compiled under one folder is now under another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceMap {
    /// The folder as the debug info spells it.
    pub from: OsText,
    /// The folder on this machine.
    pub to: OsText,
}

/// One binary of a target, with the files that it needs and the system does not supply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    /// The executable or script.
    pub program: KeptFile,
    /// Its shared libraries.
    pub libraries: Vec<KeptFile>,
    /// Their separate debug files.
    pub debug_files: Vec<KeptFile>,
    /// The system's libraries that it loads, of which no copy is kept.
    pub system_libraries: Vec<OsText>,
    /// Where the loader must look for its libraries, if it does not find them by itself.
    pub library_path: Option<OsText>,
    /// Whether it is a `#!` script, which may start any program.
    pub script: bool,
    /// Whether it is a libFuzzer binary, which takes its input as an argument.
    pub libfuzzer: bool,
    /// Whether a sanitizer reserves more address space than any limit allows.
    pub shadow_memory: bool,
    /// Whether it has line tables.
    pub has_lines: bool,
    /// How it was fuzzed.
    #[serde(default, skip_serializing_if = "Fuzzing::is_empty")]
    pub fuzzing: Fuzzing,
}

impl Build {
    /// All of its files, the program first.
    pub fn files(&self) -> impl Iterator<Item = &KeptFile> {
        std::iter::once(&self.program)
            .chain(&self.libraries)
            .chain(&self.debug_files)
    }

    /// Identifies it by the names and contents of its files.
    pub fn id(&self) -> Digest {
        Digest::of_parts(
            self.files()
                .flat_map(|file| [file.name.0.as_encoded_bytes(), file.digest.as_ref()]),
        )
    }
}

/// A file of which the store has a copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptFile {
    /// Where it was.
    pub path: OsText,
    /// The file name under which it is looked for.
    pub name: OsText,
    /// What it held.
    pub digest: Digest,
}

/// One input of one target, and what it last did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crash {
    /// Its id, which follows from the target's name and the content.
    pub id: CrashId,
    /// Its target.
    pub target: TargetName,
    /// The path or name under which it first came.
    pub name: OsText,
    /// Its content.
    pub input: Digest,
    /// The content's length.
    pub size: u64,
    /// When it first came, in seconds since 1970.
    pub received: u64,
    /// What it last did.
    pub standing: Standing,
}

/// What a crash last did, in as much detail as a list of crashes needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// It has not been run.
    Pending,
    /// It did not crash.
    Unreproduced {
        /// The file that holds its [`Report`].
        report: Digest,
        /// What it did instead.
        reason: String,
        /// Why that says nothing about the input.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        hindrance: Option<Hindrance>,
    },
    /// It crashed.
    Grouped {
        /// The file that holds its [`Report`].
        report: Digest,
        /// Its [`Group`].
        group: Digest,
        /// The engine that recorded it.
        engine: String,
        /// How often it crashed.
        attempts: Attempts,
    },
}

impl Standing {
    /// The file that holds the crash's [`Report`], once it has been run.
    pub fn report(&self) -> Option<Digest> {
        match self {
            Self::Pending => None,
            Self::Unreproduced { report, .. } | Self::Grouped { report, .. } => Some(*report),
        }
    }
}

/// All that came of running one input under one setup.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The file that holds the [`Setup`].
    pub setup: Digest,
    /// What happened.
    pub outcome: Outcome,
    /// Copies of the source files that the outcome names, by the name that it gives them.
    pub sources: BTreeMap<String, Digest>,
    /// What the outcome depends on besides the setup. Without this it is not reused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used: Option<Vec<UsedFile>>,
}

impl Report {
    /// One that is never reused.
    pub fn new(setup: Digest, outcome: Outcome, sources: BTreeMap<String, Digest>) -> Self {
        Self {
            setup,
            outcome,
            sources,
            used: None,
        }
    }

    /// Whether it was filed with a precedent, and has had no analysis of its own.
    pub fn is_repeat(&self) -> bool {
        matches!(&self.outcome, Outcome::Crashed(it) if it.precedent.is_some())
    }
}

/// A file that a run read, listed or looked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsedFile {
    /// Where.
    pub path: OsText,
    /// Whether it is known by what it held, and not by its size and date.
    pub by_content: bool,
    /// Identifies what was there.
    pub state: Digest,
}

/// All that grouping and ranking know of a crash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Traits {
    /// The id of the bug that the crash makes if it joins no other.
    pub cause: BugId,
    /// The id that it would have had if debug info had not named its variable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unnamed: Option<BugId>,
    /// Identifies the cause's line, if that is known.
    pub line: Option<Digest>,
    /// How the cause is known.
    pub method: Method,
    /// What went wrong.
    pub kind: Kind,
    /// How dangerous it looks.
    pub level: Level,
    /// Whether some runs did not crash.
    pub flaky: bool,
    /// Whether only the ASan build showed it.
    pub needs_asan: bool,
    /// Identifies the top of the stack.
    pub signature: String,
    /// Where it crashed.
    pub site: Place,
    /// How sure the cause is. A finding of format 1 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Confidence>,
    /// Identifies the lines of the other causes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_lines: Vec<Digest>,
    /// Identifies the lines that came a close second to the cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rival_lines: Vec<Digest>,
    /// Causes that have one of these in common are the same mistake in the source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<Digest>,
    /// Where the crash was before its latest triage. It decides ids, and not what is one bug.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub past: Option<Past>,
}

impl Traits {
    /// How far to trust the cause.
    pub fn confidence(&self) -> Confidence {
        self.confidence.unwrap_or(Confidence::untested(self.method))
    }
}

/// The bug that a crash was in when it was triaged again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Past {
    /// Its id, before any merge is followed.
    pub bug: BugId,
    /// How many crashes it had.
    pub size: u64,
    /// Other ids that led to it.
    pub aliases: Vec<BugId>,
    /// Another bug that had the crash's new cause already, and how many crashes that had.
    pub rival: Option<(BugId, u64)>,
}

/// The crashes of a target that have the same traits. A bug is one or more groups, so listing
/// bugs reads these and not every crash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// Its id.
    pub id: Digest,
    /// What its crashes share.
    pub traits: Traits,
    /// How many there are.
    pub count: u64,
}

impl Group {
    /// The group for these traits, with no crashes yet.
    pub fn new(traits: Traits) -> Self {
        Self {
            id: Digest::of(&encode(&traits)),
            traits,
            count: 0,
        }
    }
}

pub(crate) fn encode(record: &impl Serialize) -> Vec<u8> {
    to_text(record).into_bytes()
}

pub(crate) fn to_text(record: &impl Serialize) -> String {
    serde_json::to_string(record).expect("records hold only what JSON can")
}

pub(crate) fn decode<T: serde::de::DeserializeOwned>(
    name: impl std::fmt::Display,
    bytes: &[u8],
) -> Result<T, crate::Error> {
    serde_json::from_slice(bytes)
        .map_err(|error| crate::Error::Damaged(format!("cannot read {name} ({error})")))
}

/// A crash's place in its target's queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    /// The target.
    pub target: TargetName,
    /// The crash.
    pub crash: CrashId,
    /// How many crashes that look like it came before it, once it has been looked at.
    pub lookalikes: Option<u64>,
    /// When it was queued, in microseconds since 1970.
    pub queued: u64,
    /// How often its analysis has died.
    pub deaths: u32,
    /// The report that it has from an earlier setup, if it is queued again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supersedes: Option<Digest>,
}

impl Ticket {
    pub(crate) fn new(crash: &Crash, queued: u64) -> Self {
        Self {
            target: crash.target.clone(),
            crash: crash.id,
            lookalikes: None,
            queued,
            deaths: 0,
            supersedes: crash.standing.report(),
        }
    }

    /// Whether its crash still needs the run: no command or other server has triaged it since.
    pub fn awaits(&self, crash: &Crash) -> bool {
        (crash.standing.report()).is_none_or(|report| Some(report) == self.supersedes)
    }

    /// Lower goes first: what looks new, then what has not been looked at, then the look-alikes.
    pub(crate) fn rank(&self) -> u64 {
        match self.lookalikes {
            Some(0) => 0,
            None => 1,
            Some(earlier) => earlier.saturating_add(1),
        }
    }
}
