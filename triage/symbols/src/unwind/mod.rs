//! Walks an x86-64 stack.

mod prologue;

use crate::call_frames::{Cfa, Recovery, Row};
use crate::elf::imports::{self, ENDBR64};
use crate::expression::Evaluator;
use crate::frame::{Frame, PC, RBP, RSP};
use crate::module::Image;
use crate::{AddressSpace, Memory, PAGE};
use prologue::Layout;
use std::collections::HashMap;
use std::sync::Arc;

/// rbx, rbp and r12 to r15.
const PRESERVED: [usize; 6] = [3, 6, 12, 13, 14, 15];

/// As many return addresses as fit an 8 MiB stack.
const MOST_FRAMES: usize = 1 << 20;

impl AddressSpace {
    /// The canonical frame address: the stack pointer before the call that made this frame. Registers are in DWARF's
    /// order, with the program counter last. `None` where finding it takes memory, as in a realigned frame.
    pub fn cfa(&self, registers: &[u64; 17]) -> Option<u64> {
        self.unwind(registers, &mut |_, _| false, 1).first()?.cfa
    }

    /// Up to `limit` frames, the innermost first, and never more than about a million.
    ///
    /// The innermost frame needs no memory, unless its canonical frame address is stored there.
    pub fn unwind(&self, registers: &[u64; 17], memory: Memory<'_>, limit: usize) -> Vec<Frame> {
        let mut walker = Walker {
            space: self,
            stack: Stack { memory, page: None },
            layouts: HashMap::new(),
        };
        let mut frames = Vec::new();
        let mut next = Some(Frame {
            pc: registers[usize::from(PC)],
            cfa: None,
            registers: registers.map(Some),
            is_caller: false,
        });
        let limit = limit.min(MOST_FRAMES);
        while let Some(mut frame) = next.take().filter(|_| limit > 0) {
            next = walker.step(&mut frame, frames.len() + 1 < limit);
            frames.push(frame);
        }
        frames
    }
}

struct Walker<'a> {
    space: &'a AddressSpace,
    stack: Stack<'a>,
    /// By instruction. A recursion asks about the same few many times.
    layouts: HashMap<u64, Option<Layout>>,
}

impl Walker<'_> {
    /// Fills in the frame's canonical address, and gives its caller if that is wanted.
    fn step(&mut self, frame: &mut Frame, wants_caller: bool) -> Option<Frame> {
        let image = self.code_at(frame.instruction());
        let bias = image.map_or(0, |image| image.bias);
        let row: Option<Arc<Row>> =
            image.and_then(|image| image.module.unwind_row(image.in_file(frame.instruction())));
        if let Some(row) = row {
            frame.cfa = self.cfa(frame, &row, bias);
            return wants_caller
                .then(|| self.caller(frame, &row, bias))
                .flatten();
        }

        let mut guesses = guess_rows(frame, image);
        let pc = frame.instruction();
        let layout = (self.layouts.entry(pc)).or_insert_with(|| layout_at(image?, pc));
        guesses.splice(..0, layout.map(Layout::row));
        frame.cfa = guesses.first().and_then(|row| self.cfa(frame, row, bias));
        // A guess stands only if it leads back into code.
        guesses.iter().filter(|_| wants_caller).find_map(|row| {
            let guessed = Frame {
                cfa: self.cfa(frame, row, bias),
                ..frame.clone()
            };
            let caller = self
                .caller(&guessed, row, bias)
                .filter(|caller| self.code_at(caller.instruction()).is_some())?;
            *frame = guessed;
            Some(caller)
        })
    }

    fn cfa(&mut self, frame: &Frame, row: &Row, bias: u64) -> Option<u64> {
        match &row.cfa {
            Cfa::Offset(register, offset) => frame.register(*register)?.checked_add_signed(*offset),
            Cfa::Computed(expression) => {
                Evaluator::new(frame, bias).number(expression.clone(), None, self.stack.memory)
            }
        }
    }

    fn caller(&mut self, frame: &Frame, row: &Row, bias: u64) -> Option<Frame> {
        let cfa = frame.cfa?;
        let stack_pointer = frame.register(RSP)?;
        let evaluator = Evaluator::new(frame, bias);
        let mut registers = [None; 17];
        for number in PRESERVED {
            registers[number] = frame.registers[number];
        }
        registers[usize::from(RSP)] = Some(cfa);
        for (number, recovery) in &row.registers {
            let Some(register) = registers.get_mut(usize::from(*number)) else {
                continue;
            };
            *register = match recovery {
                Recovery::Lost => None,
                Recovery::InRegister(other) => frame.register(*other),
                Recovery::Saved(offset) => self.stack.word(cfa.wrapping_add_signed(*offset)),
                Recovery::Offset(offset) => Some(cfa.wrapping_add_signed(*offset)),
                Recovery::SavedAt(expression) => evaluator
                    .number(expression.clone(), Some(cfa), self.stack.memory)
                    .and_then(|address| self.stack.word(address)),
                Recovery::Computed(expression) => {
                    evaluator.number(expression.clone(), Some(cfa), self.stack.memory)
                }
            };
        }
        let pc = registers[usize::from(PC)]?;
        // A handler may run on another stack, and may have interrupted a call through null.
        let is_sound = row.is_signal_frame || (pc != 0 && cfa > stack_pointer);
        is_sound.then_some(Frame {
            pc,
            cfa: None,
            registers,
            is_caller: !row.is_signal_frame,
        })
    }
}

