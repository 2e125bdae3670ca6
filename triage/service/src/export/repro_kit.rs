//! What a stranger needs to repeat a bug, besides its finding: an input, the build and a command.

use super::command::{Command, Occasion};
use super::paths::Paths;
use crate::minimize::original_of;
use crate::secrets::Secrets;
use crate::setup::named_files;
use crate::{Bug, Error, Plan, Service, plan};
use rootward_finding::{Finding, Place};
use rootward_store::{BugId, Build, Crash, Digest, Group, Setup, TargetName};
use rootward_symbols::Check;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// So many of a group's smallest crashes are searched for one that was minimised.
const SEARCHED: usize = 50;

pub struct ReproKit {
    /// The crash to repeat: the bug's example, or a smaller one that `minimize` has made.
    pub crash: Crash,
    /// What that crash did.
    pub finding: Finding,
    /// The size of the input that it was cut from.
    pub minimised_from: Option<u64>,
    /// The name that the command has for the input.
    pub file_name: PathBuf,
    pub command: Command,
    /// The build that the command is for, then the target's other one.
    pub builds: Vec<Rc<Toolchain>>,
    pub paths: Paths,
}

/// How one file of a build was compiled, as it records that.
pub struct Toolchain {
    pub name: PathBuf,
    pub is_script: bool,
    pub compilers: Vec<String>,
    pub sanitizers: Vec<&'static str>,
    /// Whether it has UBSan's checks as bare traps.
    pub has_traps: bool,
    pub fuzzer: Option<&'static str>,
}

/// Makes the reproduction kits of one target's bugs, reading each build once.
pub struct ReproKits<'a> {
    service: &'a Service,
    root: Option<&'a Path>,
    groups: BTreeMap<BugId, Vec<Group>>,
    toolchains: HashMap<(Digest, PathBuf), Rc<Toolchain>>,
}

impl<'a> ReproKits<'a> {
    pub fn new(
        service: &'a Service,
        target: &TargetName,
        root: Option<&'a Path>,
    ) -> Result<Self, Error> {
        Ok(Self {
            service,
            root,
            groups: service.grouped(target)?.1,
            toolchains: HashMap::new(),
        })
    }

    pub fn of(&mut self, bug: &Bug) -> Result<ReproKit, Error> {
        let store = &self.service.store;
        let smaller = self.minimised(bug)?;
        let its_finding = self.service.reader().finding(smaller.as_ref())?;
        let (crash, mut finding) = match its_finding.zip(smaller) {
            Some((finding, crash)) => (crash, finding),
            None => (bug.example.crash.clone(), bug.example.finding.clone()),
        };
        let setup = store.setup_of(&crash)?;
        let setup = setup.ok_or_else(|| Error::UnknownId(bug.id.into()))?;
        let mut paths = Paths::new(self.root);
        paths.know(store.path());
        know_setup(&mut paths, &setup);
        know_bug(&mut paths, bug, &finding);

        let plan = Plan::new(store, &crash.target, &setup)?;
        let mut all = Vec::from_iter(plan.launches(&setup));
        if finding.needs_asan {
            all.reverse();
        }
        let mut builds = Vec::new();
        for (build, launch) in &all {
            // Of its libraries, only the one that has the cause is of interest.
            let module = &finding.cause.place.module;
            let mut files = plan::modules(build, launch);
            files.retain(|it| *it == launch.program || it.ends_with(module));
            builds.extend(files.iter().map(|it| self.toolchain(build, it)));
        }
        let suffix = setup.options.suffix.as_deref().unwrap_or_default();
        let file_name = PathBuf::from(format!("{}{suffix}", crash.id));
        let occasion = Occasion {
            setup: &setup,
            build: all[0].0,
            sanitizers: &builds[0].sanitizers,
            kind: finding.kind,
            input: &file_name,
        };
        Secrets::of(&setup.options).hide_in_finding(&mut finding);
        let original = original_of(&crash).map(|id| store.crash(id)).transpose()?;
        Ok(ReproKit {
            command: occasion.command(&paths),
            minimised_from: original.flatten().map(|it| it.size),
            crash,
            finding,
            file_name,
            builds,
            paths,
        })
    }

    /// A shorter run can be less sure of its cause, and is then not the bug's example.
    fn minimised(&self, bug: &Bug) -> Result<Option<Crash>, Error> {
        let mut all = Vec::new();
        for group in self.groups.get(&bug.id).into_iter().flatten() {
            let store = &self.service.store;
            let smallest = store.members(bug.target(), group.id, None, SEARCHED)?;
            all.extend(smallest.into_iter().find(|it| original_of(it).is_some()));
        }
        all.retain(|it| it.size < bug.example.crash.size);
        Ok(all.into_iter().min_by_key(|it| it.size))
    }

    fn toolchain(&mut self, build: &Build, path: &Path) -> Rc<Toolchain> {
        let entry = match self.toolchains.entry((build.id(), path.to_owned())) {
            Entry::Occupied(entry) => return Rc::clone(entry.get()),
            Entry::Vacant(entry) => entry,
        };
        let binary = rootward_symbols::inspect(path).ok();
        let mut checks = rootward_symbols::checks(path).into_iter();
        Rc::clone(entry.insert(Rc::new(Toolchain {
            name: path.file_name().unwrap_or_default().into(),
            is_script: build.script && binary.is_none(),
            compilers: rootward_symbols::compilers(path),
            has_traps: checks.any(|it| matches!(it.0, Check::Trapped(_))),
            fuzzer:
                binary.as_ref().and_then(|it| {
                    (it.libfuzzer.then_some("libFuzzer")).or(it.afl.then_some("AFL"))
                }),
            sanitizers: binary.map(|it| it.sanitizers).unwrap_or_default(),
        })))
    }
}

fn know_setup(paths: &mut Paths, setup: &Setup) {
    let options = &setup.options;
    let files = setup.builds().flat_map(Build::files).map(|it| &it.path);
    let maps = options.source_maps.iter().flat_map(|it| [&it.from, &it.to]);
    let folders = options.cwd.iter().chain(&setup.args_folder);
    let allowed = options.allow_read.iter().chain(&options.allow_write);
    for path in files.chain(maps).chain(folders).chain(allowed) {
        paths.know(path.path());
    }
    let args = Vec::from_iter(setup.args.iter().map(|it| it.0.clone()));
    named_files(&args, Path::new("/")).for_each(|path| paths.know(&path));
}

fn know_bug(paths: &mut Paths, bug: &Bug, shown: &Finding) {
    for finding in [&bug.example.finding, shown] {
        let ends = [&finding.cause.place, &finding.ending.site];
        let steps = finding.steps.iter().map(|it| &it.place);
        let others = finding.other_causes.iter().map(|it| &it.place);
        let sites = bug.sites.iter().map(|it| &it.place);
        let places =
            (ends.into_iter().chain(steps).chain(others).chain(sites)).chain(&finding.ending.stack);
        for Place { file, module, .. } in places {
            match file {
                // It is the target's word, and must not choose where the disk is looked at.
                Some(file) if module.is_empty() => paths.know(file.as_ref()),
                Some(file) => paths.know_source(file),
                None => {}
            }
        }
        (finding.lacks.iter()).for_each(|it| paths.know(it.path.as_ref()));
    }
}
