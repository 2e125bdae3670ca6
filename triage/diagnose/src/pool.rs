//! A block from one of the program's own pools. ASan says only that a byte was poisoned, which is
//! as true of a block that was given back as of the gap after one that is in use.

use crate::Case;
use crate::failure::Accusation;
use crate::object::{BadAccess, Target};
use crate::provenance::{Addend, Provenance};
use rootward_finding::{Fact, Storage};
use rootward_slice::{Block, Node};

/// Further from its block than this, an access is not taken to have overrun it.
const REACH: u64 = 1 << 16;

impl Case<'_> {
    /// The pooled block that a reported access was meant for.
    pub fn pooled_target(&self, access: &BadAccess, pointer: &Provenance) -> Option<Target> {
        if !self.symptom.is_about_pool || !self.is_reported(access) {
            return None;
        }
        let start = access.range.start;
        let near = || {
            self.slice
                .pooled()
                .filter(|it| it.range.start.abs_diff(start) < REACH || it.range.contains(&start))
        };
        let block = near()
            .find(|it| self.was_handed_out_as(pointer, it))
            .or_else(|| near().find(|it| it.range.contains(&start)))
            .or_else(|| {
                near()
                    .filter(|it| it.range.end <= start)
                    .min_by_key(|it| start - it.range.end)
            })?;
        Some(Target {
            is_gone: self.slice.life_at(&block, access.at).1,
            block: Some(block.clone()),
            ..Target::exact(Storage::Pool, block.range)
        })
    }

    /// How a pool finds a block is no more to blame than how `malloc` does.
    pub fn judge_pooled(
        &self,
        access: &BadAccess,
        mut pointer: Provenance,
        pooled: Target,
    ) -> Option<Accusation> {
        let slice = self.slice;
        let Some(made) = self.allocation(&pooled) else {
            return self.judge(access, &pointer, Some(pooled));
        };
        let is_pools = |it: &Addend| {
            slice.order(it.used.at) < slice.order(made)
                || (it.after == Some(pooled.range.start)
                    && slice.is_within(it.used.at, slice.frame_of(made)))
        };
        let first = pointer.addends.iter().position(is_pools);
        pointer.addends.truncate(first.unwrap_or(usize::MAX));
        let (fault, mut suspects) = self.judge(access, &pointer, Some(pooled))?;
        if let Some(taker) = self.spot(made).filter(|it| !self.is_in(access.at, it)) {
            suspects.retain(|it| {
                it.is_proven || it.fact == Fact::SizesBlock || !it.spot.is_same_call(&taker)
            });
        }
        Some((fault, suspects))
    }

    /// Whether a pointer stood at a block when the pool unpoisoned that, or left the call which did.
    /// Where it stands now may be in the next block.
    fn was_handed_out_as(&self, pointer: &Provenance, block: &Block) -> bool {
        let Some(made) = self.slice.allocation(block) else {
            return false;
        };
        let (slice, taker) = (self.slice, self.spot(made));
        let is_of_then = |link: &&Node| {
            slice.order(link.used.at) > slice.order(made)
                && (slice.order(link.at) < slice.order(made)
                    || taker
                        .as_ref()
                        .is_some_and(|it| self.is_in(link.at, it) && !self.is_in(link.used.at, it)))
        };
        let mut values = pointer
            .links
            .iter()
            .filter(is_of_then)
            .filter_map(|it| it.used.value);
        values.any(|it| block.range.contains(&it))
    }
}
