//! Gathers the values of one run after another, from the log of one translation.

use crate::profile::{Profile, Site, Spread};
use crate::{Aspect, Reading};
use rootward_timeline::Mapping;
use rootward_tracer::{Block, Record, Translation};
use rootward_x86::{Flow, Reg, likely_meaning};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Each reading has a slot, so that a value costs no look-up.
#[derive(Default)]
pub(crate) struct Meter {
    slots: FxHashMap<Reading, u32>,
    /// By slot: this run's values, and those of the runs that have passed.
    cells: Vec<Cell>,
    spreads: Vec<(Reading, Spread)>,
    filled: Vec<u32>,
    runs: u32,
    gauges: Vec<Gauge>,
    /// The slots that say of each instruction whether it ran.
    reaches: Vec<u32>,
    blocks: Vec<Gauges>,
    visited: Vec<u32>,
    /// What is in the result register, and whether a call has just returned it.
    result: i64,
    has_returned: bool,
    /// The branch that has just run.
    branch: Option<(u32, u64)>,
}

#[derive(Clone, Copy)]
struct Cell {
    least: i64,
    most: i64,
    was_zero: bool,
}

/// One value of a block's record.
#[derive(Clone, Copy)]
struct Gauge {
    slot: u32,
    position: u16,
    size: u8,
}

/// What is measured of one block.
struct Gauges {
    values: Range<usize>,
    reaches: Range<usize>,
    /// The slot of what a call has returned to it.
    returned: u32,
    /// The last value that it leaves in the result register.
    result: Option<Gauge>,
    returns: bool,
    /// The slot of the branch that ends it, and where that leads.
    branch: Option<(u32, u64)>,
    is_visited: bool,
}

impl Meter {
    fn slot(&mut self, site: Site, aspect: Aspect) -> u32 {
        *self
            .slots
            .entry(Reading { site, aspect })
            .or_insert_with(|| {
                self.cells.push(Cell::EMPTY);
                self.spreads
                    .push((Reading { site, aspect }, Spread::default()));
                self.cells.len() as u32 - 1
            })
    }

    /// Makes room for what has been translated since the last call.
    pub fn keep_up(
        &mut self,
        translation: &Translation,
        mappings: &[Mapping],
        is_wanted: &mut dyn FnMut(&Block) -> bool,
    ) {
        for block in &translation.blocks[self.blocks.len()..] {
            let (first, first_reach, is_wanted) =
                (self.gauges.len(), self.reaches.len(), is_wanted(block));
            let (instructions, mut start, mut result) =
                (translation.instructions_of(block), 0, None);
            for logged in instructions {
                let instruction = &logged.instruction;
                let gauge = |position: usize, size| Gauge {
                    slot: 0,
                    position: start + position as u16,
                    size,
                };
                let load = instruction
                    .load
                    .filter(|_| logged.has_load)
                    .map(|it| gauge(0, it.size));
                let made = instruction
                    .result()
                    .filter(|it| it.offset == 0 && it.reg != Reg::STACK);
                let own = made.and_then(|it| Some(gauge(logged.position_of(it.reg)?, it.size)));
                result = own
                    .filter(|_| made.is_some_and(|it| it.reg == Reg::RESULT))
                    .or(result);
                start += u16::from(logged.width);
                if is_wanted {
                    let site = Site::of(instruction.address(), mappings);
                    let reach = self.slot(site, Aspect::Reached);
                    self.reaches.push(reach);
                    for (gauge, aspect) in load
                        .zip(Some(Aspect::Loaded))
                        .into_iter()
                        .chain(own.zip(Some(Aspect::Result)))
                    {
                        let slot = self.slot(site, aspect);
                        self.gauges.push(Gauge { slot, ..gauge });
                    }
                }
            }
            let returned = self.slot(Site::of(block.address, mappings), Aspect::Returned);
            let branch = match instructions
                .last()
                .map(|it| (it.instruction.address(), it.instruction.flow))
            {
                Some((address, Flow::Branch(target))) if is_wanted => Some((
                    self.slot(Site::of(address, mappings), Aspect::Taken),
                    target,
                )),
                _ => None,
            };
            self.blocks.push(Gauges {
                branch,
                values: first..self.gauges.len(),
                reaches: first_reach..self.reaches.len(),
                returned,
                result,
                returns: instructions
                    .last()
                    .is_some_and(|it| it.instruction.flow == Flow::Return),
                is_visited: false,
            });
        }
    }

    pub fn add(&mut self, record: Record<'_>) {
        let block = &mut self.blocks[record.number];
        if !std::mem::replace(&mut block.is_visited, true) {
            self.visited.push(record.number as u32);
        }
        if std::mem::replace(&mut self.has_returned, block.returns) {
            self.cells[block.returned as usize].add(self.result);
        }
        if let Some((slot, target)) = std::mem::replace(&mut self.branch, block.branch) {
            self.cells[slot as usize].add((record.block.address == target).into());
        }
        let value =
            |gauge: &Gauge| likely_meaning(record.values[usize::from(gauge.position)], gauge.size);
        for gauge in &self.gauges[block.values.clone()] {
            self.cells[gauge.slot as usize].add(value(gauge));
        }
        self.result = block.result.as_ref().map_or(self.result, value);
    }

    /// Ends a run, and keeps its values if it has passed.
    pub fn finish(&mut self, has_passed: bool) {
        for &number in &self.visited {
            let reaches = &self.reaches[self.blocks[number as usize].reaches.clone()];
            reaches
                .iter()
                .for_each(|&slot| self.cells[slot as usize].add(1));
        }
        for number in self.visited.drain(..) {
            let block = &mut self.blocks[number as usize];
            block.is_visited = false;
            let values = self.gauges[block.values.clone()].iter().map(|it| &it.slot);
            for &slot in values
                .chain(&self.reaches[block.reaches.clone()])
                .chain([&block.returned])
                .chain(block.branch.as_ref().map(|it| &it.0))
            {
                let cell = std::mem::replace(&mut self.cells[slot as usize], Cell::EMPTY);
                if has_passed && cell.least <= cell.most {
                    let spread = &mut self.spreads[slot as usize].1;
                    self.filled.extend((spread.runs == 0).then_some(slot));
                    spread.add_run(cell.least, cell.most, cell.was_zero);
                }
            }
        }
        self.runs += u32::from(has_passed);
        (self.has_returned, self.branch) = (false, None);
    }

    pub fn has_met(&self, reading: Reading) -> bool {
        let slot = self.slots.get(&reading);
        slot.is_some_and(|&it| self.spreads[it as usize].1.runs > 0)
    }

    /// Hands over what the runs so far have shown.
    pub fn add_to(&mut self, profile: &mut Profile) {
        profile.runs += std::mem::take(&mut self.runs);
        profile.spreads.reserve(self.filled.len());
        for slot in self.filled.drain(..) {
            let (reading, spread) = &mut self.spreads[slot as usize];
            profile
                .spreads
                .entry(*reading)
                .or_default()
                .absorb(&std::mem::take(spread));
        }
    }
}

impl Cell {
    const EMPTY: Self = Self {
        least: i64::MAX,
        most: i64::MIN,
        was_zero: false,
    };

    fn add(&mut self, value: i64) {
        self.least = self.least.min(value);
        self.most = self.most.max(value);
        self.was_zero |= value == 0;
    }
}
