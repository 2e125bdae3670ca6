//! Which bytes of the input a value came from.

use crate::Case;
use crate::suspect::Suspect;
use rootward_slice::{Origin, Role, Use};
use rustc_hash::FxHashSet;
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

const MOST_NODES: usize = 1500;
/// The longest text that a parsing routine is taken to have read.
const LONGEST_NUMBER: u64 = 20;

impl Case<'_> {
    /// The offsets that some values were computed from, by data alone.
    pub fn offsets(&self, sources: &[Use]) -> Vec<Range<u64>> {
        let (mut offsets, mut seen) = (BTreeSet::new(), FxHashSet::default());
        let mut pending = VecDeque::from_iter(sources.iter().copied());
        while let Some(used) = pending.pop_front().filter(|_| seen.len() < MOST_NODES) {
            if !used.is_variable() || !seen.insert((used.at, used.location)) {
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
        let mut ranges = Vec::<Range<u64>>::new();
        for offset in offsets {
            match ranges.last_mut() {
                Some(last) if last.end == offset => last.end += 1,
                _ => ranges.push(offset..offset + 1),
            }
        }
        ranges
    }

    /// The bytes of a suspect's value or, if it has none, those on which the branches that led to it decided.
    pub fn bytes_behind(&self, suspect: &Suspect) -> Vec<Range<u64>> {
        const BRANCHES: usize = 6;
        let own = self.offsets(&suspect.sources);
        if !own.is_empty() {
            return own;
        }
        let made = suspect
            .sources
            .first()
            .map_or(suspect.spot.at, |it| self.trail(*it).birth().at);
        let decisions = self
            .slice
            .controls(made)
            .take(BRANCHES)
            .filter_map(|it| self.slice.decision(it));
        let mut all = Vec::from_iter(
            decisions
                .map(|it| self.offsets(&it.operands))
                .filter(|it| !it.is_empty())
                .take(2)
                .flatten(),
        );
        all.dedup();
        all
    }
}
