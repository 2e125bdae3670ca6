//! Where each system call writes in its caller's memory.

use Output::*;
use libc::*;

/// One place that a successful call writes. The first number is that of the argument pointing there.
#[derive(Clone, Copy, Debug)]
pub(super) enum Output {
    /// This many bytes.
    Fixed(usize, u64),
    /// This many bytes, when a signal has interrupted the call.
    Remainder(usize, u64),
    /// As many items of this size as the call returned.
    Returned(usize, u64),
    /// As many items of this size as another argument says.
    Counted(usize, usize, u64),
    /// As many bytes as the call returned, over the `iovec`s that the next argument counts.
    Scattered(usize),
    /// A socket address or option, whose length the next argument points at.
    Sized(usize),
    /// The parts of a `msghdr`.
    Message(usize),
    /// An `fd_set` with as many bits as the first argument says.
    Descriptors(usize),
}

/// A call's name and outputs, if they are known. The others are found by comparing memory.
#[allow(non_upper_case_globals, reason = "these are the names that libc gives")]
pub(super) fn of(call: &Call) -> Option<(&'static str, &'static [Output])> {
    const STAT: u64 = size_of::<stat>() as u64;
    const RUSAGE: u64 = size_of::<rusage>() as u64;
    Some(match call.number {
        SYS_read => ("read", &[Returned(1, 1)]),
        SYS_pread64 => ("pread", &[Returned(1, 1)]),
        SYS_readv => ("readv", &[Scattered(1)]),
        SYS_preadv | SYS_preadv2 => ("preadv", &[Scattered(1)]),
        SYS_process_vm_readv => ("process_vm_readv", &[Scattered(1)]),
        SYS_recvfrom => ("recvfrom", &[Returned(1, 1), Sized(4)]),
        SYS_recvmsg => ("recvmsg", &[Message(1)]),
        SYS_getrandom => ("getrandom", &[Returned(0, 1)]),
        SYS_getdents | SYS_getdents64 => ("getdents", &[Returned(1, 1)]),
        SYS_getcwd => ("getcwd", &[Returned(0, 1)]),
        SYS_readlink => ("readlink", &[Returned(1, 1)]),
        SYS_readlinkat => ("readlinkat", &[Returned(2, 1)]),
        SYS_getxattr | SYS_lgetxattr | SYS_fgetxattr => ("getxattr", &[Returned(2, 1)]),
        SYS_stat | SYS_fstat | SYS_lstat => ("stat", &[Fixed(1, STAT)]),
        SYS_newfstatat => ("fstatat", &[Fixed(2, STAT)]),
        SYS_statx => ("statx", &[Fixed(4, 256)]),
        SYS_statfs | SYS_fstatfs => ("statfs", &[Fixed(1, 120)]),
        SYS_pipe | SYS_pipe2 => ("pipe", &[Fixed(0, 8)]),
        SYS_socketpair => ("socketpair", &[Fixed(3, 8)]),
        SYS_accept | SYS_accept4 => ("accept", &[Sized(1)]),
        SYS_getsockname | SYS_getpeername => ("getsockname", &[Sized(1)]),
        SYS_getsockopt => ("getsockopt", &[Sized(3)]),
        SYS_poll => ("poll", &[Counted(0, 1, 8)]),
        SYS_ppoll => ("ppoll", &[Counted(0, 1, 8), Fixed(2, 16), Remainder(2, 16)]),
        SYS_select | SYS_pselect6 => (
            "select",
            &[
                Descriptors(1),
                Descriptors(2),
                Descriptors(3),
                Fixed(4, 16),
                Remainder(4, 16),
            ],
        ),
        SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2 => ("epoll_wait", &[Returned(1, 12)]),
        SYS_clock_gettime => ("clock_gettime", &[Fixed(1, 16)]),
        SYS_clock_getres => ("clock_getres", &[Fixed(1, 16)]),
        SYS_gettimeofday => ("gettimeofday", &[Fixed(0, 16), Fixed(1, 8)]),
        SYS_time => ("time", &[Fixed(0, 8)]),
        SYS_times => ("times", &[Fixed(0, 32)]),
        SYS_nanosleep => ("nanosleep", &[Remainder(1, 16)]),
        SYS_clock_nanosleep => ("clock_nanosleep", &[Remainder(3, 16)]),
        SYS_setitimer => ("setitimer", &[Fixed(2, 32)]),
        SYS_getrusage => ("getrusage", &[Fixed(1, RUSAGE)]),
        SYS_getrlimit => ("getrlimit", &[Fixed(1, 16)]),
        SYS_prlimit64 => ("prlimit", &[Fixed(3, 16)]),
        SYS_uname => ("uname", &[Fixed(0, 390)]),
        SYS_sysinfo => ("sysinfo", &[Fixed(0, 112)]),
        SYS_getcpu => ("getcpu", &[Fixed(0, 4), Fixed(1, 4)]),
        SYS_sched_getaffinity => ("sched_getaffinity", &[Returned(2, 1)]),
        SYS_wait4 => ("wait", &[Fixed(1, 4), Fixed(3, RUSAGE)]),
        SYS_rt_sigaction => ("sigaction", &[Fixed(2, 32)]),
        SYS_rt_sigprocmask => ("sigprocmask", &[Fixed(2, 8)]),
        SYS_rt_sigtimedwait => ("sigtimedwait", &[Fixed(1, 128)]),
        SYS_sigaltstack => ("sigaltstack", &[Fixed(1, 24)]),
        SYS_futex => match call.arguments[1] as i32 & FUTEX_CMD_MASK {
            FUTEX_WAKE_OP => ("futex", &[Fixed(4, 4)]),
            FUTEX_LOCK_PI | FUTEX_LOCK_PI2 | FUTEX_TRYLOCK_PI | FUTEX_UNLOCK_PI => {
                ("futex", &[Fixed(0, 4)])
            }
            _ => ("futex", &[]),
        },
        SYS_write | SYS_writev | SYS_pwrite64 | SYS_open | SYS_openat | SYS_close | SYS_lseek
        | SYS_access | SYS_dup | SYS_dup2 | SYS_dup3 | SYS_unlink | SYS_sendto | SYS_sendmsg
        | SYS_mmap | SYS_munmap | SYS_mprotect | SYS_mremap | SYS_madvise | SYS_brk
        | SYS_getpid | SYS_gettid | SYS_kill | SYS_tkill | SYS_tgkill | SYS_sched_yield
        | SYS_clone | SYS_clone3 | SYS_fork | SYS_vfork | SYS_execve | SYS_exit
        | SYS_exit_group | SYS_rt_sigreturn | SYS_rt_sigsuspend | SYS_pause
        | SYS_restart_syscall | SYS_set_robust_list | SYS_set_tid_address => ("", &[]),
        _ => return None,
    })
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub number: i64,
    pub arguments: [u64; 6],
    /// For a call whose outputs are not known: what its arguments pointed at, at its entry.
    pub before: Vec<(u64, Vec<u8>)>,
}
