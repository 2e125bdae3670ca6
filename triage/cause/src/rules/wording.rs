//! The summary of a cause that is the birth of a bad value.

use crate::flow::Born;

/// What the bad value was used as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Pointer,
    Index,
    Length,
    Bound,
    Size,
    Divisor,
    Checked,
}

impl Subject {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Pointer => "a pointer",
            Self::Index => "an index",
            Self::Length => "a length",
            Self::Bound => "a loop's bound",
            Self::Size => "a block's size",
            Self::Divisor => "a divisor",
            Self::Checked => "a value",
        }
    }

    pub fn consequence(self) -> &'static str {
        match self {
            Self::Pointer => "is no valid address",
            Self::Index | Self::Length | Self::Bound => "is not kept within the buffer",
            Self::Size => "is too small",
            Self::Divisor => "is not checked before a division",
            Self::Checked => "fails a later check",
        }
    }
}

pub struct Wording {
    pub what: String,
    /// The function that returned it.
    pub source: Option<String>,
    pub is_null: bool,
    pub is_input: bool,
    pub subject: Subject,
}

impl Wording {
    pub fn summary(&self, born: &Born) -> String {
        let (what, consequence) = (&self.what, self.subject.consequence());
        match (born, &self.source) {
            (Born::Constant | Born::Result, Some(source)) if self.is_null => {
                format!("`{source}` returns null, which is not checked")
            }
            (Born::Constant | Born::Result, Some(source)) => {
                format!("the result of `{source}` is not checked")
            }
            (Born::Constant, None) if self.is_null => format!("{what} is set to null"),
            (Born::Constant, None) => format!("{what} is set to a constant that {consequence}"),
            (Born::Wrapped, _) => format!("the arithmetic for {what} wraps around"),
            (Born::Read, _) | (_, Some(_)) if self.is_input => {
                format!("{what} is read from the input and {consequence}")
            }
            (Born::Read, _) => format!("{what} is read from a buffer and {consequence}"),
            _ if self.is_input => format!("{what} is computed from the input and {consequence}"),
            _ => format!("{what} is computed here and {consequence}"),
        }
    }
}
