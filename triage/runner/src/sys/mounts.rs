//! Gives a new process its own temporary folders. Nothing here allocates.

use crate::sandbox::{Mount, OwnTmp};
use std::ffi::CStr;
use std::ptr;

/// False if the kernel refuses any step. The process must then not go on.
pub(super) fn enter(own: &OwnTmp) -> bool {
    // SAFETY: the call takes no pointer.
    let unshare = |flags| unsafe { libc::unshare(flags) == 0 };
    // Only a process that lacks the privilege needs a user namespace.
    let has_namespace = unshare(libc::CLONE_NEWNS)
        || (unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)
            && write(c"/proc/self/setgroups", "deny")
            && write(c"/proc/self/uid_map", &own.user_map)
            && write(c"/proc/self/gid_map", &own.group_map));
    // No mount may spread to the namespace that it came from.
    has_namespace && mount(c"", c"/", libc::MS_PRIVATE) && own.mounts.iter().all(bind)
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
