//! How a build was fuzzed. Like the other records, this is a promise.

use crate::OsText;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What a build and the files beside it say about running it. The user's options go over it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fuzzing {
    /// Whether it has AFL++'s driver for libFuzzer harnesses, which by itself needs a path.
    pub afl_driver: bool,
    /// Whether AFL++ runs many inputs in one of its processes.
    pub persistent: bool,
    /// What its fuzzer sets.
    pub settings: Settings,
}

/// The settings of a build's fuzzer. None of them names a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The `.options` file or OSS-Fuzz folder that they come from, if any does.
    pub origin: Option<OsText>,
    /// The time limit of one run, in milliseconds.
    pub timeout_ms: Option<u64>,
    /// The limit on resident memory, in bytes.
    pub memory: Option<u64>,
    /// libFuzzer's flags, without their dash.
    pub flags: BTreeMap<String, i32>,
    /// The sanitizers' options, by variable.
    pub sanitizers: BTreeMap<String, String>,
    /// The keys and sections of the file that were not taken.
    pub left_out: Vec<String>,
}

impl Fuzzing {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
