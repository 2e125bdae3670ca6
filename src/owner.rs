//! Root works on another user's store as that user. It would otherwise leave files that lock the
//! owner out, and run programs that the owner chose.

use crate::failure::Failure;
use crate::terminal;
use nix::sys::prctl;
use nix::unistd::{self, Gid, Uid, User};
use rootward_service::Upkeep;
use std::ffi::CString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// A user other than root, in a process of root's.
pub struct Owner {
    user: Uid,
    group: Gid,
}

impl Owner {
    pub fn of_store(path: &Path) -> Option<Self> {
        Self::of(&Upkeep::ownership(path)?)
    }

    /// Of a folder that is to become a store.
    pub fn of_folder(path: &Path) -> Option<Self> {
        Self::of(&path.metadata().ok()?)
    }

    fn of(file: &Metadata) -> Option<Self> {
        let (user, group) = (Uid::from_raw(file.uid()), Gid::from_raw(file.gid()));
        (Uid::effective().is_root() && !user.is_root()).then_some(Self { user, group })
    }

    /// Becomes this user for good.
    pub fn assume(&self) -> Result<(), Failure> {
        terminal::note(format!("running as user {}, who owns the store", self.user));
        let assumed = (self.join_groups())
            .and_then(|()| unistd::setgid(self.group))
            .and_then(|()| unistd::setuid(self.user))
            // A change of user forbids tracing this process's forks.
            .and_then(|()| prctl::set_dumpable(true));
        assumed.map_err(|errno| self.failure(errno))
    }

    /// Is this user during `work`, and root again after it.
    pub fn act<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
        let own_group = Gid::effective();
        let switched = (self.join_groups())
            .and_then(|()| unistd::setegid(self.group))
            .and_then(|()| unistd::seteuid(self.user));
        switched.map_err(|errno| self.failure(errno))?;
        let done = work();
        let back = unistd::seteuid(Uid::from_raw(0)).and_then(|()| unistd::setegid(own_group));
        back.map_err(|errno| self.failure(errno)).and(done)
    }

    fn join_groups(&self) -> nix::Result<()> {
        let user = User::from_uid(self.user).ok().flatten();
        match user.and_then(|user| CString::new(user.name).ok()) {
            Some(name) => unistd::initgroups(&name, self.group),
            None => unistd::setgroups(&[self.group]),
        }
    }

    fn failure(&self, errno: nix::Error) -> Failure {
        let user = self.user;
        Failure::new(format!(
            "cannot act as user {user}, who owns the store ({errno}); run the command as that user"
        ))
    }
}
