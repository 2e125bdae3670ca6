//! Files that a run could not have as it would outside Rootward.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One such file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lack {
    /// What was wrong.
    pub kind: LackKind,
    /// Its path, with bytes that are not UTF-8 spelt as `\xff`.
    pub path: String,
}

/// Why a run could not have a file.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum LackKind {
    /// The sandbox refused to let it read the file.
    Read,
    /// A copy of the build ran, and the file was not kept with it.
    NotKept,
    /// A copy of the build ran, and used a file that is newer than the build.
    Changed,
    /// The sandbox refused to let it write the file.
    Write,
}
