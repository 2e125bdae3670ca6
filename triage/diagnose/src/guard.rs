//! The condition that tells a crash from runs that pass.
//!
//! The best one is about the cause's own value. Failing that, the fault supplies one: a null that
//! is used, a difference that wraps around, an address outside its object.

use crate::Diagnosis;
use crate::probe::{Contrast, Probe, Side};
use crate::story::number_value;
use rootward_experiment::Aspect;
use rootward_finding::{
    Arithmetic, Condition, Fact, Guard, Kind, Measured, Operand, Runs, Subject, Support, Usual,
    Value,
};
use rootward_slice::{Time, WORD, signed};

/// ASan's check of one access takes no more instructions than this.
const LONGEST_CHECK: usize = 12;

impl Diagnosis<'_> {
    /// `shown` is the cause's value as the report has it. `limit` is the furthest that still passed.
    pub(crate) fn guard(
        &self,
        variable: Option<String>,
        shown: Option<Value>,
        limit: Option<i64>,
    ) -> Option<Guard> {
        let best = &self.suspects[0];
        let Some(probe) = self.value_probe() else {
            return self.about_access();
        };
        let about_value = |condition, contrast: Option<Contrast>| Guard {
            place: best.spot.place.clone(),
            variable,
            condition,
            subject: self.subject(probe.at, operand(probe), probe.size),
            runs: contrast.map_or(Runs::default(), |it| it.runs),
            exceptions: contrast.map_or(0, |it| it.exceptions),
        };
        match (best.contrast, &best.fact) {
            (contrast, Fact::Wrapped { operation, .. }) => {
                // Only a difference shows by its value that it has not wrapped.
                let is_telling =
                    |it: &Contrast| *operation == Arithmetic::Subtract && it.least >= 0;
                Some(about_value(Condition::Wraps, contrast.filter(is_telling)))
            }
            (Some(contrast), _) => {
                let condition = self.beyond(contrast, probe, shown, limit);
                Some(about_value(condition, Some(contrast)))
            }
            (None, fact) if (self.case.evidence)(probe.reading).is_none() => {
                let value = match (self.fault.kind, fact) {
                    (_, Fact::ResultIgnored { .. }) => number_value(probe.value),
                    (Kind::NullDereference, _) if probe.value == 0 => Value::Pointer(0),
                    (Kind::DivisionByZero, _) if probe.value == 0 => Value::Unsigned(0),
                    _ => return self.about_access(),
                };
                Some(about_value(Condition::Equals(value), None))
            }
            _ => self.about_access(),
        }
    }

    pub(crate) fn measured(&self) -> Option<Measured> {
        let probe = self.value_probe()?;
        Some(Measured {
            subject: self.subject(probe.at, operand(probe), probe.size),
            value: probe.value,
        })
    }

    /// The cause's probe, unless it only tells which way a branch went.
    fn value_probe(&self) -> Option<Probe> {
        (self.suspects[0].probe).filter(|it| it.reading.aspect != Aspect::Taken)
    }

    fn beyond(
        &self,
        contrast: Contrast,
        probe: Probe,
        shown: Option<Value>,
        limit: Option<i64>,
    ) -> Condition {
        let Contrast { least, most, .. } = contrast;
        let is_pointer =
            shown == Some(Value::Pointer(0)) || self.case.slice.mapping(least as u64).is_some();
        match contrast.side {
            Side::Zero if is_pointer => Condition::Equals(Value::Pointer(0)),
            Side::Zero => Condition::Equals(Value::Unsigned(0)),
            // The instruction does not say that its number has a sign, but the variable does.
            Side::Above
                if matches!(shown, Some(Value::Signed(..0)))
                    && most <= i32::MAX.into()
                    && probe.value > i32::MAX.into() =>
            {
                Condition::Below(number_value(least))
            }
            Side::Above => Condition::Above(number_value(limit.unwrap_or(most))),
            Side::Below => Condition::Below(number_value(limit.unwrap_or(least))),
        }
    }

    /// The first access that left its object.
    fn about_access(&self) -> Option<Guard> {
        let (case, slice, best) = (&self.case, self.case.slice, &self.suspects[0]);
        let (
            at,
            Fact::BadAccess {
                object: Some(_), ..
            },
        ) = self.fault.events.first()?
        else {
            return None;
        };
        let spot = match best.fact {
            Fact::BadAccess { .. } => best.spot.clone(),
            _ => case.spot(*at)?,
        };
        // A run that stays well within its objects takes only the start of ASan's check.
        let check = slice.own_steps_before(spot.at).take(LONGEST_CHECK);
        let check = check.take_while(|it| case.is_at(*it, &spot));
        let observed = |it| (case.evidence)(case.reading(slice.pc(it), Aspect::Reached));
        let passing = check.chain([spot.at]).filter_map(observed);
        // Only a sanitizer makes sure that a run which passes has stayed in bounds.
        let passing = passing
            .filter(|_| slice.has_shadow())
            .max_by_key(|it| it.spread.runs);
        (self.fault.kind == Kind::OutOfBounds).then(|| Guard {
            variable: None,
            condition: Condition::OutsideObject,
            subject: self.subject(*at, Operand::Address, WORD),
            runs: passing.map_or(Runs::default(), |it| it.runs),
            exceptions: 0,
            place: spot.place,
        })
    }

    fn subject(&self, at: Time, operand: Operand, size: u8) -> Subject {
        let place = self.case.slice.place(self.case.slice.pc(at));
        Subject {
            module: place.module,
            offset: place.offset,
            operand,
            size,
        }
    }

    /// What the cause's place saw in this run, beside what it saw in runs that passed.
    pub(crate) fn comparison(
        &self,
        shown: Option<Value>,
        guard: Option<&Guard>,
    ) -> Option<Support> {
        let best = &self.suspects[0];
        let Some((contrast, probe)) = best.contrast.zip(self.value_probe()) else {
            let (Fact::BadAccess { address, .. }, Some(guard)) = (&best.fact, guard) else {
                return None;
            };
            return (guard.runs != Runs::default()).then_some(Support::Contrast {
                here: Value::Pointer(*address),
                usual: Usual::InBounds,
                runs: guard.runs,
                exceptions: 0,
            });
        };
        let usual = Usual::Between(number_value(contrast.least), number_value(contrast.most));
        let (here, usual) = match self.beyond(contrast, probe, shown, None) {
            Condition::Equals(null @ Value::Pointer(_)) => (null, Usual::NotZero),
            Condition::Below(_) if contrast.side == Side::Above => {
                (number_value(signed(probe.value as u64, probe.size)), usual)
            }
            _ => (number_value(probe.value), usual),
        };
        Some(Support::Contrast {
            here,
            usual,
            runs: contrast.runs,
            exceptions: contrast.exceptions,
        })
    }
}

fn operand(probe: Probe) -> Operand {
    match probe.reading.aspect {
        Aspect::Loaded => Operand::Loaded,
        _ => Operand::Result,
    }
}
