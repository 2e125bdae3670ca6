//! A stopped thread, seen as a timeline of one moment so that it reads like the end of a recording.

use nix::sys::ptrace;
use nix::unistd::Pid;
use rootward_timeline::{
    Direction, End, Error, Filter, Hit, Mapping, Moment, Probe, Registers, ThreadId, Timeline,
};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

pub(crate) struct Stopped {
    /// The process's memory, its code included, to read and to write.
    pub memory: File,
    registers: Registers,
    mappings: Vec<Mapping>,
    signal: End,
}

impl Stopped {
    pub(crate) fn new(thread: Pid) -> Option<Self> {
        let (r, info) = (
            ptrace::getregs(thread).ok()?,
            ptrace::getsiginfo(thread).ok()?,
        );
        #[allow(unsafe_code)]
        // SAFETY: the kernel filled in the whole structure, and any bits make a valid address.
        let address = unsafe { info.si_addr() } as u64;
        let maps = fs::read(format!("/proc/{thread}/maps")).ok()?;
        let memory = format!("/proc/{thread}/mem");
        Some(Self {
            memory: File::options().read(true).write(true).open(memory).ok()?,
            registers: Registers {
                general: [
                    r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10,
                    r.r11, r.r12, r.r13, r.r14, r.r15,
                ],
                pc: r.rip,
                flags: r.eflags,
                fs_base: r.fs_base,
            },
            mappings: Mapping::list(&maps),
            signal: End::Signal {
                number: info.si_signo,
                code: info.si_code,
                address,
            },
        })
    }
}

impl Timeline for Stopped {
    fn end(&self) -> (Moment, End) {
        (Moment(0), self.signal)
    }

    fn thread(&self, _: Moment) -> ThreadId {
        ThreadId(0)
    }

    fn registers(&self, _: Moment) -> Registers {
        self.registers
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn read(&mut self, _: Moment, address: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        Ok(self.memory.read_at(buffer, address).unwrap_or(0))
    }

    fn search(
        &mut self,
        _: Moment,
        _: Direction,
        _: &[Probe],
        _: Filter<'_>,
    ) -> Result<Option<Hit>, Error> {
        Err(Error::Unsupported("the run was not recorded".to_owned()))
    }
}
