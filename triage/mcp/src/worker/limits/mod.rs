//! What an agent may have run and read.
//!
//! A patch can hold any code, so the boundary is the sandbox: nothing that an agent hands over may
//! make it wider than the user did, or make Rootward read a file on the agent's behalf.

mod folders;
mod rebuild;
mod sources;

pub use folders::Folders;
pub use rebuild::Rebuild;
pub use sources::SourceFiles;

use crate::answer::Refusal;
use rootward_runner::Launch;
use rootward_service::{Digest, Plan, Target};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

fn unconfined() -> Refusal {
    Refusal::new(
        "the target is set up with --no-sandbox, so an agent cannot run it; \
         the user can undo that with `rootward target update --reset`",
    )
}

/// Refuses a target that would not run as the user registered it, in the sandbox.
pub fn check_target(target: &Target) -> Result<(), Refusal> {
    if target.setup.options.no_sandbox {
        return Err(unconfined());
    }
    // A binary that has changed is run from the store's copy, but a script is run as it is now.
    for script in target
        .setup
        .builds()
        .filter(|it| it.script)
        .map(|it| &it.program)
    {
        let content = rootward_service::read_input(script.path.path());
        if content.is_ok_and(|it| Digest::of(&it) != script.digest) {
            return Err(Refusal::new(format!(
                "the target's script {} has changed; only the user can register that, with `rootward target update`",
                script.path
            )));
        }
    }
    Ok(())
}

/// Refuses a plan that has no sandbox, or whose sandbox follows a link that an agent may have made.
pub fn check_plan(folders: &Folders, plan: &Plan) -> Result<(), Refusal> {
    if !rootward_runner::has_sandbox() {
        return Err(Refusal::new(
            "this kernel has no sandbox, so an agent cannot run a target; `rootward doctor` says what it lacks",
        ));
    }
    for launch in launches(plan) {
        if launch.access.unconfined {
            return Err(unconfined());
        }
        named_paths(launch).try_for_each(|it| folders.check_stays_inside(&it))?;
    }
    Ok(())
}

pub fn launches(plan: &Plan) -> impl Iterator<Item = &Launch> {
    [&plan.launch].into_iter().chain(&plan.asan)
}

/// The sandbox opens each word of a command that is a path, and each part of a word.
fn named_paths(launch: &Launch) -> impl Iterator<Item = std::path::PathBuf> {
    let access = &launch.access;
    let own = [&launch.program].into_iter().chain(&launch.cwd);
    let given = own
        .chain(&access.build)
        .chain(&access.read)
        .chain(&access.write);
    let words = (launch.args.iter().chain(launch.env.values())).map(|it| it.as_bytes());
    let parts = words.flat_map(|word| {
        let parts = word.split(|it| b":=, \t\n'\";<@".contains(it));
        parts.chain([word, word.get(2..).unwrap_or_default()])
    });
    let start = launch.cwd.as_deref().unwrap_or(Path::new("/"));
    (given.cloned()).chain(parts.map(move |it| start.join(OsStr::from_bytes(it))))
}
