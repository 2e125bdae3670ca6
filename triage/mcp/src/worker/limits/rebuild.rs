//! What counts as a rebuild of a registered target.

use super::folders::is_packaged;
use super::{Folders, SourceFiles, launches};
use crate::answer::Refusal;
use rootward_runner::opened_by;
use rootward_service::{Plan, Program, Target};
use rootward_symbols::{inspect, source_files};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Parts of the paths of what compilers link into every program.
const RUNTIMES: [&str; 5] = [
    "/rustc/",
    "/rust/deps/",
    "/compiler-rt/",
    "/libsanitizer/",
    "/sysdeps/",
];

/// Checks the builds that an agent offers for one target.
pub struct Rebuild<'a> {
    pub folders: &'a Folders,
    pub target: &'a Target,
    /// Starts the registered build.
    pub registered: &'a Plan,
    pub sources: &'a SourceFiles<'a>,
}

impl Rebuild<'_> {
    fn refusal(&self, path: &Path, why: &str) -> Refusal {
        let (path, name) = (path.display(), &self.target.name);
        Refusal::new(format!("{path} is not taken as a rebuild of {name}: {why}"))
    }

    fn is_own_path(&self, path: &Path) -> bool {
        (self.target.setup.builds()).any(|it| it.program.path.path() == path)
    }

    /// What can be told before anything runs, the build's loader included.
    pub fn admit(&self, named: &Path) -> Result<Program, Refusal> {
        let whole = std::path::absolute(named).unwrap_or_default();
        let path = match self.is_own_path(&whole) {
            true if whole.exists() => self.folders.check_stays_inside(&whole).map(|()| whole)?,
            true => {
                return Err(Refusal::new(format!(
                    "there is no file {}; build it first",
                    named.display()
                )));
            }
            false => self.folders.admit(named)?,
        };
        let program = Program::find(path.as_os_str()).map_err(rootward_service::Error::from)?;
        let Ok(binary) = inspect(&path) else {
            let mut scripts = self.target.setup.builds().filter(|it| it.script);
            return match scripts.any(|it| it.program.path.path() == path) {
                true => Ok(program),
                false => Err(self.refusal(named, "it is a script")),
            };
        };
        // The loader is asked for a build's libraries with more rights than a run has.
        let mut old = launches(self.registered).filter_map(|it| inspect(&it.program).ok());
        if binary.has_auditor {
            return Err(self.refusal(named, "it names an audit library"));
        } else if !old.any(|it| it.interpreter == binary.interpreter) {
            return Err(self.refusal(named, "it has another loader than the registered build"));
        }
        Ok(program)
    }

    /// What can be told once its libraries are known.
    pub fn check(&self, new: &Plan) -> Result<(), Refusal> {
        let program = &new.launch.program;
        for launch in launches(new) {
            let mut allowed = self.registered.launch.clone();
            let other = self.registered.asan.iter().flat_map(|it| &it.access.build);
            allowed.access.build.extend(other.cloned());
            allowed
                .args
                .extend(self.folders.roots().iter().map(Into::into));
            if opened_by(launch, &allowed).is_some() {
                let why = "it or a library of its lies where the sandbox would have to open more than \
                           the target's and the agent's folders";
                return Err(self.refusal(&launch.program, why));
            }
        }
        let old = own_names(self.sources.registered());
        for launch in launches(new) {
            let files = launch.access.build.iter().flat_map(|it| source_files(it));
            let shared = own_names(&files.collect()).intersection(&old).count();
            if old.is_empty() && !self.is_own_path(&launch.program) {
                let why =
                    "the target has no debug info to compare with, so rebuild it in its own place";
                return Err(self.refusal(program, why));
            } else if shared * 2 < old.len() {
                let why = format!(
                    "its debug info names {shared} of the target's {} source files, and must name half; \
                     build the patched source with the target's flags",
                    old.len()
                );
                return Err(self.refusal(&launch.program, &why));
            }
        }
        Ok(())
    }
}

/// Without their folders, since a patch is often built in another checkout.
fn own_names(files: &HashSet<String>) -> HashSet<PathBuf> {
    let is_own = |it: &&String| !RUNTIMES.iter().any(|part| it.contains(part));
    let own = files.iter().filter(is_own).map(Path::new);
    let own = own.filter(|it| {
        !is_packaged(it) || it.starts_with("/usr/src") || it.starts_with("/usr/local/src")
    });
    own.filter_map(|it| Some(it.file_name()?.into())).collect()
}
