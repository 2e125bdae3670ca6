//! Tests one value in a program that runs at full speed.
//!
//! A jump takes the place of a few instructions. It leads to a copy of them with the test in
//! between, and that jumps back:
//!
//! ```text
//! movzx eax, word [rbx+2]      jmp detour      detour:  movzx eax, word [rbx+2]
//! add   rdx, rax          =>   int3 ...                 if eax is bad, call the handler
//! ...                          ...                      add rdx, rax
//!                                                       jmp back
//! ```
//!
//! The handler gets the value's address in `rdi` and the detour's in `rsi`. It may change `rax` and
//! the flags, and nothing else. A register's value lies on the stack, just below the red zone, and
//! below it are the program's `rdi` and `rsi`.

use crate::{Flow, INT3, Instruction, JUMP, RED_ZONE, Reg, Target, truncate};
use iced_x86::{Code, Encoder, MemoryOperand, Register};
use std::ops::{Range, RangeInclusive};

const JUMP_LENGTH: usize = 5;
/// How many instructions before the one that is tested may move too.
const MOST_EARLIER: usize = 4;

/// Which of an instruction's values is tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watched {
    /// What it is about to load.
    Loaded,
    /// What it has left in a register. For a call, that is what the function has returned.
    Result,
    /// The first argument of the call that it makes, or of the function that it opens.
    Argument,
}

/// What a detour looks for.
#[derive(Clone, Debug)]
pub struct Test {
    /// The instruction.
    pub address: u64,
    /// Which of its values.
    pub watched: Watched,
    /// The value's size in bytes.
    pub size: u8,
    /// The values for which the handler is called.
    pub bad: RangeInclusive<i64>,
    /// What the detour's own handler puts in their place.
    pub good: i64,
    /// Whether a call may move, if nothing else makes room. No exception can be unwound past it then.
    pub may_move_calls: bool,
}

/// The code for one test, which can be put anywhere within reach of a jump.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detour {
    /// The instructions that the jump replaces.
    pub replaced: Range<u64>,
    /// The detour, as it would be if it lay at their start.
    pub code: Vec<u8>,
    /// Where in it there is a distance to the program, which changes with the detour's address.
    pub distances: Vec<usize>,
}

enum Value {
    Register(Reg),
    Memory(MemoryOperand),
}

impl Detour {
    /// Where a detour has the address of its handler.
    pub const HANDLER: usize = 32;
    /// Where its own handler counts its calls.
    pub const COUNT: usize = 40;
    /// Where that handler starts. It puts the good value in place.
    pub const CURE: usize = 48;
    /// Where the jump leads.
    pub const ENTRY: usize = 64;

    /// `function` is all the instructions of the function that holds the test's, by address. None
    /// if the value is out of reach, or other code jumps between the instructions that would move.
    pub fn new(function: &[Instruction], test: &Test) -> Option<Self> {
        let with_calls = || {
            test.may_move_calls
                .then(|| Self::moving(function, test, true))
        };
        Self::moving(function, test, false).or_else(|| with_calls()?)
    }

    fn moving(function: &[Instruction], test: &Test, calls: bool) -> Option<Self> {
        let at = (function.iter()).position(|it| it.address() == test.address)?;
        let instruction = &function[at];
        let targets = Vec::from_iter(function.iter().filter_map(|it| match it.flow {
            Flow::Branch(target) | Flow::Jump(Target::Direct(target)) => Some(target),
            _ => None,
        }));
        // The test comes before the instruction `next`, and `at` is the last that must move.
        let (value, next, at) = match test.watched {
            Watched::Loaded => (Value::Memory(loaded(instruction)?), at, at),
            Watched::Argument => (Value::Register(Reg::ARGUMENTS[0]), at, at),
            Watched::Result if instruction.is_call() && calls => {
                (Value::Register(Reg::RESULT), at + 1, at)
            }
            Watched::Result if instruction.is_call() => {
                // Where other paths join, the register may mean something else.
                let after = (!targets.contains(&instruction.end())).then_some(at + 1)?;
                (Value::Register(Reg::RESULT), after, after)
            }
            Watched::Result => {
                let result = instruction.result();
                let result = result.filter(|it| it.offset == 0 && it.reg != Reg::STACK)?;
                (Value::Register(result.reg), at + 1, at)
            }
        };
        let may_move = |it: &Instruction| match it.flow {
            Flow::Next | Flow::Return | Flow::Trap => true,
            Flow::Branch(_) => it.raw.is_jcc_short_or_near(),
            Flow::Jump(target) => matches!(target, Target::Direct(_)),
            Flow::Call(_) => calls,
            Flow::Outside => false,
        };
        let goes_on =
            |it: &Instruction| matches!(it.flow, Flow::Next | Flow::Branch(_) | Flow::Call(_));
        let window = |first: usize| {
            let start = function.get(first)?.address();
            let is_enough = |it: &Instruction| it.end() >= start + JUMP_LENGTH as u64;
            let last = at + function.get(at..)?.iter().position(is_enough)?;
            let moved = &function[first..=last];
            let is_whole = moved.windows(2).all(|pair| {
                let is_joined = targets.contains(&pair[1].address());
                goes_on(&pair[0]) && pair[0].end() == pair[1].address() && !is_joined
            });
            (is_whole && moved.iter().all(may_move)).then_some((moved, next - first))
        };
        let mut firsts = (at.saturating_sub(MOST_EARLIER)..=at).rev();
        let (moved, before) = firsts.find_map(window)?;
        Self::assemble(moved.split_at(before), &value, test)
    }

