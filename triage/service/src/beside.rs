//! The data files and plugins that lie beside a build, which the store's copy of it needs too.
//!
//! Those that runs are seen to use are kept. The copy lies in a tree that mirrors the original's
//! path, with the kept files in their places and a link to the original of everything else.

use crate::reuse::is_packaged;
use crate::setup::{paths_in_argument, paths_in_variable};
use crate::{Error, Plan, Tried, read};
use rootward_finding::LackKind;
use rootward_runner::{INSTALLED_PARTS, Purpose, Touch};
use rootward_store::{Build, KeptFile, OsText, Setup, Store, Target, TargetName};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, iter};

const LARGEST_BYTES: u64 = 256 << 20;
const MOST_FILES: usize = 2000;

/// Makes a build's copy, and gives its tree and the folder of its program.
pub fn copy_of(
    store: &Store,
    target: &TargetName,
    setup: &Setup,
    build: &Build,
) -> Result<(PathBuf, PathBuf), Error> {
    let home = home_of(build);
    let mirrored = relative(&home);
    let own = (build.files()).map(|it| {
        let name = it.name.path().file_name().unwrap_or_default();
        (mirrored.join(name), it.digest)
    });
    let kept = store.files_beside(target, build)?;
    let kept = (kept.iter()).map(|it| (place_of(it.name.path(), mirrored), it.digest));
    let tree = store.folder_of(&Vec::from_iter(own.chain(kept)))?;
    if !is_packaged(&home) {
        let options = &setup.options;
        let named = (options.allow_read.iter().chain(&options.cwd)).map(|it| it.path().to_owned());
        for original in surroundings(&home).chain(named) {
            link_missing(&tree, &original, store.path());
        }
    }
    let folder = tree.join(mirrored);
    Ok((tree, folder))
}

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
    let written = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    match kept.iter().find(|it| it.name.path() == file.name) {
        Some(kept) => read::digest(&file.path) != Some(kept.digest),
        None => written(&file.path) > written(&store.file_path(build.program.digest)),
    }
}

fn named_paths(setup: &Setup) -> impl Iterator<Item = PathBuf> {
    let args = setup.args.iter().map(|it| (it, paths_in_argument(&it.0)));
    let values = (setup.options.env.iter()).map(|(_, it)| (it, paths_in_variable(&it.0)));
    args.chain(values).flat_map(|(OsText(word), ranges)| {
        ranges
            .into_iter()
            .map(|range| OsStr::from_bytes(&word.as_bytes()[range]).into())
    })
}

/// The folder in which a build's program finds itself.
fn home_of(build: &Build) -> PathBuf {
    let program = real(build.program.path.path());
    real(program.parent().unwrap_or(&program))
}

/// The folders in which a program in `home` has its files.
fn surroundings(home: &Path) -> impl Iterator<Item = PathBuf> {
    iter::once(home.to_owned()).chain(INSTALLED_PARTS.map(|it| home.with_file_name(it)))
}

fn place_of(name: &Path, folder: &Path) -> PathBuf {
    match name.strip_prefix("..") {
        Ok(rest) => folder.with_file_name(rest),
        Err(_) => folder.join(name),
    }
}

/// Links what the tree lacks of an original. Whatever fails shows later, as a file that is not found.
fn link_missing(tree: &Path, original: &Path, store: &Path) {
    let path = tree.join(relative(original));
    // Nothing must be made through a link, where it would land among the user's files.
    let is_linked = (path.ancestors().take_while(|it| *it != tree)).any(Path::is_symlink);
    if is_linked || original.starts_with(store) || !original.exists() {
        return;
    }
    if path.is_dir() {
        for entry in fs::read_dir(original).into_iter().flatten().flatten() {
            link_missing(tree, &entry.path(), store);
        }
    } else if let Some(folder) = path.parent() {
        let _ = fs::create_dir_all(folder).and_then(|()| symlink(original, &path));
    }
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

/// Without links or `..`, as far as it exists.
fn real(path: &Path) -> PathBuf {
    let by_name = || {
        path.components().fold(PathBuf::new(), |mut done, part| {
            match part {
                std::path::Component::ParentDir => drop(done.pop()),
                part => done.push(part),
            }
            done
        })
    };
    path.canonicalize().unwrap_or_else(|_| by_name())
}
