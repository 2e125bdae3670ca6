//! Decides which entries get a turn. It does no I/O.
//!
//! A plain veto is not enough. While a favoured entry has never had a turn, AFL++ skips 99% of the
//! others, and from 4.09c it offers that entry and no other. So a refused entry that has never run
//! is let through and *cut* at its first execution, after which AFL++ counts it as fuzzed.

use crate::protocol::client::Dice;
use crate::protocol::report::{Counters, Effort};
use crate::protocol::weights::Weights;

/// The floor: executions earn credit, and refusals spend it. A veto takes tens of nanoseconds, and
/// the fastest execution some microseconds.
const MAX_CREDIT: u32 = 500_000;
const EXECUTION_CREDIT: u32 = 4;
/// So does time, since it can take thousands of vetoes to reach the one seed that is wanted.
const UPDATE_CREDIT: u32 = 20_000;
const VETO_COST: u32 = 1;
/// A cut wastes an execution, so at most one in twenty goes that way.
const CUT_COST: u32 = 20 * EXECUTION_CREDIT;

/// What is to become of the turn in progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    GoOn,
    Cut,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    /// It stays wanted while its weight is above this roll.
    Wanted(u8),
    /// Refused, with no credit to pay for that.
    Floor,
    Refused,
}

struct Offer {
    entry: u32,
    answer: Answer,
    /// AFL++ skips most entries that the gate accepts.
    has_run: bool,
}

#[derive(Clone, Copy, Default)]
struct Record {
    effort: Effort,
    has_run: bool,
    is_changed: bool,
}

pub struct Gate {
    can_cut: bool,
    dice: Dice,
    weights: Option<Weights>,
    credit: u32,
    latest: Option<Offer>,
    counters: Counters,
    records: Vec<Record>,
    changed: Vec<u32>,
}

impl Gate {
    pub fn new(seed: u64, can_cut: bool) -> Self {
        Self {
            can_cut,
            dice: Dice::new(seed),
            weights: None,
            credit: MAX_CREDIT,
            latest: None,
            counters: Counters::default(),
            records: Vec::new(),
            changed: Vec::new(),
        }
    }

    /// Whether to let an entry through. One without a number cannot be judged.
    pub fn offer(&mut self, entry: Option<u32>) -> bool {
        self.latest = None;
        let Some(entry) = entry else { return true };
        let roll = self.dice.roll();
        self.counters.asked += u64::from(self.weights.is_some());
        let answer = if self.wants(entry, roll) {
            Answer::Wanted(roll)
        } else if self.credit < VETO_COST {
            Answer::Floor
        } else {
            self.credit -= VETO_COST;
            self.counters.vetoed += 1;
            Answer::Refused
        };
        self.latest = Some(Offer {
            entry,
            answer,
            has_run: false,
        });
        let record = self.records.get(entry as usize);
        answer != Answer::Refused || (self.can_cut && !record.is_some_and(|r| r.has_run))
    }

    /// Notes that the target is about to run.
    pub fn execution(&mut self) -> Turn {
        self.counters.executions += 1;
        let Some(offer) = &mut self.latest else {
            return Turn::GoOn;
        };
        let is_first = !std::mem::replace(&mut offer.has_run, true);
        let index = offer.entry as usize;
        if self.records.len() <= index {
            self.records.resize(index + 1, Record::default());
        }
        let Some(record) = self.records.get_mut(index) else {
            return Turn::GoOn;
        };
        record.has_run = true;
        // MOpt takes its turn even after a veto, and is cut here too.
        if offer.answer == Answer::Refused && self.can_cut {
            if is_first {
                self.credit = self.credit.saturating_sub(CUT_COST);
            }
            return Turn::Cut;
        }
        self.credit = MAX_CREDIT.min(self.credit + EXECUTION_CREDIT);
        self.counters.floor_turns += u64::from(is_first && offer.answer == Answer::Floor);
        record.effort.turns += u64::from(is_first);
        record.effort.executions += 1;
        if !std::mem::replace(&mut record.is_changed, true) {
            self.changed.push(offer.entry);
        }
        Turn::GoOn
    }