    fn assemble(
        (before, after): (&[Instruction], &[Instruction]),
        value: &Value,
        test: &Test,
    ) -> Option<Self> {
        let start = before.first().or(after.first())?.address();
        let end = after.last().or(before.last())?.end();
        let (load, store): (&[u8], &[u8]) = match test.size {
            1 => (&[0x0f, 0xb6, 0x07], &[0x88, 0x07]),
            2 => (&[0x0f, 0xb7, 0x07], &[0x66, 0x89, 0x07]),
            4 => (&[0x8b, 0x07], &[0x89, 0x07]),
            8 => (&[0x48, 0x8b, 0x07], &[0x48, 0x89, 0x07]),
            _ => return None,
        };
        let (low, high) = (*test.bad.start(), *test.bad.end());
        let mask = truncate(u64::MAX, test.size);
        let words = [low as u64, mask, high.abs_diff(low), test.good as u64, 0, 0];
        let mut detour = Self {
            replaced: start..end,
            code: words.map(u64::to_le_bytes).concat(),
            distances: Vec::new(),
        };
        // inc qword [rsi+COUNT]; mov rax, [rsi+24]; mov [rdi], rax; ret
        detour.put(&[
            &[0x48, 0xff, 0x46, 40, 0x48, 0x8b, 0x46, 24],
            store,
            &[0xc3],
        ]);
        detour.code.resize(Self::ENTRY, INT3);

        before.iter().try_for_each(|it| detour.copy(it.raw))?;
        let held = match value {
            Value::Register(reg) => reg.number() as u8,
            Value::Memory(_) => 0,
        };
        let prefix = [0x40 | held >> 3];
        // lea rsp, [rsp-128]; push held; push rdi
        detour.put(&[
            &[0x48, 0x8d, 0x64, 0x24, 0x80],
            &prefix,
            &[0x50 | held & 7, 0x57],
        ]);
        match value {
            // lea rdi, [rsp+8]
            Value::Register(_) => detour.put(&[&[0x48, 0x8d, 0x7c, 0x24, 8]]),
            Value::Memory(memory) => detour.copy(
                iced_x86::Instruction::with2(Code::Lea_r64_m, Register::RDI, *memory).ok()?,
            )?,
        }
        // push rsi; push rax; pushf; mov rax, [rdi]; lea rsi, [the detour]
        detour.put(&[&[0x56, 0x50, 0x9c], load, &[0x48, 0x8d, 0x35]]);
        detour.put(&[&(-(detour.code.len() as i32 + 4)).to_le_bytes()]);
        detour.put(&[
            // sub rax, [rsi]; and rax, [rsi+8]; cmp rax, [rsi+16]
            &[0x48, 0x2b, 0x06, 0x48, 0x23, 0x46, 8, 0x48, 0x3b, 0x46, 16],
            // ja over; call [rsi+HANDLER]; over: popf; pop rax; pop rsi; pop rdi
            &[0x77, 3, 0xff, 0x56, 32, 0x9d, 0x58, 0x5e, 0x5f],
            // pop held; lea rsp, [rsp+128]
            &prefix,
            &[0x58 | held & 7, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0],
        ]);
        after.iter().try_for_each(|it| detour.copy(it.raw))?;
        detour.copy(iced_x86::Instruction::with_branch(Code::Jmp_rel32_64, end).ok()?)?;
        Some(detour)
    }

    fn put(&mut self, parts: &[&[u8]]) {
        self.code.extend(parts.concat());
    }

