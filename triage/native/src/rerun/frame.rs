//! One instruction of a single-stepped stretch: the state before it, and the memory that it uses.

use iced_x86::{Instruction, InstructionInfoFactory, OpAccess, Register, UsedMemory};
use rootward_timeline::Registers;
use rootward_tracee::{Tracee, program_registers};
use rootward_x86::raw::{address_of, is_repeated};
use std::io;
use std::ops::Range;
use std::rc::Rc;

/// The x87, SSE and AVX registers at the start of an `xsave` area.
const KEPT_VECTOR_BYTES: usize = 832;
/// More than any `xsave` writes. Its size is not in the instruction.
const LARGEST_SAVE_AREA: u64 = 16 << 10;
const LARGEST_UNDO: u64 = 1 << 20;

pub(crate) struct Frame {
    pub registers: Registers,
    pub vectors: Rc<[u8]>,
    /// Empty until the instruction has run.
    pub(super) uses: Vec<Use>,
    /// It changed memory of which no copy was kept.
    pub(super) is_irreversible: bool,
}

pub(super) struct Use {
    range: Range<u64>,
    /// For a write, where the bytes that it may replace start, and what they were.
    replaced: Option<(u64, Vec<u8>)>,
    /// The register that walks over the range, in a repeated instruction.
    walker: Option<usize>,
}

impl Frame {
    pub(super) fn capture(tracee: Tracee, previous: Option<&Self>) -> io::Result<Self> {
        let state = tracee.vector_state()?;
        let vectors = &state[..state.len().min(KEPT_VECTOR_BYTES)];
        let unchanged = previous.filter(|frame| *frame.vectors == *vectors);
        Ok(Self {
            registers: program_registers(&tracee.registers()?),
            vectors: unchanged.map_or_else(|| vectors.into(), |frame| frame.vectors.clone()),
            uses: Vec::new(),
            is_irreversible: false,
        })
    }

    /// Notes the memory that the instruction is about to use.
    pub(super) fn prepare(&mut self, instruction: &Instruction, tracee: Tracee) -> io::Result<()> {
        let mut factory = InstructionInfoFactory::new();
        self.uses.clear();
        for memory in factory.info(instruction).used_memory() {
            let writes = match memory.access() {
                OpAccess::None | OpAccess::NoMemAccess => continue,
                OpAccess::Read | OpAccess::CondRead => false,
                _ => true,
            };
            // A scatter's addresses are in a vector register.
            let Some(range) = self.reach(instruction, memory) else {
                self.is_irreversible |= writes;
                continue;
            };
            let (length, mut replaced) = (range.end - range.start, None);
            if writes {
                self.is_irreversible |= length > LARGEST_UNDO;
                let kept = if self.is_irreversible { 0 } else { length };
                let mut bytes = tracee.bytes(range.start, kept)?;
                // The stack may be about to grow.
                bytes.resize(kept as usize, 0);
                replaced = Some((range.start, bytes));
            }
            let walker = is_repeated(instruction).then(|| memory.base().number());
            self.uses.push(Use {
                range,
                replaced,
                walker,
            });
        }
        Ok(())
    }

    /// The most memory that an operand can touch.
    fn reach(&self, instruction: &Instruction, memory: &UsedMemory) -> Option<Range<u64>> {
        let Registers { general, flags, .. } = self.registers;
        let start = address_of(memory, &self.registers)?;
        if !is_repeated(instruction) {
            let size = match memory.memory_size().size() {
                0 => LARGEST_SAVE_AREA,
                size => size as u64,
            };
            return Some(start..start.saturating_add(size));
        }
        let element = instruction.memory_size().size() as u64;
        let length = general[Register::RCX.number()].saturating_mul(element);
        Some(match flags & Registers::DIRECTION_FLAG {
            0 => start..start.saturating_add(length),
            _ => {
                start.saturating_add(element).saturating_sub(length)..start.saturating_add(element)
            }
        })
    }

    /// Narrows the uses to what the instruction really did, now that it has run or faulted.
    pub(super) fn settle(
        &mut self,
        instruction: &Instruction,
        after: &Registers,
        tracee: Tracee,
    ) -> io::Result<()> {
        let before = self.registers;
        let is_masked = instruction.op_mask() != Register::None;
        for used in &mut self.uses {
            let Range { start, end } = used.range;
            used.range = match (used.walker, &used.replaced) {
                (Some(walker), _) => {
                    let walked = before.general[walker].abs_diff(after.general[walker]);
                    match before.flags & Registers::DIRECTION_FLAG {
                        0 => start..start.saturating_add(walked),
                        _ => end.saturating_sub(walked)..end,
                    }
                }
                (None, Some((_, old))) if is_masked || end - start == LARGEST_SAVE_AREA => {
                    let new = tracee.bytes(start, end - start)?;
                    let differs = |(old, new): (&u8, &u8)| old != new;
                    let first = old.iter().zip(&new).position(differs).unwrap_or(0);
                    let last = old.iter().zip(&new).rposition(differs);
                    start + first as u64..start + last.map_or(0, |at| at as u64 + 1)
                }
                _ => start..end,
            };
        }
        Ok(())
    }

    /// Whether the instruction wrote any of these bytes, or read them if reads count.
    pub(crate) fn touches(&self, range: &Range<u64>, reads_count: bool) -> bool {
        self.uses.iter().any(|used| {
            let overlaps = used.range.start.max(range.start) < used.range.end.min(range.end);
            overlaps && (reads_count || used.replaced.is_some())
        })
    }

    /// Turns bytes that were read after the instruction into what they were before it.
    pub(super) fn undo(&self, address: u64, buffer: &mut [u8]) {
        for (at, old) in self.uses.iter().filter_map(|used| used.replaced.as_ref()) {
            let start = address.max(*at);
            let old = old.get((start - at) as usize..).unwrap_or_default();
            let new = buffer
                .get_mut((start - address) as usize..)
                .unwrap_or_default();
            let length = old.len().min(new.len());
            new[..length].copy_from_slice(&old[..length]);
        }
    }
}
