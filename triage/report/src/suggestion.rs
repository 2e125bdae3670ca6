//! A bug's guard, worded as a check that could be added to the source.

use crate::names::{count, function, short_place, value};
use crate::source_names::Line;
use crate::support::passing;
use rootward_finding::{Condition, Fact, Finding, Runs, Suggestion, Value};

/// A check that would have stopped a bug's crashes. Its line is the cause's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// On which side of the line it goes.
    pub position: Position,
    /// What it refuses, as code, where the value has a name: `count > 15`.
    pub condition: Option<String>,
    /// Such as "refuse the input if `count > 15`".
    pub text: String,
    /// Such as "stops all 14 crashes; refuses 0 of 300 clean runs".
    pub evidence: String,
}

impl Check {
    /// All of it, for a report that names its line nearby.
    pub fn sentence(&self) -> String {
        let (side, text, evidence) = (self.position.word(), &self.text, &self.evidence);
        format!("{side} this line, {text} ({evidence})")
    }
}

/// On which side of its line a check goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// The line uses the value.
    Before,
    /// The line makes it.
    After,
}

impl Position {
    /// "before" or "after".
    pub fn word(self) -> &'static str {
        match self {
            Self::Before => "before",
            Self::After => "after",
        }
    }
}

/// `source` is the text of the cause's line.
pub fn suggested_check(finding: &Finding, suggestion: &Suggestion, source: Option<&str>) -> Check {
    let (cause, guard) = (&finding.cause, &suggestion.guard);
    let line = Line::new(source.unwrap_or_default(), cause.place.column);
    let (at, site) = (&cause.place, &finding.ending.site);
    let is_null_at_fault = guard.condition == Condition::Equals(Value::Pointer(0))
        && (&at.file, at.line, at.column) == (&site.file, site.line, site.column);
    let assigned = line.assigned().filter(|_| !cause.is_reworked);
    let (position, in_text) = match &cause.fact {
        Fact::ParameterUntested { .. } => (Position::Before, line.pointer()),
        // A load that is folded into the faulting access has that access's column.
        Fact::LoadedUntested | Fact::Loaded if is_null_at_fault => {
            (Position::Before, line.pointer())
        }
        Fact::LoadedUntested | Fact::Loaded | Fact::BadAccess { .. } => {
            (Position::Before, line.read())
        }
        Fact::Wrapped { .. } => (Position::Before, line.computed()),
        Fact::Passed { .. } | Fact::FailsIn { .. } | Fact::LoopGoesOn => (Position::Before, None),
        Fact::TakenFrom { .. } | Fact::ReadFromInput => match (line.assigned(), line.filled()) {
            (Some(_), Some(_)) => (Position::After, None),
            (_, filled) => (Position::After, assigned.or(filled)),
        },
        _ => (Position::After, assigned),
    };
    let is_about_result =
        guard.condition == Condition::Wraps || matches!(cause.fact, Fact::BadAccess { .. });
    let known = cause.variables.first().filter(|_| !is_about_result);
    let name = known.cloned().or(in_text.clone());
    let it = match (&name, &cause.fact) {
        (Some(name), _) => format!("`{name}`"),
        (
            None,
            Fact::TakenFrom { function: f }
            | Fact::FailureReturned { function: f, .. }
            | Fact::ResultIgnored { function: f },
        ) => format!("what {} gives", function(f)),
        (
            None,
            Fact::BadAccess {
                function: Some(f), ..
            },
        ) => function(f),
        (None, Fact::BadAccess { .. }) => "this access".to_owned(),
        (None, Fact::ReadFromInput) => "what this line reads".to_owned(),
        (None, _) => "the value on this line".to_owned(),
    };
    let is_rust = at.file.as_ref().is_some_and(|it| it.ends_with(".rs"));
    let compared = |sign, words, bound| {
        let code = name.as_ref().map(|name| match bound {
            Value::Pointer(0) if is_rust => format!("{name}.is_null()"),
            Value::Pointer(0) => format!("{name} == NULL"),
            _ => format!("{name} {sign} {}", value(bound)),
        });
        let otherwise = || format!("{it} {words} {}", value(bound));
        (
            code.as_ref().map_or_else(otherwise, |it| format!("`{it}`")),
            code,
        )
    };
    let (when, condition) = match guard.condition {
        Condition::Above(bound) => compared(">", "is above", bound),
        Condition::Below(bound) => compared("<", "is below", bound),
        Condition::Equals(bound) => compared("==", "is", bound),
        Condition::Wraps => (format!("{it} would wrap around"), None),
        Condition::OutsideObject if is_about_result => {
            (format!("{it} would reach outside its object"), None)
        }
        Condition::OutsideObject => {
            let access = short_place(&guard.place);
            let when = format!("{it} would take the access at {access} outside its object");
            (when, None)
        }
    };
    let doubt = match (known, in_text) {
        (None, Some(_)) => " (the name is read from the line's text)",
        _ => "",
    };
    Check {
        position,
        condition,
        text: format!("refuse the input if {when}{doubt}"),
        evidence: evidence(suggestion),
    }
}

fn evidence(suggestion: &Suggestion) -> String {
    let Suggestion {
        guard,
        stopped,
        compared,
        crashes,
    } = suggestion;
    let looked_at = match compared < crashes {
        true => format!("{} that were compared", count(*compared, "crash")),
        false => count(*compared, "crash"),
    };
    let stops = match (stopped == compared, crashes) {
        (true, 1) => "the crash".to_owned(),
        (true, 2) => "both crashes".to_owned(),
        (true, _) => format!("all {looked_at}"),
        (false, _) => format!("at least {stopped} of {looked_at}"),
    };
    match guard.runs == Runs::default() {
        true => format!("stops {stops}; not compared with any run that passes"),
        false => format!(
            "stops {stops}; refuses {} of {}",
            guard.exceptions,
            passing(guard.runs)
        ),
    }
}
