//! What a model learns to recognise.

use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// The class that a model tells from a fuzzer's other entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Labels {
    /// Crashing inputs, as in the paper. Mostly this learns that a run was cut short.
    #[default]
    Crashes,
    /// The clean entries from which each bug's first crashes were mutated.
    Parents,
}

impl FromStr for Labels {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "crashes" => Ok(Self::Crashes),
            "parents" => Ok(Self::Parents),
            _ => Err("the labels are crashes and parents"),
        }
    }
}
