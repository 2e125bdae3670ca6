//! Finds the calls that a point lies within, tail calls included.

use super::{Point, Run, Stretch, Value};
use crate::Result;
use crate::code::Callee;
use crate::library::{self, Role};
use crate::x86::{Flow, Instruction, Reg, Target, WORD};
use rootward_symbols::Frame;

/// How deep a library may nest before the user's code is given up on.
const DEEPEST_LIBRARY: usize = 64;
const LONGEST_TAIL_CHAIN: usize = 16;

/// One execution of a call, or of a jump that stands for one.
#[derive(Clone, Debug)]
pub struct Call {
    pub at: Point,
    pub callee: Callee,
}

impl Call {
    pub fn role(&self) -> Option<Role> {
        self.callee.model.map(|model| model.role)
    }

    pub fn argument(&self, reg: Reg) -> Value {
        Value::in_register(self.at, reg.whole())
    }

    /// The callee as its caller wrote it.
    pub fn name(&self) -> &str {
        match self.callee.name.as_deref() {
            Some(name) if name.starts_with("_Zn") => "new",
            Some(name) if name.starts_with("_Zd") => "delete",
            Some(name) => library::plain_name(name),
            None => "a library function",
        }
    }
}

impl Run<'_> {
    /// Where the call or jump at a point went.
    pub fn callee(&mut self, at: Point) -> Result<Option<Callee>> {
        let target = match self.instruction(at.pc)?.flow() {
            Flow::Call(target) | Flow::Jump(target) => target,
            Flow::Branch(target) => Target::Direct(target),
            _ => return Ok(None),
        };
        let Target::Computed(operand) = target else {
            return Ok(self.fixed_callee(target));
        };
        let pointer = self.value(at, operand)?;
        let address = self.number(&pointer)?;
        Ok(address.and_then(|address| self.fixed_callee(Target::Direct(address))))
    }

    /// Whether a call is taken as a whole, and not followed instruction by instruction.
    pub(super) fn is_opaque(&self, call: &Call) -> bool {
        match call.role() {
            Some(Role::Next) => false,
            Some(role) => !(self.enters_allocator && role.manages_heap()),
            None => self.is_system_pc(call.callee.address) && !self.is_system_pc(call.at.pc),
        }
    }

    /// The stack pointer with which the callee of a call or tail call starts.
    pub fn entry_stack_pointer(&mut self, call: Point) -> Result<u64> {
        let pushed = if self.instruction(call.pc)?.is_call() {
            WORD
        } else {
            0
        };
        Ok(self.anchor_registers(call).sp().wrapping_sub(pushed))
    }

    /// The last of these exits to be taken before a point, by a function entered with `entry_sp`.
    pub(super) fn last_exit(
        &mut self,
        before: Point,
        exits: &[u64],
        entry_sp: u64,
    ) -> Result<Option<Point>> {
        self.execution_with(
            Stretch::Before(before.anchor),
            exits,
            (Reg::STACK, entry_sp),
        )
    }

    /// The point just after a call has returned.
    pub fn return_of(&mut self, call: Point) -> Result<Option<Point>> {
        let entry_sp = self.entry_stack_pointer(call)?;
        let instruction = self.instruction(call.pc)?;
        let back = match instruction.is_call() {
            true => Some(instruction.end()),
            false => self.read(call, entry_sp, WORD as u8)?,
        };
        let sp = (Reg::STACK, entry_sp.wrapping_add(WORD));
        self.execution_with(Stretch::After(call.anchor), back.as_slice(), sp)
    }

    /// The call instruction that a return address follows.
    pub fn call_before(&mut self, return_address: u64) -> Option<Instruction> {
        let graph = self.graph(return_address.checked_sub(1)?)?;
        graph.ending_at(return_address).filter(Instruction::is_call)
    }

    /// The call that the physical frame at `index` is making. The innermost frame is 0.
    pub fn physical_call(&mut self, within: Point, index: usize) -> Result<Option<Point>> {
        let frames = self.frames(within, index + 1);
        self.call_by(within, &frames, index)
    }

    pub fn call_by(
        &mut self,
        within: Point,
        frames: &[Frame],
        index: usize,
    ) -> Result<Option<Point>> {
        let callee_frame = index
            .checked_sub(1)
            .and_then(|inner| frames.get(inner)?.cfa);
        let call = frames
            .get(index)
            .and_then(|frame| self.call_before(frame.pc));
        let (Some(call), Some(sp)) = (call, callee_frame) else {
            return Ok(None);
        };
        self.execution_with(
            Stretch::Before(within.anchor),
            &[call.address()],
            (Reg::STACK, sp),
        )
    }

    /// The call or tail call that entered the function in which a point lies.
    pub fn entrance(&mut self, within: Point) -> Result<Option<Call>> {
        let entry = self.entry(within.pc);
        let mut call = self.physical_call(within, 1)?;
        if let (None, Some(entry)) = (call, entry) {
            // The return address may have been overwritten since, but it was sound at the entry.
            if let Some(entered) = self.last_in_frame(within.anchor, &[entry])? {
                call = self.physical_call(entered, 1)?;
            }
        }
        let Some(call) = call else { return Ok(None) };
        self.past_tail_calls(call, within, |_, call| Some(call.callee.address) == entry)
    }

    /// Follows a call through the tail calls made before `until`, up to one that `is_goal`.
    pub fn past_tail_calls(
        &mut self,
        mut at: Point,
        until: Point,
        is_goal: impl Fn(&Self, &Call) -> bool,
    ) -> Result<Option<Call>> {
        let entry_sp = self.entry_stack_pointer(at)?;
        for _ in 0..LONGEST_TAIL_CHAIN {
            let Some(callee) = self.callee(at)? else {
                break;
            };
            let call = Call { at, callee };
            if is_goal(self, &call) {
                return Ok(Some(call));
            }
            let jumps = self
                .graph(call.callee.address)
                .map(|graph| graph.tail_calls());
            match self.last_exit(until, &jumps.unwrap_or_default(), entry_sp)? {
                Some(jump) if self.precedes(at, jump)? && self.is_taken(jump)? => at = jump,
                _ => return Ok(Some(call)),
            }
        }
        Ok(None)
    }

    fn is_taken(&self, jump: Point) -> Result<bool> {
        Ok(self
            .instruction(jump.pc)?
            .condition_holds(self.anchor_registers(jump).flags))
    }

    /// The outermost opaque call that a point lies within, below the innermost frame of the user's.
    pub fn library_call(&mut self, within: Point) -> Result<Option<Call>> {
        if self.is_user_pc(within.pc) {
            return Ok(None);
        }
        let frames = self.frames(within, DEEPEST_LIBRARY);
        let user = frames
            .iter()
            .position(|frame| self.is_user_pc(frame.instruction()));
        for index in (1..=user.unwrap_or(frames.len().saturating_sub(1))).rev() {
            let inner = frames[index - 1].instruction();
            if !self.is_system_pc(inner) && self.code.defined_at(inner).model.is_none() {
                continue;
            }
            let Some(at) = self.call_by(within, &frames, index)? else {
                break;
            };
            let is_library = |run: &Self, call: &Call| {
                call.role().is_some() || run.is_system_pc(call.callee.address)
            };
            let call = self.past_tail_calls(at, within, is_library)?;
            return Ok(call.filter(|call| self.is_opaque(call)));
        }
        Ok(None)
    }

    /// Whether the call that a frame is making can never return.
    pub fn is_fatal_call(&mut self, frame: &Frame) -> bool {
        let Some(call) = self.call_before(frame.pc).filter(|_| frame.is_caller) else {
            return false;
        };
        self.graph(call.address())
            .is_some_and(|graph| graph.dies_at(call.address()))
    }
}
