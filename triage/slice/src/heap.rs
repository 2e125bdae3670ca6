//! The blocks that the allocator handed out, and the accesses that missed them.

use crate::window::{Block, Touch, What};
use crate::{Slice, Time};
use std::collections::BTreeMap;
use std::ops::Range;

/// An allocator keeps its records and its padding this near a block.
const MARGIN: u64 = 16;

/// The blocks as they are at one step, for a walk through a window.
struct Heap {
    /// By its start, each block's end and whether it is live.
    blocks: BTreeMap<u64, (u64, bool)>,
    /// When each block comes or goes, the latest first.
    changes: Vec<(u32, Range<u64>, bool)>,
    extent: Range<u64>,
}

impl Heap {
    fn new(blocks: &[Block], input: Option<Range<u64>>) -> Self {
        let made = blocks
            .iter()
            .map(|it| (it.allocated, it.range.clone(), true));
        let freed = blocks
            .iter()
            .filter_map(|it| Some((it.released?, it.range.clone(), false)));
        let mut changes = Vec::from_iter(made.chain(freed).chain(input.map(|it| (0, it, true))));
        changes.sort_by_key(|(tick, _, is_live)| std::cmp::Reverse((*tick, *is_live)));
        let start = changes.iter().map(|it| it.1.start).min().unwrap_or(0);
        let end = changes.iter().map(|it| it.1.end).max().unwrap_or(0);
        Self {
            blocks: BTreeMap::new(),
            changes,
            extent: start.saturating_sub(MARGIN)..end.saturating_add(MARGIN),
        }
    }

    fn go_to(&mut self, tick: u32) {
        while let Some((_, range, is_live)) = self.changes.pop_if(|it| it.0 < tick) {
            while let Some((&covered, _)) = self.blocks.range(range.clone()).next() {
                self.blocks.remove(&covered);
            }
            self.blocks.insert(range.start, (range.end, is_live));
        }
    }

    /// Whether some bytes are in or beside a block, and not all within a live one.
    fn is_missed(&self, bytes: &Range<u64>) -> bool {
        if !self.extent.contains(&bytes.start) {
            return false;
        }
        let below = self
            .blocks
            .range(..=bytes.start)
            .next_back()
            .map(|it| *it.1);
        match below {
            Some((end, true)) if bytes.end <= end => false,
            Some((end, _)) if bytes.start < end.saturating_add(MARGIN) => true,
            _ => self
                .blocks
                .range(bytes.start..=bytes.start.saturating_add(MARGIN))
                .next()
                .is_some(),
        }
    }
}

impl Slice<'_> {
    /// The accesses on the way to the crash that were in a freed block or just outside a live one,
    /// oldest first. The input of a harness counts as a block.
    pub fn touches_outside_blocks(&self) -> impl Iterator<Item = Touch> {
        let window = self.window(0);
        let mut heap = Heap::new(&window.blocks, window.input.clone());
        let touches = self
            .steps_between(None, self.end().0)
            .flat_map(|it| self.touches(it));
        touches.filter(move |it| {
            heap.go_to(window.steps[it.at.index as usize].tick);
            heap.is_missed(&it.range)
        })
    }

    /// The block that a step allocated.
    pub fn block_made_at(&self, at: Time) -> Option<Block> {
        let mut block = self.with_step(at, |window, step| {
            let mut blocks = window.blocks.iter();
            blocks.find(|it| it.allocated == step.tick).cloned()
        })?;
        // One from an earlier window may be freed in the main one.
        if at.window != 0 && block.released.is_none() {
            let later = self.window(0);
            let mut freed = later.blocks.iter().filter(|it| it.allocated == 0);
            if let Some(same) = freed.find(|it| it.range.start == block.range.start) {
                block = Block {
                    range: block.range,
                    ..same.clone()
                };
            }
        }
        Some(block)
    }

    /// The latest block before a step that started at an address or held it.
    pub fn block_at(&self, before: Time, address: u64) -> Option<Block> {
        self.with_step(before, |window, step| {
            let holds = |it: &&Block| it.range.start == address || it.range.contains(&address);
            let mut earlier = window.blocks.iter().filter(|it| it.allocated < step.tick);
            earlier.rfind(holds).cloned()
        })
    }

    /// What the program's own pools handed out, the latest first. ASan is told of each.
    pub fn pooled(&self) -> impl Iterator<Item = Block> + use<> {
        let window = self.window(0);
        (0..window.pooled.len())
            .rev()
            .map(move |it| window.pooled[it].clone())
    }

    /// The step that allocated a block, if it was kept.
    pub fn allocation(&self, block: &Block) -> Option<Time> {
        self.library_step(block.window, block.allocated)
    }

    /// The step that freed or moved it.
    pub fn release(&self, block: &Block) -> Option<Time> {
        self.library_step(block.window, block.released?)
    }

    /// Whether it had been allocated, and whether it had been freed, before a step.
    pub fn life_at(&self, block: &Block, at: Time) -> (bool, bool) {
        let now = self.order(at) >> 32;
        let is_past = |tick: u32| block.window != 0 || u64::from(tick) < now;
        (
            is_past(block.allocated),
            block.released.is_some_and(is_past),
        )
    }

    fn library_step(&self, window: u8, tick: u32) -> Option<Time> {
        let at = self.window(window).at_tick(tick);
        self.with_step(at, |_, step| {
            step.tick == tick && matches!(step.what, What::Call(_))
        })
        .then_some(at)
    }
}
