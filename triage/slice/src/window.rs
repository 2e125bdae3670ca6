//! A stretch of one thread's run, step by step.

use crate::{Slice, Time};
use rootward_timeline::{Moment, Registers};
use rootward_tracer::library::Routine;
use rootward_tracer::{KernelEffect, Logged};
use rootward_x86::{Flow, Instruction, Reg};
use std::ops::Range;

/// How a replay ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The last step faulted or trapped.
    Fault,
    /// The last step leads to this address, where there is no code.
    BadJump(u64),
    /// The last step calls a sanitizer's report.
    Report,
    /// The last step is a system call from which the thread never came back.
    Stop,
}

pub(crate) struct Window {
    pub number: u8,
    /// The tick of the main window that this one comes before. None for that window itself.
    pub precedes: Option<u32>,
    pub instructions: std::sync::Arc<Vec<Logged>>,
    pub steps: Vec<Step>,
    pub values: Vec<u64>,
    pub frames: Vec<Activation>,
    pub marks: Vec<Mark>,
    pub calls: Vec<LibraryCall>,
    pub blocks: Vec<Block>,
    /// What the program's own pools handed out, as they told ASan.
    pub pooled: Vec<Block>,
    /// Where the fuzzer's entry point was given the input.
    pub input: Option<Range<u64>>,
    pub ending: Ending,
    /// A moment after its last step.
    pub last_moment: Moment,
    pub has_leapt: bool,
    /// Each word that a step wrote, and that step. Sorted.
    pub stores: Vec<(u64, u32)>,
    /// The steps that wrote too much for that.
    pub wide_stores: Vec<(Range<u64>, u32)>,
    /// The marks before which steps were thinned out. Sorted.
    pub thinned: Vec<u32>,
    /// The general registers that each chunk of steps may set, once the window is whole.
    pub changed: Vec<u16>,
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// How many instructions were played before it.
    pub tick: u32,
    pub frame: u32,
    pub what: What,
    /// The index of its first value.
    pub values: u32,
    /// The memory that it wrote, or else that it read.
    pub address: u64,
}

/// Each holds an index into one of the window's tables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum What {
    Instruction(u32),
    Call(u32),
    Mark(u32),
}

/// A point at which the registers did not come from the step before.
pub(crate) struct Mark {
    pub registers: Registers,
    /// None after steps that were played, but thinned out.
    pub moment: Option<Moment>,
    pub effect: KernelEffect,
    /// Whether instructions ran that the window lacks, in this thread or another.
    pub follows_gap: bool,
}

/// One call of a routine that is understood by its arguments and its result.
#[derive(Clone, Debug)]
pub struct LibraryCall {
    /// The routine.
    pub routine: Routine,
    /// The values of the arguments that it names.
    pub first: u64,
    /// See [`Routine`].
    pub second: u64,
    /// For an allocation, the whole size.
    pub length: u64,
    /// What it returned. For an allocation, the block.
    pub result: u64,
    /// For a resized block, how many bytes were carried over.
    pub kept: u64,
    pub(crate) pc: u64,
    pub(crate) sp: u64,
}

/// A block from the allocator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// Its bytes.
    pub range: Range<u64>,
    pub(crate) window: u8,
    pub(crate) allocated: u32,
    pub(crate) released: Option<u32>,
}

/// One use of memory by one step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touch {
    /// The step.
    pub at: Time,
    /// The bytes.
    pub range: Range<u64>,
    /// Whether it wrote them.
    pub is_write: bool,
}

pub(crate) fn span(start: u64, length: u64) -> Range<u64> {
    start..start.saturating_add(length)
}

impl Window {
    pub fn time(&self, index: usize) -> Time {
        Time {
            window: self.number,
            index: index as u32,
        }
    }

    /// The step with this tick, or else the nearest that was kept before it.
    pub fn at_tick(&self, tick: u32) -> Time {
        let after = self.steps.partition_point(|step| step.tick <= tick);
        self.time(after.saturating_sub(1))
    }

    pub fn logged(&self, step: &Step) -> Option<&Logged> {
        match step.what {
            What::Instruction(number) => Some(&self.instructions[number as usize]),
            _ => None,
        }
    }

    pub fn mark(&self, step: &Step) -> Option<&Mark> {
        match step.what {
            What::Mark(number) => Some(&self.marks[number as usize]),
            _ => None,
        }
    }

    pub fn call(&self, step: &Step) -> Option<&LibraryCall> {
        match step.what {
            What::Call(number) => Some(&self.calls[number as usize]),
            _ => None,
        }
    }

    pub fn pc(&self, step: &Step) -> u64 {
        match step.what {
            What::Instruction(number) => self.instructions[number as usize].instruction.address(),
            What::Call(number) => self.calls[number as usize].pc,
            What::Mark(number) => self.marks[number as usize].registers.pc,
        }
    }

