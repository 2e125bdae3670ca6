//! A `/tmp` and a `/var/tmp` of a run's own, for programs that use fixed names there.
//!
//! Each is covered, in a mount namespace, by a folder in the scratch directory. Builds often lie in
//! `/tmp`, so what the run may use of the real one is mounted back in its place. Landlock's right to
//! write the cover reaches all that is mounted below it. So nothing is mounted that the run may not
//! read, and what it may not write is mounted read-only.
//!
//! An input with an absolute name is mounted there, and its folder is covered in the same way.

use super::Readable;
use super::places::{self, input_place, nearest_folder, real};
use crate::scratch::Scratch;
use crate::sys::{Mount, OwnTmp};
use crate::{Error, Launch};
use nix::unistd::{getegid, geteuid};
use std::collections::BTreeMap;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

pub(super) const SHARED_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];

/// Whether a path lies directly in a folder for everyone's temporary files.
pub(crate) fn is_in_shared_folder(path: &Path) -> bool {
    (SHARED_FOLDERS.iter()).any(|it| path.parent() == Some(Path::new(it)))
}

impl OwnTmp {
    pub(super) fn prepare(
        launch: &Launch,
        scratch: &Scratch,
        readable: &Readable,
    ) -> Result<Self, Error> {
        let input = input_place(launch);
        if let Some(reason) = input.as_ref().and_then(|it| unfitness(it, launch)) {
            return Err(Error::Invalid(reason));
        }
        let root = real(scratch.root());
        let writable = writable(launch).into_iter().chain([real(&scratch.home)]);
        let read_only = readable.trees.iter().cloned().chain([root.clone()]);
        // A folder sorts before what is in it, and the later of two equal paths counts.
        let kept: BTreeMap<_, _> = (read_only.map(|it| (it, true)))
            .chain(writable.map(|it| (it, false)))
            .collect();
        let mut own = Self {
            covers: Vec::new(),
            mounts: Vec::new(),
            user_map: format!("{0} {0} 1", geteuid()),
            group_map: format!("{0} {0} 1", getegid()),
        };
        let mut folders = covered(launch, readable);
        // The covers are in the scratch directory, so its own folder is the last to go.
        folders.sort_by_key(|it| root.starts_with(it));
        for (number, folder) in folders.iter().enumerate() {
            let cover = root.join(format!("shared-{number}"));
            fs::create_dir(&cover)?;
            let place = |path: &Path| Some(cover.join(path.strip_prefix(folder).ok()?));
            for (path, is_read_only) in &kept {
                let is_writable_anyway = || path.ancestors().any(|it| kept.get(it) == Some(&false));
                let is_wanted = path.exists() && !(*is_read_only && is_writable_anyway());
                if let Some(target) = place(path).filter(|_| is_wanted) {
                    make_like(path, &target)?;
                    own.mounts.push(Mount::new(path, &target, *is_read_only)?);
                }
            }
            if let Some(target) = input.as_deref().and_then(place) {
                make_like(&scratch.input, &target)?;
                own.mounts.push(Mount::new(&scratch.input, &target, false)?);
            }
            for link in links(launch, readable, folder) {
                if let (Some(copy), Ok(to)) = (place(&link), fs::read_link(&link)) {
                    // Links come last, so that nothing is made through one.
                    let _ = fs::create_dir_all(copy.parent().unwrap_or(&cover))
                        .and_then(|()| symlink(to, &copy));
                }
            }
            own.mounts.push(Mount::new(&cover, folder, false)?);
            own.covers.push(cover);
        }
        Ok(own)
    }
}

impl Mount {
    fn new(source: &Path, target: &Path, is_read_only: bool) -> io::Result<Self> {
        Ok(Self {
            source: CString::new(source.as_os_str().as_bytes())?,
            target: CString::new(target.as_os_str().as_bytes())?,
            is_read_only,
        })
    }
}

/// Why an input cannot be put in a place.
fn unfitness(place: &Path, launch: &Launch) -> Option<&'static str> {
    let is_plain = place.components().all(|it| it != Component::ParentDir);
    let is_in_root = nearest_folder(place).is_none_or(|it| it.parent().is_none());
    if !is_plain || is_in_root || places::is_kernels(place) || place.is_dir() {
        Some("the input's absolute name must be a file's, in a folder such as /tmp")
    } else if writable(launch).iter().any(|it| place.starts_with(it)) {
        Some("the input's absolute name must lie outside what --allow-write names")
    } else {
        None
    }
}

/// The shared folders, but for one that the run may read whole, and the folder of the input's name.
pub(crate) fn covered(launch: &Launch, readable: &Readable) -> Vec<PathBuf> {
    let mut folders = Vec::from(SHARED_FOLDERS.map(|it| real(it.as_ref())));
    folders.dedup();
    folders.retain(|it| it.is_dir() && !readable.trees.iter().any(|tree| it.starts_with(tree)));
    if let Some(folder) = input_place(launch).as_deref().and_then(nearest_folder)
        && !folders.iter().any(|it| folder.starts_with(it))
    {
        folders.push(folder.to_owned());
    }
    folders
}

/// What the run may write of the real folders. A fixed name is its own, even if it was allowed.
fn writable(launch: &Launch) -> Vec<PathBuf> {
    let is_replaced = |path: &PathBuf| {
        (is_in_shared_folder(path) && path.is_file())
            || SHARED_FOLDERS.iter().any(|it| *path == real(it.as_ref()))
    };
    let paths = launch.access.write.iter().map(|it| real(it));
    paths.filter(|it| !is_replaced(it)).collect()
}

/// The links in the folders that are mounted entry by entry, and those on the way to the build.
fn links(launch: &Launch, readable: &Readable, folder: &Path) -> Vec<PathBuf> {
    let listed = readable.listed.iter().filter(|it| it.starts_with(folder));
    let entries = listed.flat_map(fs::read_dir).flatten().flatten();
    let named = (launch.access.build.iter().chain(&launch.access.write))
        .chain(&launch.cwd)
        .chain([&launch.program]);
    let on_the_way = named.flat_map(|it| it.ancestors()).map(Path::to_owned);
    let links = (entries.map(|it| it.path()).chain(on_the_way)).filter(|it| it.is_symlink());
    let with_real_folder = |it: PathBuf| Some(real(it.parent()?).join(it.file_name()?));
    links.filter_map(with_real_folder).collect()
}

/// Makes an empty file or folder to mount `original` on.
fn make_like(original: &Path, target: &Path) -> io::Result<()> {
    if original.is_dir() {
        return fs::create_dir_all(target);
    }
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    fs::write(target, "")
}
