use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A program and how to run it.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The executable or script, as an absolute path.
    pub program: PathBuf,
    /// Its arguments. `@@` anywhere in one stands for the input's path; with none, the input goes
    /// to standard input.
    pub args: Vec<OsString>,
    /// Laid over a small fixed environment. Nothing else is inherited.
    pub env: BTreeMap<OsString, OsString>,
    /// The working directory. By default it is the run's scratch directory.
    pub cwd: Option<PathBuf>,
    /// Ends the input's file name, for programs that go by extension.
    pub input_suffix: String,
    /// The input's whole path within the scratch directory, for programs that open a fixed name.
    /// An absolute one is seen by this run alone, which takes a mount namespace.
    pub input_name: Option<PathBuf>,
    /// Whether addresses are random, as under a fuzzer. They are fixed by default, so that runs agree.
    pub randomises_layout: bool,
    /// Whether a sanitizer's `malloc` returns null for an impossible size, unless the user says otherwise.
    pub allocations_may_fail: bool,
    /// Whether its attempts to close or replace standard error do nothing.
    pub keeps_stderr: bool,
    /// Where the run is cut off.
    pub limits: Limits,
    /// What it may touch.
    pub access: Access,
}

/// Where a run is cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Wall-clock time, less the time spent waiting for a processor.
    pub time: Duration,
    /// Resident bytes, over all the run's processes, with a shared page counted once.
    pub memory: u64,
    /// The bytes that the files which it writes may take together.
    pub disk: u64,
    /// Processes at one time. It may have 16 times as many threads.
    pub processes: u64,
    /// Address space in bytes, for crashes that need the fuzzer's limit to make `malloc` fail.
    pub address_space: Option<u64>,
}

/// A limit that protects the machine. Passing it is no fault of the program's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quota {
    /// [`Limits::disk`].
    Disk,
    /// [`Limits::processes`].
    Processes,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(10),
            memory: 2 << 30,
            disk: 1 << 30,
            processes: 256,
            address_space: None,
        }
    }
}

impl Launch {
    /// Runs `program` with no arguments, under the default limits.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: None,
            input_suffix: String::new(),
            input_name: None,
            randomises_layout: false,
            allocations_may_fail: true,
            keeps_stderr: false,
            limits: Limits::default(),
            access: Access::default(),
        }
    }

    pub(crate) fn absolute_input_name(&self) -> Option<&Path> {
        self.input_name.as_deref().filter(|it| it.is_absolute())
    }

    pub(crate) fn has_own_tmp(&self) -> bool {
        self.access.own_tmp || self.absolute_input_name().is_some()
    }
}

/// How a run's sandbox differs from the usual one. Paths are absolute.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Folders that it cannot read, such as the store.
    pub hidden: Vec<PathBuf>,
    /// The files of its build besides the program. It can read what lies beside them.
    pub build: Vec<PathBuf>,
    /// What else it can read, even in a hidden folder.
    pub read: Vec<PathBuf>,
    /// What it can write, besides its scratch directory.
    pub write: Vec<PathBuf>,
    /// Whether it can open Internet sockets.
    pub network: bool,
    /// Whether it has a `/tmp` and a `/var/tmp` of its own. It does not start where the kernel refuses that.
    pub own_tmp: bool,
    /// Whether it can list the hidden folders below one that it can list. Preventing that means
    /// answering its calls, which rr would then not see.
    pub lists_below: bool,
    /// Whether it has no sandbox at all. The limits still hold.
    pub unconfined: bool,
}

/// A limit that a run went past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    /// [`Limits::time`].
    Time,
    /// [`Limits::memory`].
    Memory,
    /// Another limit.
    Quota(Quota),
}