    /// The last step may have faulted, and then has none.
    fn value(&self, step: &Step, position: usize) -> Option<u64> {
        self.values.get(step.values as usize + position).copied()
    }

    pub fn loaded(&self, step: &Step) -> Option<u64> {
        self.logged(step).filter(|it| it.has_load)?;
        self.value(step, 0)
    }

    pub fn stored(&self, step: &Step) -> Option<u64> {
        let logged = self.logged(step).filter(|it| it.has_store)?;
        self.value(step, usize::from(logged.width) - 1)
    }

    /// What a step left in a general register that it set.
    pub fn register_after(&self, step: &Step, reg: Reg) -> Option<u64> {
        match step.what {
            What::Mark(number) => reg.value(&self.marks[number as usize].registers),
            What::Call(number) => match (&self.calls[number as usize], reg) {
                (call, Reg::RESULT) => Some(call.result),
                (call, Reg::STACK) => Some(call.sp),
                _ => None,
            },
            What::Instruction(number) => {
                let logged = &self.instructions[number as usize];
                match (logged.instruction.flow, reg) {
                    (Flow::Call(_), Reg::STACK) => Some(step.address),
                    (Flow::Return, Reg::STACK) => Some(
                        step.address
                            .wrapping_add_signed(logged.instruction.stack_change()),
                    ),
                    _ => self.value(step, logged.position_of(reg)?),
                }
            }
        }
    }
}

impl Slice<'_> {
    pub(crate) fn with_step<T>(&self, at: Time, read: impl FnOnce(&Window, &Step) -> T) -> T {
        let windows = self.windows.borrow();
        let window = &windows[usize::from(at.window)];
        read(window, &window.steps[at.index as usize])
    }

    /// The address of a step's instruction. For a library call it is that of the call.
    pub fn pc(&self, at: Time) -> u64 {
        self.with_step(at, Window::pc)
    }

    pub(crate) fn instruction(&self, at: Time) -> Option<Instruction> {
        self.with_step(at, |window, step| Some(window.logged(step)?.instruction))
    }

    /// The library call that a step is.
    pub fn library_call(&self, at: Time) -> Option<LibraryCall> {
        self.with_step(at, |window, step| window.call(step).cloned())
    }

    /// The steps before one, the nearest first.
    pub fn steps_before(&self, at: Time) -> impl Iterator<Item = Time> + use<> {
        (0..at.index).rev().map(move |index| Time { index, ..at })
    }

    /// The steps after one, the nearest first.
    pub fn steps_after(&self, at: Time) -> impl Iterator<Item = Time> + use<> {
        let count = self.window(at.window).steps.len() as u32;
        (at.index + 1..count).map(move |index| Time { index, ..at })
    }

    /// The steps before `last`, oldest first, from `first` on if that is in the same stretch.
    pub fn steps_between(
        &self,
        first: Option<Time>,
        last: Time,
    ) -> impl Iterator<Item = Time> + use<> {
        let first = first
            .filter(|it| it.is_beside(last))
            .map_or(0, |it| it.index);
        (first..last.index).map(move |index| Time { index, ..last })
    }

    /// The earlier runs of a step's instruction, the nearest first.
    pub fn earlier_runs(&self, at: Time) -> impl Iterator<Item = Time> + use<> {
        let window = self.window(at.window);
        let pc = window.pc(&window.steps[at.index as usize]);
        let is_call = matches!(window.steps[at.index as usize].what, What::Call(_));
        self.steps_before(at).filter(move |earlier| {
            let step = &window.steps[earlier.index as usize];
            matches!(step.what, What::Call(_)) == is_call && window.pc(step) == pc
        })
    }

    /// Where the fuzzer's entry point was given the input.
    pub fn input_buffer(&self) -> Option<Range<u64>> {
        self.window(0).input.clone()
    }
}

/// Who wrote memory outside a window.
#[derive(Clone, Copy)]
pub(crate) enum Writer {
    /// Nobody has, since the program was loaded.
    Nobody,
    /// The kernel, from this offset of the input.
    Kernel(Option<u64>),
    /// The last step of another window.
    Step(Time),
}

#[derive(Clone, Copy)]
pub(crate) struct Activation {
    pub parent: Option<u32>,
    pub call_pc: u64,
    pub entry: u64,
    /// Where its return address lies.
    pub sp: u64,
    /// The tick of the call. None if that came before the window.
    pub called: Option<u32>,
    /// The tick of its last step.
    pub ended: Option<u32>,
    pub routine: Option<Routine>,
    /// How many jumps, each in place of a call and a return, led here.
    pub tail_calls: u8,
}
