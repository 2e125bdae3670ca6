//! Making a tracee run a system call of ours.

use crate::{INT3, RawRegisters, Resume, Stop, Tracee, syscall_failed};
use std::io;

const CODE: [u8; 3] = [0x0f, 0x05, INT3];
const TIMER_OFFSET: u64 = 16;
const ARGUMENT_OFFSET: u64 = 48;

/// A `syscall` and a breakpoint in the tracee's memory.
#[derive(Clone, Copy, Debug)]
pub struct Gadget(u64);

impl Gadget {
    /// How many bytes its code takes.
    pub const LENGTH: u64 = CODE.len() as u64;

    /// Writes it over code that the program does not need.
    pub fn install(tracee: Tracee, address: u64) -> io::Result<Self> {
        tracee.patch([(address, &CODE[..])])?;
        Ok(Self(address))
    }

    /// Puts a call's argument where the tracee can read it, and gives its address.
    pub fn stage(self, tracee: Tracee, bytes: &[u8]) -> io::Result<u64> {
        tracee.patch([(self.0 + ARGUMENT_OFFSET, bytes)])?;
        Ok(self.0 + ARGUMENT_OFFSET)
    }

    /// Sets the period that [`Gadget::start_timer`] uses, here and in later copies.
    pub fn set_timer_period(self, tracee: Tracee, microseconds: u64) -> io::Result<()> {
        let timer = [0, microseconds, 0, microseconds].map(u64::to_le_bytes);
        tracee.patch([(self.0 + TIMER_OFFSET, timer.as_flattened())])
    }

    /// Has the tracee receive SIGPROF after each period of processor time, rounded up to the
    /// kernel's tick. This spoils its registers.
    pub fn start_timer(self, tracee: Tracee, template: &RawRegisters) -> io::Result<()> {
        let arguments = [libc::ITIMER_PROF as u64, self.0 + TIMER_OFFSET];
        self.call(tracee, template, libc::SYS_setitimer, &arguments)
            .map(drop)
    }

    /// Runs a call and leaves the registers spoilt. Signals that arrive meanwhile are dropped.
    /// `template` supplies the segment registers.
    pub fn call(
        self,
        tracee: Tracee,
        template: &RawRegisters,
        number: i64,
        arguments: &[u64],
    ) -> io::Result<u64> {
        let argument = |at: usize| arguments.get(at).copied().unwrap_or(0);
        tracee.jump(&RawRegisters {
            rip: self.0,
            rax: number as u64,
            rdi: argument(0),
            rsi: argument(1),
            rdx: argument(2),
            r10: argument(3),
            r8: argument(4),
            r9: argument(5),
            ..*template
        })?;
        loop {
            match tracee.run(Resume::Freely)? {
                Stop::Signal(libc::SIGTRAP) => {}
                Stop::Signal(libc::SIGSEGV | libc::SIGILL | libc::SIGSYS) => {
                    return Err(io::Error::other("it forbids the tracer's system calls"));
                }
                stop if stop.is_death() => return Err(io::Error::other("it was killed")),
                _ => continue,
            }
            let after = tracee.registers()?;
            if after.rip != self.0 + Self::LENGTH {
                continue;
            }
            if syscall_failed(after.rax) {
                return Err(io::Error::from_raw_os_error(-(after.rax as i32)));
            }
            return Ok(after.rax);
        }
    }
}
