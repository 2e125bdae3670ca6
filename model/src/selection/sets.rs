//! From each event's gain to the best four and the next four.

use super::correlations::Correlations;
use crate::SET_SIZE;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The least gain at which an event is in a set on its own account.
pub const THRESHOLD: f64 = 0.4;
/// The second set has so many classes that the first has not.
const NEW_CLASSES: usize = SET_SIZE / 2;

/// One event of a set.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pick {
    /// Its column.
    pub event: usize,
    /// Why it is there.
    pub reason: Reason,
}

/// Why an event is in a set, from the best reason to the worst. Its JSON is a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// Its gain is at least [`THRESHOLD`].
    Selected,
    /// Too few were selected, and of the rest it adds most to the set's merit.
    Filled,
    /// No other event that varies was left, so the second set shares it with the first.
    Shared,
    /// Nothing else was left. It never varied, and has no say.
    Constant,
}

pub fn compose(
    gains: &[f64],
    classes: &[usize],
    advisers: &mut [Correlations<'_>],
) -> Vec<[Pick; SET_SIZE]> {
    let mut composer = Composer {
        gains,
        classes,
        advisers,
    };
    let first = composer.set(&[]);
    let second = first.and_then(|first| composer.set(&first.map(|pick| pick.event)));
    first.into_iter().chain(second).collect()
}

struct Composer<'a, 'b> {
    gains: &'a [f64],
    classes: &'a [usize],
    advisers: &'a mut [Correlations<'b>],
}

impl Composer<'_, '_> {
    fn set(&mut self, earlier: &[usize]) -> Option<[Pick; SET_SIZE]> {
        let mut picks = Vec::new();
        for _ in 0..SET_SIZE {
            let members: Vec<_> = picks.iter().map(|pick: &Pick| pick.event).collect();
            picks.push(self.next(&members, earlier)?);
        }
        picks.try_into().ok()
    }

    fn next(&mut self, members: &[usize], earlier: &[usize]) -> Option<Pick> {
        let mut best: Option<(Pick, (f64, f64))> = None;
        for event in (0..self.gains.len()).filter(|event| !members.contains(event)) {
            let extended = [members, &[event]].concat();
            if !self.can_differ(&extended, earlier) {
                continue;
            }
            let reason = self.reason(event, earlier);
            let gain = match reason {
                Reason::Selected => self.gains[event],
                _ => 0.0,
            };
            let merit = self.advisers.iter_mut().map(|it| it.merit(&extended)).sum();
            let worth = (gain, merit);
            // The reasons change sides, because the lower one is the better.
            if best.is_none_or(|(pick, most)| (pick.reason, worth) > (reason, most)) {
                best = Some((Pick { event, reason }, worth));
            }
        }
        best.map(|(pick, _)| pick)
    }

    fn reason(&self, event: usize, earlier: &[usize]) -> Reason {
        let is_constant = || !self.advisers.iter().any(|it| it.varies(event));
        match self.gains[event] {
            0.0 if is_constant() => Reason::Constant,
            _ if earlier.contains(&event) => Reason::Shared,
            THRESHOLD.. => Reason::Selected,
            _ => Reason::Filled,
        }
    }

    /// Whether a set that starts with `members` can still have enough classes of its own.
    fn can_differ(&self, members: &[usize], earlier: &[usize]) -> bool {
        let classes = |events: &[usize]| -> BTreeSet<_> {
            events.iter().map(|event| self.classes[*event]).collect()
        };
        let new = classes(members).difference(&classes(earlier)).count();
        earlier.is_empty() || new + (SET_SIZE - members.len()) >= NEW_CLASSES
    }
}
