//! Picks the steps that lead from the cause to the crash.

use crate::Case;
use crate::spot::Spot;
use crate::suspect::{Fault, Suspect};
use rootward_finding::{Evidence, Fact, Step, Value};
use rootward_slice::{Ending, Node, Origin, Time, Use, likely_meaning, signed, truncate};

/// Of a longer stretch of copies, only this many are shown at either end.
const SHOWN_AT_EACH_END: usize = 3;

pub(crate) struct Told {
    pub at: Time,
    pub step: Step,
    pub is_cause: bool,
}

impl Case<'_> {
    /// A value as its type has it, or else as its use suggests.
    pub fn value_as(&self, used: &Use, is_signed: Option<bool>) -> Option<Value> {
        let (number, size) = (truncate(used.value?, used.size), used.size);
        let name = self
            .slice
            .name(used)
            .filter(|it| it.size().is_none_or(|it| it <= size.into()));
        let size = name
            .as_ref()
            .and_then(|it| it.size())
            .map_or(size, |it| it as u8);
        Some(match is_signed.or_else(|| name.as_ref()?.is_signed()) {
            _ if name
                .as_ref()
                .map_or(self.is_pointer(used), |it| it.is_pointer()) =>
            {
                Value::Pointer(number)
            }
            Some(true) => Value::Signed(signed(number, size)),
            Some(false) => Value::Unsigned(truncate(number, size)),
            None => number_value(likely_meaning(number, size)),
        })
    }

    pub fn step(&self, spot: &Spot, fact: Fact, value: Option<Use>) -> Step {
        Step {
            place: spot.place.clone(),
            variable: value.and_then(|it| self.slice.name(&it)).map(|it| it.text),
            value: value.and_then(|it| self.value_as(&it, None)),
            fact,
            evidence: Evidence::Replay,
        }
    }

    /// The steps in the order in which they happened.
    pub fn story(&self, fault: &Fault, cause: &Suspect) -> Vec<Told> {
        let told = |spot: &Spot, fact, value| Told {
            at: spot.at,
            step: self.step(spot, fact, value),
            is_cause: false,
        };
        let mut story = vec![Told {
            is_cause: true,
            ..told(&cause.spot, cause.fact.clone(), cause.value)
        }];
        let block = fault
            .target
            .as_ref()
            .and_then(|it| Some((it.size(), self.allocation(it)?)));
        let made = block.and_then(|(size, at)| Some((size, self.maker(at)?)));
        story.extend(made.map(|(size, spot)| told(&spot, Fact::Allocated { size }, None)));

        let mut carried = Vec::<(Spot, Fact, Use)>::new();
        for (spot, fact, value) in cause.links.iter().rev().filter_map(|it| self.carriage(it)) {
            let is_told = carried.iter().any(|it| it.0.is_on_line(&spot.place));
            if !is_told
                && !self.is_at(spot.at, &cause.spot)
                && self.slice.order(spot.at) > self.slice.order(cause.spot.at)
            {
                carried.push((spot, fact, value));
            }
        }
        if carried.len() > 2 * SHOWN_AT_EACH_END {
            carried.drain(SHOWN_AT_EACH_END..carried.len() - SHOWN_AT_EACH_END);
        }
        for (spot, fact, value) in carried {
            story.push(told(&spot, fact, Some(value)));
        }

        for (index, (at, fact)) in fault.events.iter().enumerate() {
            let Some(mut spot) = self.spot(*at) else {
                continue;
            };
            let is_last = index + 1 == fault.events.len();
            if *fact == Fact::Stops {
                self.move_to_named_line(&mut spot);
            }
            if *fact == cause.fact
                && (spot.frame, spot.level) == (cause.spot.frame, cause.spot.level)
            {
                story[0].at = *at;
            } else {
                spot.at = *at;
                story.push(told(&spot, fact.clone(), None));
            }
            if is_last {
                let last = story
                    .iter_mut()
                    .rfind(|it| it.at == *at && it.step.fact == *fact);
                if let Some(last) = last {
                    last.step.evidence = match self.slice.end().1 {
                        Ending::Report => Evidence::Sanitizer,
                        _ => Evidence::Fault,
                    };
                }
            }
        }
        story.sort_by_key(|it| self.slice.order(it.at));
        story
    }

    /// The earliest step of a story that a suspect's value passed through, or else the fault.
    pub fn first_dependent(&self, story: &[Told], suspect: &Suspect) -> Option<usize> {
        let carries = |told: &Told| suspect.links.iter().any(|it| it.at == told.at);
        let is_later = |told: &Told| self.slice.order(told.at) >= self.slice.order(suspect.spot.at);
        let is_fault = |told: &Told| matches!(told.step.fact, Fact::BadAccess { .. });
        let first = story
            .iter()
            .position(|it| is_later(it) && (carries(it) || is_fault(it)));
        first.or(story.len().checked_sub(1))
    }

    /// What a link did with the value, if a reader would want to know.
    fn carriage(&self, link: &Node) -> Option<(Spot, Fact, Use)> {
        let (maker, user) = (self.spot(link.at)?, self.spot(link.used.at)?);
        let is_worth_it = self.slice.is_user(link.at)
            && !self.slice.only_moves_stack(link.at)
            && link.at != link.used.at;
        let fact = match (self.slice.library_call(link.at), &link.origin) {
            _ if !is_worth_it => return None,
            (Some(call), Origin::Copy(_)) => Fact::Copied {
                function: call.routine.name.to_owned(),
            },
            (_, Origin::Sum(_) | Origin::Computed(..))
                if self.variables(link).len() > 1 && !self.is_assembly(link) =>
            {
                Fact::Computed
            }
            _ if self.is_kept(link) => Fact::Stored,
            _ if link.used.address().is_some() || maker.frame == user.frame => return None,
            _ if self.slice.is_within(link.used.at, maker.frame) => {
                let stack = self.stack(link.used.at);
                let caller = stack.iter().position(|it| it.frame == maker.frame)?;
                let function = stack.get(caller.checked_sub(1)?)?.name();
                return Some((stack[caller].clone(), Fact::Passed { function }, link.used));
            }
            _ => Fact::Returned {
                function: maker.name(),
            },
        };
        Some((
            maker,
            fact,
            self.slice.destination(link).unwrap_or(link.used),
        ))
    }
}

pub(crate) fn number_value(number: i64) -> Value {
    u64::try_from(number).map_or(Value::Signed(number), Value::Unsigned)
}
