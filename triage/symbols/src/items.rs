//! What both a symbol table and debug info speak of.

use std::ops::Range;

/// A function as it lies in memory. Each PLT stub is a function of its own, without names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Where calls enter it.
    pub entry: u64,
    /// Its code: the part with the entry, then any cold parts.
    pub ranges: Vec<Range<u64>>,
    /// Its linkage names without versions, the best known first. Empty in a stripped file.
    pub names: Vec<String>,
}

/// How much debug info a build has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugInfo {
    /// Lines, variables and types.
    Full,
    /// Lines and inlined functions.
    LinesOnly,
    /// At most a symbol table.
    None,
}
