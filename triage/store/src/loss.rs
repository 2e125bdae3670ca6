//! What damage has cost a store, and what was mended.

use crate::{CrashId, Digest, Error, OsText, Store, TargetName, key};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::PathBuf;

/// Records that neither the journal nor the index has any more. Times are in seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// Acknowledged writes that followed one another.
    Writes {
        /// How many.
        count: u64,
        /// The time of the write before them, if that is known.
        after: Option<u64>,
        /// The time of the write that followed them, if there is one.
        before: Option<u64>,
    },
    /// Records from before the journal was last written afresh.
    Records {
        /// How many.
        count: u64,
    },
    /// Crashes that a database of format 1 has dropped.
    Crashes {
        /// How many.
        count: u64,
    },
    /// Nothing is left to say how many writes there were.
    Unknown {
        /// The time of the last one that is whole, if that is known.
        after: Option<u64>,
    },
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, one, many) = match *self {
            Self::Writes { count, .. } => (count, "write", "writes"),
            Self::Records { count } => (count, "record", "records"),
            Self::Crashes { count } => (count, "crash", "crashes"),
            Self::Unknown { .. } => return f.write_str("an unknown number of writes"),
        };
        write!(f, "{count} {}", if count == 1 { one } else { many })
    }
}

/// Damage that cost nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Repair {
    /// The index was made again from the journal.
    Index,
    /// The journal was made again from the index.
    Journal,
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mended, source) = match self {
            Self::Index => ("index", "journal"),
            Self::Journal => ("journal", "index"),
        };
        write!(
            f,
            "the store's {mended} was damaged or unfinished, and is made again from its {source}"
        )
    }
}

/// A file that the records name, and that is gone or has changed.
#[derive(Clone, Debug, PartialEq)]
pub struct MissingFile {
    /// Its name.
    pub digest: Digest,
    /// What it was.
    pub role: Role,
}

/// What a file is for.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// The input of a crash, which came under this name.
    Input(CrashId, OsText),
    /// The report of a crash.
    Report(CrashId),
    /// The options under which a crash ran.
    Setup(CrashId),
    /// A file of a target's build, which was at this path.
    Build(TargetName, PathBuf),
    /// A source file, as the debug info names it.
    Source(String),
    /// A target's clean inputs.
    Clean(TargetName),
}

impl Store {
    /// The losses of records that the user has not accepted yet.
    pub fn losses(&self) -> Result<Vec<Loss>, Error> {
        Ok(self.get(key::LOSSES)?.unwrap_or_default())
    }

    /// No answer may pass for a whole one while records are missing.
    pub(crate) fn warn_of_losses(&self) -> Result<(), Error> {
        let losses = Vec::from_iter(self.losses()?.iter().map(Loss::to_string));
        if !losses.is_empty() {
            let losses = losses.join(" and ");
            tracing::warn!("the store is damaged, and has lost {losses}; run `rootward check`");
        }
        Ok(())
    }
}
