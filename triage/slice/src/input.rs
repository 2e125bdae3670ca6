//! What it takes to follow a value back to the bytes of the input.

use crate::{Node, Origin, Role, Slice, Time, Use};
use rustc_hash::FxHashSet;
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

/// The longest text that a parsing routine is taken to have read.
const LONGEST_NUMBER: u64 = 20;

const MOST_NODES: usize = 1500;

impl Slice<'_> {
    /// The offsets of the input's bytes that some values are made from. `node` resolves a value, so
    /// that a caller can charge for that.
    pub fn input_behind(&self, sources: &[Use], node: impl Fn(Use) -> Node) -> BTreeSet<u64> {
        let (mut offsets, mut seen) = (BTreeSet::new(), FxHashSet::default());
        let mut pending = VecDeque::from_iter(sources.iter().copied());
        while let Some(used) = pending.pop_front().filter(|_| seen.len() < MOST_NODES) {
            // A value's first part differs from the whole only in its size.
            if !used.is_variable() || !seen.insert((used.at, used.location, used.size)) {
                continue;
            }
            let node = node(used);
            match node.origin {
                Origin::Input(first) => offsets.extend(first..first + u64::from(used.size)),
                Origin::Returned => pending.extend(self.parsed_text(node.at)),
                // A copy leads on at no cost, so it goes first.
                Origin::Copy(source) => pending.push_front(source),
                origin => pending.extend(origin.sources()),
            }
        }
        offsets
    }

    /// The bytes from which a library routine such as `atoi` or `strlen` made its result.
    pub fn parsed_text(&self, at: Time) -> Vec<Use> {
        let call = self.library_call(at);
        let Some(call) = call.filter(|it| matches!(it.routine.role, Role::Parse | Role::Scan))
        else {
            return Vec::new();
        };
        let length = call.length.clamp(1, LONGEST_NUMBER);
        let texts = [call.first, call.second].into_iter().filter(|it| *it != 0);
        let bytes = texts.flat_map(|it| it..it.saturating_add(length));
        bytes.map(|it| self.memory(at, it, 1)).collect()
    }
}

/// Joins the neighbours among offsets that are in rising order.
pub fn ranges(offsets: impl IntoIterator<Item = u64>) -> Vec<Range<u64>> {
    let mut ranges = Vec::<Range<u64>>::new();
    for offset in offsets {
        match ranges.last_mut() {
            Some(last) if last.end == offset => last.end += 1,
            _ => ranges.push(offset..offset + 1),
        }
    }
    ranges
}
