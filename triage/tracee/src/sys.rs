//! The calls that nix lacks, or cannot make for real-time signals. All of the crate's `unsafe`.

use nix::errno::Errno;
use nix::unistd::Pid;
use std::ffi::c_void;
use std::io;
use std::os::fd::RawFd;

const NT_X86_XSTATE: usize = 0x202;
const LARGEST_XSTATE: usize = 16 << 10;
const PERF_EVENT_IOC_SET_OUTPUT: libc::Ioctl = 0x2405;

/// The kernel's `siginfo_t`.
#[derive(Clone, Copy, Debug)]
pub struct SignalInfo([u64; 16]);

impl SignalInfo {
    /// Linux's number for the signal.
    pub fn number(&self) -> i32 {
        self.0[0] as i32
    }

    /// Its `si_code`, which is positive if the processor or the kernel raised it.
    pub fn code(&self) -> i32 {
        self.0[1] as i32
    }

    /// Its `si_addr`, for a fault.
    pub fn address(&self) -> u64 {
        self.0[2]
    }
}

/// # Safety
/// `data` must be what `request` expects: a plain number, or a pointer valid for its access.
unsafe fn ptrace(request: u32, thread: Pid, address: usize, data: *mut c_void) -> io::Result<()> {
    // SAFETY: the caller vouches for `data`, and no request here treats `address` as a pointer.
    let result = unsafe { libc::ptrace(request as _, thread.as_raw(), address, data) };
    Ok(Errno::result(result).map(drop)?)
}

/// How far a resumed thread runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    /// To its next signal.
    Freely,
    /// Also to the entry or exit of a system call.
    ToSyscall,
    /// Also to the entry of a system call, which the kernel then skips.
    ToSkippedSyscall,
    /// One instruction.
    Step,
    /// One instruction, unless it is a system call.
    StepSkippingSyscall,
}

pub(crate) fn resume(thread: Pid, how: Resume, signal: i32) -> io::Result<()> {
    let request = match how {
        Resume::Freely => libc::PTRACE_CONT,
        Resume::ToSyscall => libc::PTRACE_SYSCALL,
        Resume::ToSkippedSyscall => libc::PTRACE_SYSEMU,
        Resume::Step => libc::PTRACE_SINGLESTEP,
        Resume::StepSkippingSyscall => libc::PTRACE_SYSEMU_SINGLESTEP,
    };
    // SAFETY: these requests take a signal's number.
    unsafe { ptrace(request as _, thread, 0, signal as usize as _) }
}

pub(crate) fn signal_info(thread: Pid) -> io::Result<SignalInfo> {
    let mut info = [0; 16];
    // SAFETY: the buffer has the 128 bytes of a `siginfo_t`.
    unsafe {
        ptrace(
            libc::PTRACE_GETSIGINFO as _,
            thread,
            0,
            (&raw mut info).cast(),
        )
    }?;
    Ok(SignalInfo(info))
}

pub(crate) fn set_signal_info(thread: Pid, mut info: SignalInfo) -> io::Result<()> {
    // SAFETY: the buffer has the 128 bytes of a `siginfo_t`.
    unsafe {
        ptrace(
            libc::PTRACE_SETSIGINFO as _,
            thread,
            0,
            (&raw mut info.0).cast(),
        )
    }
}

/// Sets the mask of blocked signals, and gives the old one.
pub(crate) fn swap_signal_mask(thread: Pid, mut mask: u64) -> io::Result<u64> {
    let mut old = 0_u64;
    // SAFETY: both masks have the 8 bytes that are announced.
    unsafe {
        ptrace(
            libc::PTRACE_GETSIGMASK as _,
            thread,
            8,
            (&raw mut old).cast(),
        )?;
        ptrace(
            libc::PTRACE_SETSIGMASK as _,
            thread,
            8,
            (&raw mut mask).cast(),
        )?;
    }
    Ok(old)
}

pub(crate) fn vector_state(thread: Pid) -> io::Result<Box<[u8]>> {
    let mut state = [0; LARGEST_XSTATE];
    let length = transfer_xstate(libc::PTRACE_GETREGSET as _, thread, &mut state)?;
    Ok(state[..length].into())
}

pub(crate) fn set_vector_state(thread: Pid, state: &[u8]) -> io::Result<()> {
    transfer_xstate(libc::PTRACE_SETREGSET as _, thread, &mut state.to_vec()).map(drop)
}

fn transfer_xstate(request: u32, thread: Pid, buffer: &mut [u8]) -> io::Result<usize> {
    let mut vector = libc::iovec {
        iov_base: buffer.as_mut_ptr().cast(),
        iov_len: buffer.len(),
    };
    // SAFETY: the vector describes `buffer`, and the kernel stays within its length.
    unsafe { ptrace(request, thread, NT_X86_XSTATE, (&raw mut vector).cast()) }?;
    Ok(vector.iov_len)
}

/// `waitpid` for the calling thread's tracees. Gives who changed, and the status.
pub(crate) fn wait(who: i32, flags: i32) -> io::Result<Option<(Pid, i32)>> {
    let flags = flags | libc::__WALL | libc::__WNOTHREAD;
    let mut status = 0;
    loop {
        // SAFETY: `status` is a valid place for the result.
        match Errno::result(unsafe { libc::waitpid(who, &mut status, flags) }) {
            Ok(0) => return Ok(None),
            Ok(thread) => return Ok(Some((Pid::from_raw(thread), status))),
            Err(Errno::EINTR) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
}

pub(crate) fn signal_thread(thread: Pid, signal: i32) -> io::Result<()> {
    // SAFETY: the call takes no pointers.
    let result = unsafe { libc::syscall(libc::SYS_tkill, thread.as_raw(), signal) };
    Ok(Errno::result(result).map(drop)?)
}

/// Sends the samples of one perf event to the ring buffer of another.
pub fn share_ring(event: RawFd, owner: RawFd) -> io::Result<()> {
    // SAFETY: the request takes a descriptor, not a pointer.
    let result = unsafe { libc::ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, owner) };
    Ok(Errno::result(result).map(drop)?)
}

/// Has a perf event send SIGIO to a process whenever it overflows.
pub fn signal_on_overflow(event: RawFd, process: Pid) -> io::Result<()> {
    for (request, value) in [
        (libc::F_SETOWN, process.as_raw()),
        (libc::F_SETFL, libc::O_ASYNC),
    ] {
        // SAFETY: both requests take a number, not a pointer.
        Errno::result(unsafe { libc::fcntl(event, request, value) })?;
    }
    Ok(())
}

/// Undoes [`signal_on_overflow`].
pub fn stop_signalling(event: RawFd) -> io::Result<()> {
    // SAFETY: the request takes a number, not a pointer.
    Ok(Errno::result(unsafe { libc::fcntl(event, libc::F_SETFL, 0) }).map(drop)?)
}

/// The time stamp counter.
pub fn time_stamp() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// `eax`, `ebx`, `ecx` and `edx` after `cpuid`.
#[allow(
    unused_unsafe,
    reason = "newer compilers take the intrinsic to be safe"
)]
pub fn cpuid(leaf: u32, subleaf: u32) -> [u32; 4] {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    let result = unsafe { std::arch::x86_64::__cpuid_count(leaf, subleaf) };
    [result.eax, result.ebx, result.ecx, result.edx]
}
