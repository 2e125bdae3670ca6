//! Which step last set a register, and to what.

use crate::window::{Step, What, Window};
use crate::{Slice, Time};
use rootward_timeline::Registers;
use rootward_x86::{Flow, Reg};

/// How many steps share one entry of [`Window::changed`].
const CHUNK: usize = 512;

fn bit(reg: Reg) -> u16 {
    1 << reg.number()
}

fn is_spoilt_by_calls(reg: Reg) -> bool {
    !reg.is_callee_saved() || reg == Reg::STACK
}

impl Window {
    /// The last step before `index` that set any of these bytes, or that is a mark.
    pub fn last_change(&self, index: usize, wanted: rootward_x86::Slice) -> Option<usize> {
        let sets_it = |step: &Step| match step.what {
            What::Instruction(number) => self.instructions[number as usize]
                .instruction
                .defines(wanted),
            What::Call(_) => is_spoilt_by_calls(wanted.reg),
            What::Mark(_) => true,
        };
        let may_set_it = |chunk: usize| {
            let changed = self.changed.get(chunk).filter(|_| wanted.reg.is_general());
            changed.is_none_or(|it| it & bit(wanted.reg) != 0)
        };
        let mut chunks = self.steps[..index].chunks(CHUNK).enumerate().rev();
        chunks.find_map(|(chunk, steps)| {
            let within = may_set_it(chunk).then(|| steps.iter().rposition(sets_it))??;
            Some(chunk * CHUNK + within)
        })
    }

    /// Unoptimised code leaves some registers alone for millions of steps, which a search can then skip.
    pub fn index_registers(&mut self) {
        let mask = |all: &mut dyn Iterator<Item = Reg>| all.fold(0, |mask, it| mask | bit(it));
        let by_call = mask(&mut Reg::general().filter(|it| is_spoilt_by_calls(*it)));
        let instructions = self.instructions.iter();
        let by_instruction =
            Vec::from_iter(instructions.map(|it| mask(&mut it.instruction.changes.general())));
        let add = |mask: u16, step: &Step| match step.what {
            What::Instruction(number) => mask | by_instruction[number as usize],
            What::Call(_) => mask | by_call,
            What::Mark(_) => u16::MAX,
        };
        self.changed = self
            .steps
            .chunks(CHUNK)
            .map(|it| it.iter().fold(0, add))
            .collect();
    }

    /// A general register's value just before a step.
    pub fn register_before(&self, index: usize, reg: Reg) -> Option<u64> {
        let change = self
            .last_change(index, reg.whole())
            .filter(|_| reg.is_general())?;
        self.register_after(&self.steps[change], reg)
    }

    /// The general registers just before a step, and no others. Those that are not known are zero.
    pub fn general_before(&self, index: usize) -> Registers {
        let mut registers = Registers::default();
        for reg in Reg::general() {
            registers.general[reg.number()] = self.register_before(index, reg).unwrap_or(0);
        }
        registers
    }

    /// The thread pointer, which stays the same for a whole window.
    pub fn fs_base(&self) -> u64 {
        self.marks.first().map_or(0, |it| it.registers.fs_base)
    }
}

impl Slice<'_> {
    /// The stack pointer just before a step.
    pub fn stack_pointer(&self, at: Time) -> Option<u64> {
        self.window(at.window)
            .register_before(at.index as usize, Reg::STACK)
    }

    /// The general registers just before a step. Those that a library call has spoilt are zero.
    pub(crate) fn registers(&self, at: Time) -> Registers {
        let window = self.window(at.window);
        Registers {
            pc: self.pc(at),
            fs_base: window.fs_base(),
            ..window.general_before(at.index as usize)
        }
    }

    /// Whether anything reads the result register after a step, before something else sets it.
    /// A caller that returns leaves that to its own caller.
    pub fn is_result_read(&self, after: Time) -> bool {
        /// A value that waits longer than this is not followed further.
        const LONGEST_WAIT: usize = 256;
        let window = self.window(after.window);
        let later = window.steps[after.index as usize + 1..].iter();
        for step in later.take(LONGEST_WAIT) {
            let Some(instruction) = window.logged(step).map(|it| &it.instruction) else {
                return false;
            };
            // A push of it only keeps the stack aligned.
            if instruction.reads.contains(Reg::RESULT) && !instruction.moves_stack() {
                return true;
            } else if instruction.changes.contains(Reg::RESULT)
                || matches!(instruction.flow, Flow::Call(_))
            {
                return false;
            }
        }
        false
    }
}
