//! One traced thread.

pub use crate::sys::Resume;
use crate::{SignalInfo, sys};
use nix::sys::ptrace::{self, Options};
use nix::time::ClockId;
use nix::unistd::Pid;
use rootward_timeline::{Registers, is_crash_signal};
use rootward_x86::SYSCALL_LENGTH;
use std::io;
use std::time::Duration;

/// The registers as ptrace lays them out.
pub type RawRegisters = libc::user_regs_struct;

const DESCENDANTS: Options = Options::PTRACE_O_TRACESYSGOOD
    .union(Options::PTRACE_O_EXITKILL)
    .union(Options::PTRACE_O_TRACECLONE)
    .union(Options::PTRACE_O_TRACEFORK)
    .union(Options::PTRACE_O_TRACEVFORK)
    .union(Options::PTRACE_O_TRACEEXEC);
const TO_EXIT: Options = DESCENDANTS.union(Options::PTRACE_O_TRACEEXIT);

/// Why a traced thread is not running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// At the entry or the exit of a system call.
    Syscall,
    /// About to receive this signal.
    Signal(i32),
    /// It has made a thread or a process.
    Spawned,
    /// It has loaded a new program.
    Exec,
    /// It is about to end, and still has its memory. See [`Tracee::follow_to_exit`].
    Exiting,
    /// It is new, or its job has been stopped. See [`Tracee::seize`].
    Paused,
    /// It has exited with this status.
    Exited(i32),
    /// This signal has killed it.
    Killed(i32),
}

impl Stop {
    fn from_status(status: i32) -> Self {
        if libc::WIFEXITED(status) {
            return Self::Exited(libc::WEXITSTATUS(status));
        }
        if libc::WIFSIGNALED(status) {
            return Self::Killed(libc::WTERMSIG(status));
        }
        match (status >> 16, libc::WSTOPSIG(status)) {
            (0, signal) if signal == libc::SIGTRAP | 0x80 => Self::Syscall,
            (0, signal) => Self::Signal(signal),
            (libc::PTRACE_EVENT_EXEC, _) => Self::Exec,
            (libc::PTRACE_EVENT_EXIT, _) => Self::Exiting,
            (libc::PTRACE_EVENT_STOP, _) => Self::Paused,
            _ => Self::Spawned,
        }
    }

    /// Whether it is at a signal by which programs crash.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Signal(number) if is_crash_signal(number))
    }

    /// Whether it will never run again.
    pub fn is_death(self) -> bool {
        matches!(self, Self::Exited(_) | Self::Killed(_))
    }
}

/// A thread that the calling thread traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tracee(pub Pid);

impl Tracee {
    /// Waits for any tracee in a process group.
    pub fn wait_in_group(group: Pid) -> io::Result<(Self, Stop)> {
        let (thread, status) = sys::wait(-group.as_raw(), 0)?.ok_or(io::ErrorKind::NotFound)?;
        Ok((Self(thread), Stop::from_status(status)))
    }

    /// The same, if one has stopped already.
    pub fn poll_group(group: Pid) -> io::Result<Option<(Self, Stop)>> {
        let change = sys::wait(-group.as_raw(), libc::WNOHANG)?;
        Ok(change.map(|(thread, status)| (Self(thread), Stop::from_status(status))))
    }

    /// Waits for its next stop.
    pub fn wait(self) -> io::Result<Stop> {
        let (_, status) = sys::wait(self.0.as_raw(), 0)?.ok_or(io::ErrorKind::NotFound)?;
        Ok(Stop::from_status(status))
    }

    /// Its next stop, if that has come already.
    pub fn poll(self) -> io::Result<Option<Stop>> {
        let change = sys::wait(self.0.as_raw(), libc::WNOHANG)?;
        Ok(change.map(|(_, status)| Stop::from_status(status)))
    }

    /// Traces all that it starts too, and has the kernel kill them all if the tracer dies.
    pub fn follow_descendants(self) -> io::Result<()> {
        Ok(ptrace::setoptions(self.0, DESCENDANTS)?)
    }

