//! Turns the log of a replay into a window's steps, calls and blocks.

use crate::Program;
use crate::thinning::Thinning;
use crate::window::{Activation, Block, Ending, LibraryCall, Mark, Step, What, Window, span};
use rootward_timeline::{Moment, Registers};
use rootward_tracer::library::{Role, Routine};
use rootward_tracer::{KernelEffect, Record, Translation};
use rootward_x86::{Flow, Instruction, Reg};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Of a longer chain of tail calls only the ends are kept, since an interpreter's may never end.
const MOST_TAIL_CALLS: u8 = 8;

/// A write that a watchpoint found, just after which a window ends.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub registers: Registers,
    /// None if it is the start of another window that is wanted.
    pub written: Option<u64>,
}

pub(crate) struct Builder<'a> {
    pub window: Window,
    pub registers: Registers,
    pub tick: u32,
    pub goal: Option<Goal>,
    pub has_arrived: bool,
    program: &'a dyn Program,
    frame: u32,
    /// The last instruction, and what its block says of where it leads.
    last: Option<(Instruction, u64, Option<Routine>)>,
    /// The frame of the understood routine that is running, whose steps will be folded into one.
    folding: Option<(u32, LibraryCall)>,
    live_blocks: FxHashMap<u64, usize>,
    live_pooled: BTreeMap<u64, usize>,
    own_routines: FxHashMap<u64, bool>,
    thinning: Thinning,
}

impl<'a> Builder<'a> {
    /// `frames` are the calls that are running at the start, outermost first.
    pub fn new(program: &'a dyn Program, frames: Vec<Activation>, start: Moment) -> Self {
        Self {
            frame: frames.len() as u32 - 1,
            window: Window {
                number: 0,
                precedes: None,
                instructions: Default::default(),
                steps: Vec::new(),
                values: Vec::new(),
                frames,
                marks: Vec::new(),
                calls: Vec::new(),
                blocks: Vec::new(),
                pooled: Vec::new(),
                input: None,
                ending: Ending::Stop,
                last_moment: start,
                has_leapt: false,
                stores: Vec::new(),
                wide_stores: Vec::new(),
                thinned: Vec::new(),
                changed: Vec::new(),
            },
            registers: Registers::default(),
            tick: 0,
            goal: None,
            has_arrived: false,
            program,
            last: None,
            folding: None,
            live_blocks: FxHashMap::default(),
            live_pooled: BTreeMap::new(),
            own_routines: FxHashMap::default(),
            thinning: Thinning::default(),
        }
    }

    /// Goes on from a moment of the timeline.
    pub fn resume(
        &mut self,
        moment: Moment,
        registers: Registers,
        effect: KernelEffect,
        follows_gap: bool,
    ) {
        (self.registers, self.last) = (registers, None);
        self.push(What::Mark(self.window.marks.len() as u32), 0);
        self.window.marks.push(Mark {
            registers,
            moment: Some(moment),
            effect,
            follows_gap,
        });
    }

    fn push(&mut self, what: What, address: u64) {
        self.window.steps.push(Step {
            tick: self.tick,
            frame: self.frame,
            what,
            values: self.window.values.len() as u32,
            address,
        });
        self.tick += 1;
    }

    pub fn add(&mut self, record: Record<'_>) {
        self.enter(&record);
        let mut values = record.values;
        for (number, logged) in (record.block.instructions.start..).zip(record.instructions) {
            let instruction = &logged.instruction;
            self.registers.pc = instruction.address();
            if self.goal.is_some_and(|goal| self.is_at(&goal)) {
                self.has_arrived = true;
                return;
            }
            let memory = instruction.store.as_ref().or(instruction.load.as_ref());
            let address = memory.and_then(|it| it.address(&self.registers));
            self.push(What::Instruction(number), address.unwrap_or(0));
            let own;
            (own, values) = values.split_at(logged.width.into());
            self.window.values.extend_from_slice(own);
            let results = &own[usize::from(logged.has_load)..];
            for (reg, value) in logged.registers.general().zip(results) {
                self.registers.general[reg.number()] = *value;
            }
        }
        self.last = record.instructions.last().map(|last| {
            let (block, instruction) = (record.block, last.instruction);
            (instruction, block.function, block.imported)
        });
    }

