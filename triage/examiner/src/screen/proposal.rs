//! Turns a finding into the proof by which its repeats are known.
//!
//! A wrong proof hides a bug, so each is first tried on the crash that it comes from.

use super::site::{Site, line};
use super::{Build, Screen};
use rootward_finding::{
    Condition, Confidence, Cure, Fact, Finding, Kind, Method, Place, Proof, Proposal, Shape,
    Support, Usual, Value,
};
use rootward_x86::truncate;

/// A null pointer is moved this far, and still points to nothing.
const NULL_SHIFT: i64 = 0x800;
/// Four bytes from here up are read as a negative number, unless a type says more.
const LEAST_LIKELY: i64 = -(1 << 24);

impl Screen<'_> {
    /// None if the crash's repeats must each be analysed.
    pub fn propose(&mut self, input: &[u8], shape: Shape, finding: &Finding) -> Option<Proposal> {
        self.build(shape).propose(input, shape, finding)
    }
}

impl Build<'_> {
    pub(super) fn propose(
        &mut self,
        input: &[u8],
        shape: Shape,
        finding: &Finding,
    ) -> Option<Proposal> {
        let is_steady = finding.attempts.crashed == finding.attempts.runs;
        if finding.cause.method != Method::ReverseExecution || !is_steady {
            return None;
        }
        let (_, site) = self.crash(input)?;
        // A handler of the program's own may have made a later crash of this one.
        if site.used.first()?.function != finding.ending.site.function {
            return None;
        }
        let by_value = by_value(finding).filter(|proof| {
            let is_own = proof.cure().is_some_and(|it| self.is_at_cause(it, finding));
            is_own && self.shows(input, shape, proof)
        });
        let firm = by_value.map(|proof| Proposal {
            proof,
            is_tentative: false,
        });
        firm.or_else(|| by_shape(finding, &site))
    }

    /// Where a value is measured only at a later use, other causes pass through there too.
    fn is_at_cause(&self, Cure { subject, .. }: &Cure, finding: &Finding) -> bool {
        let cause = &finding.cause;
        let Some((direct, bias)) =
            (self.direct.as_ref()).and_then(|it| Some((it, it.bias(&subject.module)?)))
        else {
            return false;
        };
        let is_there = |place: &Place| match cause.fact {
            // What a helper fills in is first seen where its caller reads it.
            Fact::TakenFrom { .. } => place.function == cause.place.function,
            _ => line(place) == line(&cause.place),
        };
        (direct
            .space
            .places(subject.offset.wrapping_add(bias))
            .iter())
        .any(is_there)
    }
}

/// The guard, for the values that runs which pass do not have.
fn by_value(finding: &Finding) -> Option<Proof> {
    let (guard, support) = (finding.guard.as_ref()?, &finding.cause.support);
    let cure = |bad, good| Cure {
        subject: guard.subject.clone(),
        bad,
        good,
    };
    if (finding.kind, guard.condition)
        == (Kind::NullDereference, Condition::Equals(Value::Pointer(0)))
    {
        return Some(Proof::NullMoved(cure(0..=0, NULL_SHIFT)));
    }
    let good = support.iter().find_map(|it| match it {
        Support::Replaced { with } => Some(number(*with)),
        _ => None,
    })?;
    // A guard's own limit fits one input's buffers, and the clean runs' range fits them all.
    let usual = support.iter().find_map(|it| match *it {
        Support::Contrast {
            here,
            usual: Usual::Between(least, most),
            ..
        } => Some((number(here), number(least), number(most))),
        _ => None,
    });
    let size = guard.subject.size;
    let bad = match (guard.condition, usual) {
        (Condition::Equals(value), _) => number(value)..=number(value),
        (Condition::OutsideObject, _) | (_, None) => return None,
        (_, Some((here, _, most))) if here > most => most + 1..=highest(size),
        (_, Some((here, least, _))) => lowest(size, here)..=least.checked_sub(1)?,
    };
    (!bad.is_empty()).then(|| Proof::Cured(cure(bad, good)))
}

/// The crash itself shows such a guard to hold.
fn by_shape(finding: &Finding, site: &Site) -> Option<Proposal> {
    let cause = &finding.cause;
    let is_among = |place: &Place, all: &[Place]| all.iter().any(|it| line(it) == line(place));
    if matches!(finding.kind, Kind::UseAfterFree | Kind::DoubleFree) {
        let is_proven = cause.support.contains(&Support::Fault);
        return (is_proven && is_among(&cause.place, &site.released)).then_some(Proposal {
            proof: Proof::SameRelease,
            is_tentative: false,
        });
    }
    let is_seen = is_among(&cause.place, &site.used);
    let is_at_fault = finding.guard.as_ref().is_some_and(|guard| {
        guard.condition == Condition::OutsideObject && is_among(&guard.place, &site.used)
    });
    // One read can be left by any of several earlier lines, and an analysis tells which.
    let is_sure = cause.confidence == Confidence::High;
    let is_told_apart = is_sure || matches!(cause.fact, Fact::Advanced | Fact::MovedOutside);
    (is_at_fault && (is_seen || !is_told_apart)).then_some(Proposal {
        proof: Proof::SameAccess,
        is_tentative: !is_sure,
    })
}

pub(super) fn number(value: Value) -> i64 {
    match value {
        Value::Unsigned(it) | Value::Pointer(it) => it as i64,
        Value::Signed(it) => it,
    }
}

fn highest(size: u8) -> i64 {
    match size {
        4 => (1 << 32) + LEAST_LIKELY - 1,
        _ => truncate(i64::MAX as u64, size) as i64,
    }
}

fn lowest(size: u8, here: i64) -> i64 {
    match size {
        ..4 => 0,
        4 if here < LEAST_LIKELY => i32::MIN.into(),
        4 => LEAST_LIKELY,
        _ => i64::MIN,
    }
}
