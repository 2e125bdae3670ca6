//! The system calls behind the sandbox. Those that a new process makes must not allocate.

use super::plan::Sandbox;
use seccompiler::BpfProgram;
use std::ffi::{c_int, c_long, c_ulong};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::LazyLock;

const LANDLOCK_CREATE_RULESET_VERSION: c_ulong = 1;
const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
/// Lets root run a program in another user's folder. Landlock holds all the same.
const CAP_DAC_OVERRIDE: u32 = 1 << 1;

/// The kernel's version of Landlock, or 0 if it has none.
pub(crate) fn landlock_version() -> u32 {
    let ask = LANDLOCK_CREATE_RULESET_VERSION;
    // SAFETY: with this flag the call reads no memory and makes nothing.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, ask) };
    version.try_into().unwrap_or(0)
}

/// Whether the kernel takes seccomp filters.
pub(crate) fn has_seccomp() -> bool {
    static HAS: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: a null filter installs nothing. Only a kernel that takes filters tries to read it.
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, 0_usize) };
        nix::errno::Errno::last() == nix::errno::Errno::EFAULT
    });
    *HAS
}

/// Whether a run's calls can be referred. An outer sandbox may hold the one listener that there can be.
pub(crate) fn can_refer() -> bool {
    static CAN: LazyLock<bool> = LazyLock::new(|| {
        let allow_all = vec![seccompiler::sock_filter {
            code: (libc::BPF_RET | libc::BPF_K) as u16,
            jt: 0,
            jf: 0,
            k: libc::SECCOMP_RET_ALLOW,
        }];
        // The filter ends with the thread that tries it.
        let listen = move || {
            let _ = nix::sys::prctl::set_no_new_privs();
            let listener = add_filter(&allow_all, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
            // SAFETY: the descriptor is this function's own.
            listener >= 0 && unsafe { libc::close(listener as c_int) } == 0
        };
        let trial = std::thread::Builder::new().spawn(listen);
        super::has_close_range() && trial.is_ok_and(|it| it.join().unwrap_or(false))
    });
    *CAN
}

/// Adds a filter to the calling thread, and gives what the kernel returned.
pub(super) fn add_filter(filter: &BpfProgram, flags: c_ulong) -> c_long {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_ptr().cast_mut().cast(),
    };
    // Some kernels would otherwise slow the program down, to protect it against speculation.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel only reads the program, and both crates lay out its instructions as C does.
    unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        )
    }
}

/// Confines the calling thread, which has given up new privileges. False if that failed.
pub(super) fn enter(sandbox: &Sandbox) -> bool {
    let restrict = |ruleset: c_int| {
        // SAFETY: the call takes no pointer.
        unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0) == 0 }
    };
    drop_capabilities()
        && sandbox
            .ruleset
            .as_ref()
            .is_none_or(|it| restrict(it.as_raw_fd()))
        && sandbox
            .refusals
            .as_ref()
            .is_none_or(|filter| add_filter(filter, 0) == 0)
}

/// Without new privileges, not even root's `execve` brings them back.
fn drop_capabilities() -> bool {
    let mut header = [CAPABILITY_VERSION_3, 0];
    // Effective, permitted and inheritable, for the low and then the high capabilities.
    let mut sets = [0_u32; 6];
    // SAFETY: both arrays have the size that this version of the calls expects.
    unsafe {
        if libc::syscall(libc::SYS_capget, &mut header, &mut sets) != 0 {
            return false;
        }
        // An `execve` that would have regained any turns address randomisation back on.
        let held = (u64::from(sets[4]) << 32 | u64::from(sets[1])) & !u64::from(CAP_DAC_OVERRIDE);
        for capability in (0..u64::from(u64::BITS)).filter(|bit| held >> bit & 1 == 1) {
            libc::prctl(libc::PR_CAPBSET_DROP, capability);
        }
        let kept = [
            sets[0] & CAP_DAC_OVERRIDE,
            sets[1] & CAP_DAC_OVERRIDE,
            0,
            0,
            0,
            0,
        ];
        kept == sets || libc::syscall(libc::SYS_capset, &mut header, &kept) == 0
    }
}

/// What to tell a thread that waits in a referred call.
pub(crate) enum Answer<'a> {
    /// The call returns a copy of this descriptor, with these flags.
    File(BorrowedFd<'a>, c_int),
    /// It fails with this error.
    Error(c_int),
    /// The kernel carries it out as if it had never been referred.
    GoOn,
}

/// Takes a waiting call. None if its thread was interrupted meanwhile.
pub(crate) fn next_referral(listener: BorrowedFd<'_>) -> Option<libc::seccomp_notif> {
    // SAFETY: the structure holds only integers, and is the one that the request fills.
    unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        let result = libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_RECV,
            &mut call,
        );
        (result == 0).then_some(call)
    }
}

/// An answer to a thread that no longer waits is dropped.
pub(crate) fn answer_referral(listener: BorrowedFd<'_>, id: u64, answer: Answer<'_>) {
    let listener = listener.as_raw_fd();
    let mut response = libc::seccomp_notif_resp {
        id,
        val: 0,
        error: 0,
        flags: 0,
    };
    match answer {
        Answer::File(file, flags) => {
            let copy = libc::seccomp_notif_addfd {
                id,
                flags: 0,
                srcfd: file.as_raw_fd() as u32,
                newfd: 0,
                newfd_flags: flags as u32,
            };
            // SAFETY: the request is given the structure that it reads.
            match unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &copy) } {
                ..0 => response.error = -nix::errno::Errno::last_raw(),
                descriptor => response.val = descriptor.into(),
            }
        }
        Answer::Error(errno) => response.error = -errno,
        Answer::GoOn => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
    }
    // SAFETY: the request is given the structure that it reads.
    unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
}
