//! Points in time that are found only when they must be.
//!
//! Stepping back through straight-line code needs no replay: whatever the instructions in between
//! leave alone can be read at a later moment that is already known.

use super::straight::Straight;
use super::{Run, Stretch};
use crate::x86::{Instruction, MemoryOperand, Reg, RegSet, WORD};
use crate::{Result, Untraced};
use rootward_finding::Evidence;
use rootward_timeline::{Moment, Registers, ThreadId};

/// Just before one execution of the instruction at `pc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub pc: u64,
    /// This moment or a later one, in the same call of the same function.
    pub anchor: Moment,
    gap: Option<Gap>,
}

/// What the instructions between a point and its anchor do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Gap {
    changed: RegSet,
    stores: u8,
    /// Whether the anchor is a watchpoint's hit on the last of those stores.
    ends_in_hit: bool,
}

impl Point {
    /// The point before `instruction`, which ran just before this one.
    pub fn before(self, instruction: &Instruction) -> Self {
        let gap = self.gap.unwrap_or_default();
        let gap = Gap {
            changed: gap.changed.union(instruction.changes),
            stores: gap.stores.saturating_add(instruction.stores.into()),
            ..gap
        };
        Self {
            pc: instruction.address(),
            anchor: self.anchor,
            gap: Some(gap),
        }
    }

    /// The point before the store that a watchpoint saw.
    pub(super) fn before_hit(hit: Moment, store: &Instruction) -> Self {
        let gap = Gap {
            changed: store.changes,
            stores: 1,
            ends_in_hit: true,
        };
        Self {
            pc: store.address(),
            anchor: hit,
            gap: Some(gap),
        }
    }

    /// Whether the register is the same here as at the anchor.
    pub fn keeps(self, reg: Reg) -> bool {
        self.gap.is_none_or(|gap| !gap.changed.contains(reg))
    }

    pub(super) fn ends_in_hit(self) -> bool {
        self.gap.is_some_and(|gap| gap.ends_in_hit)
    }

    /// How the instruction is known to have run.
    pub fn evidence(self) -> Evidence {
        match self.gap {
            None => Evidence::Breakpoint,
            Some(_) => Evidence::Disassembly,
        }
    }
}

impl Run<'_> {
    pub fn point(&self, moment: Moment) -> Point {
        Point {
            pc: self.timeline.registers(moment).pc,
            anchor: moment,
            gap: None,
        }
    }

    pub fn thread(&self, at: Point) -> ThreadId {
        self.timeline.thread(at.anchor)
    }

    /// The registers at the anchor. Those that the point keeps are its own.
    pub fn anchor_registers(&self, at: Point) -> Registers {
        self.timeline.registers(at.anchor)
    }

    /// What tells this call of a function from the calls above and below it.
    pub fn frame_address(&self, at: Point) -> Option<u64> {
        self.space.cfa(&self.anchor_registers(at).by_dwarf_number())
    }

    pub fn moment(&mut self, at: Point) -> Result<Moment> {
        if at.gap.is_none() {
            return Ok(at.anchor);
        }
        let found = self.last_in_frame(at.anchor, &[at.pc])?;
        let lost = Untraced::Lost("an instruction on the only path was not seen to run");
        Ok(found.ok_or(lost)?.anchor)
    }

    /// The last of these instructions to run before `from`, in the same call of their function.
    pub fn last_in_frame(&mut self, from: Moment, instructions: &[u64]) -> Result<Option<Point>> {
        let key = (from, instructions.to_vec());
        if let Some(known) = self.last_executions.get(&key) {
            return Ok(known.map(|moment| self.point(moment)));
        }
        let start = self.point(from);
        let (space, own_thread) = (self.space, self.thread(start));
        let own_frame = self.frame_address(start);
        let found = self.execution(Stretch::Before(from), instructions, |thread, registers| {
            let frame = || space.cfa(&registers.by_dwarf_number());
            thread == own_thread && own_frame.zip(frame()).is_none_or(|(own, its)| own == its)
        })?;
        self.last_executions
            .insert(key, found.map(|point| point.anchor));
        Ok(found)
    }

    /// A moment at which the register is as it is at the point.
    pub(super) fn moment_keeping(&mut self, at: Point, reg: Reg) -> Result<Moment> {
        if at.keeps(reg) {
            Ok(at.anchor)
        } else {
            self.moment(at)
        }
    }

    /// A moment before which the same stores have happened as before the point.
    pub(super) fn moment_after_same_stores(&mut self, at: Point) -> Result<Moment> {
        match at.gap {
            Some(gap) if gap.stores > u8::from(gap.ends_in_hit) => self.moment(at),
            _ => Ok(at.anchor),
        }
    }

    pub fn register(&mut self, at: Point, reg: Reg) -> Result<Option<u64>> {
        self.low_bytes(at, reg, WORD as u8)
    }

    /// A register, of which only the low `size` bytes are sure to be right.
    pub(super) fn low_bytes(&mut self, at: Point, reg: Reg, size: u8) -> Result<Option<u64>> {
        if !reg.is_recorded() {
            return Ok(None);
        }
        if !at.keeps(reg)
            && let Some(number) = self.deduce(at, |code, place| code.register(place, reg, size))
        {
            return Ok(Some(number));
        }
        let moment = self.moment_keeping(at, reg)?;
        Ok(reg.value(&self.timeline.registers(moment)))
    }

    pub fn address(&mut self, at: Point, operand: &MemoryOperand) -> Result<Option<u64>> {
        let is_kept = operand.registers().all(|reg| at.keeps(reg));
        if !is_kept
            && let Some(address) = self.deduce(at, |code, place| code.address(place, operand))
        {
            return Ok(Some(address));
        }
        let moment = if is_kept { at.anchor } else { self.moment(at)? };
        Ok(operand.address(&self.timeline.registers(moment)))
    }

    /// Up to eight bytes of memory, as a number.
    pub fn read(&mut self, at: Point, address: u64, size: u8) -> Result<Option<u64>> {
        let is_kept = at.gap.is_none_or(|gap| gap.stores == 0);
        if !is_kept
            && let Some(number) = self.deduce(at, |code, place| code.memory(place, address, size))
        {
            return Ok(Some(number));
        }
        let moment = if is_kept { at.anchor } else { self.moment(at)? };
        let mut bytes = [0; 8];
        let wanted = &mut bytes[..usize::from(size.min(8))];
        let is_whole = self.timeline.read(moment, address, wanted)? == wanted.len();
        Ok(is_whole.then(|| u64::from_le_bytes(bytes)))
    }

    fn deduce(
        &mut self,
        at: Point,
        deduction: impl FnOnce(&mut Straight<'_, '_>, usize) -> Option<u64>,
    ) -> Option<u64> {
        let (mut code, place) = Straight::through(self, at)?;
        deduction(&mut code, place)
    }

    /// Whether `first` comes before `second`. They must not share a stretch of straight code.
    pub fn precedes(&mut self, first: Point, second: Point) -> Result<bool> {
        Ok(self.timeline.precedes(first.anchor, second.anchor)?)
    }
}
