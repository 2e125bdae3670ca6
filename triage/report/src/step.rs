//! One step of a chain.

use crate::fact::{Numbers, sentence};
use crate::names::value;
use rootward_finding::{Evidence, Fact, Kind, Step};

/// What happened at a step, with this run's numbers. `kind` is the finding's.
pub fn note(kind: Kind, step: &Step) -> String {
    sentence(&step.fact, kind, step.variable.as_deref(), Numbers::Given)
}

/// The step's value.
pub fn step_value(step: &Step) -> Option<String> {
    match &step.fact {
        Fact::Worded { value, .. } => value.clone(),
        _ => step.value.map(value),
    }
}

/// What to put after the note, where there is no room to show the variable and value apart.
pub fn unsaid(kind: Kind, step: &Step) -> Option<String> {
    let variable = step.variable.as_ref().map(|name| format!("`{name}`"));
    let variable = variable.filter(|name| !note(kind, step).contains(name));
    match (variable, step_value(step)) {
        (Some(variable), Some(value)) => Some(format!("{variable} = {value}")),
        (None, Some(value)) => Some(format!("value {value}")),
        (variable, None) => variable,
    }
}

/// How a step is known, in a word or two.
pub fn evidence(evidence: Evidence) -> &'static str {
    match evidence {
        Evidence::Watchpoint => "watchpoint",
        Evidence::Breakpoint => "breakpoint",
        Evidence::Replay => "replay",
        Evidence::Disassembly => "disassembly",
        Evidence::SystemCall => "system call",
        Evidence::Fault => "fault",
        Evidence::Stack => "stack",
        Evidence::Sanitizer => "sanitizer",
    }
}

/// How a step is known, as a label and as what that means.
pub fn evidence_in_full(evidence: Evidence) -> (&'static str, &'static str) {
    match evidence {
        Evidence::Watchpoint => (
            "seen by a watchpoint",
            "A hardware watchpoint saw this write",
        ),
        Evidence::Breakpoint => ("seen by a breakpoint", "A hardware breakpoint saw this run"),
        Evidence::Replay => (
            "seen in a replay",
            "This was seen to run in an instrumented replay of the recording",
        ),
        Evidence::Disassembly => (
            "inferred from the code",
            "This lies on the only path to an instruction that was seen to run",
        ),
        Evidence::SystemCall => (
            "from a system call",
            "The log of system calls holds this write",
        ),
        Evidence::Fault => (
            "reported by the fault",
            "The processor or the kernel reported this as the run ended",
        ),
        Evidence::Stack => ("read from the stack", "This was read from a call stack"),
        Evidence::Sanitizer => ("reported by a sanitizer", "A sanitizer's report says so"),
    }
}