    /// Takes new weights, or none. A turn can last minutes, so they apply to the one in progress.
    pub fn update(&mut self, read: impl FnOnce(Option<Weights>) -> Option<Weights>) {
        self.credit = MAX_CREDIT.min(self.credit + UPDATE_CREDIT);
        let was_guided = self.weights.is_some();
        self.weights = read(self.weights.take());
        self.counters.generation = self.weights.as_ref().map_or(0, |w| w.generation);
        let Some(mut offer) = self.latest.take() else {
            return;
        };
        if let Answer::Wanted(roll) = offer.answer {
            self.counters.asked += u64::from(!was_guided && self.weights.is_some());
            if self.can_cut && !self.wants(offer.entry, roll) {
                self.counters.vetoed += 1;
                offer.answer = Answer::Refused;
            }
        }
        self.latest = Some(offer);
    }

    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Takes AFL++'s own count as it begins to fuzz. After a resume that is the count that it had
    /// saved, without the runs that it has just made to load its queue again.
    pub fn agree_with(&mut self, executions: u64) {
        if executions != self.counters.executions {
            (self.counters.resumed_at, self.counters.executions) = (executions, 0);
        }
    }

    /// The entries that have been worked on since the last call.
    pub fn changed_efforts(&mut self) -> impl Iterator<Item = (u32, Effort)> {
        self.changed.drain(..).filter_map(|entry| {
            let record = self.records.get_mut(entry as usize)?;
            record.is_changed = false;
            Some((entry, record.effort))
        })
    }

    fn wants(&self, entry: u32, roll: u8) -> bool {
        self.weights.as_ref().is_none_or(|w| w.of(entry) > roll)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TURN: u64 = 500;

    fn weigh(gate: &mut Gate, table: &[u8]) {
        let weights = Weights {
            run: 1,
            generation: gate.counters.generation + 1,
            unjudged: 0,
            table: table.into(),
        };
        gate.update(|_| Some(weights));
    }

    /// Offers an entry as AFL++ does. Returns its executions, or nothing after a veto.
    fn turn(gate: &mut Gate, entry: u32) -> Option<u64> {
        let is_accepted = gate.offer(Some(entry));
        is_accepted.then(|| {
            let whole = (0..TURN).take_while(|_| gate.execution() == Turn::GoOn);
            whole.count() as u64
        })
    }

    #[test]
    fn turns_are_shared_out_by_weight() {
        let mut gate = Gate::new(1, true);
        weigh(&mut gate, &[255, 0, 64]);
        for entry in (0..3).cycle().take(3000) {
            turn(&mut gate, entry);
        }
        let turns: Vec<_> = gate.changed_efforts().map(|(n, e)| (n, e.turns)).collect();
        assert!(matches!(turns[..], [(0, 1000), (2, 200..300)]), "{turns:?}");
        assert_eq!(gate.counters.asked, 3000);
        assert_eq!(gate.counters.vetoed, 2000 - turns[1].1);
    }

    #[test]
    fn a_refused_favourite_is_cut_once_and_then_vetoed() {
        let mut gate = Gate::new(1, true);
        weigh(&mut gate, &[]);
        assert!(
            gate.offer(Some(7)),
            "AFL++ may skip it, so it is still owed"
        );
        assert_eq!(turn(&mut gate, 7), Some(0));
        assert_eq!(turn(&mut gate, 7), None);
        assert_eq!(gate.execution(), Turn::Cut, "as MOpt runs after a veto");
    }

    #[test]
    fn refusing_everything_costs_at_most_four_offers_an_execution() {
        for can_cut in [true, false] {
            let mut gate = Gate::new(1, can_cut);
            weigh(&mut gate, &[]);
            let offers = 3 * MAX_CREDIT;
            let executions: u64 = (0..offers).filter_map(|n| turn(&mut gate, n % 9)).sum();
            assert!(gate.counters.vetoed <= 4 * executions + u64::from(MAX_CREDIT));
            assert_eq!(gate.counters.floor_turns, executions / TURN);
            assert!(gate.counters.vetoed > u64::from(offers) * 9 / 10);
        }
    }

    #[test]
    fn new_weights_end_a_turn_in_progress_only_if_they_refuse_it() {
        let mut gate = Gate::new(1, true);
        assert!(gate.offer(Some(0)));
        weigh(&mut gate, &[255]);
        assert_eq!(gate.execution(), Turn::GoOn);
        weigh(&mut gate, &[0]);
        assert_eq!(gate.execution(), Turn::Cut);
        assert_eq!((gate.counters.asked, gate.counters.vetoed), (1, 1));

        gate.update(|_| None);
        assert_eq!(turn(&mut gate, 0), Some(TURN));
        assert_eq!(gate.counters.generation, 0);
    }
}
