//! What a worker says of a job. The server takes none of it on trust.

use super::installed::{self, Installed};
use rootward_finding::{Finding, NO_ENGINE, Outcome, Place};
use rootward_store::Digest;
use serde::{Deserialize, Serialize};

/// Reasons, and the parts of a finding that every list of bugs or crashes reads.
const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_LIST_LENGTH: usize = 100_000;
const MAX_REASON_CHARS: usize = 500;

/// What came of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Answer {
    /// How the crash looks, if no more was asked for.
    Looked(Digest),
    /// What the input did.
    Examined(Outcome),
    /// The same, if the server's files at these paths are as the worker found them.
    ExaminedWith(Outcome, Vec<Installed>),
    /// Why no input of this target can be examined there.
    Declined(String),
    /// Why this input could not be. The text follows "its analysis".
    Died(String),
}

impl Answer {
    /// The same, or a death if it is not what was asked for or is out of all bounds.
    pub(super) fn checked(self, only_look: bool, input_size: u64) -> Self {
        match self {
            Self::Declined(why) => Self::Declined(Self::one_line(&why)),
            Self::ExaminedWith(outcome, files) => match installed::first_unlike(&files) {
                Some(path) => Self::Declined(Self::one_line(&format!(
                    "it reads {path}, which a worker lacks or has another version of"
                ))),
                None => Self::Examined(outcome).checked(only_look, input_size),
            },
            Self::Died(how) => Self::Died(Self::one_line(&how)),
            Self::Looked(_) if !only_look => {
                Self::Died("gave a look where a result was due".into())
            }
            Self::Looked(_) => self,
            Self::Examined(Outcome::Unreproduced {
                reason, conduct, ..
            }) if reason.len() + conduct.printed.len() > MAX_TEXT_BYTES => Self::too_large(),
            Self::Examined(Outcome::Unreproduced { .. }) => self,
            Self::Examined(Outcome::Crashed(finding)) if !is_bounded(&finding) => Self::too_large(),
            Self::Examined(Outcome::Crashed(mut finding)) => {
                for offsets in [&mut finding.input_offsets, &mut finding.deciding_offsets] {
                    offsets.retain(|range| range.start <= range.end && range.end <= input_size);
                }
                // Workers analyse every crash.
                finding.precedent = None;
                Self::Examined(Outcome::Crashed(finding))
            }
        }
    }

    /// The same, or a death if another engine than the one that was asked for has recorded it.
    pub fn by_engine(self, asked: Option<&str>) -> Self {
        match &self {
            Self::Examined(Outcome::Crashed(it)) | Self::ExaminedWith(Outcome::Crashed(it), _)
                if asked.is_some_and(|asked| ![asked, NO_ENGINE].contains(&&*it.engine)) =>
            {
                Self::Died("used another engine than the one that was asked for".into())
            }
            _ => self,
        }
    }

    /// What counts in place of an answer that is beyond a limit.
    pub fn too_large() -> Self {
        Self::Died("gave a result that is too large".to_owned())
    }

    /// A worker's words, made fit for a log.
    pub fn one_line(text: &str) -> String {
        let tame = |c: char| if c.is_control() { ' ' } else { c };
        text.chars().take(MAX_REASON_CHARS).map(tame).collect()
    }
}

fn is_bounded(finding: &Finding) -> bool {
    let Finding { cause, ending, .. } = finding;
    let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let place = |it: &Place| it.module.len() + length(&it.function) + length(&it.file);
    let texts = [
        place(&cause.place),
        place(&ending.site),
        rootward_report::summary(finding.kind, cause).len(),
        cause.variables.iter().map(|name| name.len() + 1).sum(),
        cause.origin.as_ref().map_or(0, place),
        length(&cause.discriminator) + length(&cause.unnamed_discriminator),
        cause.rivals.iter().map(|it| place(it) + 1).sum(),
        (finding.other_causes.iter().map(|it| place(&it.place) + 1)).sum(),
        ending.signature.len(),
        finding.engine.len(),
        finding.lacks.iter().map(|it| it.path.len() + 1).sum(),
    ];
    let lists = [
        finding.steps.len(),
        finding.other_causes.len(),
        cause.support.len(),
        cause.rivals.len() + cause.topics.len() + cause.fields.len(),
        ending.runtime_frames.len(),
        finding.input_offsets.len() + finding.deciding_offsets.len(),
        ending.stack.len(),
        ending.registers.len(),
        finding.setbacks.len() + finding.engine_setbacks.len(),
    ];
    texts.iter().all(|bytes| *bytes <= MAX_TEXT_BYTES)
        && lists.iter().all(|length| *length <= MAX_LIST_LENGTH)
}