    /// As [`Tracee::follow_descendants`], and each thread stops once more as it ends.
    pub fn follow_to_exit(self) -> io::Result<()> {
        Ok(ptrace::setoptions(self.0, TO_EXIT)?)
    }

    /// Starts to trace a running child, as [`Tracee::follow_to_exit`] would.
    pub fn seize(self) -> io::Result<()> {
        Ok(ptrace::seize(self.0, TO_EXIT)?)
    }

    /// Lets it run on untraced.
    pub fn detach(self) -> io::Result<()> {
        Ok(ptrace::detach(self.0, None)?)
    }

    /// The signal that is killing it, at [`Stop::Exiting`].
    pub fn killer(self) -> Option<i32> {
        let status = ptrace::getevent(self.0).ok()? as i32;
        libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status))
    }

    /// Lets it go on from a stop as if it were not traced, except that nothing suspends it. A
    /// thread that has been killed meanwhile says so at the next wait.
    pub fn pass(self, stop: Stop) {
        self.pass_until(stop, Resume::Freely);
    }

    /// As [`Tracee::pass`], but only so far.
    pub fn pass_until(self, stop: Stop, how: Resume) {
        use libc::{SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
        let signal = match stop {
            Stop::Exited(_) | Stop::Killed(_) => return,
            Stop::Signal(SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU) => 0,
            Stop::Signal(signal) => signal,
            _ => 0,
        };
        let _ = sys::resume(self.0, how, signal);
    }

    /// Lets it run freely, and drops any signal. It fails as quietly as [`Tracee::pass`].
    pub fn go_on(self) {
        self.pass(Stop::Paused);
    }

    /// Changes one byte of a stopped thread's memory, even of its code, and gives what was there.
    pub fn swap_byte(self, address: u64, byte: u8) -> io::Result<u8> {
        let (word, index) = ((address & !7) as _, (address % 8) as usize);
        let mut bytes = ptrace::read(self.0, word)?.to_le_bytes();
        let old = std::mem::replace(&mut bytes[index], byte);
        ptrace::write(self.0, word, i64::from_le_bytes(bytes))?;
        Ok(old)
    }

    /// What it made, at [`Stop::Spawned`].
    pub fn spawned(self) -> io::Result<Self> {
        Ok(Self(Pid::from_raw(ptrace::getevent(self.0)? as i32)))
    }

    /// Lets it run, and drops the signal that stopped it.
    pub fn resume(self, how: Resume) -> io::Result<()> {
        sys::resume(self.0, how, 0)
    }

    /// Resumes from [`Stop::Signal`] with a signal, which need not be the one that stopped it.
    pub fn deliver(self, how: Resume, signal: SignalInfo) -> io::Result<()> {
        sys::set_signal_info(self.0, signal)?;
        sys::resume(self.0, how, signal.number())
    }

    /// Resumes it, and waits for its next stop.
    pub fn run(self, how: Resume) -> io::Result<Stop> {
        self.resume(how)?;
        self.wait()
    }

    /// Sends a signal to this thread alone.
    pub fn send(self, signal: i32) -> io::Result<()> {
        sys::signal_thread(self.0, signal)
    }

    /// Ends its process. It must not have been reaped yet.
    pub fn kill_and_reap(self) {
        if self.send(libc::SIGKILL).is_ok() {
            while self.wait().is_ok_and(|stop| !stop.is_death()) {}
        }
    }

    /// The details of the signal at [`Stop::Signal`].
    pub fn signal_info(self) -> io::Result<SignalInfo> {
        sys::signal_info(self.0)
    }

    /// Sets the mask of blocked signals, and gives the old one.
    pub fn swap_signal_mask(self, mask: u64) -> io::Result<u64> {
        sys::swap_signal_mask(self.0, mask)
    }

    /// Its general registers.
    pub fn registers(self) -> io::Result<RawRegisters> {
        Ok(ptrace::getregs(self.0)?)
    }

    /// Sets them just as given. See also [`Tracee::jump`].
    pub fn set_registers(self, registers: &RawRegisters) -> io::Result<()> {
        Ok(ptrace::setregs(self.0, *registers)?)
    }

    /// Sets registers so that the kernel neither runs nor restarts a system call on resuming.
    pub fn jump(self, registers: &RawRegisters) -> io::Result<()> {
        self.set_registers(&RawRegisters {
            orig_rax: u64::MAX,
            eflags: registers.eflags & !(TRAP_FLAG | RESUME_FLAG),
            ..*registers
        })
    }

    /// The floating-point and vector registers.
    pub fn vector_state(self) -> io::Result<Box<[u8]>> {
        sys::vector_state(self.0)
    }

    /// Restores what [`Tracee::vector_state`] gave.
    pub fn set_vector_state(self, state: &[u8]) -> io::Result<()> {
        sys::set_vector_state(self.0, state)
    }

    /// How long the process that this thread leads has run. Zero if it is gone.
    pub fn processor_time(self) -> Duration {
        let time = ClockId::pid_cpu_clock_id(self.0).and_then(ClockId::now);
        time.map(Duration::from).unwrap_or_default()
    }

    /// One of the eight debug registers.
    pub fn debug_register(self, number: usize) -> io::Result<u64> {
        Ok(ptrace::read_user(self.0, debug_offset(number) as _)? as u64)
    }

    /// Sets one of them.
    pub fn set_debug_register(self, number: usize, value: u64) -> io::Result<()> {
        Ok(ptrace::write_user(
            self.0,
            debug_offset(number) as _,
            value as _,
        )?)
    }
}

