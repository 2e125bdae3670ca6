//! What a fuzzer's target does about the bugs that are known.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

/// What becomes of a run in which a known bug's guard holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[derive(Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case", parse_err_ty = String, parse_err_fn = unknown)]
pub enum KnownBugs {
    /// Nothing: it crashes.
    Crash,
    /// It ends quietly.
    Skip,
    /// The value gets a clean one and the run goes on, or else it ends quietly.
    Pass,
}

fn unknown(_: &str) -> String {
    "the choices are crash, skip and pass".to_owned()
}

impl KnownBugs {
    /// What holds for a stored record that does not say.
    pub(crate) fn unguarded() -> Self {
        Self::Crash
    }
}

impl Default for KnownBugs {
    fn default() -> Self {
        super::tuning::KNOWN_BUGS
    }
}
