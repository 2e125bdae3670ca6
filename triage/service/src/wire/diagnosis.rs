//! The JSON of one finding. Its sentences come from `rootward_report`.

use crate::{Bug, Explanation};
use rootward_finding::{
    Confidence, Evidence, Finding, Kind, LackKind, Level, Method, Place, Severity,
};
use rootward_report as report;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Diagnosis")]
pub struct DiagnosisJson<'a> {
    kind: Kind,
    title: String,
    cause: CauseJson<'a>,
    /// The likeliest first.
    other_causes: Vec<OtherCauseJson<'a>>,
    /// What holds in the crash and not in runs that pass.
    guard: Option<RemarkJson<'a>>,
    /// Whether the run was too long to be searched whole.
    partly_replayed: bool,
    /// Only for a crash that was filed without an analysis of its own. Reading it queues one.
    #[serde(skip_serializing_if = "Option::is_none")]
    repeat: Option<RepeatJson<'a>>,
    /// Up to 10 files that the run could not have.
    lacks: Vec<LackJson<'a>>,
    /// Why the cause was not traced.
    fallback_reason: Option<String>,
    /// Why the engine that traced it is not the one that was tried first.
    engine_reason: Option<String>,
    /// For a bug, that of its worst crash.
    severity: SeverityJson<'a>,
    /// Oldest first.
    steps: Vec<StepJson<'a>>,
    /// The bytes of the input behind the bad value. A range excludes its end.
    input_offsets: &'a [Range<u64>],
    /// Where there are none: the bytes on which the branches before the cause decided.
    deciding_offsets: &'a [Range<u64>],
    /// A shell command.
    reproduce: &'a str,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Cause")]
pub struct CauseJson<'a> {
    #[serde(flatten)]
    place: PlaceJson<'a>,
    variables: &'a [String],
    method: Method,
    confidence: Confidence,
    summary: String,
    /// Its index in `steps`.
    step: Option<usize>,
    /// What was compared or tried.
    support: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Repeat")]
struct RepeatJson<'a> {
    /// The crash whose steps and values it has.
    of: &'a str,
    text: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Lack")]
struct LackJson<'a> {
    kind: LackKind,
    path: &'a str,
    text: String,
}

/// A place, and what there is to say of it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Remark")]
struct RemarkJson<'a> {
    #[serde(flatten)]
    place: PlaceJson<'a>,
    source: Option<&'a str>,
    variable: Option<&'a str>,
    text: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OtherCause")]
struct OtherCauseJson<'a> {
    #[serde(flatten)]
    remark: RemarkJson<'a>,
    /// The index of the first step that depends on it.
    joins: Option<usize>,
}

/// The guard, as a check that could be added.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SuggestedCheck")]
pub struct CheckJson<'a> {
    #[serde(flatten)]
    place: PlaceJson<'a>,
    source: Option<&'a str>,
    /// `before` or `after` that line.
    position: &'static str,
    /// What it refuses, as code, where the value has a name.
    condition: Option<String>,
    text: String,
    evidence: String,
}

pub fn suggested_check(bug: &Bug) -> Option<CheckJson<'_>> {
    let (check, at) = (bug.suggested_check()?, &bug.example.finding.cause.place);
    Some(CheckJson {
        place: place(at),
        source: bug.example.source_at(at),
        position: check.position.word(),
        condition: check.condition,
        text: check.text,
        evidence: check.evidence,
    })
}

pub fn cause(Finding { kind, cause, .. }: &Finding) -> CauseJson<'_> {
    CauseJson {
        place: place(&cause.place),
        variables: &cause.variables,
        method: cause.method,
        confidence: cause.confidence,
        step: cause.step,
        support: cause.support.iter().map(report::support).collect(),
        summary: report::summary(*kind, cause),
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Severity")]
struct SeverityJson<'a> {
    level: Level,
    reason: &'a str,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Step")]
struct StepJson<'a> {
    #[serde(flatten)]
    place: PlaceJson<'a>,
    source: Option<&'a str>,
    variable: Option<&'a str>,
    value: Option<String>,
    note: String,
    evidence: Evidence,
}

pub fn diagnosis<'a>(explanation: &'a Explanation, severity: &'a Severity) -> DiagnosisJson<'a> {
    let finding = &explanation.finding;
    let steps = finding.steps.iter().map(|step| StepJson {
        place: place(&step.place),
        source: explanation.source_at(&step.place),
        variable: step.variable.as_deref(),
        value: report::step_value(step),
        note: report::note(finding.kind, step),
        evidence: step.evidence,
    });
    let remark = |at: &'a Place, variable: &'a Option<String>, text| RemarkJson {
        place: place(at),
        source: explanation.source_at(at),
        variable: variable.as_deref(),
        text,
    };
    let others = (finding.other_causes.iter()).map(|it| OtherCauseJson {
        remark: remark(
            &it.place,
            &it.variable,
            report::other_cause(finding.kind, it),
        ),
        joins: it.joins,
    });
    DiagnosisJson {
        kind: finding.kind,
        title: explanation.title(),
        cause: cause(finding),
        other_causes: others.collect(),
        guard: (finding.guard.as_ref())
            .map(|it| remark(&it.place, &it.variable, report::guard(it))),
        partly_replayed: finding.partly_replayed,
        repeat: finding.precedent.as_ref().map(|it| RepeatJson {
            of: &it.crash,
            text: report::precedent(it),
        }),
        lacks: Vec::from_iter(finding.lacks.iter().map(|lack| LackJson {
            kind: lack.kind,
            path: &lack.path,
            text: rootward_report::lack(lack),
        })),
        fallback_reason: report::fallback_reason(&finding.setbacks),
        engine_reason: report::engine_reason(finding),
        severity: SeverityJson {
            level: severity.level,
            reason: report::harm(&severity.harm),
        },
        steps: steps.collect(),
        input_offsets: &finding.input_offsets,
        deciding_offsets: &finding.deciding_offsets,
        reproduce: &explanation.reproduce,
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Ending")]
pub struct EndingJson<'a> {
    description: String,
    /// The program's whole message, if `description` has only its start.
    message: Option<&'a str>,
    /// What it printed just before it aborted.
    last_words: Option<&'a str>,
    stack: Vec<PlaceJson<'a>>,
    /// In hex, because many JSON readers round numbers past 53 bits.
    registers: BTreeMap<&'a str, String>,
    output: &'a str,
    sanitizer_report: Option<&'a str>,
}

pub fn ending(explanation: &Explanation) -> EndingJson<'_> {
    let ending = &explanation.finding.ending;
    let registers = ending.registers.iter();
    EndingJson {
        description: report::description(&ending.manner),
        message: report::message(&ending.manner),
        last_words: ending.last_words.as_deref(),
        stack: ending.stack.iter().map(place).collect(),
        registers: registers
            .map(|(name, value)| (&**name, format!("{value:#x}")))
            .collect(),
        output: &ending.output,
        sanitizer_report: explanation.finding.sanitizer_report.as_deref(),
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Place")]
pub struct PlaceJson<'a> {
    file: Option<&'a str>,
    line: Option<u32>,
    column: Option<u32>,
    function: Option<&'a str>,
    module: Option<&'a str>,
    /// Within the module, in hex.
    offset: Option<String>,
}

pub fn place(place: &Place) -> PlaceJson<'_> {
    let module = Some(place.module.as_str()).filter(|module| !module.is_empty());
    PlaceJson {
        file: place.file.as_deref(),
        line: place.line,
        column: place.column,
        function: place.function.as_deref(),
        module,
        offset: module.map(|_| format!("{:#x}", place.offset)),
    }
}
