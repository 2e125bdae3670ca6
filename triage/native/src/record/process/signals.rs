//! Signals: when they are delivered, and which one is the crash.

use super::Process;
use crate::log::Trigger;
use crate::record::load::Entry;
use crate::record::{Surroundings, emulate};
use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSTOP, SIGTRAP};
use rootward_timeline::{End, Registers, is_crash_signal};
use rootward_tracee::procfs::{self, Disposition};
use rootward_tracee::{RawRegisters, Resume, SignalInfo, Stop, Tracee, program_registers};
use std::io;
use std::ops::Range;

/// Offsets in the kernel's signal frame, which starts with the handler's return address.
const FRAME_ALTERNATE_STACK: u64 = 24;
const FRAME_ALTERNATE_SIZE: u64 = 40;
const FRAME_SAVED_PC: u64 = 176;
const FRAME_VECTORS: u64 = 232;
/// Where the saved vector registers give their own size.
const VECTORS_SIZE: u64 = 468;
const LARGEST_FRAME: u64 = 64 << 10;

/// A handler at work on a signal that is the crash, unless the program recovers.
pub(super) struct Handling {
    thread: usize,
    /// Where the signal was raised.
    raised: Registers,
    /// What the handler may use of its stack. The signal's frame lies just above.
    stack: Range<u64>,
    /// The handler has returned to the faulting instruction, which may now fault again.
    is_retrying: bool,
}

/// Notes a `sigreturn` to these registers.
pub(super) fn note_return(handling: &mut Option<Handling>, thread: usize, to: &RawRegisters) {
    if let Some(handling) = handling.as_mut().filter(|it| it.thread == thread) {
        handling.is_retrying = handling.raised == program_registers(to);
    }
}

impl Process {
    /// Deals with the signal for which the current thread has stopped.
    pub(super) fn on_signal(&mut self, around: &mut Surroundings<'_>) -> io::Result<()> {
        let tracee = self.tracee();
        let (mut signal, registers) = (tracee.signal_info()?, tracee.registers()?);
        let number = signal.number();
        if number == SIGSTOP {
            return self.on_slice_end(around);
        }
        let is_at_entry = |entry: &mut Entry| entry.address + 1 == registers.rip;
        if let Some(entry) = self
            .entry
            .take_if(|entry| number == SIGTRAP && is_at_entry(entry))
        {
            entry.remove(tracee)?;
            if let Some(gadget) = self.gadget {
                emulate::trap_cpuid(tracee, gadget)?;
            }
            self.begin(around)?;
            return tracee.resume(self.pace());
        }
        if (number, signal.code()) == (SIGSEGV, libc::SI_KERNEL)
            && let Some(answer) = emulate::answer(tracee, registers)?
        {
            self.may_vary |= answer.reads_time && self.entry.is_none();
            self.open_event(Trigger::Emulated, &registers);
            tracee.jump(&answer.registers)?;
            // A loop that waits on the clock must let the others run too.
            self.calls_in_turn += 1;
            self.park(tracee, Stop::Signal(number));
            return Ok(());
        }

        let resent = &mut self.thread().resent;
        if let Some(at) = resent
            .iter()
            .position(|original| original.number() == number)
        {
            signal = resent.remove(at);
        }
        let disposition = procfs::disposition(tracee, number)?;
        let trigger = if is_fault(signal) {
            Trigger::Fault(number)
        } else if disposition == Disposition::Harmless {
            return tracee.resume(self.pace());
        } else if self.interval_start() == program_registers(&registers) {
            Trigger::Immediate
        } else if disposition == Disposition::Handled && self.pace() == Resume::ToSyscall {
            self.may_vary = true;
            let deferred = &mut self.thread().deferred;
            if number >= libc::SIGRTMIN() || deferred.iter().all(|it| it.number() != number) {
                deferred.push_back(signal);
            }
            return tracee.resume(self.pace());
        } else {
            Trigger::Unrepeatable("a signal came at an arbitrary instruction")
        };
        self.notice_recovery(&registers)?;
        self.open_event(trigger, &registers);
        self.deliver(signal, &registers, disposition, around)
    }

