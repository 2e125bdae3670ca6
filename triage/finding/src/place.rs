use serde::{Deserialize, Serialize};
use std::fmt;

/// A place in a program. Without debug info only the module and offset are known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The file name of the executable or library. Empty outside any.
    pub module: String,
    /// The instruction's address in that file.
    pub offset: u64,
    /// The demangled function, which may have been inlined.
    pub function: Option<String>,
    /// The source file, as the debug info spells it.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The column, from 1.
    pub column: Option<u32>,
    /// The line on which the function is declared.
    pub function_line: Option<u32>,
}

impl Place {
    /// Without a line, only the same instruction counts.
    pub fn is_same_line(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.line, it.line.map_or(it.offset, |_| 0));
        self.file == other.file && key(self) == key(other)
    }

    /// Whether it has a file and no line, as code has that the optimiser merged.
    pub fn lacks_line(&self) -> bool {
        self.file.is_some() && self.line.is_none_or(|it| it == 0)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}"),
            _ if self.module.is_empty() => write!(f, "{:#x}", self.offset),
            _ => write!(f, "{}+{:#x}", self.module, self.offset),
        }
    }
}
