//! Which files may be read as source. A build can name any file as its own, with `#line`.

use super::folders::is_packaged;
use super::{Folders, launches};
use crate::answer::Refusal;
use rootward_finding::{Finding, Place};
use rootward_service::{Plan, SourceMap, Target, remap, respell};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The source files of one target.
pub struct SourceFiles<'a> {
    folders: &'a Folders,
    maps: Vec<SourceMap>,
    /// The registered programs and their libraries, or the store's copies of them.
    binaries: Vec<PathBuf>,
    registered: OnceLock<HashSet<String>>,
}

impl<'a> SourceFiles<'a> {
    /// `plan` starts the target's registered build.
    pub fn new(folders: &'a Folders, target: &Target, plan: &Plan) -> Self {
        let mut binaries = Vec::new();
        for (build, launch) in target.setup.builds().zip(launches(plan)) {
            let is_copy = launch.program != build.program.path.path();
            binaries.push(launch.program.clone());
            binaries.extend(build.libraries.iter().map(|it| match is_copy {
                true => launch.program.with_file_name(it.name.path()),
                false => it.path.path().to_owned(),
            }));
        }
        Self {
            folders,
            maps: target.setup.options.source_maps.clone(),
            binaries,
            registered: OnceLock::new(),
        }
    }

    /// The files that the registered build names.
    pub fn registered(&self) -> &HashSet<String> {
        let all = self
            .binaries
            .iter()
            .flat_map(|it| rootward_symbols::source_files(it));
        self.registered.get_or_init(|| all.collect())
    }

    /// Where triage finds a file that `program` names.
    fn locate(&self, file: &str, program: &Path) -> Option<PathBuf> {
        let name = remap(Path::new(file), &self.maps);
        let folders = program.ancestors().skip(1).chain([Path::new(".")]);
        let found = folders
            .map(|it| respell(&it.join(&name)))
            .find(|it| it.is_file());
        std::path::absolute(found?).ok()
    }

    fn allows(&self, file: &str, path: &Path, is_trusted: bool) -> bool {
        let is_open = |real: PathBuf| self.folders.holds(&real) || is_packaged(&real);
        path.canonicalize().is_ok_and(is_open)
            || (!self.folders.leads_out(path) && (is_trusted || self.registered().contains(file)))
    }

    /// A file that `program` names, if it may be read whoever built that.
    pub fn readable(&self, file: &str, program: &Path) -> Option<PathBuf> {
        self.locate(file, program)
            .filter(|it| self.allows(file, it, false))
    }

    /// Refuses a finding for which triage would copy any other file into the store. `is_trusted`
    /// says of a name whether the user's own build gave it.
    pub fn check(
        &self,
        finding: &Finding,
        program: &Path,
        is_trusted: &dyn Fn(&str) -> bool,
    ) -> Result<(), Refusal> {
        let is_barred = |file: &&str| {
            let path = self.locate(file, program);
            path.is_some_and(|it| !self.allows(file, &it, is_trusted(file)))
        };
        let why = "the build names as its source a file outside the folders that an agent may use; \
                   the user can add one with `rootward mcp --folder`";
        (Self::named_by(finding).find(is_barred))
            .map_or(Ok(()), |it| Err(Refusal::quoting(why, it)))
    }

    pub fn named_by(finding: &Finding) -> impl Iterator<Item = &str> {
        let places = [&finding.cause.place, &finding.ending.site].into_iter();
        let places = (places.chain(&finding.cause.origin))
            .chain(finding.steps.iter().map(|it| &it.place))
            .chain(finding.other_causes.iter().map(|it| &it.place))
            .chain(finding.guard.iter().map(|it| &it.place));
        places.filter_map(|it: &Place| it.file.as_deref())
    }
}
