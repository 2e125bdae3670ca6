//! Which bytes of the input a value came from.

use crate::Case;
use crate::suspect::Suspect;
use rootward_slice::{Decision, Use, ranges};
use std::collections::BTreeSet;
use std::ops::Range;

/// How many of the branches that led to a suspect are asked what they decided on.
const BRANCHES: usize = 6;
/// A library call of more steps than this does more than match a word.
const LONGEST_MATCH: usize = 20_000;

impl Case<'_> {
    /// The offsets that some values were computed from, by data alone.
    pub fn offsets(&self, sources: &[Use]) -> Vec<Range<u64>> {
        ranges(self.slice.input_behind(sources, |it| self.node(it)))
    }

    /// The bytes of a suspect's value or, if it has none, those on which the branches that led to it decided.
    pub fn bytes_behind(&self, suspect: &Suspect) -> Vec<Range<u64>> {
        let own = self.offsets(&suspect.sources);
        if !own.is_empty() {
            return own;
        }
        self.decided_on(suspect, |it| self.offsets(&it.operands))
    }

    /// The bytes on which those branches decided, even by way of a library's answer, in order.
    pub fn deciding_offsets(&self, suspect: &Suspect) -> Vec<Range<u64>> {
        let all = self.decided_on(suspect, |decision| {
            let operands = decision.operands.iter();
            let read = operands.flat_map(|it| self.read_to_answer(*it));
            self.offsets(&Vec::from_iter(
                decision.operands.iter().copied().chain(read),
            ))
        });
        ranges(BTreeSet::from_iter(all.into_iter().flatten()))
    }

    fn decided_on(
        &self,
        suspect: &Suspect,
        offsets: impl Fn(&Decision) -> Vec<Range<u64>>,
    ) -> Vec<Range<u64>> {
        let made = suspect
            .sources
            .first()
            .map_or(suspect.spot.at, |it| self.trail(*it).birth().at);
        let decisions = self.slice.decisions_behind(made, BRANCHES);
        let each = decisions.map(|it| offsets(&it));
        let mut all = Vec::from_iter(each.filter(|it| !it.is_empty()).take(2).flatten());
        all.dedup();
        all
    }

    /// The single bytes that a library call read, if it made this value. `sscanf` counts what it
    /// matches, so no data leads from the text to its result.
    fn read_to_answer(&self, used: Use) -> Vec<Use> {
        let (slice, made) = (self.slice, self.trail(used).birth().at);
        let mut calls = slice.calls_around(made);
        let entry = calls.find(|it| it.call.is_some_and(|call| slice.is_user(call)));
        let Some((call, last)) = entry
            .filter(|_| !slice.is_user(made))
            .and_then(|it| it.call.zip(it.last))
        else {
            return Vec::new();
        };
        let steps = slice.steps_between(Some(call), last).take(LONGEST_MATCH);
        let loads = steps.filter_map(|it| slice.accessed(it, false));
        loads.filter(|it| it.1 == 1).map(|it| it.0).collect()
    }
}
