//! What was compared, and what was tried.

use crate::names::{count, value};
use rootward_finding::{Condition, Guard, Runs, Support, Usual, Value};

/// What one experiment showed, such as "77 here; 1 to 4 in 212 clean runs".
pub fn support(support: &Support) -> String {
    match *support {
        Support::Contrast {
            here,
            usual,
            runs,
            exceptions,
        } => {
            let usual = self::usual(here, usual);
            let but = match exceptions {
                0 => String::new(),
                some => format!("all but {some} of "),
            };
            format!("{} here; {usual} in {but}{}", value(here), passing(runs))
        }
        Support::Replaced { with } => {
            format!(
                "with {} put here in a copy of the run, the crash does not come",
                value(with)
            )
        }
        Support::OtherBranch => {
            "with the other branch taken in a copy of the run, the crash does not come".to_owned()
        }
        Support::InputChanged { tried, passed } => format!(
            "{passed} of {} with other bytes behind this value got here and passed",
            count(tried.into(), "input")
        ),
        Support::Fault => "the fault itself points to this place".to_owned(),
    }
}

/// What passing runs have in place of `here`, such as "1 to 4".
pub fn usual(here: Value, usual: Usual) -> String {
    match usual {
        Usual::Between(low, high) if low == high => value(low),
        Usual::Between(low, high) => format!("{} to {}", value(low), value(high)),
        Usual::NotZero if matches!(here, Value::Pointer(_)) => "not null".to_owned(),
        Usual::NotZero => "not 0".to_owned(),
        Usual::InBounds => "within its object".to_owned(),
    }
}

/// What holds in the crash, such as "`count > 4`".
fn guard_condition(guard: &Guard) -> String {
    let (sign, words, bound) = match guard.condition {
        Condition::Above(bound) => (">", "is above", bound),
        Condition::Below(bound) => ("<", "is below", bound),
        Condition::Equals(bound) => ("==", "is", bound),
        Condition::Wraps => return "the result wraps around".to_owned(),
        Condition::OutsideObject => {
            return match &guard.variable {
                Some(name) => format!("`{name}` points outside its object"),
                None => "the address is outside its object".to_owned(),
            };
        }
    };
    match &guard.variable {
        Some(name) => format!("`{name} {sign} {}`", value(bound)),
        None => format!("the value {words} {}", value(bound)),
    }
}

/// The condition, and the runs that it was held against.
pub fn guard(guard: &Guard) -> String {
    let (condition, runs) = (guard_condition(guard), passing(guard.runs));
    match guard.exceptions {
        _ if guard.runs == Runs::default() => format!("{condition} in this crash"),
        0 => format!("{condition} in this crash, and in none of {runs}"),
        some => format!("{condition} in this crash, and in {some} of {runs}"),
    }
}

/// A changed copy of the crash is weaker evidence than a real input, so it is never called clean.
pub(crate) fn passing(runs: Runs) -> String {
    let clean = count(runs.clean.into(), "clean run");
    let neighbours = count(runs.neighbours.into(), "passing variant") + " of this input";
    match runs {
        Runs { neighbours: 0, .. } => clean,
        Runs { clean: 0, .. } => neighbours,
        _ => format!("{clean} and {neighbours}"),
    }
}
