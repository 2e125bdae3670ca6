//! What libFuzzer prints in one round. The target prints there too.

use crate::launch::StartError;
use crate::launch::child::plain;
use std::path::PathBuf;
use std::process::ExitStatus;

const MAX_LINE_BYTES: usize = 4096;

#[derive(Default)]
pub struct Log {
    pub executions: u64,
    /// Whether it has run its whole corpus, and begun to mutate.
    pub has_loaded: bool,
    /// The digest of the input that the fault was mutated from.
    pub base_unit: Option<String>,
    error: Option<String>,
    unfinished: String,
}

impl Log {
    pub fn read(&mut self, output: &str) {
        let text = std::mem::take(&mut self.unfinished) + output;
        for line in text.split_inclusive('\n') {
            if line.ends_with('\n') {
                self.read_line(line.trim_end());
            } else if line.len() < MAX_LINE_BYTES {
                self.unfinished = line.into();
            }
        }
    }

    fn read_line(&mut self, line: &str) {
        let progress = line
            .strip_prefix('#')
            .and_then(|rest| rest.split_once('\t'));
        let total = line.strip_prefix("stat::number_of_executed_units:");
        let count = progress.map(|(count, _)| count).or(total);
        if let Some(count) = count.and_then(|count| count.trim().parse().ok()) {
            self.executions = self.executions.max(count);
        }
        self.has_loaded |= progress.is_some_and(|(_, event)| event.starts_with("INITED"));
        if let Some((_, digest)) = line.split_once("; base unit: ") {
            self.base_unit = Some(digest.into());
            self.has_loaded |= digest.bytes().any(|digit| digit != b'0');
        }
        if self.error.is_none() && (line.contains("ERROR") || line.contains("error")) {
            self.error = Some(plain(line));
        }
    }

    pub fn explain(self, status: ExitStatus, log: PathBuf) -> StartError {
        StartError::Stopped {
            fuzzer: "libFuzzer",
            said: self.error.unwrap_or_else(|| status.to_string()),
            remedy: "check its options, and that the target runs by itself on an empty file",
            log,
        }
    }
}
