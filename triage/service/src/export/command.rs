//! The command that repeats a crash on another machine, in the folder of a fresh build.

use super::paths::{Paths, is_common};
use crate::plan::bare_launch;
use crate::setup::{LIBRARY_PATH, named_files, paths_in_argument};
use crate::shell;
use rootward_finding::Kind;
use rootward_runner::Launch;
use rootward_store::{Build, Setup};
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

pub struct Command {
    /// For a POSIX shell.
    pub text: String,
    /// The program, as the command names it.
    pub program: PathBuf,
    /// The other files that it needs, from that folder.
    pub files: BTreeSet<PathBuf>,
    /// The variables that it takes from whoever runs it, since their values are secret.
    pub variables: BTreeSet<String>,
}

/// One crash of one build.
pub struct Occasion<'a> {
    pub setup: &'a Setup,
    pub build: &'a Build,
    pub sanitizers: &'a [&'static str],
    pub kind: Kind,
    /// The input's file name.
    pub input: &'a Path,
}

impl Occasion<'_> {
    pub fn command(&self, paths: &Paths) -> Command {
        let mut launch = bare_launch(self.setup, self.build);
        let home = launch
            .program
            .parent()
            .unwrap_or(&launch.program)
            .to_owned();
        let beside = |path: &Path| match path.strip_prefix(&home) {
            _ if is_common(path) => path.to_owned(),
            Ok(name) if name.as_os_str().is_empty() => ".".into(),
            Ok(name) if !name.starts_with("..") => name.to_owned(),
            _ => path.file_name().unwrap_or_default().into(),
        };
        let folder = launch.cwd.take().unwrap_or_else(|| "/".into());
        let libraries = self.build.libraries.iter();
        let mut files = BTreeSet::from_iter(libraries.map(|it| it.name.path().to_owned()));
        // A relative argument stays as it is, and an absolute one is named from the build.
        for arg in &mut launch.args {
            let named = named_files(std::slice::from_ref(arg), &folder).next();
            let absolute = paths_in_argument(arg).pop();
            let (option, path) = arg.as_bytes().split_at(absolute.map_or(0, |it| it.start));
            let path = Path::new(OsStr::from_bytes(path));
            if path.is_absolute() && path.exists() {
                files.extend((!is_common(path)).then(|| beside(path)));
                *arg = OsString::from_vec([option, beside(path).as_os_str().as_bytes()].concat());
            } else {
                files.extend(named.and_then(|it| Some(paths.name(it.strip_prefix(&folder).ok()?))));
                *arg = scrubbed(paths, arg);
            }
        }
        launch.program = Path::new(".").join(beside(&launch.program));

        let mut withheld = self.setup.options.env.clone();
        withheld.retain(|(name, _)| name.0 != LIBRARY_PATH);
        launch.env.remove(OsStr::new(LIBRARY_PATH));
        for (name, value) in &mut launch.env {
            let given = withheld.iter().rfind(|it| it.0.0 == *name);
            let given = given.map_or(&[][..], |it| it.1.0.as_bytes());
            let added = value.as_bytes().strip_suffix(given).unwrap_or_default();
            let added = scrubbed(paths, OsStr::from_bytes(added));
            *value = OsString::from_vec([added.as_bytes(), given].concat());
        }
        if !self.build.libraries.is_empty() {
            launch.env.insert(LIBRARY_PATH.into(), ".".into());
        }
        self.set_sanitizers(&mut launch);

        let mut steps = Vec::new();
        let mut input = self.input.to_owned();
        if let Some(name) = &launch.input_name {
            input = Path::new(".").join(name);
            steps = shell::copy_input(self.input, &input);
        }
        let names = withheld.iter().map(|(name, _)| name.to_string());
        Command {
            text: shell::after(steps, &launch, &input, &withheld),
            program: launch.program,
            files,
            variables: names.collect(),
        }
    }

    /// Those of the runner's settings that decide whether there is a crash, and which.
    fn set_sanitizers(&self, launch: &mut Launch) {
        for sanitizer in self.sanitizers {
            let (variable, options) = match (*sanitizer, self.kind) {
                (_, Kind::OutOfMemory) => continue,
                ("address", _) => ("ASAN_OPTIONS", "allocator_may_return_null=1:handle_abort=1"),
                ("memory", _) => ("MSAN_OPTIONS", "allocator_may_return_null=1"),
                ("undefined", Kind::UndefinedBehavior) => {
                    ("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1")
                }
                _ => continue,
            };
            let chosen = launch.env.remove(OsStr::new(variable));
            let layers = Vec::from_iter([options.into()].into_iter().chain(chosen));
            (launch.env).insert(variable.into(), layers.join(OsStr::new(":")));
        }
    }
}

/// A word that is not UTF-8 keeps its bytes, unless it holds a path.
fn scrubbed(paths: &Paths, word: &OsStr) -> OsString {
    let text = word.to_string_lossy();
    match paths.scrub(&text) {
        same if same == text => word.to_owned(),
        other => other.into(),
    }
}
