use crate::Access;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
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
    /// Whether addresses are random, as under a fuzzer. They are fixed by default, so that runs agree.
    pub randomises_layout: bool,
    /// Where the run is cut off.
    pub limits: Limits,
    /// What it may touch.
    pub access: Access,
}

/// Where a run is cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Wall-clock time.
    pub time: Duration,
    /// Resident bytes, over all the run's processes.
    pub memory: u64,
    /// Address space in bytes, for crashes that need the fuzzer's limit to make `malloc` fail.
    pub address_space: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(10),
            memory: 2 << 30,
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
            randomises_layout: false,
            limits: Limits::default(),
            access: Access::default(),
        }
    }
}
