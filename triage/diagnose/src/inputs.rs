//! Which bytes of the input a value came from.

use crate::Case;
use crate::suspect::Suspect;
use rootward_slice::{Decision, Origin, Role, Use};
use rustc_hash::FxHashSet;
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

const MOST_NODES: usize = 1500;
/// The longest text that a parsing routine is taken to have read.
const LONGEST_NUMBER: u64 = 20;
/// How many of the branches that led to a suspect are asked what they decided on.
const BRANCHES: usize = 6;
/// A library call of more steps than this does more than match a word.
const LONGEST_MATCH: usize = 20_000;

impl Case<'_> {
    /// The offsets that some values were computed from, by data alone.
    pub fn offsets(&self, sources: &[Use]) -> Vec<Range<u64>> {
        let (mut offsets, mut seen) = (BTreeSet::new(), FxHashSet::default());
        let mut pending = VecDeque::from_iter(sources.iter().copied());
        while let Some(used) = pending.pop_front().filter(|_| seen.len() < MOST_NODES) {
            // A value's first part differs from the whole only in its size.
            if !used.is_variable() || !seen.insert((used.at, used.location, used.size)) {
                continue;
            }
            let node = self.node(used);
            match (&node.origin, self.slice.library_call(node.at)) {
                (Origin::Input(offset), _) => {
                    offsets.extend(*offset..offset + u64::from(used.size))
                }
                (Origin::Returned, Some(call))
                    if matches!(call.routine.role, Role::Parse | Role::Scan) =>
                {
                    let length = if call.length == 0 {
                        1
                    } else {
                        call.length.min(LONGEST_NUMBER)
                    };
                    let texts = [call.first, call.second].into_iter().filter(|it| *it != 0);
                    let bytes = texts.flat_map(|it| it..it.saturating_add(length));
                    pending.extend(bytes.map(|it| self.slice.memory(node.at, it, 1)));
                }
                // A copy leads on at no cost, so it goes first.
                (Origin::Copy(source), _) => pending.push_front(*source),
                (origin, _) => pending.extend(origin.sources()),
            }
        }
        ranges(offsets)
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
        ranges(all.into_iter().flatten().collect())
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
        let branches = self.slice.controls(made).take(BRANCHES);
        let each = branches.filter_map(|it| Some(offsets(&self.slice.decision(it)?)));
        let mut all = Vec::from_iter(each.filter(|it| !it.is_empty()).take(2).flatten());
        all.dedup();
        all
    }

    /// The single bytes that a library call read, if it made this value. `sscanf` counts what it
    /// matches, so no data leads from the text to its result.
    fn read_to_answer(&self, used: Use) -> Vec<Use> {
        let (slice, made) = (self.slice, self.trail(used).birth().at);
        let mut calls = slice
            .ancestors(slice.frame_of(made))
            .map(|it| slice.frame(it));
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

fn ranges(offsets: BTreeSet<u64>) -> Vec<Range<u64>> {
    let mut ranges = Vec::<Range<u64>>::new();
    for offset in offsets {
        match ranges.last_mut() {
            Some(last) if last.end == offset => last.end += 1,
            _ => ranges.push(offset..offset + 1),
        }
    }
    ranges
}
