//! One use of a file by a run.

use std::path::PathBuf;

/// One use of one file, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Touch {
    /// Its absolute path, as the program spelt it.
    pub path: PathBuf,
    /// What the program wanted of it.
    pub purpose: Purpose,
    /// Whether the sandbox stood in the way.
    pub is_refused: bool,
}

/// What a program wants of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// To learn whether it exists, or its size.
    Look,
    /// To read, list or run it.
    Read,
    /// To write or make it.
    Write,
    /// To read and write it.
    Update,
}
