//! A cause, and how sure it is.

use crate::fact::{Numbers, sentence};
use crate::names::{function, value, without_indexes};
use rootward_finding::{Cause, Confidence, Fact, Finding, Kind, Method, OtherCause};

/// What happened at the cause, without numbers that vary with the input.
pub fn summary(kind: Kind, cause: &Cause) -> String {
    let variable = cause.variables.first().map(|name| without_indexes(name));
    let sequel = match (&cause.fact, kind) {
        (Fact::Released | Fact::Moved, Kind::UseAfterFree) => ", and later used",
        (Fact::Poisoned, Kind::UseAfterFree) => ", and is later used",
        (Fact::Released, Kind::DoubleFree) => ", and later freed again",
        _ => "",
    };
    sentence(&cause.fact, kind, variable.as_deref(), Numbers::LeftOut) + sequel
}

/// One line that says what went wrong and where.
pub fn title(Finding { kind, cause, .. }: &Finding) -> String {
    let title = format!("{}: {}", kind.words(), summary(*kind, cause));
    match cause.place.function.as_deref().map(function) {
        Some(function) if !title.contains(&function) => format!("{title}, in {function}"),
        _ => title,
    }
}

/// What a place of this confidence may be called.
pub fn heading(confidence: Confidence) -> &'static str {
    match confidence {
        Confidence::High => "the cause",
        Confidence::Medium => "the likely cause",
        Confidence::Low => "a guess",
    }
}

/// The same without its article, to mark a step or a row.
pub fn label(confidence: Confidence) -> &'static str {
    match confidence {
        Confidence::High => "cause",
        Confidence::Medium => "likely cause",
        Confidence::Low => "guess",
    }
}

/// Where a cause comes from.
pub fn how_known(kind: Kind, method: Method) -> &'static str {
    match method {
        Method::ReverseExecution if kind == Kind::StackExhaustion => "seen in the stack",
        Method::ReverseExecution => "traced by reverse execution",
        Method::Sanitizer => "from the sanitizer's report",
        Method::Stack => "from the stack",
    }
}

/// Both: "the likely cause, traced by reverse execution".
pub fn standing(kind: Kind, cause: &Cause) -> String {
    let joint = match (cause.confidence, cause.method) {
        (Confidence::Low, Method::Sanitizer | Method::Stack) => " ",
        _ => ", ",
    };
    [heading(cause.confidence), how_known(kind, cause.method)].join(joint)
}

/// What happened at a place that ranks below the cause.
pub fn other_cause(kind: Kind, other: &OtherCause) -> String {
    let sentence = sentence(&other.fact, kind, other.variable.as_deref(), Numbers::Given);
    match other.value {
        Some(number) => format!("{sentence} (value {})", value(number)),
        None => sentence,
    }
}
