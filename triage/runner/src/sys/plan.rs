//! What a new process needs to enter its sandbox, made beforehand because it must not allocate.

use seccompiler::BpfProgram;
use std::borrow::Cow;
use std::ffi::CString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

/// A sandbox, ready for a new process to enter.
pub(crate) struct Sandbox {
    /// None where the kernel has no Landlock.
    pub ruleset: Option<OwnedFd>,
    pub own_tmp: Option<OwnTmp>,
    /// Whether it gets a `/proc` that shows only its own processes.
    pub has_own_proc: bool,
    /// The folders that the broker opens for it.
    pub listed: Vec<PathBuf>,
    /// None where the kernel has no seccomp.
    pub refusals: Option<Cow<'static, BpfProgram>>,
}

/// All that a new process needs to make the mounts.
pub(crate) struct OwnTmp {
    /// The folders that stand in for the shared ones.
    pub covers: Vec<PathBuf>,
    /// In the order in which they are made.
    pub mounts: Vec<Mount>,
    /// The lines that keep the user and the group as they are in a user namespace.
    pub user_map: String,
    pub group_map: String,
}

pub(crate) struct Mount {
    pub source: CString,
    pub target: CString,
    pub is_read_only: bool,
}
