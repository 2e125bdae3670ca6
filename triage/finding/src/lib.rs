//! What triage learnt about one crash, as plain data.
//!
//! These types are stored and printed as JSON, so they are promises: add fields with defaults, and
//! never rename or remove one.

mod kind;
mod place;

pub use kind::{Kind, Level, Severity};
pub use place::Place;

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;

/// What came of running one input on one build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It crashed, hung or ran out of memory at least once.
    Crashed(Box<Finding>),
    /// It never did.
    Unreproduced {
        /// What it did instead, such as "exited with status 0 in 5 of 5 runs".
        reason: String,
    },
}

/// One crash, explained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What went wrong, judged at the cause where that is known.
    pub kind: Kind,
    /// Where it went wrong.
    pub cause: Cause,
    /// The evidence, oldest first. It includes the cause and ends at the crash.
    pub steps: Vec<Step>,
    /// How the run ended.
    pub ending: Ending,
    /// How dangerous it looks.
    pub severity: Severity,
    /// The bytes of the input that the bad value came from, where the steps reach them.
    pub input_offsets: Vec<Range<u64>>,
    /// The engine that recorded the run.
    pub engine: String,
    /// Why that is not the engine that was tried first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine_reason: Option<String>,
    /// Why the cause was not traced. Set unless the method is reverse execution.
    pub fallback_reason: Option<String>,
    /// How often the input crashed.
    pub attempts: Attempts,
    /// The text of a sanitizer's report on this input.
    pub sanitizer_report: Option<String>,
    /// Whether only the target's ASan build showed this, so that it takes that build to repeat it.
    pub needs_asan: bool,
}

/// Where a crash went wrong. Crashes with the same line and discriminator are one bug.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    /// The line to look at.
    pub place: Place,
    /// The variables that hold the bad value there, such as `img->buf`.
    pub variables: Vec<String>,
    /// How the cause is known.
    pub method: Method,
    /// What happened there, as a clause with no input-specific numbers: "`img->buf` is set to null".
    pub summary: String,
    /// Tells apart bugs that share the line, such as two fields that one constructor leaves unset.
    pub discriminator: Option<String>,
    /// What the discriminator would be if debug info had not named the variable. Optimised code names
    /// it at some of its uses and not at others, and those are still one bug.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unnamed_discriminator: Option<String>,
}

/// How a cause is known, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Traced by running the crash backwards.
    ReverseExecution,
    /// Taken from a sanitizer's report.
    Sanitizer,
    /// Only the stack at the crash is known.
    Stack,
}

/// One link in the chain from cause to crash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// Where it happened.
    pub place: Place,
    /// The variable concerned, where debug info names one.
    pub variable: Option<String>,
    /// Its value, as a person would write it: `-1`, `0x5555555592a0`.
    pub value: Option<String>,
    /// Why the step matters: "returned from `lookup`".
    pub note: String,
    /// How the step is known.
    pub evidence: Evidence,
}

/// How one step is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// A hardware watchpoint saw the write.
    Watchpoint,
    /// A hardware breakpoint saw the instruction run.
    Breakpoint,
    /// The instruction lies on the only path to one that was seen to run.
    Disassembly,
    /// The log of system calls holds the write.
    SystemCall,
    /// The processor or the kernel reported it as the run ended.
    Fault,
    /// Read from a call stack.
    Stack,
    /// A sanitizer reported it.
    Sanitizer,
}

/// The state in which a run ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// One line, such as "SIGSEGV reading 0x10".
    pub description: String,
    /// The innermost frame in the user's own code: the crash site.
    pub site: Place,
    /// Identifies the top of the stack, without addresses or lines. Untraced crashes match on it.
    pub signature: String,
    /// The innermost frames, inlined ones included.
    pub stack: Vec<Place>,
    /// The general registers, by name.
    pub registers: BTreeMap<String, u64>,
    /// The end of what the program printed.
    pub output: String,
}

/// How often an input crashed. It is flaky when the two numbers differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempts {
    /// Runs that crashed.
    pub crashed: u32,
    /// All runs.
    pub runs: u32,
}