    /// The registers that a callee may spoil can differ, since a replay leaves out calls for coverage.
    fn is_at(&self, goal: &Goal) -> bool {
        let is_same = |reg: Reg| reg.value(&goal.registers) == reg.value(&self.registers);
        let has_written = |address: u64| {
            let last = self.window.steps.last();
            last.is_some_and(|step| address.wrapping_sub(step.address) < 64)
        };
        goal.registers.pc == self.registers.pc
            && Reg::general()
                .filter(|it| it.is_callee_saved())
                .all(is_same)
            && goal.written.is_none_or(has_written)
    }

    /// Follows the call, return or jump that led to a block.
    fn enter(&mut self, record: &Record<'_>) {
        let Some((last, function, imported)) = self.last.take() else {
            return;
        };
        let (block, sp) = (
            record.block,
            &mut self.registers.general[Reg::STACK.number()],
        );
        if matches!(last.flow, Flow::Call(_) | Flow::Return) {
            *sp = sp.wrapping_add_signed(last.stack_change());
        }
        let sp = *sp;
        if matches!(last.flow, Flow::Return | Flow::Jump(_)) {
            self.leave_frames_below(sp);
        }
        let routine = imported.or(block.routine.filter(|_| !self.is_users_own(block.address)));
        let is_entry = block.address == block.function && block.function != function;
        let current = self.window.frames[self.frame as usize];
        let (parent, tail_calls) = match last.flow {
            Flow::Call(_) => (Some(self.frame), 0),
            Flow::Jump(_) | Flow::Branch(_)
                if (is_entry || imported.is_some()) && sp == current.sp =>
            {
                match current.tail_calls {
                    MOST_TAIL_CALLS => (current.parent, MOST_TAIL_CALLS),
                    count => (Some(self.frame), count + 1),
                }
            }
            _ => return,
        };
        if parent != Some(self.frame) {
            self.window.frames[self.frame as usize].ended = Some(self.tick - 1);
        }
        self.frame = self.window.frames.len() as u32;
        self.window.frames.push(Activation {
            parent,
            call_pc: last.address(),
            entry: block.address,
            sp,
            called: Some(self.tick - 1),
            ended: None,
            routine,
            tail_calls,
        });
        match routine {
            // `operator new` throws, and then its inside is what matters.
            Some(routine) if routine.role == Role::Raise => self.folding = None,
            Some(routine) if routine.role.is_understood() && self.folding.is_none() => {
                self.folding = Some((self.frame, self.call_of(routine, last.address())));
            }
            _ => {}
        }
    }

    /// A program may have its own `index` or `strlen`, and a bug in it.
    fn is_users_own(&mut self, entry: u64) -> bool {
        let program = self.program;
        let find = || {
            program
                .places(entry)
                .last()
                .is_some_and(|it| program.is_user(it))
        };
        *self.own_routines.entry(entry).or_insert_with(find)
    }

    fn call_of(&self, routine: Routine, pc: u64) -> LibraryCall {
        let argument = |reg: Option<Reg>| reg.and_then(|reg| reg.value(&self.registers));
        let factor = argument(routine.second).filter(|_| routine.role.allocates());
        LibraryCall {
            routine,
            first: argument(routine.first).unwrap_or(0),
            second: argument(routine.second).unwrap_or(0),
            length: argument(routine.length)
                .unwrap_or(0)
                .saturating_mul(factor.unwrap_or(1)),
            result: 0,
            kept: 0,
            pc,
            sp: 0,
        }
    }

    /// An exception or a `longjmp` leaves many at once.
    fn leave_frames_below(&mut self, sp: u64) {
        while let frame = &mut self.window.frames[self.frame as usize]
            && frame.sp < sp
            && let Some(parent) = frame.parent
        {
            frame.ended = Some(self.tick - 1);
            let left = std::mem::replace(&mut self.frame, parent);
            if let Some((_, call)) = self.folding.take_if(|(folded, _)| *folded == left) {
                self.fold(left, LibraryCall { sp, ..call });
            }
        }
    }

