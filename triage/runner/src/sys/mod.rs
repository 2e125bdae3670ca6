//! The system calls that have no safe wrapper: above all, those between `clone` and `execve`.

mod mounts;
mod plan;
mod sandbox;

pub(crate) use mounts::can_mount_proc;
pub(crate) use plan::{Mount, OwnTmp, Sandbox};
pub(crate) use sandbox::{
    Answer, answer_referral, can_refer, has_seccomp, landlock_version, next_referral,
};

use crate::Channel;
use nix::errno::Errno;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::Pid;
use seccompiler::BpfProgram;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;

/// Marks the `execve` that starts a run, in an argument that the call ignores. It must not be
/// referred, because Rootward sleeps until it is done.
pub(crate) const FIRST_EXEC: u64 = 0x726f_6f74_7761_7264;
const STACK_LIMIT: u64 = 8 << 20;
const SETUP_STACK_BYTES: usize = 128 << 10;

pub(crate) struct Command<'a> {
    pub program: &'a CStr,
    pub arguments: &'a [CString],
    pub environment: &'a [CString],
    pub directory: &'a CStr,
    pub stdin: BorrowedFd<'a>,
    pub output: BorrowedFd<'a>,
    pub address_space: Option<u64>,
    pub channel: Option<Channel<'a>>,
    pub randomises_layout: bool,
    pub traced: bool,
    pub traps_rdtsc: bool,
    pub pretences: &'a BpfProgram,
    /// Hands some calls to Rootward.
    pub referrals: Option<&'a BpfProgram>,
    pub sandbox: Option<&'a Sandbox>,
}

impl Command<'_> {
    fn needs_filters(&self) -> bool {
        self.sandbox.is_some_and(|it| it.refusals.is_some())
    }
}

/// A new process.
pub(crate) struct Spawned {
    pub pid: Pid,
    /// Where its referred calls arrive, if the kernel can refer them.
    pub listener: Option<OwnedFd>,
}

/// The step at which starting failed.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Setup,
    Directory,
    Sandbox,
    Trace,
    Exec,
}

/// All that the child needs, made beforehand because it must not allocate.
struct Handover<'a> {
    command: &'a Command<'a>,
    argv: Vec<*const c_char>,
    envp: Vec<*const c_char>,
    /// Whether it starts with this process's descriptor table, and not with a copy.
    shares_descriptors: bool,
    listener: c_int,
    parent: Pid,
    failure: Option<(Step, Errno)>,
}

/// Starts a process in a group of its own. A traced one is left stopped after its `execve`.
///
/// The child borrows this process's memory until then, as with `vfork`. A `fork` would copy the
/// page tables of all the debug information that Rootward has loaded.
pub(crate) fn spawn(command: &Command<'_>) -> Result<Spawned, (Step, Errno)> {
    let pointers = |strings: &[CString]| {
        let each = strings.iter().map(|string| string.as_ptr());
        each.chain([ptr::null()]).collect()
    };
    let mut handover = Handover {
        command,
        argv: pointers(command.arguments),
        envp: pointers(command.environment),
        shares_descriptors: command.referrals.is_some() && has_close_range(),
        listener: -1,
        parent: Pid::this(),
        failure: None,
    };
    let mut stack = Vec::<u128>::with_capacity(SETUP_STACK_BYTES / size_of::<u128>());
    let stack_top = stack.spare_capacity_mut().as_mut_ptr_range().end;

    let mask = SigSet::all()
        .thread_swap_mask(SigmaskHow::SIG_SETMASK)
        .map_err(|errno| (Step::Setup, errno))?;
    let mut flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    if handover.shares_descriptors {
        flags |= libc::CLONE_FILES;
    }
    // SAFETY: this thread sleeps until the child has exec'd or exited, so the stack and the
    // handover outlive their use. Signals are blocked, so no handler runs in the shared memory.
    let pid = unsafe { libc::clone(child, stack_top.cast(), flags, (&raw mut handover).cast()) };
    let pid = Errno::result(pid).map(Pid::from_raw);
    let _ = mask.thread_set_mask();

    let pid = pid.map_err(|errno| (Step::Setup, errno))?;
    // SAFETY: the child opened this descriptor in our table, and nothing else knows of it.
    let listener =
        (handover.listener >= 0).then(|| unsafe { OwnedFd::from_raw_fd(handover.listener) });
    match handover.failure {
        None => Ok(Spawned { pid, listener }),
        Some(failure) => {
            wait(pid);
            Err(failure)
        }
    }
}

