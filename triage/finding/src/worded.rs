//! Reads the findings of a store of format 1, which hold sentences in place of facts.

use crate::{
    Attempts, Cause, Ending, Evidence, Fact, Finding, Harm, Kind, Level, Manner, Method, Obstacle,
    Place, Severity, Step,
};
use serde::{Deserialize, Deserializer};
use std::collections::BTreeMap;
use std::ops::Range;

/// Reads a finding of either shape.
pub(crate) fn or_typed<'de, D: Deserializer<'de>>(from: D) -> Result<Box<Finding>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "it is not a finding")]
    enum Either {
        Typed(Box<Finding>),
        Worded(Box<WordedFinding>),
    }
    Ok(match Either::deserialize(from)? {
        Either::Typed(finding) => finding,
        Either::Worded(finding) => Box::new((*finding).into()),
    })
}

#[derive(Deserialize)]
struct WordedFinding {
    kind: Kind,
    cause: WordedCause,
    steps: Vec<WordedStep>,
    ending: WordedEnding,
    severity: WordedSeverity,
    input_offsets: Vec<Range<u64>>,
    engine: String,
    engine_reason: Option<String>,
    fallback_reason: Option<String>,
    attempts: Attempts,
    sanitizer_report: Option<String>,
    needs_asan: bool,
}

#[derive(Deserialize)]
struct WordedCause {
    place: Place,
    variables: Vec<String>,
    method: Method,
    summary: String,
    discriminator: Option<String>,
    unnamed_discriminator: Option<String>,
}

#[derive(Deserialize)]
struct WordedStep {
    place: Place,
    variable: Option<String>,
    value: Option<String>,
    note: String,
    evidence: Evidence,
}

#[derive(Deserialize)]
struct WordedEnding {
    description: String,
    site: Place,
    signature: String,
    stack: Vec<Place>,
    registers: BTreeMap<String, u64>,
    output: String,
}

#[derive(Deserialize)]
struct WordedSeverity {
    level: Level,
    reason: String,
}

impl From<WordedFinding> for Finding {
    fn from(old: WordedFinding) -> Self {
        let setbacks =
            |reason: Option<String>| Vec::from_iter(reason.map(|it| Obstacle::Worded(it).into()));
        let cause = old.cause.among(&old.steps);
        let severity = Severity {
            level: old.severity.level,
            harm: Harm::Worded(old.severity.reason),
        };
        Self {
            steps: old.steps.into_iter().map(Into::into).collect(),
            input_offsets: old.input_offsets,
            engine: old.engine,
            engine_setbacks: setbacks(old.engine_reason),
            setbacks: setbacks(old.fallback_reason),
            attempts: old.attempts,
            sanitizer_report: old.sanitizer_report,
            needs_asan: old.needs_asan,
            ..Self::new(old.kind, cause, old.ending.into(), severity)
        }
    }
}

impl WordedCause {
    fn among(self, steps: &[WordedStep]) -> Cause {
        // The cause's step was not marked, but it repeated the summary.
        let is_here = |step: &WordedStep| step.place == self.place;
        let same = (steps.iter()).position(|step| is_here(step) && step.note == self.summary);
        let fact = Fact::Worded {
            sentence: self.summary,
            value: None,
        };
        Cause {
            step: same.or_else(|| steps.iter().position(is_here)),
            variables: self.variables,
            discriminator: self.discriminator,
            unnamed_discriminator: self.unnamed_discriminator,
            ..Cause::new(self.place, self.method, fact)
        }
    }
}

impl From<WordedStep> for Step {
    fn from(old: WordedStep) -> Self {
        Self {
            place: old.place,
            variable: old.variable,
            value: None,
            fact: Fact::Worded {
                sentence: old.note,
                value: old.value,
            },
            evidence: old.evidence,
        }
    }
}

impl From<WordedEnding> for Ending {
    fn from(old: WordedEnding) -> Self {
        let site = old.stack.iter().position(|frame| *frame == old.site);
        Self {
            manner: Manner::Worded(old.description),
            site: old.site,
            signature: old.signature,
            stack: old.stack,
            runtime_frames: (0..site.unwrap_or(0)).collect(),
            registers: old.registers,
            output: old.output,
            last_words: None,
        }
    }
}
