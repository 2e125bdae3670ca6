//! What a model learns to recognise.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// The class that a model tells from a fuzzer's other entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(Display, EnumString)]
#[strum(serialize_all = "kebab-case", parse_err_ty = String, parse_err_fn = unknown)]
pub enum Labels {
    /// Crashing inputs, as in the paper. Mostly this learns that a run was cut short.
    #[default]
    Crashes,
    /// The clean entries from which each bug's first crashes were mutated.
    Parents,
}

fn unknown(_: &str) -> String {
    "the labels are crashes and parents".to_owned()
}
