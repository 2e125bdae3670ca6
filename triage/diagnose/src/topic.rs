//! What a fault is about, so that faults on neighbouring lines can be known as one bug.

use crate::Case;
use crate::object::{BadAccess, Target};
use crate::spot::Spot;
use rootward_finding::{Storage, Topic};
use rootward_slice::{Operation, Origin, Use};

/// How many of the values that an operand was computed from are looked at.
const MOST_NODES: usize = 64;
/// In lines.
const LONGEST_FORMULA: u32 = 8;

impl Case<'_> {
    /// The object that an access left.
    pub fn access_topic(&self, access: &BadAccess, target: &Target) -> Option<Topic> {
        let made = self.allocation(target);
        match target.storage {
            Storage::Heap if self.is_input(target) => Some(Topic::Block(access.access, None)),
            Storage::Heap => Some(Topic::Block(access.access, Some(self.maker(made?)?.place))),
            _ => target
                .is_exact
                .then(|| Topic::Variable(access.access, target.size())),
        }
    }

    /// The computations of one formula: the one that overflowed, and those just above it whose
    /// results it used. Each could be the first to overflow on the same large numbers.
    pub fn overflow_topics(&self, spot: &Spot, operands: &[Use]) -> Vec<Topic> {
        let (Some(line), true) = (spot.place.line, self.symptom.is_overflow) else {
            return Vec::new();
        };
        let lines = line.saturating_sub(LONGEST_FORMULA)..=line;
        let is_near = |it: &Spot| {
            it.frame == spot.frame
                && it.place.file == spot.place.file
                && it.place.line.is_some_and(|it| lines.contains(&it))
        };
        let mut pending = Vec::from(operands);
        let mut steps = Vec::new();
        for turn in 0..MOST_NODES {
            let Some(node) = pending.get(turn).map(|it| self.node(*it)) else {
                break;
            };
            if !self.is_kept(&node) {
                let is_arithmetic = matches!(
                    node.origin,
                    Origin::Sum(_) | Origin::Computed(Operation::Multiply, _)
                );
                steps.extend((is_arithmetic && !self.is_assembly(&node)).then_some(node.at));
                pending.extend(self.variables(&node));
            }
        }
        // Arithmetic that the optimiser has parted from its check loses its place, but the check does not.
        let place = |at| {
            let own = self.spot(at).filter(|it| it.place.column.is_some());
            own.or_else(|| self.spot(self.slice.branch_before(at)?))
        };
        let spots = steps.into_iter().filter_map(place).filter(is_near);
        let mut topics = Vec::from_iter(
            spots
                .chain([spot.clone()])
                .map(|it| Topic::Computation(it.place)),
        );
        topics.dedup();
        topics
    }
}