    fn deliver(
        &mut self,
        signal: SignalInfo,
        registers: &RawRegisters,
        disposition: Disposition,
        around: &mut Surroundings<'_>,
    ) -> io::Result<()> {
        let tracee = self.tracee();
        let is_fatal = disposition != Disposition::Handled;
        let is_first_crash =
            self.ending.is_none() && (is_fatal || is_crash_signal(signal.number()));
        if is_first_crash {
            let (number, code) = (signal.number(), signal.code());
            let address = if is_fault(signal) {
                signal.address()
            } else {
                0
            };
            self.end_here(
                End::Signal {
                    number,
                    code,
                    address,
                },
                around,
            )?;
        }
        if is_fatal {
            self.is_dying = true;
            return tracee.deliver(Resume::Freely, signal);
        }

        tracee.deliver(Resume::Step, signal)?;
        match tracee.wait()? {
            Stop::Signal(SIGTRAP) => {}
            // There was no room for the frame, and the kernel raises SIGSEGV instead.
            Stop::Signal(_) => {
                let signal = tracee.signal_info()?;
                let disposition = procfs::disposition(tracee, signal.number())?;
                return self.deliver(signal, registers, disposition, around);
            }
            _ => return Err(io::Error::other("it was killed")),
        }
        let handler = tracee.registers()?;
        self.log_bytes(
            "signal delivery",
            handler.rsp,
            frame(tracee, handler.rsp)?,
            None,
        );
        if is_first_crash {
            self.handling = Some(Handling {
                thread: self.current,
                raised: program_registers(registers),
                stack: handler_stack(tracee, handler.rsp)?,
                is_retrying: false,
            });
        }
        self.close_event(&handler, true)
    }

    /// Forgets the crash if the current thread, now at these registers, has left its handler.
    pub(super) fn notice_recovery(&mut self, registers: &RawRegisters) -> io::Result<()> {
        let Some(handling) = self
            .handling
            .as_ref()
            .filter(|it| it.thread == self.current)
        else {
            return Ok(());
        };
        let has_recovered = if handling.is_retrying {
            handling.raised != program_registers(registers)
        } else {
            let frame = handling.stack.end;
            // The return to the kernel pops one word of the frame.
            let is_on_stack = (handling.stack.start..=frame + 8).contains(&registers.rsp);
            !is_on_stack || self.tracee().word(frame + FRAME_SAVED_PC)? != handling.raised.pc
        };
        if has_recovered {
            (self.ending, self.handling) = (None, None);
        } else if let Some(handling) = &mut self.handling {
            handling.is_retrying = false;
        }
        Ok(())
    }

    /// Sends the current thread the signals that were held back, now that an interval has ended.
    pub(super) fn resend_deferred(&mut self) -> io::Result<()> {
        let thread = self.thread();
        for signal in thread.deferred.drain(..) {
            thread.tracee.send(signal.number())?;
            thread.resent.push(signal);
        }
        Ok(())
    }
}

/// Whether an instruction raised it, as opposed to a call or another process.
fn is_fault(signal: SignalInfo) -> bool {
    matches!(
        signal.number(),
        SIGSEGV | SIGBUS | SIGILL | SIGFPE | SIGTRAP
    ) && signal.code() > 0
}

fn frame(tracee: Tracee, start: u64) -> io::Result<Vec<u8>> {
    let vectors = tracee.word(start + FRAME_VECTORS)?;
    let size = tracee.word(vectors.wrapping_add(VECTORS_SIZE))? & 0xffff_ffff;
    let length = vectors.wrapping_add(size.max(512)).wrapping_sub(start);
    tracee.bytes(start, length.min(LARGEST_FRAME))
}

fn handler_stack(tracee: Tracee, frame: u64) -> io::Result<Range<u64>> {
    let start = tracee.word(frame + FRAME_ALTERNATE_STACK)?;
    let size = tracee.word(frame + FRAME_ALTERNATE_SIZE)?;
    let is_alternate = frame.wrapping_sub(start) < size;
    Ok(if is_alternate { start..frame } else { 0..frame })
}