impl<'a> Walker<'a> {
    fn code_at(&self, address: u64) -> Option<Image<'a>> {
        self.space
            .image_at(address)
            .filter(|image| image.module.elf.is_code(image.in_file(address).0))
    }
}

fn layout_at(image: Image<'_>, pc: u64) -> Option<Layout> {
    let address = image.in_file(pc);
    let function = image.module.function(address)?;
    let mut parts = function.ranges.iter();
    let part = parts.find(|it| it.start == function.entry && it.contains(&address.0))?;
    let code = image.module.elf.bytes(part.start);
    let length = code.len().min((part.end - part.start) as usize);
    Layout::at(&code[..length], address.0 - part.start)
}

/// The layouts that a frame without call frame information may have, the likeliest first.
fn guess_rows(frame: &Frame, image: Option<Image<'_>>) -> Vec<Row> {
    let row = |register, offset, saves_rbp: bool| {
        let saved = [(PC, Recovery::Saved(-8))]
            .into_iter()
            .chain(saves_rbp.then_some((RBP, Recovery::Saved(-16))));
        Row {
            cfa: Cfa::Offset(register, offset),
            registers: saved.collect(),
            is_signal_frame: false,
        }
    };
    let (just_called, just_pushed, linked) =
        (row(RSP, 8, false), row(RSP, 16, true), row(RBP, 16, true));
    if frame.is_caller {
        return vec![linked];
    }
    let Some(image) = image else {
        return vec![just_called, linked];
    };
    let address = image.in_file(frame.pc);
    let code = image.module.elf.bytes(address.0);
    let is_entry = || {
        image
            .module
            .function(address)
            .is_some_and(|function| function.entry == address.0)
    };
    match code.strip_prefix(ENDBR64).unwrap_or(code) {
        // `push rbp; mov rbp, rsp`, then `ret`.
        [0x55, 0x48, 0x89, 0xe5, ..] | [0xc3, ..] => vec![just_called],
        // `mov rbp, rsp`.
        [0x48, 0x89, 0xe5, ..] => vec![just_pushed],
        _ if is_entry() || imports::stub_at(&image.module.elf, address.0).is_some() => {
            vec![just_called]
        }
        _ => vec![linked, just_called],
    }
}

/// Reads the stack a page at a time, since each read of a process is a system call.
struct Stack<'a> {
    memory: Memory<'a>,
    page: Option<(u64, Vec<u8>)>,
}

impl Stack<'_> {
    fn word(&mut self, address: u64) -> Option<u64> {
        let offset = address % PAGE;
        let start = address - offset;
        if self.page.as_ref().is_none_or(|(held, _)| *held != start) {
            let mut bytes = vec![0; PAGE as usize];
            if !(self.memory)(start, &mut bytes) {
                bytes.clear();
            }
            self.page = Some((start, bytes));
        }
        let held = self
            .page
            .as_ref()
            .and_then(|(_, bytes)| bytes.get(offset as usize..)?.first_chunk().copied());
        let mut word = held.unwrap_or_default();
        (held.is_some() || (self.memory)(address, &mut word)).then(|| u64::from_le_bytes(word))
    }
}
