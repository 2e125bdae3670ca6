//! A stretch of one interval that a copy has single-stepped through.
//!
//! The copy stands at the last frame. Memory at an earlier one is the copy's with the writes in
//! between undone, so moving about within a window runs nothing.

use super::frame::Frame;
use super::{Cursor, Point, Position, Rerunner, check_registers, event};
use crate::log::{Log, Trigger};
use iced_x86::{Instruction, Mnemonic};
use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
use rootward_timeline::{Error, Registers};
use rootward_tracee::{Gadget, INT3, RawRegisters, Resume, Stop, Tracee};
use rootward_x86::raw::is_repeated;
use std::io;
use std::rc::Rc;

pub(crate) struct Window {
    /// The first frame: a point, or the hit of a breakpoint.
    pub start: Position,
    /// Never empty.
    pub frames: Vec<Frame>,
    /// The last frame's instruction has led to the interval's event.
    is_closed: bool,
    copy: Cursor,
    log: Rc<Log>,
    gadget: Gadget,
}

impl Rerunner {
    pub(crate) fn window_from(&mut self, start: Position) -> Result<Window, Error> {
        let mut copy = self.visit(&start)?;
        copy.hand_over();
        Ok(Window {
            start,
            frames: vec![Frame::capture(copy.tracee(), None)?],
            is_closed: false,
            copy,
            log: self.script.log.clone(),
            gadget: self.script.gadget,
        })
    }
}

impl Window {
    pub(crate) fn tracee(&self) -> Tracee {
        self.copy.tracee()
    }

    pub(crate) fn interval(&self) -> usize {
        self.start.base.interval()
    }

    pub(crate) fn last(&self) -> usize {
        self.frames.len() - 1
    }

    pub(super) fn head(&self) -> &Registers {
        &self.frames[self.last()].registers
    }

    /// Whether [`Window::read`] is right for a frame.
    pub(crate) fn remembers(&self, index: usize) -> bool {
        !self.frames[index..].iter().any(|it| it.is_irreversible)
    }

    pub(crate) fn read(&self, index: usize, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.tracee().read(address, buffer)?;
        for frame in self.frames[index..].iter().rev() {
            frame.undo(address, &mut buffer[..count]);
        }
        Ok(count)
    }

    /// Runs one more instruction. Says whether that gave a frame, and not the interval's event.
    pub(crate) fn extend(&mut self) -> Result<bool, Error> {
        let (tracee, last, before) = (self.tracee(), self.last(), *self.head());
        let event = &self.log.events[self.interval()];
        match event.trigger {
            Trigger::Unrepeatable(reason) => return Err(Error::Diverged(reason.into())),
            Trigger::Cut => return Err(Error::Unsupported("it was recorded for searching".into())),
            _ => {}
        }
        self.is_closed |= before.pc == event.registers.pc && event::is_spinning(tracee, event)?;
        if self.is_closed {
            return Ok(false);
        }
        let instruction = crate::repeated::decode(tracee, before.pc)?;
        let frame = &mut self.frames[last];
        frame.prepare(&instruction, tracee)?;
        let is_repeated = is_repeated(&instruction);
        let stop = match is_repeated {
            true => run_through(tracee, &instruction)?,
            false => run(tracee, Resume::StepSkippingSyscall)?,
        };
        let next = Frame::capture(tracee, Some(frame))?;
        frame.settle(&instruction, &next.registers, tracee)?;
        let traps = matches!(instruction.mnemonic(), Mnemonic::Int3 | Mnemonic::Int1);
        if stop == Stop::Signal(SIGTRAP) && !traps {
            self.frames.push(next);
            return Ok(true);
        }
        if !is_repeated {
            frame.uses.clear();
        }
        self.is_closed = true;
        check_registers(&event.registers, &next.registers, "after a single step")?;
        Ok(false)
    }

    /// Takes a closed window through the events before a later interval, and starts anew there.
    pub(crate) fn cross_to(mut self, interval: usize) -> Result<Self, Error> {
        for event in &self.log.events[self.interval()..interval] {
            event::apply(event, self.tracee(), self.gadget)?;
        }
        self.frames = vec![Frame::capture(self.tracee(), None)?];
        (self.start, self.is_closed) = (Point::start_of(interval).into(), false);
        Ok(self)
    }

    /// Forgets all frames but the last, of which this is the position.
    pub(crate) fn restart_at(&mut self, head: Position) {
        self.frames.drain(..self.last());
        self.start = head;
    }
}

/// Resumes until the program itself stops, and not a timer.
fn run(tracee: Tracee, how: Resume) -> io::Result<Stop> {
    loop {
        match tracee.run(how)? {
            stop @ (Stop::Syscall | Stop::Signal(SIGTRAP | SIGSEGV | SIGBUS | SIGILL | SIGFPE)) => {
                return Ok(stop);
            }
            stop if stop.is_death() => return Err(io::Error::other("a copy was killed")),
            _ => {}
        }
    }
}

/// Runs all turns of a repeated instruction. A single step would run one.
fn run_through(tracee: Tracee, instruction: &Instruction) -> io::Result<Stop> {
    let rip = instruction.next_ip();
    let original = tracee.bytes(rip, 1)?;
    tracee.patch([(rip, &[INT3][..])])?;
    let stop = run(tracee, Resume::ToSkippedSyscall)?;
    tracee.patch([(rip, &original[..])])?;
    if stop == Stop::Signal(SIGTRAP) {
        let registers = tracee.registers()?;
        tracee.jump(&RawRegisters { rip, ..registers })?;
    }
    Ok(stop)
}
