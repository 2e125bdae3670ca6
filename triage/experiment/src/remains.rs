//! What can be read from a process that is stopped at its crash.

use rootward_symbols::{AddressSpace, Frame};
use rootward_tracee::{RawRegisters, Resume, Stop, Tracee, program_registers};
use rootward_x86::{RED_ZONE, decode};
use std::io;

/// ASan calls this when it knows all about an error, and has printed none of it.
pub(crate) const ASAN_HOOK: &str = "__asan_on_error";
const MOST_FRAMES: usize = 24;
const MOST_RELEASE_FRAMES: u64 = 8;
const LONGEST_LABEL: u64 = 64;

/// A crash, before anything has handled it.
#[derive(Clone, Debug)]
pub struct Remains {
    /// What went wrong.
    pub fault: Fault,
    /// Whether it was in writing to memory.
    pub is_write: bool,
    /// An address within the instruction of each frame, the innermost first.
    pub stack: Vec<u64>,
    /// The same for the release of the block, where ASan says that it was freed.
    pub released: Vec<u64>,
}

/// What stopped a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A signal.
    Signal {
        /// Its number.
        number: i32,
        /// The address that could not be used, if the processor says.
        address: Option<u64>,
        /// The stack pointer.
        stack_pointer: u64,
    },
    /// ASan, with its name for the error.
    Reported(String),
}

impl Remains {
    /// `hooks` are the addresses of the breakpoints on [`ASAN_HOOK`].
    pub(crate) fn read(tracee: Tracee, space: &AddressSpace, hooks: &[u64]) -> io::Result<Self> {
        let (mut registers, signal) = (tracee.registers()?, tracee.signal_info()?);
        let is_reported =
            signal.number() == libc::SIGTRAP && hooks.contains(&registers.rip.wrapping_sub(1));
        registers.rip -= u64::from(is_reported);
        let mut read = |address, buffer: &mut [u8]| {
            (tracee.read(address, buffer)).is_ok_and(|count| count == buffer.len())
        };
        let known = program_registers(&registers).by_dwarf_number();
        let frames = space.unwind(&known, &mut read, MOST_FRAMES);
        let stack = frames.iter().map(Frame::instruction).collect();
        if is_reported {
            let asan = Asan {
                tracee,
                space,
                registers,
            };
            return asan.remains(stack);
        }
        let has_address = matches!(signal.number(), libc::SIGSEGV | libc::SIGBUS)
            && (1..libc::SI_KERNEL).contains(&signal.code());
        let instruction = decode(space.bytes(registers.rip), registers.rip).next();
        Ok(Self {
            fault: Fault::Signal {
                number: signal.number(),
                address: has_address.then(|| signal.address()),
                stack_pointer: registers.rsp,
            },
            is_write: instruction.is_some_and(|it| it.store.is_some()),
            stack,
            released: Vec::new(),
        })
    }
}

/// Asks a stopped ASan about its error, through the functions that it has for debuggers.
struct Asan<'a> {
    tracee: Tracee,
    space: &'a AddressSpace,
    /// At the hook's first instruction, to which each call returns.
    registers: RawRegisters,
}

impl Asan<'_> {
    fn remains(&self, stack: Vec<u64>) -> io::Result<Remains> {
        let label = self.call("__asan_get_report_description", [0; 4])?;
        let label = self.tracee.bytes(label, LONGEST_LABEL)?;
        let label = label.split(|it| *it == 0).next().unwrap_or_default();
        let label = String::from_utf8_lossy(label).into_owned();
        let is_write = self.call("__asan_get_report_access_type", [0; 4])? as u32 != 0;
        let mut released = Vec::new();
        if matches!(&*label, "heap-use-after-free" | "double-free") {
            let address = self.call("__asan_get_report_address", [0; 4])?;
            let arguments = [address, self.scratch(), MOST_RELEASE_FRAMES, 0];
            let count = self.call("__asan_get_free_stack", arguments)?;
            for frame in 0..count.min(MOST_RELEASE_FRAMES) {
                released.push(self.tracee.word(self.scratch() + 8 * frame)?);
            }
        }
        Ok(Remains {
            fault: Fault::Reported(label),
            is_write,
            stack,
            released,
        })
    }

    /// Free stack, aligned as at a call.
    fn scratch(&self) -> u64 {
        (self.registers.rsp).wrapping_sub(RED_ZONE + 8 * MOST_RELEASE_FRAMES) & !15
    }

    fn call(&self, function: &str, [rdi, rsi, rdx, rcx]: [u64; 4]) -> io::Result<u64> {
        let failed = || io::Error::other(format!("{function} cannot be called"));
        let rip = self.space.lookup(function).pop().ok_or_else(failed)?;
        let (rsp, hook) = (self.scratch().wrapping_sub(8), self.registers.rip);
        self.tracee.write(rsp, &hook.to_le_bytes())?;
        self.tracee.jump(&RawRegisters {
            rip,
            rsp,
            rdi,
            rsi,
            rdx,
            rcx,
            ..self.registers
        })?;
        loop {
            match self.tracee.run(Resume::Freely)? {
                Stop::Signal(libc::SIGPROF) => {}
                Stop::Signal(libc::SIGTRAP) => return Ok(self.tracee.registers()?.rax),
                _ => return Err(failed()),
            }
        }
    }
}
