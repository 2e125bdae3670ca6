//! From a stored setup to what is actually started.

use crate::read::is_packaged;
use crate::setup::{LIBRARY_PATH, SAN_OPTIONS, list_libraries, named_files};
use crate::{Engine, Error, Program, clean, read};
use rootward_finding::Finding;
use rootward_runner::{Access, Launch, Limits, PLACEHOLDER, PRELOAD, takes_path};
use rootward_store::{
    Build, Digest, FORMAT_VERSION, OsText, RunOptions, Settings, Setup, Store, TargetName,
};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

const DEFAULT_BUDGET: Duration = Duration::from_secs(60);

/// How to examine a target's inputs.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Starts the build.
    pub launch: Launch,
    /// Starts its ASan build.
    pub asan: Option<Launch>,
    /// Globs on functions, source paths and modules that cannot hold a cause.
    pub ignore: Vec<String>,
    /// Inputs that pass, sorted by content. Empty in a plan that only says how to start the build.
    pub clean: Arc<[Vec<u8>]>,
    /// How long one analysis may take.
    pub budget: Duration,
    /// Whether the build has changed or gone, so that the store's copy runs in its place.
    pub(crate) runs_copy: bool,
    /// Whether its fuzzer saves an input that asks for an impossible size. libFuzzer and cargo-fuzz
    /// do, but AFL++, honggfuzz and OSS-Fuzz let the allocation fail.
    pub(crate) saves_huge_allocations: bool,
    stamps: Vec<Option<Stamp>>,
}

/// A file's inode, length and time of writing: enough to notice that it was replaced.
pub(crate) type Stamp = (u64, u64, i64, i64);

pub(crate) fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok()?;
    Some((file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

fn stamps(setup: &Setup) -> Vec<Option<Stamp>> {
    let files = setup.builds().flat_map(Build::files);
    files.map(|file| stamp(file.path.path())).collect()
}

impl Plan {
    /// The job of examining one input by this plan.
    pub fn job<'a>(&'a self, input: &'a [u8]) -> rootward_runner::Job<'a> {
        rootward_runner::Job {
            launch: &self.launch,
            asan: self.asan.as_ref(),
            input,
            clean: &self.clean,
            ignore: &self.ignore,
            budget: self.budget,
        }
    }

    pub(crate) fn new(store: &Store, target: &TargetName, setup: &Setup) -> Result<Self, Error> {
        let stamps = stamps(setup);
        let start = |build| launch(store, target, setup, build);
        let launch = start(&setup.build)?;
        let asan = setup.asan.as_ref().map(start);
        Ok(Self {
            runs_copy: launch.program != setup.build.program.path.path(),
            stamps,
            ..Self::of_copies(setup, launch, asan.transpose()?)
        })
    }

    /// A plan that has the clean inputs too, as an analysis needs.
    pub(crate) fn for_analysis(
        store: &Store,
        target: &TargetName,
        setup: &Setup,
    ) -> Result<Self, Error> {
        let mut plan = Self::new(store, target, setup)?;
        if let Some(file) = setup.options.clean {
            plan.clean = clean::unpack(&store.read_file(file.digest)?);
        }
        Ok(plan)
    }

    /// A plan for copies of a setup's builds, which nothing replaces.
    pub(crate) fn of_copies(setup: &Setup, launch: Launch, asan: Option<Launch>) -> Self {
        let build = &setup.build;
        Self {
            saves_huge_allocations: build.libfuzzer && build.fuzzing.settings.origin.is_none(),
            launch,
            asan,
            ignore: setup.options.ignore.clone(),
            clean: Arc::default(),
            budget: time_limits(setup).1,
            runs_copy: true,
            stamps: Vec::new(),
        }
    }

    /// What starts the build, then what starts its ASan build.
    pub(crate) fn each_launch(&self) -> impl Iterator<Item = &Launch> {
        [&self.launch].into_iter().chain(&self.asan)
    }

    pub(crate) fn launch_that_showed(&self, finding: &Finding) -> &Launch {
        let asan = self.asan.as_ref().filter(|_| finding.needs_asan);
        asan.unwrap_or(&self.launch)
    }

    /// Each build, with what starts it.
    pub(crate) fn launches<'a>(
        &'a self,
        setup: &'a Setup,
    ) -> impl Iterator<Item = (&'a Build, &'a Launch)> {
        setup.builds().zip(self.each_launch())
    }

    /// Whether any of the setup's files has been written since the plan was made.
    pub(crate) fn is_stale(&self, setup: &Setup) -> bool {
        self.stamps != stamps(setup)
    }

    /// Identifies all that a result depends on but for the input. `stored` names the setup.
    pub(crate) fn conditions(&self, setup: &Setup, stored: Digest, engine: &Engine) -> Digest {
        let mut parts = vec![stored.to_string(), engine.name.to_owned()];
        parts.push(FORMAT_VERSION.to_string());
        parts.push(engine.has_watchpoints.to_string());
        parts.extend(self.surroundings(setup));
        Digest::of_parts(parts)
    }

    /// What can change a run although the setup stays the same.
    pub(crate) fn surroundings(&self, setup: &Setup) -> Vec<String> {
        let is_inherited = |name: &str| name == LIBRARY_PATH || name.ends_with(SAN_OPTIONS);
        let inherited = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited));
        let inherited: BTreeMap<_, _> = inherited.collect();
        let mut parts = vec![format!("{inherited:?}")];
        let folder = self.launch.cwd.as_deref().unwrap_or(Path::new("/"));
        let named = named_files(&self.launch.args, folder).filter_map(|path| read::digest(&path));
        parts.extend(named.map(|digest| digest.to_string()));
        // Another build of Rootward may see more, whatever its version number.
        let system = setup.builds().flat_map(|build| &build.system_libraries);
        let tools = system
            .map(OsText::path)
            .chain([Path::new("/proc/self/exe")]);
        let tools = tools.filter_map(stamp);
        parts.extend(tools.map(|(_, length, written, _)| format!("{length} {written}")));
        parts
    }
}

