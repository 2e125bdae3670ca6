//! Finds instructions that have room for a jump, near where a program was seen to run.

use iced_x86::{Decoder, DecoderOptions, FlowControl};
use rootward_tracee::Tracee;
use std::collections::{HashSet, VecDeque};
use std::io;

const JUMP_BYTES: usize = 5;

/// How many instructions are looked at from one starting place.
const LOOKAHEAD: usize = 100;

/// An instruction that can be made to pass through a stub.
#[derive(Clone, Debug)]
pub(super) struct Site {
    pub address: u64,
    pub bytes: Vec<u8>,
    pub detour: Detour,
    /// Where the program goes on after the stub.
    pub continuation: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Detour {
    /// It runs in the stub. It may hold a displacement from the program counter, at this offset.
    Moved { displacement: Option<usize> },
    /// It is a call or a branch that ends in a 32-bit distance, and is aimed at the stub.
    Retargeted,
    /// It runs in the stub, but is shorter than a jump. The jump borrows its last bytes, unchanged,
    /// from what follows, and so lands within 256 bytes of `landing`. Idle prefixes before the
    /// jump make it borrow other bytes.
    Squeezed { padding: usize, landing: u64 },
}

impl Site {
    fn end(&self) -> u64 {
        self.address
            + match self.detour {
                Detour::Squeezed { padding, .. } => padding + JUMP_BYTES,
                _ => self.bytes.len(),
            } as u64
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.address < other.end() && other.address < self.end()
    }
}

/// The first sites on the paths from an instruction, the nearest first. Before them come the short
/// instructions of a loop that has no other site.
pub(super) fn after(tracee: Tracee, start: u64) -> io::Result<Vec<Site>> {
    let (mut pending, mut seen, mut sites) = (VecDeque::from([start]), HashSet::new(), Vec::new());
    let (mut short, mut loops) = (Vec::new(), Vec::new());
    while let Some(address) = pending.pop_front().filter(|_| seen.len() < LOOKAHEAD) {
        if !seen.insert(address) {
            continue;
        }
        let mut bytes = tracee.bytes(address, 15)?;
        let mut decoder = Decoder::with_ip(64, &bytes, address, DecoderOptions::NONE);
        let instruction = decoder.decode();
        let offset = decoder
            .get_constant_offsets(&instruction)
            .displacement_offset();
        let (next, target) = (instruction.next_ip(), instruction.near_branch_target());
        let is_long = instruction.len() >= JUMP_BYTES;
        if instruction.flow_control() == FlowControl::Next && !instruction.is_string_instruction() {
            short.extend(squeeze(address, &bytes, instruction.len()));
        } else if !is_long && (1..=address).contains(&target) {
            loops.push(target..address);
        }
        bytes.truncate(instruction.len());
        let mut add = |detour, continuation| {
            let bytes = bytes.clone();
            sites.push(Site {
                address,
                bytes,
                detour,
                continuation,
            });
        };
        match instruction.flow_control() {
            FlowControl::Next if is_long && !instruction.is_string_instruction() => {
                let displacement = instruction.is_ip_rel_memory_operand().then_some(offset);
                add(Detour::Moved { displacement }, next);
            }
            FlowControl::Next | FlowControl::IndirectCall => pending.push_back(next),
            FlowControl::ConditionalBranch if is_long && instruction.is_jcc_near() => {
                add(Detour::Retargeted, target);
                pending.push_back(next);
            }
            FlowControl::ConditionalBranch => pending.extend([target, next]),
            _ if instruction.is_call_near() || instruction.is_jmp_near() => {
                add(Detour::Retargeted, target)
            }
            _ if instruction.is_jmp_short() => pending.push_back(target),
            _ => {}
        }
    }
    loops.retain(|body| !sites.iter().any(|site| body.contains(&site.address)));
    short.retain(|site| {
        loops
            .first()
            .is_some_and(|body| body.contains(&site.address))
    });
    short.append(&mut sites);
    Ok(short)
}

/// The ways to make a site of a short instruction, which `code` starts with.
fn squeeze(address: u64, code: &[u8], length: usize) -> impl Iterator<Item = Site> {
    // The opcode, and one byte of the distance that is ours to choose, must fit.
    let paddings = 0..if length < JUMP_BYTES {
        length.saturating_sub(1)
    } else {
        0
    };
    paddings.filter_map(move |padding| {
        let mut distance = [0; 4];
        distance[length - 1 - padding..].copy_from_slice(code.get(length..padding + JUMP_BYTES)?);
        let end = address + (padding + JUMP_BYTES) as u64;
        let landing = end.checked_add_signed(i32::from_le_bytes(distance).into())?;
        Some(Site {
            address,
            bytes: code[..length].to_vec(),
            detour: Detour::Squeezed { padding, landing },
            continuation: address + length as u64,
        })
    })
}
