//! What a run may read: the system's folders, what lies beside its build, and what its command names.
//!
//! Landlock can only allow, so a folder that holds something hidden is replaced by its other entries.

use super::places::{entries, real};
use super::{named, places};
use crate::{Launch, cleaner, scratch, sys};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Where a program in `bin` has the rest of its files.
pub const INSTALLED_PARTS: [&str; 5] = ["lib", "lib64", "libexec", "share", "pyvenv.cfg"];
/// libtool leaves a script where the program should be, and the program in here.
pub const LIBTOOL: &str = ".libs";

/// Paths without links.
pub(crate) struct Readable {
    /// Files, and folders with all that is in them.
    pub trees: Vec<PathBuf>,
    /// Folders that can be listed although some of their files cannot be read. Interpreters and
    /// plugin loaders list the folder in which the store usually lies.
    pub listed: Vec<PathBuf>,
    /// Whether the folders below those can be listed too.
    pub lists_below: bool,
    /// What only `Access::read` opens.
    hidden: Vec<PathBuf>,
    /// Those of the user's folders in which even names are private.
    personal: Vec<PathBuf>,
    temporary: PathBuf,
    seen: Vec<PathBuf>,
}

impl Readable {
    pub fn of(launch: &Launch) -> Self {
        let secrets = places::secrets();
        let hidden = launch.access.hidden.iter().map(|it| real(it));
        // The input takes this file's place.
        let hidden = hidden.chain(places::input_place(launch));
        let mut readable = Self {
            lists_below: launch.access.lists_below || !sys::can_refer(),
            trees: Vec::new(),
            listed: Vec::new(),
            hidden: hidden.chain(secrets.iter().cloned()).collect(),
            personal: [&secrets, places::homes()].concat(),
            temporary: real(cleaner::temporary_folder()),
            seen: Vec::new(),
        };
        for folder in places::system() {
            readable.add(
                folder,
                &[places::homes(), places::private_settings()].concat(),
            );
        }
        for path in launch.access.read.iter().chain([&launch.program]) {
            readable.add(&real(path), &[PathBuf::from("/dev")]);
        }
        for file in launch.access.build.iter().chain([&launch.program]) {
            readable.add_program(file);
        }
        for path in named::paths(launch) {
            match named::is_code(&path) {
                true => readable.add_program(&path),
                false => readable.add_named(&real(&path), &path),
            }
        }
        readable
    }

    /// Whether a path without links can be opened.
    pub fn allows(&self, path: &Path) -> bool {
        let lists = |it: &PathBuf| it == path || (self.lists_below && path.starts_with(it));
        self.trees.iter().any(|it| path.starts_with(it))
            || (path.is_dir() && self.listed.iter().any(lists))
    }

    fn add_program(&mut self, program: &Path) {
        for file in std::iter::once(program.to_owned()).chain(named::interpreter(program)) {
            let target = real(&file);
            self.add_named(&target, &file);
            // A program finds its files by either of its names.
            for folder in [&file, &target].map(|it| it.parent().map(real)) {
                let Some(folder) = folder else { continue };
                self.add_named(&folder, &file);
                let prefix = folder.parent().filter(|_| folder.ends_with("bin"));
                if let Some(prefix) =
                    prefix.filter(|it| !places::is_common(it) && !self.is_hidden(it))
                {
                    for part in INSTALLED_PARTS {
                        self.add_named(&real(&prefix.join(part)), &file);
                    }
                }
            }
        }
    }

    /// Adds a file or a folder that `reason` leads to, unless it holds more than one program's things.
    fn add_named(&mut self, path: &Path, reason: &Path) {
        let is_within = |folders: &[PathBuf]| folders.iter().any(|it| path.starts_with(it));
        let is_known = self.seen.iter().any(|it| it == path)
            || (is_within(places::system())
                && !is_within(places::homes())
                && !is_within(places::private_settings()));
        if is_known || self.is_hidden(path) || places::is_common(path) {
            return;
        }
        self.seen.push(path.to_owned());
        let mut left_out = private_entries(path, reason);
        left_out.extend_from_slice(places::homes());
        self.add(path, &left_out);
    }

    /// Adds `root`, but for what is hidden or left out below it.
    fn add(&mut self, root: &Path, left_out: &[PathBuf]) {
        let is_below = |it: &&PathBuf| *it != root && it.starts_with(root);
        let holes = Vec::from_iter(self.hidden.iter().chain(left_out).filter(is_below));
        let mut pending = vec![root.to_owned()];
        while let Some(path) = pending.pop() {
            let holds = |it: &PathBuf| it.starts_with(&path);
            if holes.contains(&&path) || (path != root && self.is_scratch(&path)) {
                continue;
            } else if !holes.iter().copied().any(holds) && !holds(&self.temporary) {
                self.trees.push(path);
                continue;
            }
            pending.extend(entries(&path).map(|it| it.path()));
            if !self.personal.iter().any(holds) {
                self.listed.push(path);
            }
        }
    }

    fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|it| path.starts_with(it))
            || path.ancestors().any(|it| self.is_scratch(it))
    }

    fn is_scratch(&self, path: &Path) -> bool {
        path.file_name().is_some_and(scratch::is_scratch_name)
            && path.parent() == Some(&self.temporary)
    }
}

/// A file or folder that `wider` can read and `launch` cannot.
pub fn opened_by(wider: &Launch, launch: &Launch) -> Option<PathBuf> {
    let open = Readable::of(launch).trees;
    let mut trees = Readable::of(wider).trees.into_iter();
    trees.find(|tree| !open.iter().any(|it| tree.starts_with(it)))
}

/// Such as `.env`, `.git`, a key, a backup or another store. Under a strict umask the program is
/// as closed as they are, and a mode says nothing.
fn private_entries(folder: &Path, program: &Path) -> Vec<PathBuf> {
    let is_closed = |it: fs::Metadata| it.mode() & 0o044 == 0;
    let modes_tell = !program.metadata().is_ok_and(is_closed);
    let is_private = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        (name.as_encoded_bytes().starts_with(b".") && name != LIBTOOL)
            || (modes_tell && entry.metadata().is_ok_and(is_closed))
    };
    let private = entries(folder).filter(is_private);
    private.map(|it| it.path()).collect()
}