/// The time allowed for one run, and for one analysis.
pub(crate) fn time_limits(setup: &Setup) -> (Duration, Duration) {
    let (options, settings) = (&setup.options, &setup.build.fuzzing.settings);
    let limit = |chosen: Option<u64>, default| chosen.map_or(default, Duration::from_millis);
    (
        limit(
            options.timeout_ms.or(settings.timeout_ms),
            Limits::default().time,
        ),
        limit(options.budget_ms, DEFAULT_BUDGET),
    )
}

fn launch(
    store: &Store,
    target: &TargetName,
    setup: &Setup,
    build: &Build,
) -> Result<Launch, Error> {
    let mut launch = bare_launch(setup, build);
    launch.access.hidden.push(store.path().to_owned());
    if !is_in_place(build) {
        let (tree, folder) = crate::build_copy::copy_of(store, target, setup, build)?;
        launch.access.read.push(tree);
        use_copy(&mut launch, build, &folder);
    }
    Ok(launch)
}

/// Starts a build where it was registered, with nothing hidden from it.
pub(crate) fn bare_launch(setup: &Setup, build: &Build) -> Launch {
    let options = &setup.options;
    let defaults = Limits::default();
    let settings = match &build.fuzzing.settings {
        own if own.origin.is_some() || setup.build.fuzzing.settings.origin.is_none() => own,
        _ => &setup.build.fuzzing.settings,
    };
    // An input of a fixed name lies in the scratch directory, so the run must start there.
    let is_named_there = (options.input_name.as_ref()).is_some_and(|it| it.path().is_relative());
    let args_folder = setup.args_folder.as_ref().filter(|_| !is_named_there);
    let cwd = options.cwd.as_ref().or(args_folder);
    let mut launch = Launch::new(build.program.path.path());
    launch.args = setup.args.iter().map(|arg| arg.0.clone()).collect();
    launch.cwd = cwd.map(|cwd| cwd.path().to_owned());
    launch.input_suffix = options.suffix.clone().unwrap_or_default();
    launch.input_name = options.input_name.as_ref().map(|it| it.path().into());
    launch.limits = Limits {
        time: time_limits(setup).0,
        memory: (options.memory.or(settings.memory)).unwrap_or(defaults.memory),
        disk: options.disk.unwrap_or(defaults.disk),
        processes: options.processes.unwrap_or(defaults.processes),
        address_space: options
            .address_space
            .filter(|bytes| *bytes > 0 && !build.shadow_memory),
    };
    let paths = |paths: &[OsText]| paths.iter().map(|it| it.path().to_owned()).collect();
    let files = || build.files().map(|file| file.path.path());
    let system = build.system_libraries.iter().map(OsText::path);
    let unpackaged = system.filter(|it| !is_packaged(it));
    launch.access = Access {
        hidden: Vec::new(),
        build: files().chain(unpackaged).map(Path::to_owned).collect(),
        read: paths(&options.allow_read),
        write: paths(&options.allow_write),
        network: options.allow_network,
        own_tmp: false,
        lists_below: false,
        unconfined: options.no_sandbox,
    };
    let present = files().filter(|path| path.is_file());
    launch.access.read.extend(present.map(Path::to_owned));
    if let Some(folders) = &build.library_path {
        launch.env.insert(LIBRARY_PATH.into(), folders.0.clone());
    }
    for (name, value) in &options.env {
        launch.env.insert(name.0.clone(), value.0.clone());
    }
    for (variable, list) in &settings.sanitizers {
        prepend(&mut launch, variable, list.as_ref());
    }
    if build.shadow_memory && launch.env.contains_key(OsStr::new(PRELOAD)) {
        // A shared ASan runtime would refuse to start after another library.
        prepend(
            &mut launch,
            "ASAN_OPTIONS",
            "verify_asan_link_order=0".as_ref(),
        );
    }
    if build.libfuzzer {
        launch.args.splice(..0, flags(settings, options));
    }
    if (build.libfuzzer || build.fuzzing.afl_driver) && !takes_path(&launch.args) {
        if build.fuzzing.afl_driver {
            launch.args.retain(|arg| !is_driver_mode(arg));
        }
        launch.args.push(PLACEHOLDER.into());
    }
    launch
}