    /// Replaces all that a routine did with one step.
    fn fold(&mut self, frame: u32, mut call: LibraryCall) {
        let window = &mut self.window;
        let called = window.frames[frame as usize].called.unwrap_or(0);
        let first = window.steps.partition_point(|step| step.tick <= called);
        call.result = self.registers.general[Reg::RESULT.number()];
        if call.routine.role == Role::Allocate && call.routine.first.is_some() {
            let mut inside = window.steps[first..].iter().rev();
            let handed = inside.find(|step| step.address == call.first && call.result == 0);
            let position = handed.map(|step| step.values as usize);
            call.result = position
                .and_then(|it| window.values.get(it))
                .map_or(0, |it| *it);
        }
        if let Some(step) = window.steps.get(first) {
            window.values.truncate(step.values as usize);
        }
        window.steps.truncate(first);
        window.frames.truncate(frame as usize);
        self.thinning.rewind(first);
        self.note_blocks(&mut call);
        self.note_pooled(&call);
        self.push(What::Call(self.window.calls.len() as u32), call.first);
        self.window.calls.push(call);
    }

    fn note_blocks(&mut self, call: &mut LibraryCall) {
        let (role, blocks) = (call.routine.role, &mut self.window.blocks);
        let is_resized = role == Role::Resize && (call.result != 0 || call.length == 0);
        if (role == Role::Release || is_resized) && call.first != 0 {
            // A block from before the window has a size that is not known.
            let old = self.live_blocks.remove(&call.first).unwrap_or_else(|| {
                blocks.push(Block {
                    range: span(call.first, 0),
                    window: self.window.number,
                    allocated: 0,
                    released: None,
                });
                blocks.len() - 1
            });
            let old = &mut blocks[old];
            call.kept = match old.allocated {
                0 => call.length,
                _ => call.length.min(old.range.end - old.range.start),
            };
            old.released = Some(self.tick);
        }
        if role.allocates() && call.result != 0 {
            self.live_blocks.insert(call.result, blocks.len());
            blocks.push(Block {
                range: span(call.result, call.length),
                window: self.window.number,
                allocated: self.tick,
                released: None,
            });
        }
    }

    fn note_pooled(&mut self, call: &LibraryCall) {
        let (range, pooled) = (span(call.first, call.length), &mut self.window.pooled);
        match call.routine.role {
            Role::Unpoison => {
                self.live_pooled.insert(range.start, pooled.len());
                pooled.push(Block {
                    range,
                    window: self.window.number,
                    allocated: self.tick,
                    released: None,
                });
            }
            Role::Poison => {
                // A pool may keep its link to the next free item readable, at the item's start.
                let before = self.live_pooled.range(..range.start).next_back();
                let holder = before.filter(|it| pooled[*it.1].range.contains(&range.start));
                let first = holder.map_or(range.start, |it| *it.0);
                while let Some((&start, &item)) = self.live_pooled.range(first..range.end).next() {
                    self.live_pooled.remove(&start);
                    pooled[item].released = Some(self.tick);
                }
            }
            _ => {}
        }
    }

    pub fn thin(&mut self, translation: &Translation) {
        if Thinning::is_due(&self.window) {
            self.window.instructions = translation.instructions.clone();
            self.thinning.thin(&mut self.window);
            // While the table is shared, the translation would have to copy it to grow.
            self.window.instructions = Default::default();
        }
    }

    /// The last instruction that was played.
    pub fn last_instruction(&self) -> Option<Instruction> {
        self.last.map(|(instruction, ..)| instruction)
    }

    pub fn finish(self, translation: &Translation, ending: Ending) -> Window {
        let mut window = self.window;
        window.instructions = translation.instructions.clone();
        window.ending = ending;
        if let (Ending::Fault, Some(last)) = (ending, window.steps.last()) {
            window.values.truncate(last.values as usize);
        }
        window.index_stores();
        window.index_registers();
        window.index_thinning();
        window
    }
}
