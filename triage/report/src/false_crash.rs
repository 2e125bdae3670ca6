//! Crashes that are no bugs. Each text follows "it".

use crate::description;
use rootward_finding::Manner;

/// The program failed as it started. `said` is the last line that it printed.
pub fn failed_start(manner: &Manner, said: Option<&str>) -> String {
    with_ending("crashed before it read the input", manner, said)
}

/// The program failed on something that it was refused.
pub fn failed_on_refusal(manner: &Manner, said: Option<&str>) -> String {
    with_ending("crashed on a refusal by the sandbox", manner, said)
}

fn with_ending(what: &str, manner: &Manner, said: Option<&str>) -> String {
    let said = said.map(|line| format!(": {line}")).unwrap_or_default();
    format!("{what} ({}){said}", description(manner))
}
