//! How sure a cause is, and what that rests on.

use crate::{Access, Fact, Method, Place, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far to trust a cause, the surest first. `docs/benchmarks.md` says how often each is right.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Confidence {
    /// An experiment confirmed it, or the fault proves it.
    High,
    /// Traced, and the best of several.
    Medium,
    /// The sanitizer's or the stack's answer.
    Low,
}

impl Confidence {
    /// That of a cause which nothing has confirmed.
    pub fn untested(method: Method) -> Self {
        match method {
            Method::ReverseExecution => Self::Medium,
            Method::Sanitizer | Method::Stack => Self::Low,
        }
    }
}

/// The result of one experiment on a cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Support {
    /// What the cause's place saw in this run, beside what it saw in runs that passed.
    Contrast {
        /// The value in this run.
        here: Value,
        /// The values in the others, but for the exceptions.
        usual: Usual,
        /// The runs that reached the place.
        runs: Runs,
        /// Those of them that saw a value as odd as this run's.
        exceptions: u32,
    },
    /// In a copy of the run the value was replaced at the cause, and the crash did not come.
    Replaced {
        /// The value that was put there.
        with: Value,
    },
    /// In a copy of the run the branch at the cause went the other way, and the crash did not come.
    OtherBranch,
    /// The input was changed at the bytes behind the cause.
    InputChanged {
        /// How many changed inputs were run.
        tried: u32,
        /// How many of those reached the cause's place and passed.
        passed: u32,
    },
    /// The fault leaves no other choice, as a use after free does for its release.
    Fault,
}

/// The values that a place sees when nothing crashes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Usual {
    /// Numbers from the first to the second.
    Between(Value, Value),
    /// Anything but zero, or null.
    NotZero,
    /// Addresses within their objects.
    InBounds,
}

/// A count of runs that passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Runs {
    /// On the user's clean inputs.
    pub clean: u32,
    /// On changed copies of the crashing input.
    pub neighbours: u32,
}

/// A place that may be the cause, but ranks lower.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherCause {
    /// The line to look at.
    pub place: Place,
    /// What happened there.
    pub fact: Fact,
    /// The variable concerned, where debug info names one.
    pub variable: Option<String>,
    /// Its value.
    pub value: Option<Value>,
    /// The index of the finding's earliest step that depends on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub joins: Option<usize>,
}

/// What a missing check is about. One such check often leaves several lines in a row to fail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    /// Reads or writes outside the blocks that this line allocates, or outside a harness's input.
    Block(Access, Option<Place>),
    /// Reads or writes outside a local, a global or a field of this size.
    Variable(Access, u64),
    /// Overflow in this computation, or in one that uses its result.
    Computation(Place),
}

/// A condition at one place that holds in the crash and not in clean runs.
///
/// It is evidence about the runs that were seen: no proof, and no patch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    /// The line. Its offset may be that of a call, where `subject` is within the function called.
    pub place: Place,
    /// What the source calls the value, where debug info says.
    pub variable: Option<String>,
    /// What is true of the value in the crash.
    pub condition: Condition,
    /// Where a running program has the value.
    pub subject: Subject,
    /// The runs that passed and reached the place.
    pub runs: Runs,
    /// Those of them in which the condition held all the same.
    pub exceptions: u32,
}

/// A guard, held against the crashes of its bug.
#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    /// The one that stops the most of them.
    pub guard: Guard,
    /// The crashes that it is known to hold in.
    pub stopped: u64,
    /// The crashes that were looked at.
    pub compared: u64,
    /// All the bug's crashes.
    pub crashes: u64,
}

/// What is true of a guard's value in the crash.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    /// It is greater than this.
    Above(Value),
    /// It is less than this.
    Below(Value),
    /// It is this.
    Equals(Value),
    /// It is what is left of a result that did not fit.
    Wraps,
    /// It is an address outside the object that it is meant for.
    OutsideObject,
}

/// One operand of one instruction of a build.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    /// The file name of the executable or library.
    pub module: String,
    /// The instruction's address in that file.
    pub offset: u64,
    /// Which of its values is meant.
    pub operand: Operand,
    /// The value's size in bytes.
    pub size: u8,
}

/// A value as one instruction had it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measured {
    /// Where a running program has it.
    pub subject: Subject,
    /// What it was in the crash.
    pub value: i64,
}

/// Which of an instruction's values a guard is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operand {
    /// What it leaves in its destination. For a call, that is what the function returns.
    Result,
    /// What it loads from memory.
    Loaded,
    /// The address that it uses.
    Address,
}