extern "C" fn child(handover: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its own handover, and does not touch it while the child runs.
    let handover = unsafe { &mut *handover.cast::<Handover<'_>>() };
    let step = become_program(handover);
    handover.failure = Some((step, Errno::last()));
    127
}

fn has_close_range() -> bool {
    // SAFETY: no descriptor has this number.
    unsafe { libc::syscall(libc::SYS_close_range, u32::MAX, u32::MAX, 0) == 0 }
}

/// Returns only on failure.
fn become_program(handover: &mut Handover<'_>) -> Step {
    let command = handover.command;
    // SAFETY: these are plain system calls, which take no lock and allocate nothing. Every pointer
    // is to a local or into the handover, whose lists end in a null pointer.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        if libc::getppid() != handover.parent.as_raw() || libc::setpgid(0, 0) != 0 {
            return Step::Setup;
        }
        libc::prctl(
            libc::PR_SET_NO_NEW_PRIVS,
            1_usize,
            0_usize,
            0_usize,
            0_usize,
        );
        // This opens files, so it comes before the filter that would refer those calls.
        if !command.sandbox.is_none_or(mounts::enter) {
            return Step::Sandbox;
        }
        if let Some(referrals) = command.referrals.filter(|_| handover.shares_descriptors) {
            // The listener lands in the parent's table, which the child then leaves.
            let listen = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
            handover.listener = sandbox::add_filter(referrals, listen) as c_int;
            let unshare = libc::CLOSE_RANGE_UNSHARE;
            if libc::syscall(libc::SYS_close_range, u32::MAX, u32::MAX, unshare) != 0 {
                return Step::Setup;
            }
        }
        if !command.sandbox.is_none_or(sandbox::enter) {
            return Step::Sandbox;
        }
        if !arrange_descriptors(command) {
            return Step::Setup;
        }
        if libc::chdir(command.directory.as_ptr()) != 0 {
            return Step::Directory;
        }

        set_limit(libc::RLIMIT_STACK as c_int, STACK_LIMIT);
        // Only a limit of 1 also stops cores that are piped to a crash reporter.
        set_limit(libc::RLIMIT_CORE as c_int, 1);
        if let Some(bytes) = command.address_space {
            set_limit(libc::RLIMIT_AS as c_int, bytes);
        }
        if !command.randomises_layout {
            libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong);
        }
        if sandbox::add_filter(command.pretences, 0) != 0 && command.needs_filters() {
            return Step::Sandbox;
        }

        let default_action = [0_u64; 4];
        for signal in 1..=64 {
            libc::syscall(
                libc::SYS_rt_sigaction,
                signal,
                &default_action,
                0_usize,
                8_usize,
            );
        }
        let _ = SigSet::empty().thread_set_mask();

        if command.traced && libc::ptrace(libc::PTRACE_TRACEME, 0, 0_usize, 0_usize) != 0 {
            return Step::Trace;
        }
        if command.traps_rdtsc {
            libc::prctl(libc::PR_SET_TSC, libc::PR_TSC_SIGSEGV as libc::c_ulong);
        }
        libc::syscall(
            libc::SYS_execve,
            command.program.as_ptr(),
            handover.argv.as_ptr(),
            handover.envp.as_ptr(),
            FIRST_EXEC,
        );
    }
    Step::Exec
}

/// Leaves a new process the three standard descriptors and its channel. False if that failed.
fn arrange_descriptors(command: &Command<'_>) -> bool {
    let kept = command.channel.map_or(3..3, |it| it.number..it.number + 2);
    let pipes = command.channel.map(|it| [it.requests, it.answers]);
    // SAFETY: the calls take no pointers, and change only the new process's own table.
    unsafe {
        // Copying upwards first keeps this right when a source is itself one of the destinations.
        let lift =
            |source: BorrowedFd<'_>| libc::fcntl(source.as_raw_fd(), libc::F_DUPFD, kept.end);
        let (stdin, output) = (lift(command.stdin), lift(command.output));
        let pipes = pipes.map(|pipes| pipes.map(lift));
        let standard = [stdin, output, output].into_iter().zip(0..);
        let mut moves = standard.chain(pipes.into_iter().flatten().zip(kept.clone()));
        if moves.any(|(source, destination)| libc::dup2(source, destination) < 0) {
            return false;
        }
        for unwanted in [3..kept.start, kept.end..c_int::MAX] {
            let (first, last) = (unwanted.start, unwanted.end - 1);
            if first <= last && libc::syscall(libc::SYS_close_range, first, last, 0) != 0 {
                for descriptor in first..unwanted.end.min(4096) {
                    libc::close(descriptor);
                }
            }
        }
    }
    true
}

/// Sets a soft limit, as far as the hard limit allows.
fn set_limit(resource: c_int, value: u64) {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: both calls are given a valid `rlimit`.
    unsafe {
        if libc::getrlimit(resource as _, &mut limit) == 0 {
            limit.rlim_cur = value.min(limit.rlim_max);
            libc::setrlimit(resource as _, &limit);
        }
    }
}

/// Waits for a child to end, and gives its wait status. nix cannot express real-time signals.
pub(crate) fn wait(pid: Pid) -> Option<c_int> {
    let mut status = 0;
    loop {
        // SAFETY: `status` is a valid place for the result.
        match Errno::result(unsafe { libc::waitpid(pid.as_raw(), &mut status, 0) }) {
            Ok(_) => return Some(status),
            Err(Errno::EINTR) => {}
            Err(_) => return None,
        }
    }
}

/// Whether two processes have one address space. False if the kernel cannot say.
pub(crate) fn share_memory(one: Pid, other: Pid) -> bool {
    const KCMP_VM: c_int = 1;
    // SAFETY: this comparison takes no pointers.
    unsafe { libc::syscall(libc::SYS_kcmp, one.as_raw(), other.as_raw(), KCMP_VM, 0, 0) == 0 }
}

/// Stops one traced thread, so that its tracer wakes.
pub(crate) fn stop_thread(process: Pid, thread: Pid) {
    // SAFETY: the call takes no pointers.
    unsafe {
        libc::syscall(
            libc::SYS_tgkill,
            process.as_raw(),
            thread.as_raw(),
            libc::SIGSTOP,
        )
    };
}
