//! What a run may touch. An input can take over its target, so every run is held in.
//!
//! Landlock guards files and other processes, and seccomp the rest. `docs/sandbox.md` is the manual.

mod calls;
mod files;
mod listing;
mod named;
mod own_tmp;
mod places;
mod readable;
mod referee;
mod requests;

pub(crate) use named::interpreter;
pub(crate) use own_tmp::{Mount, OwnTmp, covered, is_in_shared_folder};
pub use places::is_common;
pub use readable::{INSTALLED_PARTS, opened_by};
pub(crate) use readable::{Readable, real};
pub(crate) use referee::{Duties, Referee};

use crate::confined::Role;
use crate::scratch::Scratch;
use crate::{Error, Launch, sys};
use calls::Work;
use seccompiler::BpfProgram;
use std::borrow::Cow;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

/// The Landlock versions that first guard truncation, and signals.
const GUARDS_TRUNCATION: u32 = 3;
const GUARDS_SIGNALS: u32 = 6;

/// How a run's sandbox differs from the usual one. Paths are absolute.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Folders that it cannot read, such as the store.
    pub hidden: Vec<PathBuf>,
    /// The files of its build besides the program. It can read what lies beside them.
    pub build: Vec<PathBuf>,
    /// What else it can read, even in a hidden folder.
    pub read: Vec<PathBuf>,
    /// What it can write, besides its scratch directory.
    pub write: Vec<PathBuf>,
    /// Whether it can open Internet sockets.
    pub network: bool,
    /// Whether it has a `/tmp` and a `/var/tmp` of its own. It does not start where the kernel refuses that.
    pub own_tmp: bool,
    /// Whether it can list the hidden folders below one that it can list. Preventing that means
    /// answering its calls, which rr would then not see.
    pub lists_below: bool,
    /// Whether it has no sandbox at all. The limits still hold.
    pub unconfined: bool,
}

/// A sandbox, ready for a new process to enter.
pub(crate) struct Sandbox {
    /// None where the kernel has no Landlock.
    pub ruleset: Option<OwnedFd>,
    pub own_tmp: Option<OwnTmp>,
    /// Whether it gets a `/proc` that shows only its own processes.
    pub has_own_proc: bool,
    /// The folders that the referee opens for it.
    pub listed: Vec<PathBuf>,
    /// None where the kernel has no seccomp.
    pub refusals: Option<Cow<'static, BpfProgram>>,
}

impl Sandbox {
    /// The run may attach `segments` of System V shared memory, and no others.
    pub(crate) fn prepare(
        launch: &Launch,
        scratch: &Scratch,
        segments: &[i32],
    ) -> Result<Option<Self>, Error> {
        if launch.access.unconfined {
            return match launch.absolute_input_name() {
                Some(_) => Err(Error::Invalid(
                    "only the sandbox can put an input at an absolute path; leave out --no-sandbox",
                )),
                None => Ok(None),
            };
        }
        let readable = Readable::of(launch);
        let own_tmp = (launch.has_own_tmp()).then(|| OwnTmp::prepare(launch, scratch, &readable));
        let own_tmp = own_tmp.transpose()?;
        let covers = own_tmp.as_ref().map_or(&[][..], |it| &it.covers);
        let ruleset = files::ruleset(launch, scratch, &readable, covers)?;
        Ok(Some(Self {
            has_own_proc: ruleset.is_some() && sys::can_mount_proc(),
            listed: readable.listed,
            ruleset,
            own_tmp,
            refusals: sys::has_seccomp().then(|| calls::refusals(launch.access.network, segments)),
        }))
    }
}

/// The filter that hands calls to the [`Referee`], if it has any work.
pub(crate) fn referrals(launch: &Launch, role: Role<'_>) -> Option<&'static BpfProgram> {
    match role {
        Role::Surveyed => Some(calls::uses_of_files()),
        Role::Server(_) => Some(calls::referrals(Work::Serving)),
        _ if launch.access.unconfined => None,
        _ if launch.access.lists_below => Some(calls::referrals(Work::Files)),
        _ => Some(calls::referrals(Work::Listing)),
    }
}

/// The filter that every run gets, in a sandbox or not.
pub(crate) fn pretences(launch: &Launch) -> &'static BpfProgram {
    calls::pretences(!launch.access.unconfined, launch.keeps_stderr)
}

/// Says what this kernel lets a run do that the sandbox should prevent, and the remedy.
pub fn check_sandbox() -> Result<(), String> {
    shortfall(sys::landlock_version(), sys::has_seccomp()).map_or(Ok(()), Err)
}

/// Whether this kernel can keep a run from files and sockets at all.
pub fn has_sandbox() -> bool {
    sys::landlock_version() > 0 && sys::has_seccomp()
}

fn shortfall(landlock: u32, has_seccomp: bool) -> Option<String> {
    let files = match landlock {
        0 => Some(
            "read and write your files, the store and Rootward's environment, and signal other \
             processes (the sandbox needs Linux 6.12 with Landlock enabled, as by lsm=landlock,…)",
        ),
        1..GUARDS_TRUNCATION => {
            Some("truncate your files and signal other processes (the sandbox needs Linux 6.12)")
        }
        GUARDS_TRUNCATION..GUARDS_SIGNALS => {
            Some("signal other processes (the sandbox needs Linux 6.12)")
        }
        _ => None,
    };
    let calls = (!has_seccomp).then_some(
        "open sockets, the store's among them, and change files' modes (the sandbox needs seccomp filters)",
    );
    let gaps: Vec<_> = files.into_iter().chain(calls).collect();
    (!gaps.is_empty()).then(|| format!("this kernel lets a target {}", gaps.join(", and ")))
}

#[cfg(test)]
mod tests {
    use super::shortfall;

    #[test]
    fn each_gap_is_named() {
        assert_eq!(shortfall(6, true), None);
        assert!(shortfall(5, true).unwrap().contains("target signal other"));
        assert!(shortfall(2, true).unwrap().contains("truncate"));
        let nothing = shortfall(0, false).unwrap();
        assert!(nothing.contains("write your files") && nothing.contains("open sockets"));
    }
}
