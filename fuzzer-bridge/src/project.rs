//! Where cargo-fuzz, OSS-Fuzz and ClusterFuzzLite keep the harness and the corpus of a crash.

use crate::folder::Folder;
use crate::launch::contains;
use crate::listing::{MAX_ENTRIES, children, is_hidden, name};
use bstr::ByteSlice;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

const TRIPLES: [&str; 2] = ["x86_64-unknown-linux-gnu", "x86_64-unknown-linux-musl"];

/// A harness that a crash may belong to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harness {
    /// Its program.
    Built(PathBuf),
    /// The name of a cargo-fuzz target that has no program now.
    Unbuilt(String),
}

/// `ROOT/artifacts/NAME`. ClusterFuzzLite adds a folder for each sanitizer below it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Artifacts<'a> {
    root: &'a Path,
    name: &'a OsStr,
}

impl<'a> Artifacts<'a> {
    fn holding(folder: &'a Path) -> Option<Self> {
        folder.ancestors().take(2).find_map(|own| {
            let artifacts = own.parent().filter(|it| it.ends_with("artifacts"))?;
            let (root, name) = (artifacts.parent()?, own.file_name()?);
            Some(Self { root, name })
        })
    }

    fn harness(&self) -> Option<Harness> {
        if !self.root.join("Cargo.toml").is_file() {
            let folders = [self.root.into(), self.root.with_file_name("build-out")];
            let mut programs = folders.into_iter().map(|it: PathBuf| it.join(self.name));
            return programs.find(|it| it.is_file()).map(Harness::Built);
        }
        // A member of a workspace builds into the workspace's folder.
        let packages = (self.root.ancestors()).filter(|it| it.join("Cargo.toml").is_file());
        let chosen = env::var_os("CARGO_TARGET_DIR").and_then(|it| path::absolute(it).ok());
        let folders = packages.map(|it| it.join("target")).chain(chosen);
        let programs = folders
            .flat_map(|folder| TRIPLES.map(|triple| folder.join(triple)))
            .flat_map(|folder| ["release", "debug"].map(|it| folder.join(it).join(self.name)));
        let built = programs.filter_map(|it| Some((fs::metadata(&it).ok()?.modified().ok()?, it)));
        Some(match built.max() {
            Some((_, newest)) => Harness::Built(newest),
            None => Harness::Unbuilt(self.name.to_string_lossy().into()),
        })
    }

    fn corpus(&self) -> Vec<PathBuf> {
        let folders = [
            self.root.join("corpus"),
            self.root.with_file_name("cifuzz-corpus"),
        ];
        let entries = folders.iter().flat_map(|it| children(&it.join(self.name)));
        (entries.filter(|it| it.is_file() && !is_hidden(it))).collect()
    }
}

/// The harnesses that these inputs may be crashes of.
pub fn harnesses(inputs: &[PathBuf]) -> Vec<Harness> {
    let mut found = BTreeSet::new();
    for (folder, inputs) in by_folder(inputs) {
        if let Some(harness) = Artifacts::holding(&folder).and_then(|it| it.harness()) {
            found.insert(harness);
            continue;
        }
        let mut near = folder.ancestors().take(2).map(programs_in_out);
        let programs = near.find(|it| !it.is_empty()).unwrap_or_default();
        for input in inputs {
            // ClusterFuzz puts the harness's name in a crash's, and `run_fuzzer` in its folder's.
            let names = [name(&folder), name(input)].join(&b'/');
            let named = (programs.iter()).filter(|it| names.contains_str(name(it)));
            match named.max_by_key(|it| name(it).len()) {
                Some(program) => drop(found.insert(Harness::Built(program.clone()))),
                None => found.extend(programs.iter().cloned().map(Harness::Built)),
            }
        }
    }
    found.into_iter().collect()
}

/// The entries of the corpus that lies beside these inputs' `artifacts` folder.
pub fn project_corpus(inputs: &[PathBuf]) -> Vec<PathBuf> {
    let folders = by_folder(inputs);
    let all = BTreeSet::from_iter(folders.keys().filter_map(|it| Artifacts::holding(it)));
    all.iter().flat_map(Artifacts::corpus).collect()
}

fn by_folder(inputs: &[PathBuf]) -> BTreeMap<PathBuf, Vec<&Path>> {
    let mut as_given = BTreeMap::<&Path, Vec<&Path>>::new();
    for input in inputs {
        let folder = input.parent().unwrap_or(input);
        as_given.entry(folder).or_default().push(input);
    }
    let mut folders = BTreeMap::<PathBuf, Vec<&Path>>::new();
    for (folder, inputs) in as_given {
        if let Ok(real) = Path::new(".").join(folder).canonicalize() {
            folders.entry(real).or_default().extend(inputs);
        }
    }
    folders
}

/// OSS-Fuzz knows a harness by this name in it, too.
fn programs_in_out(path: &Path) -> Vec<PathBuf> {
    let folder = Folder::read(path, MAX_ENTRIES).ok();
    let builds = folder.iter().filter(|it| it.is_oss_fuzz_build());
    let programs = builds
        .flat_map(Folder::files)
        .filter(|it| it.is_executable_file());
    let is_harness = |path: &PathBuf| {
        !name(path).starts_with(b"afl-")
            && contains(path, b"LLVMFuzzerTestOneInput").unwrap_or(false)
    };
    programs
        .map(|it| it.path.clone())
        .filter(is_harness)
        .collect()
}
