//! Turns a finding into the proof by which its repeats are known.
//!
//! A wrong proof hides a bug, so each is first tried on the crash that it comes from.

use super::site::{Site, line};
use super::{Build, Screen};
use rootward_finding::{
    Condition, Confidence, Cure, Fact, Finding, Kind, Measured, Method, Place, Proof, Proposal,
    Shape, Subject, Support, Usual, Value,
};
use rootward_x86::truncate;
use std::ops::RangeInclusive;

/// A null pointer is moved this far, and still points to nothing.
const NULL_SHIFT: i64 = 0x800;
/// A cure is sought among numbers of up to so many bits, which covers counts, depths and kinds.
const SOUGHT_BITS: u32 = 9;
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
        let is_null = finding.kind == Kind::NullDereference;
        let measured = finding.cause.measured.as_ref();
        let measured = measured.filter(|it| self.is_at_cause(&it.subject, finding));
        let firm = measured.and_then(|it| match is_null && it.value == 0 {
            true => Some(Proof::NullMoved(cure(it, 0..=0, NULL_SHIFT))),
            false => by_guard(finding, it),
        });
        if let Some(proof) = firm.filter(|it| self.shows(input, shape, it)) {
            return Some(Proposal {
                proof,
                is_tentative: false,
            });
        }
        by_shape(finding, &site).or_else(|| {
            let measured = measured?;
            let proof = match finding.cause.fact {
                Fact::ResultIgnored { .. } => {
                    let same = cure(measured, measured.value..=measured.value, measured.value);
                    Some(Proof::SameFailure(same)).filter(|it| self.shows(input, shape, it))?
                }
                _ => Proof::Cured(self.seek_cure(input, shape, measured)?),
            };
            Some(Proposal {
                proof,
                is_tentative: true,
            })
        })
    }

    /// Where a value is measured only at a later use, other causes pass through there too.
    fn is_at_cause(&self, subject: &Subject, finding: &Finding) -> bool {
        let cause = &finding.cause;
        let places = self.direct.as_ref().and_then(|direct| {
            let address = subject.offset.wrapping_add(direct.bias(&subject.module)?);
            Some(direct.space.places(address))
        });
        places.iter().flatten().any(|place| match cause.fact {
            // What a helper fills in is first seen where its caller reads it.
            Fact::TakenFrom { .. } => place.function == cause.place.function,
            _ => line(place) == line(&cause.place),
        })
    }

    /// For a cause that no clean value is known to cure. It tries the powers of two on either side
    /// of the crash's value, the nearest first. Only the values from the crash's to the last that
    /// still crashes count as bad, since nothing is known of the others.
    fn seek_cure(&mut self, input: &[u8], shape: Shape, measured: &Measured) -> Option<Cure> {
        let here = measured.value;
        let mut cures = |good| {
            let proof = Proof::Cured(cure(measured, here..=here, good));
            self.shows(input, shape, &proof)
        };
        let all = (0..SOUGHT_BITS).map(|it| 1 << it).chain([0]);
        let mut all =
            Vec::from_iter(all.filter(|it| *it != here && *it <= highest(measured.subject.size)));
        all.sort_by_key(|it| it.abs_diff(here));
        let good = all.into_iter().find(|it| cures(*it))?;
        let (mut last_bad, mut first_good) = (here, good);
        for _ in 0..SOUGHT_BITS {
            match last_bad.midpoint(first_good) {
                middle if middle == last_bad || middle == first_good => break,
                middle if cures(middle) => first_good = middle,
                middle => last_bad = middle,
            }
        }
        Some(cure(
            measured,
            here.min(last_bad)..=here.max(last_bad),
            good,
        ))
    }
}

fn cure(measured: &Measured, bad: RangeInclusive<i64>, good: i64) -> Cure {
    let subject = measured.subject.clone();
    Cure { subject, bad, good }
}

/// The guard, for the values that runs which pass do not have.
fn by_guard(finding: &Finding, measured: &Measured) -> Option<Proof> {
    let (guard, support) = (finding.guard.as_ref()?, &finding.cause.support);
    // A guard's own limit fits one input's buffers, and the clean runs' range fits them all.
    let usual = support.iter().find_map(|it| match *it {
        Support::Contrast {
            here,
            usual: Usual::Between(least, most),
            ..
        } => Some((number(here), number(least), number(most))),
        _ => None,
    });
    let replaced = support.iter().find_map(|it| match it {
        Support::Replaced { with } => Some(number(*with)),
        _ => None,
    });
    // An input that holds a second bug passed with no value, but one may get it to that bug.
    let good = replaced.or(usual.map(|(here, least, most)| here.min(most).max(least)))?;
    let size = guard.subject.size;
    let bad = match (guard.condition, usual) {
        (Condition::Equals(value), _) => number(value)..=number(value),
        (Condition::OutsideObject, _) | (_, None) => return None,
        (_, Some((here, _, most))) if here > most => most + 1..=highest(size),
        (_, Some((here, least, _))) => lowest(size, here)..=least.checked_sub(1)?,
    };
    (!bad.is_empty()).then(|| Proof::Cured(cure(measured, bad, good)))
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
    // These fail for any null, wherever that was made.
    let untesting = match cause.fact {
        Fact::ParameterUntested { .. } => &site.used[..],
        Fact::Loaded | Fact::LoadedUntested => &site.used[..1],
        _ => &[],
    };
    if finding.kind == Kind::NullDereference && is_among(&cause.place, untesting) {
        return Some(Proposal {
            proof: Proof::SameAccess,
            is_tentative: true,
        });
    }
    let guard = (finding.guard.as_ref()).filter(|it| it.condition == Condition::OutsideObject)?;
    let is_at_fault = is_among(&guard.place, &site.used);
    let is_seen = is_among(&cause.place, &site.used);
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
