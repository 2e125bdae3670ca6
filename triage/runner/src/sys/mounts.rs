//! Gives a new process its own temporary folders and `/proc`. Nothing that it does here allocates.

use super::plan::{Mount, OwnTmp, Sandbox};
use std::ffi::{CStr, c_int};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::LazyLock;
use std::{fs, ptr, thread};

const LANDLOCK_RULE_PATH_BENEATH: c_int = 1;
/// Landlock's rights to read a file and to list a folder.
const READ: u64 = 1 << 2 | 1 << 3;

/// `struct landlock_path_beneath_attr`.
#[repr(C, packed)]
struct Rule {
    rights: u64,
    folder: c_int,
}

/// False if the kernel refuses any step. The process must then not go on.
pub(super) fn enter(sandbox: &Sandbox) -> bool {
    let own_tmp = sandbox.own_tmp.as_ref();
    let ruleset = sandbox.ruleset.as_ref().filter(|_| sandbox.has_own_proc);
    (own_tmp.is_none() && ruleset.is_none())
        || (new_namespace(own_tmp)
            && own_tmp.is_none_or(|it| it.mounts.iter().all(bind))
            && ruleset.is_none_or(|it| mount_proc() && allow_proc(it.as_raw_fd())))
}

/// Whether a run can have a `/proc` of its own. A user namespace is not enough for that.
pub(crate) fn can_mount_proc() -> bool {
    static CAN: LazyLock<bool> = LazyLock::new(|| {
        // The namespace ends with the thread that tries it.
        let trial = thread::Builder::new().spawn(|| {
            let root = fs::File::open("/").ok()?;
            (new_namespace(None) && mount_proc()).then_some(())?;
            // Under `chroot`, the kernel spells another namespace's paths from the real root.
            fs::read_link(format!("/proc/self/fd/{}", root.as_raw_fd())).ok()
        });
        let root = trial.ok().and_then(|it| it.join().ok()?);
        root.is_some_and(|it| it == Path::new("/"))
    });
    *CAN
}

fn new_namespace(own_tmp: Option<&OwnTmp>) -> bool {
    // SAFETY: the call takes no pointer.
    let unshare = |flags| unsafe { libc::unshare(flags) == 0 };
    // Only a process that lacks the privilege needs a user namespace.
    let as_user = |own: &OwnTmp| {
        unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)
            && write(c"/proc/self/setgroups", "deny")
            && write(c"/proc/self/uid_map", &own.user_map)
            && write(c"/proc/self/gid_map", &own.group_map)
    };
    // No mount may spread to the namespace that it came from.
    (unshare(libc::CLONE_NEWNS) || own_tmp.is_some_and(as_user)) && mount(c"", c"/", libc::MS_SLAVE)
}

/// It shows only the processes that the reader could trace, and Landlock narrows those to the run's.
fn mount_proc() -> bool {
    let (kind, options) = (c"proc".as_ptr(), c"hidepid=ptraceable".as_ptr());
    let flags = libc::MS_NOSUID | libc::MS_NODEV | libc::MS_NOEXEC;
    // SAFETY: each string ends in a NUL.
    unsafe { libc::mount(kind, c"/proc".as_ptr(), kind, flags, options.cast()) == 0 }
}

/// The rule for the real `/proc` does not reach the new one.
fn allow_proc(ruleset: c_int) -> bool {
    // SAFETY: the kernel only reads the path and the rule, and the descriptor is this function's own.
    unsafe {
        let folder = libc::open(c"/proc".as_ptr(), libc::O_PATH | libc::O_CLOEXEC);
        let rule = Rule {
            rights: READ,
            folder,
        };
        let kind = LANDLOCK_RULE_PATH_BENEATH;
        let result = libc::syscall(libc::SYS_landlock_add_rule, ruleset, kind, &rule, 0);
        libc::close(folder);
        result == 0
    }
}

fn bind(it: &Mount) -> bool {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the kernel reads the path, and the structure whose size it is given.
    let protect = || unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            it.target.as_ptr(),
            libc::AT_RECURSIVE,
            &attributes,
            size_of_val(&attributes),
        ) == 0
    };
    mount(&it.source, &it.target, libc::MS_BIND) && (!it.is_read_only || protect())
}

fn mount(source: &CStr, target: &CStr, flags: libc::c_ulong) -> bool {
    let (source, target, flags) = (source.as_ptr(), target.as_ptr(), flags | libc::MS_REC);
    // SAFETY: both strings end in a NUL, and these kinds of mount take no type and no data.
    unsafe { libc::mount(source, target, ptr::null(), flags, ptr::null()) == 0 }
}

fn write(path: &CStr, text: &str) -> bool {
    // SAFETY: the kernel only reads the path and the text, and the descriptor is this function's own.
    unsafe {
        let file = libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC);
        if file < 0 {
            return false;
        }
        let written = libc::write(file, text.as_ptr().cast(), text.len());
        libc::close(file);
        written == text.len() as isize
    }
}
