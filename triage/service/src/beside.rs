//! The data files and plugins that lie beside a build, which the store's copy of it needs too.
//!
//! Those that runs are seen to use are kept. The copy lies in a tree that mirrors the original's
//! path, with the kept files in their places and a link to the original of everything else.

use crate::build_copy::{home_of, named_paths, real, surroundings};
use crate::read::is_packaged;
use crate::{Error, Plan, Tried, read};
use rootward_finding::LackKind;
use rootward_runner::{Purpose, Touch};
use rootward_store::{Build, KeptFile, Setup, Store, Target, TargetName};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

const LARGEST_BYTES: u64 = 256 << 20;
const MOST_FILES: usize = 2000;

/// Keeps what a build used if it ran in its own place, and says what its copy lacked if it did not.
pub fn attend(store: &Store, target: &Target, plan: &Plan, tried: &mut Tried) -> Result<(), Error> {
    for (build, launch) in plan.launches(&target.setup) {
        let is_copy = launch.program != build.program.path.path();
        let mut used = used_beside(&tried.files.touches, &target.setup, build, is_copy);
        used.retain(|it| !it.path.starts_with(store.path()));
        let kept = match used.is_empty() {
            true => Vec::new(),
            false => store.files_beside(&target.name, build)?,
        };
        if !is_copy {
            // A rebuild during the run may have replaced these too.
            if !plan.is_stale(&target.setup) {
                keep(store, &target.name, build, &used, &kept)?;
            }
            continue;
        }
        for file in used.iter().filter(|it| is_newer(store, build, it, &kept)) {
            tried.lack(LackKind::Changed, &file.path);
        }
        // Where the program still is, the links show that the original would not find it either.
        let is_gone = !build.program.path.path().exists();
        let by_library = |name: &Path| {
            let mut libraries = build.libraries.iter().map(|it| it.path.path());
            libraries.any(|it| it.with_file_name(name).exists())
        };
        for name in not_found(&tried.files.touches, &launch.program) {
            if is_gone || by_library(&name) {
                tried.lack(LackKind::NotKept, &home_of(build).join(name));
            }
        }
    }
    Ok(())
}

/// What a program looked for from its own folder, and found neither there nor anywhere else.
pub fn not_found(touches: &[Touch], program: &Path) -> Vec<PathBuf> {
    let folder = program.parent().unwrap_or(program);
    let folders = [folder.to_owned(), real(folder)];
    let sought = (touches.iter()).filter(|it| matches!(it.purpose, Purpose::Look | Purpose::Read));
    let (present, absent): (Vec<&Path>, Vec<_>) =
        sought.map(|it| &*it.path).partition(|it| it.exists());
    let found: HashSet<_> = present.iter().map(|it| it.file_name()).collect();
    // The loader tries each library in many folders, and then looks whether those exist.
    let searches = absent.iter().filter(|it| found.contains(&it.file_name()));
    let searched: HashSet<_> = searches.flat_map(|it| it.ancestors()).collect();
    let name = |path: &&Path| {
        folders
            .iter()
            .find_map(|it| Some(path.strip_prefix(it).ok()?.into()))
    };
    absent
        .iter()
        .filter(|it| !searched.contains(*it))
        .filter_map(name)
        .collect()
}

struct Used {
    /// From the program's folder.
    name: PathBuf,
    path: PathBuf,
}

/// The files in the original's surroundings that a run read, other than the build's own and those
/// that its command or its options name.
fn used_beside(touches: &[Touch], setup: &Setup, build: &Build, is_copy: bool) -> Vec<Used> {
    let home = home_of(build);
    let own = setup
        .builds()
        .flat_map(Build::files)
        .map(|it| it.path.path().to_owned());
    let apart: HashSet<_> = own.chain(named_paths(setup)).map(|it| real(&it)).collect();
    let allowed = || (setup.options.allow_read.iter()).chain(&setup.options.allow_write);
    let used = |touch: &Touch| {
        // A link is kept under the name by which it is asked for. In a copy, links lead to originals.
        let path = match is_copy {
            true => real(&touch.path),
            false => real(touch.path.parent()?).join(touch.path.file_name()?),
        };
        surroundings(&home).find(|it| path.starts_with(it))?;
        let name = match path.strip_prefix(&home) {
            Ok(name) => name.to_owned(),
            Err(_) => Path::new("..").join(path.strip_prefix(home.parent()?).ok()?),
        };
        let is_allowed = allowed().any(|it| path.starts_with(it.path()));
        let is_wanted =
            path.is_file() && !is_allowed && !is_packaged(&path) && !apart.contains(&real(&path));
        is_wanted.then_some(Used { name, path })
    };
    let read = touches.iter().filter(|it| it.purpose == Purpose::Read);
    read.filter_map(used).collect()
}

fn keep(
    store: &Store,
    target: &TargetName,
    build: &Build,
    used: &[Used],
    kept: &[KeptFile],
) -> Result<(), Error> {
    let mut new = Vec::new();
    for Used { name, path } in used {
        let old = kept.iter().find(|it| it.name.path() == name);
        let has_room = old.is_some() || kept.len() + new.len() < MOST_FILES;
        let fits = path.metadata().is_ok_and(|it| it.len() <= LARGEST_BYTES);
        if has_room
            && fits
            && old.is_none_or(|it| read::digest(path) != Some(it.digest))
            && let Ok(mut file) = read::open_regular(path)
        {
            new.push(KeptFile {
                path: path.into(),
                name: name.into(),
                digest: store.copy_file(&mut file)?,
            });
        }
    }
    if !new.is_empty() {
        store.keep_beside(target, build, &new)?;
    }
    Ok(())
}

/// Whether an original is no longer what the build had. The program's copy dates from its registration.
fn is_newer(store: &Store, build: &Build, file: &Used, kept: &[KeptFile]) -> bool {
    match kept.iter().find(|it| it.name.path() == file.name) {
        Some(kept) => read::digest(&file.path) != Some(kept.digest),
        None => read::modified(&file.path) > read::modified(&store.file_path(build.program.digest)),
    }
}