    fn copy(&mut self, mut instruction: iced_x86::Instruction) -> Option<()> {
        instruction.as_near_branch();
        let (mut encoder, at) = (Encoder::new(64), self.code.len());
        let length = (encoder.encode(&instruction, self.replaced.start + at as u64)).ok()?;
        if instruction.is_ip_rel_memory_operand() {
            (self.distances).push(at + encoder.get_constant_offsets().displacement_offset());
        } else if instruction.near_branch_target() != 0 {
            self.distances.push(at + length - size_of::<i32>());
        }
        self.code.extend(encoder.take_buffer());
        Some(())
    }

    /// The jump and the detour, with its own handler, for a process that has the replaced
    /// instructions at `site` and room at `room`. None if those are too far apart.
    pub fn placed(&self, site: u64, room: u64) -> Option<(Vec<u8>, Vec<u8>)> {
        let shift = i32::try_from(site.wrapping_sub(room) as i64).ok()?;
        let mut code = self.code.clone();
        for &at in &self.distances {
            let field = code.get_mut(at..)?.first_chunk_mut()?;
            *field = i32::from_le_bytes(*field).checked_add(shift)?.to_le_bytes();
        }
        code[Self::HANDLER..Self::COUNT].copy_from_slice(&(room + Self::CURE as u64).to_le_bytes());
        let distance = ((Self::ENTRY - JUMP_LENGTH) as i32).checked_sub(shift)?;
        let mut jump = [&[JUMP][..], &distance.to_le_bytes()].concat();
        jump.resize((self.replaced.end - self.replaced.start) as usize, INT3);
        Some((jump, code))
    }
}

/// The operand that an instruction loads, as it is spelt once the test has made room on the stack.
fn loaded(instruction: &Instruction) -> Option<MemoryOperand> {
    let is_plain = |it: &crate::MemoryOperand| {
        !it.thread_local && it.registers().all(Reg::is_general) && instruction.load.is_some()
    };
    instruction.bracketed().filter(is_plain)?;
    let raw = &instruction.raw;
    let pushed = match raw.memory_base() {
        Register::RSP => RED_ZONE + 16,
        _ => 0,
    };
    Some(MemoryOperand::with_base_index_scale_displ_size(
        raw.memory_base(),
        raw.memory_index(),
        raw.memory_index_scale(),
        raw.memory_displacement64().wrapping_add(pushed) as i64,
        1,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode;

    const START: u64 = 0x1000;

    fn detour(code: &[u8], offset: u64, watched: Watched) -> Option<Detour> {
        let test = Test {
            address: START + offset,
            watched,
            size: 4,
            bad: 5..=9,
            good: 4,
            may_move_calls: false,
        };
        Detour::new(&Vec::from_iter(decode(code, START)), &test)
    }

    #[test]
    fn what_has_moved_still_means_the_same_addresses() {
        // mov eax, [rip+0x100]; ret
        let detour = detour(&[0x8b, 0x05, 0, 1, 0, 0, 0xc3], 0, Watched::Loaded).unwrap();
        let (bias, room) = (0x5000_0000, 0x4000_0000);
        let (jump, code) = detour.placed(START + bias, room).unwrap();
        let entry = room + Detour::ENTRY as u64;
        let flow = decode(&jump, START + bias).next().unwrap().flow;
        assert_eq!(flow, Flow::Jump(Target::Direct(entry)));
        let moved = Vec::from_iter(decode(&code[Detour::ENTRY..], entry));
        let fixed = moved.iter().filter_map(Instruction::bracketed);
        let fixed = Vec::from_iter(fixed.filter(|it| it.is_fixed()).map(|it| it.displacement));
        let (global, next) = (START + bias + 0x106, START + bias + 6);
        assert_eq!(fixed, [global, room, global]);
        assert_eq!(moved.last().unwrap().flow, Flow::Jump(Target::Direct(next)));
        assert_eq!(detour.placed(1 << 40, room), None);
    }

    #[test]
    fn the_target_of_a_jump_is_never_covered() {
        // je +5; add rbx, rcx; mov eax, [rbx]; (the target) add rbx, rcx; ret
        let code = [
            0x74, 5, 0x48, 0x01, 0xcb, 0x8b, 0x03, 0x48, 0x01, 0xcb, 0xc3,
        ];
        let replaced = detour(&code, 5, Watched::Loaded).unwrap().replaced;
        assert_eq!(replaced, START + 2..START + 7);
        // je +2; mov eax, [rbx]; (the target) add rbx, rcx; ret
        let code = [0x74, 2, 0x8b, 0x03, 0x48, 0x01, 0xcb, 0xc3];
        assert_eq!(detour(&code, 2, Watched::Result), None);
    }
}
