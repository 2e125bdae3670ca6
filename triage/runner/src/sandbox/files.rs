//! The Landlock ruleset of one run.

use super::{Readable, real};
use crate::scratch::Scratch;
use crate::{Error, Launch};
use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

/// The newest version whose rights are handled. An older kernel enforces those that it knows.
const VERSION: ABI = ABI::V6;
const DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];

/// None where the kernel has no Landlock. `covers` are the run's own temporary folders.
pub fn ruleset(
    launch: &Launch,
    scratch: &Scratch,
    readable: &Readable,
    covers: &[PathBuf],
) -> Result<Option<OwnedFd>, Error> {
    let hidden: Vec<_> = launch.access.hidden.iter().map(|it| real(it)).collect();
    for path in &launch.access.write {
        let path = real(path);
        if let Some(hidden) = hidden
            .iter()
            .find(|it| it.starts_with(&path) || path.starts_with(it))
        {
            let hidden = hidden.clone();
            return Err(Error::Exposed { path, hidden });
        }
    }
    let mut rules = Rules::new().map_err(io::Error::other)?;
    let read = AccessFs::from_read(VERSION);
    let write = AccessFs::from_all(VERSION) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let contents = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;

    // One that has just become a link could lead anywhere.
    for path in &readable.trees {
        rules.allow(path, read, OFlag::O_NOFOLLOW)?;
    }
    for path in readable.listed.iter().filter(|_| readable.lists_below) {
        rules.allow(path, AccessFs::ReadDir.into(), OFlag::O_NOFOLLOW)?;
    }
    let mut allow = |path: &Path, rights| rules.allow(path, rights, OFlag::empty());
    let allowed = launch.access.write.iter();
    for path in allowed.chain([&scratch.home]).chain(covers) {
        allow(path, write)?;
    }
    for device in DEVICES {
        allow(device.as_ref(), contents | AccessFs::IoctlDev)?;
    }
    allow(scratch.root(), read)?;
    allow(&scratch.temporary, contents)?;
    Ok(rules.0.into())
}

struct Rules(RulesetCreated);

impl Rules {
    fn new() -> Result<Self, RulesetError> {
        let files = Ruleset::default().handle_access(AccessFs::from_all(VERSION))?;
        files.scope(Scope::from_all(VERSION))?.create().map(Self)
    }

    /// A path that cannot be reached needs no rule.
    fn allow(&mut self, path: &Path, rights: BitFlags<AccessFs>, flags: OFlag) -> io::Result<()> {
        use nix::errno::Errno::{EMFILE, ENFILE, ENOMEM};
        let flags = flags | OFlag::O_PATH | OFlag::O_CLOEXEC;
        match open(path, flags, Mode::empty()) {
            Ok(file) => (&mut self.0)
                .add_rule(PathBeneath::new(file, rights))
                .map(drop)
                .map_err(io::Error::other),
            Err(errno @ (EMFILE | ENFILE | ENOMEM)) => Err(errno.into()),
            Err(_) => Ok(()),
        }
    }
}
