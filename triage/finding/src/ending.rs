//! How a run ended.

use crate::Place;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The state in which a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// What ended it.
    pub manner: Manner,
    /// The innermost frame in the user's own code: the crash site.
    pub site: Place,
    /// Identifies the top of the stack, without addresses or lines.
    pub signature: String,
    /// The innermost frames, inlined ones included.
    pub stack: Vec<Place>,
    /// The indexes in `stack` of the frames that are not the user's own code.
    pub runtime_frames: Vec<usize>,
    /// The general registers, by name.
    pub registers: BTreeMap<String, u64>,
    /// The end of what the program printed.
    pub output: String,
    /// The last lines that the program itself printed before it aborted.
    pub last_words: Option<String>,
}

/// What ended a run. Messages are the target's own text, whole, and may have several lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Manner {
    /// A signal, by its name, of which no more is known.
    Signal(String),
    /// The processor refused an access.
    Fault {
        /// The signal's name.
        signal: String,
        /// How the memory was used.
        access: Option<Access>,
        /// The address.
        address: Option<u64>,
    },
    /// The stack ran into its guard.
    StackEnd {
        /// The signal's name.
        signal: String,
    },
    /// The program exited with this status.
    Exit(i32),
    /// The time limit passed.
    Timeout {
        /// That limit.
        milliseconds: u64,
    },
    /// The memory limit was passed.
    OutOfMemory {
        /// That limit.
        bytes: u64,
    },
    /// Rust code panicked with this message.
    Panic(String),
    /// An assertion of this condition failed.
    Assertion(String),
    /// Nothing caught a C++ exception.
    Exception {
        /// Its type.
        class: String,
        /// What its `what()` gave, which may be nothing.
        message: String,
    },
    /// The C library or a language's runtime gave up with this message.
    Runtime(String),
    /// A sanitizer or a fuzzer made a report.
    Reported {
        /// Its name.
        tool: String,
        /// Its name for the fault, or UBSan's message.
        label: String,
        /// The bad access, and its address.
        access: Option<(Access, u64)>,
    },
    /// The sentence that a store of format 1 holds.
    Worded(String),
}

/// A use of memory, the least dangerous first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    /// A load.
    Read,
    /// A store.
    Write,
    /// A jump, call or return.
    Execute,
}
