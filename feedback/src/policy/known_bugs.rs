//! What a fuzzer's target does about the bugs that are known.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// What becomes of a run in which a known bug's guard holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum KnownBugs {
    /// Nothing: it crashes.
    Crash,
    /// It ends quietly.
    Skip,
    /// The value gets a clean one and the run goes on, or else it ends quietly.
    Pass,
}

impl KnownBugs {
    /// Every choice.
    pub const ALL: [Self; 3] = [Self::Crash, Self::Skip, Self::Pass];

    /// Its name on the command line and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Crash => "crash",
            Self::Skip => "skip",
            Self::Pass => "pass",
        }
    }
}

impl Default for KnownBugs {
    fn default() -> Self {
        super::tuning::KNOWN_BUGS
    }
}

impl fmt::Display for KnownBugs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for KnownBugs {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = Self::ALL.into_iter();
        (all.find(|it| it.name() == text)).ok_or("the choices are crash, skip and pass")
    }
}
