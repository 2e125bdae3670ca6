//! How dangerous a crash looks.

use crate::Access;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How dangerous a crash looks. It is an estimate, not a proof either way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Severity {
    /// The grade.
    pub level: Level,
    /// What it rests on.
    pub harm: Harm,
}

/// A grade of severity, mildest first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// It stops the program and no more.
    Low,
    /// It may disclose memory.
    Medium,
    /// It corrupts memory.
    High,
    /// It diverts control flow.
    Critical,
}

/// The worst thing that a run was seen to do. An access is given where its kind is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Harm {
    /// It uses an address near null.
    NearNull(Option<Access>),
    /// It jumps to an address that is not code.
    WildJump,
    /// It overwrites a return address or its canary.
    SmashedFrame,
    /// It frees a block twice.
    DoubleFree,
    /// It frees what the allocator did not hand out that way.
    InvalidFree,
    /// It overwrites the allocator's records.
    DamagedHeap,
    /// It leaves the object that a pointer was meant for.
    OutsideObject(Option<Access>),
    /// It uses a freed block.
    FreedBlock(Option<Access>),
    /// It uses a variable whose scope has ended.
    GoneVariable(Option<Access>),
    /// It uses a pointer to nothing.
    BadPointer(Option<Access>),
    /// It runs into the guard at the end of the stack.
    StackGuard,
    /// It makes an access that a sanitizer rejects for some other reason.
    RejectedAccess,
    /// It uses memory that was not set.
    UnsetValue,
    /// It stops itself.
    StopsItself,
    /// It stops on a division.
    Division,
    /// It breaks a rule of the language.
    UndefinedBehavior,
    /// It uses up memory.
    Memory,
    /// It uses up time.
    Time,
    /// It stops in some other way.
    Stops,
    /// The sentence that a store of format 1 holds.
    Worded(String),
}
