//! Why a cause was not traced.

use serde::{Deserialize, Serialize};

/// One attempt to trace a crash that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setback {
    /// What stood in the way.
    pub obstacle: Obstacle,
    /// Whether this was on the ASan build, and another attempt on the target's own.
    pub on_asan_build: bool,
    /// The engine, unless it is the one that recorded the finding.
    pub engine: Option<String>,
}

impl From<Obstacle> for Setback {
    fn from(obstacle: Obstacle) -> Self {
        Self {
            obstacle,
            on_asan_build: false,
            engine: None,
        }
    }
}

/// What kept a crash from being traced. Text is that of an error from below.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// The run was cut off at a limit, so no value is known to be bad.
    HitLimit,
    /// The reports of this sanitizer are not traced.
    UntracedTool(String),
    /// LeakSanitizer does not work under ptrace.
    LeakCheck,
    /// The input crashes in plain runs only.
    OnlyPlainRuns,
    /// Recording slows the run down past its time limit.
    SlowRecording,
    /// The engine could not record the run.
    Unrecordable(String),
    /// The engine could not replay the run.
    Replay(String),
    /// The budget was spent.
    OutOfTime,
    /// The analysis asked as many questions as it may.
    TooLong,
    /// The crash was not seen to pass through the program's own code.
    NoOwnCode,
    /// Rootward itself panicked, with this message.
    OwnFault(String),
    /// The sentence that a store of format 1 holds.
    Worded(String),
}
