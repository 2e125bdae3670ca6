//! The JSON report, as a user's script would read it. No type here comes from the product.

use super::{Outcome, Stop};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

#[derive(Deserialize)]
pub struct Report {
    pub bugs: Vec<Bug>,
    pub unreproduced: Vec<Entry>,
    pub reused_count: usize,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Bug {
    pub id: String,
    pub kind: String,
    pub title: String,
    pub cause: Cause,
    pub fallback_reason: Option<String>,
    pub engine_reason: Option<String>,
    pub severity: Severity,
    pub steps: Vec<Step>,
    pub input_offsets: Vec<Range<u64>>,
    pub reproduce: String,
    pub sites: Vec<Place>,
    pub flaky_count: usize,
    pub crashes: Vec<Entry>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Cause {
    #[serde(flatten)]
    pub place: Place,
    pub variables: Vec<String>,
    pub method: String,
    pub summary: String,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Place {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    pub module: Option<String>,
    pub offset: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Severity {
    pub level: String,
    pub reason: String,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Step {
    #[serde(flatten)]
    pub place: Place,
    pub evidence: String,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Entry {
    pub id: String,
    pub input: String,
    pub engine: Option<String>,
    pub reason: Option<String>,
}

impl Report {
    pub fn only_bug(&self) -> Outcome<&Bug> {
        ensure!(self.bugs.len() == 1, "expected one bug\n{self}");
        Ok(&self.bugs[0])
    }

    /// The bug that holds the input with this file name.
    pub fn bug_of(&self, input: &str) -> Outcome<&Bug> {
        let bug = self.bugs.iter().find(|bug| bug.inputs().contains(input));
        bug.ok_or_else(|| Stop::Fail(format!("expected a bug for {input}\n{self}")))
    }

    /// Each bug's id with the file names of its inputs.
    pub fn groups(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        self.bugs
            .iter()
            .map(|bug| (&*bug.id, bug.inputs()))
            .collect()
    }
}

impl Bug {
    pub fn inputs(&self) -> BTreeSet<&str> {
        self.crashes.iter().map(Entry::name).collect()
    }

    pub fn is_traced(&self) -> bool {
        self.cause.method == "reverse-execution"
    }
}

impl Place {
    pub fn is_at(&self, file_name: &str, line: u32) -> bool {
        self.file.as_deref().map(base_name) == Some(file_name) && self.line == Some(line)
    }
}

impl Entry {
    pub fn name(&self) -> &str {
        base_name(&self.input)
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let or_unknown = |text: &Option<String>| text.clone().unwrap_or_else(|| "?".into());
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}", base_name(file)),
            _ => write!(
                f,
                "{}+{}",
                or_unknown(&self.module),
                or_unknown(&self.offset)
            ),
        }
    }
}

impl fmt::Display for Bug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, cause, .. } = self;
        let inputs = Vec::from_iter(self.inputs()).join(" ");
        write!(
            f,
            "{kind} at {} [{inputs}] by {}: ",
            cause.place, cause.method
        )?;
        f.write_str(self.fallback_reason.as_ref().unwrap_or(&cause.summary))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bugs = self.bugs.iter().map(|bug| format!("  found    {bug}"));
        let others = self.unreproduced.iter().map(|entry| {
            let reason = entry.reason.as_deref().unwrap_or_default();
            format!("  found    no crash [{}]: {reason}", entry.name())
        });
        f.write_str(&bugs.chain(others).collect::<Vec<_>>().join("\n"))
    }
}
