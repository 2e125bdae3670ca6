//! Holds a bug's guard against its other crashes.

use rootward_finding::{Condition, Guard, Suggestion, Value};

/// Each costs the reading of a report.
pub(crate) const MOST_COMPARED: usize = 50;

/// `guards` are those of the crashes that were looked at, the example's first.
///
/// Each crash's guard holds in that crash. So of several limits on one value, the strictest holds
/// in them all. A crash whose guard is about another value is not counted, though it may be stopped.
pub(crate) fn suggest(guards: &[Option<Guard>], crashes: u64) -> Option<Suggestion> {
    let example = guards.first()?.as_ref()?;
    let alike = guards.iter().flatten().filter(|it| are_alike(it, example));
    let strictness = |it: &&Guard| match it.condition {
        Condition::Above(limit) => number(limit),
        Condition::Below(limit) => -number(limit),
        _ => 0,
    };
    Some(Suggestion {
        guard: alike.clone().min_by_key(strictness)?.clone(),
        stopped: alike.count() as u64,
        compared: guards.len() as u64,
        crashes,
    })
}

fn are_alike(one: &Guard, other: &Guard) -> bool {
    use Condition::{Above, Below};
    let position = |it: &'_ Guard| (it.place.line, it.place.column, it.subject.operand);
    let is_same_value = one.subject == other.subject
        || (one.place.line.is_some()
            && one.place.file == other.place.file
            && position(one) == position(other));
    let conditions = (one.condition, other.condition);
    is_same_value
        && (conditions.0 == conditions.1
            || matches!(conditions, (Above(_), Above(_)) | (Below(_), Below(_))))
}

fn number(value: Value) -> i128 {
    match value {
        Value::Unsigned(it) | Value::Pointer(it) => it.into(),
        Value::Signed(it) => it.into(),
    }
}
