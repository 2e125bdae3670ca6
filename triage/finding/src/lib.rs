//! What triage learnt about one crash, as plain data.
//!
//! These types are stored, so they are promises: add fields with defaults, and
//! never rename or remove one.

mod ending;
mod fact;
mod kind;
mod lack;
mod place;
mod repeat;
mod setback;
mod severity;
mod support;
mod worded;

pub use ending::Access;
pub use ending::{Ending, Manner};
pub use fact::{Arithmetic, Fact, Object, Storage, Value};
pub use kind::Kind;
pub use lack::{Lack, LackKind};
pub use place::Place;
pub use repeat::{Cure, Precedent, Proof, Proposal, Shape};
pub use setback::{Obstacle, Setback};
pub use severity::{Harm, Level, Severity};
pub use support::{
    Condition, Confidence, Guard, Measured, Operand, OtherCause, Runs, Subject, Suggestion,
    Support, Topic, Usual,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Linux maps nothing below this address, so a fault there is a null pointer plus an offset.
pub const NULL_PAGES: u64 = 0x1_0000;
/// The name of the engine where none has run.
pub const NO_ENGINE: &str = "none";

/// What came of running one input on one build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It crashed, hung or ran out of memory at least once.
    Crashed(#[serde(deserialize_with = "worded::or_typed")] Box<Finding>),
    /// It never did.
    Unreproduced {
        /// What it did instead, such as "exited with status 0 in 5 of 5 runs".
        reason: String,
        /// Why that says nothing about the input.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        hindrance: Option<Hindrance>,
        /// What may tell the owner why. It is shown to nobody else.
        #[serde(default)]
        conduct: Conduct,
    },
}

impl Outcome {
    /// An input that did not crash, of whose runs no more is known.
    pub fn unreproduced(reason: String, hindrance: Option<Hindrance>) -> Self {
        Self::Unreproduced {
            reason,
            hindrance,
            conduct: Conduct::default(),
        }
    }
}

/// What a program did with an input that showed no bug.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conduct {
    /// The first and the last lines that it printed.
    pub printed: String,
    /// Whether it ended without having read the input.
    pub left_input_unread: bool,
    /// The status with which it exited, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<i32>,
}

/// What kept an input from having its chance to crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hindrance {
    /// The program could not be loaded, or crashed before it read the input.
    NotStarted,
    /// Rootward failed on it each time.
    SetAside,
    /// It passed the limit on writes or on processes.
    Stopped,
    /// It could not have a file, or something else, that it asked for.
    LackedFile,
}

/// One crash, explained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What went wrong, judged at the cause where that is known.
    pub kind: Kind,
    /// Where it went wrong.
    pub cause: Cause,
    /// Where else it may have gone wrong, the likeliest first.
    pub other_causes: Vec<OtherCause>,
    /// What tells this crash from runs that pass.
    pub guard: Option<Guard>,
    /// The evidence, oldest first. It includes the cause and ends at the crash.
    pub steps: Vec<Step>,
    /// Whether the run was too long to be replayed whole, so that an earlier fault may be missed.
    pub partly_replayed: bool,
    /// How the run ended.
    pub ending: Ending,
    /// How dangerous it looks.
    pub severity: Severity,
    /// The bytes of the input that the bad value came from, where the steps reach them.
    pub input_offsets: Vec<Range<u64>>,
    /// If there are none: the bytes on which the nearest branches before the cause decided.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deciding_offsets: Vec<Range<u64>>,
    /// The engine that recorded the run.
    pub engine: String,
    /// Why that is not the engine that was tried first. Empty if it is.
    pub engine_setbacks: Vec<Setback>,
    /// Why the cause was not traced. Empty if the method is reverse execution.
    pub setbacks: Vec<Setback>,
    /// How often the input crashed.
    pub attempts: Attempts,
    /// The text of a sanitizer's report on this input.
    pub sanitizer_report: Option<String>,
    /// Whether only the target's ASan build showed this, so that it takes that build to repeat it.
    pub needs_asan: bool,
    /// Files that the run could not have, which may be why it crashed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacks: Vec<Lack>,
    /// Set if the crash had no analysis of its own. Its steps and values are then another's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precedent: Option<Precedent>,
}

impl Cause {
    /// One that nothing has confirmed, and of which no more is known.
    pub fn new(place: Place, method: Method, fact: Fact) -> Self {
        Self {
            place,
            variables: Vec::new(),
            method,
            confidence: Confidence::untested(method),
            fact,
            step: None,
            support: Vec::new(),
            discriminator: None,
            unnamed_discriminator: None,
            origin: None,
            rivals: Vec::new(),
            fields: Vec::new(),
            topics: Vec::new(),
            measured: None,
            is_reworked: false,
        }
    }
}

impl Finding {
    /// That of an input which has crashed once, under no engine, and of which no more is known.
    pub fn new(kind: Kind, cause: Cause, ending: Ending, severity: Severity) -> Self {
        Self {
            kind,
            cause,
            other_causes: Vec::new(),
            guard: None,
            steps: Vec::new(),
            partly_replayed: false,
            ending,
            severity,
            input_offsets: Vec::new(),
            deciding_offsets: Vec::new(),
            engine: NO_ENGINE.to_owned(),
            engine_setbacks: Vec::new(),
            setbacks: Vec::new(),
            attempts: Attempts {
                crashed: 1,
                runs: 1,
            },
            sanitizer_report: None,
            needs_asan: false,
            lacks: Vec::new(),
            precedent: None,
        }
    }

    /// The step that is the cause.
    pub fn cause_step(&self) -> Option<&Step> {
        self.steps.get(self.cause.step?)
    }
}

/// Where a crash went wrong. Its line and discriminator identify it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    /// The line to look at.
    pub place: Place,
    /// The variables that hold the bad value there, such as `img->buf`.
    pub variables: Vec<String>,
    /// How the cause is known.
    pub method: Method,
    /// How far to trust it.
    pub confidence: Confidence,
    /// What happened there.
    pub fact: Fact,
    /// The index of its step among the finding's.
    pub step: Option<usize>,
    /// What the confidence rests on.
    pub support: Vec<Support>,
    /// Tells apart bugs that share the line, such as two fields that one constructor leaves unset.
    pub discriminator: Option<String>,
    /// What the discriminator would be if debug info had not named the variable. Optimised code names
    /// it at some of its uses and not at others, and those are still one bug.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unnamed_discriminator: Option<String>,
    /// The line that identifies the bug in place of its own: where a field that several lines use
    /// was left unset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Place>,
    /// The lines that came a close second, where no evidence told them from this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rivals: Vec<Place>,
    /// The bytes of the input behind the likeliest suspects, or behind the branches that led to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Range<u64>>,
    /// What a fault on a line next to this one must share to be the same bug.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<Topic>,
    /// Its value, where one instruction has that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<Measured>,
    /// Whether its line goes on to compute with that value, so that what the line sets is another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_reworked: bool,
}

/// How a cause is known, best first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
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
    /// Its value.
    pub value: Option<Value>,
    /// What happened.
    pub fact: Fact,
    /// How the step is known.
    pub evidence: Evidence,
}

/// How one step is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// A hardware watchpoint saw the write.
    Watchpoint,
    /// A hardware breakpoint saw the instruction run.
    Breakpoint,
    /// The instruction was seen to run in an instrumented replay of the recording.
    Replay,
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

/// How often an input crashed. It is flaky when the two numbers differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attempts {
    /// Runs that crashed.
    pub crashed: u32,
    /// All runs.
    pub runs: u32,
}