/// libFuzzer has a limit on memory of its own, which must not undercut the user's.
fn flags(settings: &Settings, options: &RunOptions) -> Vec<OsString> {
    let flag = |(name, value): (&String, &i32)| match options.memory {
        Some(bytes) if name == "rss_limit_mb" => format!("-{name}={}", bytes >> 20).into(),
        _ => format!("-{name}={value}").into(),
    };
    settings.flags.iter().map(flag).collect()
}

/// `-` and a number of turns tell AFL++'s driver to wait for a fuzzer, and not to open a file.
fn is_driver_mode(arg: &OsStr) -> bool {
    let bytes = arg.as_encoded_bytes();
    (bytes.strip_prefix(b"-").unwrap_or(bytes).iter()).all(u8::is_ascii_digit)
}

/// The program that a launch of `build` starts, then its own libraries: the originals, or the copies.
pub(crate) fn modules(build: &Build, launch: &Launch) -> Vec<PathBuf> {
    let is_copy = launch.program != build.program.path.path();
    let libraries = build.libraries.iter().map(|it| match is_copy {
        true => launch.program.with_file_name(&it.name.0),
        false => it.path.path().to_owned(),
    });
    [launch.program.clone()]
        .into_iter()
        .chain(libraries)
        .collect()
}

pub(crate) fn is_in_place(build: &Build) -> bool {
    // A script finds what it starts by its own place, so a copy is the last resort.
    if build.script {
        return build.program.path.path().is_file();
    }
    build
        .files()
        .all(|file| read::digest(file.path.path()) == Some(file.digest))
}

/// The launch must be able to read `folder`.
pub(crate) fn use_copy(launch: &mut Launch, build: &Build, folder: &Path) {
    launch.program = folder.join(build.program.name.path());
    if build.libraries.is_empty() {
        return;
    }
    // The loader's lists have no way to quote these.
    let is_odd = (folder.as_os_str().as_encoded_bytes().iter()).any(|it| b" :;$".contains(it));
    let spelt = if is_odd { Path::new("$ORIGIN") } else { folder };
    prepend(launch, LIBRARY_PATH, spelt.as_os_str());
    // `DT_RPATH` and libraries named by path beat the search path. Only preloading beats them.
    let loaded = Program::find(launch.program.as_os_str())
        .and_then(|program| list_libraries(&program, &launch.env, launch.cwd.as_deref()))
        .unwrap_or_default();
    let mut names = Vec::from_iter(build.libraries.iter().map(|it| it.name.path()));
    names.retain(|name| !loaded.iter().any(|it| it.path == folder.join(name)));
    for name in names.iter().rev() {
        prepend(launch, PRELOAD, spelt.join(name).as_os_str());
    }
    // ASan does not start unless its runtime is the first library.
    let is_asan = |name: &&OsString| {
        ["libasan.", "libclang_rt.asan"]
            .iter()
            .any(|it| name.as_encoded_bytes().starts_with(it.as_bytes()))
    };
    let runtime = loaded.iter().map(|it| &it.name).find(is_asan);
    if let Some(runtime) = runtime.filter(|_| !names.is_empty()) {
        prepend(launch, PRELOAD, runtime);
    }
}

fn prepend(launch: &mut Launch, variable: &str, item: &OsStr) {
    let list = launch.env.entry(variable.into()).or_default();
    *list = match list.is_empty() {
        true => item.to_owned(),
        false => [item, list].join(OsStr::new(":")),
    };
}
