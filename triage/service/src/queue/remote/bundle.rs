//! A target as it travels, and how a worker makes it runnable.

use super::loader;
use crate::plan::{bare_launch, use_copy};
use crate::setup::{LIBRARY_PATH, list_libraries, paths_in_argument, paths_in_variable};
use crate::{Plan, Program, clean, read};
use rootward_runner::Launch;
use rootward_store::{Build, Digest, OsText, Setup};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

const DESCRIPTION: &str = "bundle.json";
pub(super) const CLEAN_FILE: &str = "inputs";

/// Some bytes, by their hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Content {
    /// Their hash.
    pub digest: Digest,
    /// Their number.
    pub size: u64,
}

/// All that it takes to run a target on a machine that has none of its files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundle {
    /// Its paths are the server's.
    pub(super) setup: Setup,
    pub(super) items: Vec<Item>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Item {
    pub content: Content,
    pub section: Section,
    /// The name that any links lead to, which is what a report calls a module.
    pub name: OsText,
    /// The name by which it is asked for.
    pub alias: OsText,
    /// Where the server has it.
    pub origin: OsText,
    /// For a program, the name of its loader among the system's files.
    pub loader: Option<OsText>,
}

/// A folder of an unpacked bundle. Builds are numbered as [`Setup::builds`] gives them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Section {
    Build(usize),
    System(usize),
    /// One file that an argument or a variable names.
    Named(usize),
    /// The file of clean inputs.
    Clean,
}

impl Section {
    fn within(self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::Build(number) => format!("build-{number}"),
            Self::System(number) => format!("system-{number}"),
            Self::Clean => "clean".to_owned(),
            Self::Named(number) => format!("named-{number}"),
        })
    }

    fn path(self, folder: &Path, name: &OsText) -> PathBuf {
        let name = name.path().file_name().unwrap_or(OsStr::new("nameless"));
        self.within(folder).join(name)
    }
}

impl Bundle {
    /// The files that it needs.
    pub fn contents(&self) -> impl Iterator<Item = Content> {
        self.items.iter().map(|item| item.content)
    }

    /// How many bytes [`Self::unpack`] writes. The rest it links.
    pub fn unpacked_size(&self) -> u64 {
        let copied = self.items.iter().filter(|item| item.loader.is_some());
        copied.fold(0, |sum, item| sum.saturating_add(item.content.size))
    }

    /// Fills an empty folder, which must then stay where it is. `file` says where each of the
    /// [contents](Self::contents) is, as an executable file on the same file system.
    pub fn unpack(&self, folder: &Path, file: impl Fn(Digest) -> PathBuf) -> io::Result<()> {
        for item in &self.items {
            fs::create_dir_all(item.section.within(folder))?;
            let from = file(item.content.digest);
            let to = item.section.path(folder, &item.name);
            match (&item.loader, item.section) {
                _ if to.exists() => {}
                (Some(loader), Section::Build(number)) => {
                    let mut options = File::options();
                    options.read(true).write(true).create_new(true).mode(0o500);
                    let mut copy = options.open(&to)?;
                    io::copy(&mut File::open(from)?, &mut copy)?;
                    loader::replace(&copy, &Section::System(number).path(folder, loader))?;
                }
                _ => fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?,
            }
            let alias = item.section.path(folder, &item.alias);
            if !alias.exists() {
                symlink(to, alias)?;
            }
        }
        fs::write(folder.join(DESCRIPTION), serde_json::to_vec(self)?)
    }

    /// How to examine inputs on the bundle that was unpacked in `folder`, or why that cannot be
    /// done here.
    pub(super) fn plan(folder: &Path) -> Result<Plan, String> {
        let read = || {
            Ok(serde_json::from_slice(&fs::read(
                folder.join(DESCRIPTION),
            )?)?)
        };
        let bundle: Self = read().map_err(|error: io::Error| error.to_string())?;
        let launch = |number, build| bundle.launch(number, build, folder);
        let Setup { build, asan, .. } = &bundle.setup;
        let asan = asan.as_ref().map(|build| launch(1, build)).transpose()?;
        let mut plan = Plan::of_copies(&bundle.setup, launch(0, build)?, asan);
        if bundle.setup.options.clean.is_some() {
            let file = fs::read(Section::Clean.within(folder).join(CLEAN_FILE));
            let file = file.map_err(|error| format!("cannot read its clean inputs: {error}"))?;
            plan.clean = clean::unpack(&file);
        }
        Ok(plan)
    }

    fn launch(&self, number: usize, build: &Build, folder: &Path) -> Result<Launch, String> {
        let mut launch = bare_launch(&self.setup, build);
        launch.access.read = vec![folder.to_owned()];
        // A preloaded library is both named and part of the build, and must be loaded only once.
        let copy_of = |path: &Path| {
            let is_near = |item: &&Item| match item.section {
                Section::Build(build) => build == number,
                section => matches!(section, Section::Named(_)),
            };
            let mut items = self.items.iter().filter(is_near);
            let item = items.find(|item| item.origin.path() == path)?;
            Some(item.section.path(folder, &item.alias))
        };
        for arg in &mut launch.args {
            *arg = redirect(arg, paths_in_argument(arg), copy_of);
        }
        for value in launch.env.values_mut() {
            *value = redirect(value, paths_in_variable(value), copy_of);
        }
        let system = Section::System(number).within(folder);
        launch.env.insert(LIBRARY_PATH.into(), system.into());
        let own = Section::Build(number).within(folder);
        use_copy(&mut launch, build, &own);
        self.check(&launch, build, &own)?;
        Ok(launch)
    }

    /// A build that loads other code here, or finds less debug info, would give other bugs.
    fn check(&self, launch: &Launch, build: &Build, own: &Path) -> Result<(), String> {
        let program = Program::find(launch.program.as_os_str());
        let libraries = program
            .and_then(|program| list_libraries(&program, &launch.env, None))
            .map_err(|error| error.to_string())?;
        for library in libraries {
            let digest = read::digest(&library.path);
            if !self.contents().any(|it| Some(it.digest) == digest) {
                let path = library.path.display();
                return Err(format!("it loads {path}, which differs from the server's"));
            }
        }
        let found: usize = (std::iter::once(&build.program).chain(&build.libraries))
            .filter_map(|file| rootward_symbols::inspect(&own.join(file.name.path())).ok())
            .map(|binary| binary.debug_files.len())
            .sum();
        match found < build.debug_files.len() {
            true => Err(
                "its separate debug files are not found when they lie beside it; \
                         build it with its debug info inside, or with a debug link"
                    .to_owned(),
            ),
            false => Ok(()),
        }
    }
}

/// Puts in place of each path in a word its copy's, if it has one.
fn redirect(
    word: &OsStr,
    paths: Vec<Range<usize>>,
    copy_of: impl Fn(&Path) -> Option<PathBuf>,
) -> OsString {
    let mut bytes = word.as_bytes().to_vec();
    for range in paths.into_iter().rev() {
        if let Some(copy) = copy_of(Path::new(OsStr::from_bytes(&bytes[range.clone()]))) {
            bytes.splice(range, copy.into_os_string().into_vec());
        }
    }
    OsString::from_vec(bytes)
}