const TRAP_FLAG: u64 = 1 << 8;
const RESUME_FLAG: u64 = 1 << 16;

/// Whether a breakpoint on the next instruction has fired already, and will not again.
pub fn has_passed_breakpoint(registers: &RawRegisters) -> bool {
    registers.eflags & RESUME_FLAG != 0
}

fn debug_offset(number: usize) -> usize {
    std::mem::offset_of!(libc::user, u_debugreg) + 8 * number
}

/// The arguments of the system call at which a thread stands.
pub fn syscall_arguments(raw: &RawRegisters) -> [u64; 6] {
    [raw.rdi, raw.rsi, raw.rdx, raw.r10, raw.r8, raw.r9]
}

/// Whether a thread that has stopped at a system call is at its entry, and not its exit.
pub fn is_entering_call(raw: &RawRegisters) -> bool {
    raw.rax as i64 == -i64::from(libc::ENOSYS)
}

/// The registers with which a thread at the entry of a system call would make it again.
pub fn before_call(entry: &RawRegisters) -> RawRegisters {
    RawRegisters {
        rip: entry.rip.wrapping_sub(SYSCALL_LENGTH),
        rax: entry.orig_rax,
        ..*entry
    }
}

/// Whether the result of a system call is an error number.
pub fn syscall_failed(result: u64) -> bool {
    (-4095..0).contains(&(result as i64))
}

/// The registers as the program itself sees them.
pub fn program_registers(raw: &RawRegisters) -> Registers {
    Registers {
        general: [
            raw.rax, raw.rcx, raw.rdx, raw.rbx, raw.rsp, raw.rbp, raw.rsi, raw.rdi, raw.r8, raw.r9,
            raw.r10, raw.r11, raw.r12, raw.r13, raw.r14, raw.r15,
        ],
        pc: raw.rip,
        flags: raw.eflags & Registers::PROGRAM_FLAGS,
        fs_base: raw.fs_base,
    }
}

/// The reverse of [`program_registers`]. `template` supplies the segments and the system's flags.
pub fn raw_registers(registers: &Registers, template: &RawRegisters) -> RawRegisters {
    let mut raw = *template;
    [
        raw.rax, raw.rcx, raw.rdx, raw.rbx, raw.rsp, raw.rbp, raw.rsi, raw.rdi, raw.r8, raw.r9,
        raw.r10, raw.r11, raw.r12, raw.r13, raw.r14, raw.r15,
    ] = registers.general;
    raw.eflags = raw.eflags & !Registers::PROGRAM_FLAGS | registers.flags;
    (raw.rip, raw.fs_base) = (registers.pc, registers.fs_base);
    raw
}
