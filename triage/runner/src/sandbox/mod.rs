//! What a run may touch. An input can take over its target, so every run is held in.
//!
//! Landlock protects files and other processes, and seccomp the rest. `docs/sandbox.md` is the manual.

mod broker;
mod calls;
mod files;
mod listing;
mod named;
mod own_tmp;
mod places;
mod readable;
mod requests;

pub(crate) use broker::{Broker, Duties};
pub(crate) use named::interpreter;
pub(crate) use own_tmp::{covered, is_in_shared_folder};
pub use places::is_common;
pub(crate) use places::real;
pub(crate) use readable::Readable;
pub use readable::{INSTALLED_PARTS, LIBTOOL, opened_by};

use crate::mode::Role;
use crate::scratch::Scratch;
use crate::sys::{self, OwnTmp, Sandbox};
use crate::{Error, Launch};
use calls::Work;
use seccompiler::BpfProgram;

/// The Landlock versions that first cover truncation, and signals.
const COVERS_TRUNCATION: u32 = 3;
const COVERS_SIGNALS: u32 = 6;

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

/// The filter that hands calls to the [`Broker`], if it has any work.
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
        1..COVERS_TRUNCATION => {
            Some("truncate your files and signal other processes (the sandbox needs Linux 6.12)")
        }
        COVERS_TRUNCATION..COVERS_SIGNALS => {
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
