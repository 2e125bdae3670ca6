//! Works out a frame's layout from its function's code, where there is no table. musl has none.

use crate::call_frames::{Cfa, Recovery, Row};
use crate::frame::{PC, RBP, RSP};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, Register};
use std::collections::HashSet;

const MOST_INSTRUCTIONS: usize = 20_000;
/// The registers that a function saves for its caller, with their numbers in DWARF.
const SAVED: [(Register, u16); 6] = [
    (Register::RBX, 3),
    (Register::RBP, RBP),
    (Register::R12, 12),
    (Register::R13, 13),
    (Register::R14, 14),
    (Register::R15, 15),
];

/// What a function has done to the stack by some instruction.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// From the stack pointer to the canonical frame address.
    depth: i64,
    /// The depth at which each of `SAVED` lies.
    saved: [Option<i64>; SAVED.len()],
}

impl Layout {
    /// Follows the branches of a function's `code` to the instruction that holds byte `offset`.
    pub(super) fn at(code: &[u8], offset: u64) -> Option<Self> {
        let entry = Self {
            depth: 8,
            saved: [None; SAVED.len()],
        };
        let (mut pending, mut seen) = (vec![(0, entry)], HashSet::new());
        // The cases of a jump table are not followed, and have the layout of their jump.
        let mut at_table = None;
        while let Some((at, layout)) = pending.pop().filter(|_| seen.len() < MOST_INSTRUCTIONS) {
            let Some(rest) = code.get(at as usize..).filter(|_| seen.insert(at)) else {
                continue;
            };
            let instruction = Decoder::with_ip(64, rest, at, DecoderOptions::NONE).decode();
            let next = instruction.next_ip();
            if (at..next).contains(&offset) {
                return Some(layout);
            }
            let Some(after) = layout.after(&instruction) else {
                continue;
            };
            let target = instruction.near_branch_target();
            match instruction.flow_control() {
                FlowControl::ConditionalBranch => pending.extend([(target, after), (next, after)]),
                FlowControl::UnconditionalBranch => pending.push((target, after)),
                FlowControl::IndirectBranch if after.depth > entry.depth => at_table = Some(after),
                FlowControl::IndirectBranch | FlowControl::Return | FlowControl::Exception => {}
                // What follows a call that never returns belongs to another path, so that goes first.
                FlowControl::Call => pending.insert(0, (next, after)),
                _ => pending.push((next, after)),
            }
        }
        at_table
    }

    /// None if the stack pointer moves by an amount that the code does not state.
    fn after(mut self, instruction: &Instruction) -> Option<Self> {
        let register = instruction.op0_register();
        let slot = SAVED.iter().position(|(it, _)| *it == register);
        let amount = || instruction.try_immediate(1).ok().map(u64::cast_signed);
        match instruction.mnemonic() {
            Mnemonic::Push => {
                self.depth += 8;
                if let Some(slot) = slot {
                    self.saved[slot].get_or_insert(self.depth);
                }
            }
            Mnemonic::Pop => {
                if let Some(slot) = slot {
                    self.saved[slot].take_if(|depth| *depth == self.depth);
                }
                self.depth -= 8;
            }
            Mnemonic::Sub if register == Register::RSP => self.depth += amount()?,
            Mnemonic::Add if register == Register::RSP => self.depth -= amount()?,
            Mnemonic::Cmp => {}
            Mnemonic::Leave => return None,
            _ if register == Register::RSP => return None,
            _ => {}
        }
        Some(self)
    }

    pub(super) fn row(self) -> Row {
        let saved = (SAVED.iter().zip(self.saved))
            .filter_map(|((_, number), depth)| Some((*number, Recovery::Saved(-depth?))));
        Row {
            cfa: Cfa::Offset(RSP, self.depth),
            registers: saved.chain([(PC, Recovery::Saved(-8))]).collect(),
            is_signal_frame: false,
        }
    }
}
