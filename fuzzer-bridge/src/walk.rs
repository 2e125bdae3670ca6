//! Walks a tree of folders, taking from each what its layout allows.

use crate::folder::{Entry, Folder, Layout};
use crate::listing::MAX_ENTRIES;
use crate::{Error, afl, names};
use std::collections::{HashSet, VecDeque};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Found {
    pub inputs: Vec<PathBuf>,
    pub skipped: Vec<(PathBuf, String)>,
    /// The folders of AFL instances.
    pub instances: Vec<PathBuf>,
}

pub fn walk(root: &Path) -> Result<Found, Error> {
    let mut walk = Walk::starting_at(root);
    let mut entries_left = MAX_ENTRIES;
    while let Some(next) = walk.pending.pop_front() {
        let is_root = next.path == root;
        if !is_root && !walk.first_visit(&next.path) {
            walk.skip(
                &next.path,
                "it links to a folder that was read, or to a parent",
            );
            continue;
        }
        match Folder::read(&next.path, entries_left + 1) {
            Ok(folder) => {
                entries_left = entries_left
                    .checked_sub(folder.entries.len())
                    .ok_or_else(|| Error::TooManyEntries(root.into()))?;
                if !is_root && afl::is_queue(&next.path, &folder) {
                    continue;
                }
                walk.visit(&next, &folder);
            }
            Err(reason) if is_root => {
                let path = root.into();
                return Err(Error::Unreadable { path, reason });
            }
            Err(reason) => walk.skip(&next.path, reason),
        }
    }
    walk.warn_of_unnamed(root);
    Ok(walk.found)
}

struct Pending {
    path: PathBuf,
    in_workspace: bool,
}

struct Walk {
    found: Found,
    pending: VecDeque<Pending>,
    /// Folders, by device and inode.
    seen: HashSet<(u64, u64)>,
    /// Files in a workspace whose names do not mark them as crashes.
    unnamed: usize,
}

impl Walk {
    fn starting_at(root: &Path) -> Self {
        // With the parents counted as seen, a link to one cannot pull in the rest of the disk.
        let real_root = fs::canonicalize(root).unwrap_or_else(|_| root.into());
        let parents = real_root.ancestors().filter_map(|p| fs::metadata(p).ok());
        Self {
            found: Found::default(),
            pending: VecDeque::from([Pending {
                path: root.into(),
                in_workspace: false,
            }]),
            seen: parents.map(|metadata| identity(&metadata)).collect(),
            unnamed: 0,
        }
    }

    fn first_visit(&mut self, folder: &Path) -> bool {
        fs::metadata(folder).map_or(true, |metadata| self.seen.insert(identity(&metadata)))
    }

    fn visit(&mut self, at: &Pending, folder: &Folder) {
        let layout = if afl::is_instance(&at.path) {
            self.found.instances.push(at.path.clone());
            Layout::Campaign
        } else if at.in_workspace || folder.folders().any(|f| afl::is_instance(&f.path)) {
            match folder.layout() {
                Layout::Campaign if at.in_workspace => Layout::Campaign,
                _ => Layout::Workspace,
            }
        } else {
            folder.layout()
        };

        for entry in folder.folders() {
            if names::is_crash_folder(entry.name()) {
                self.enter(entry, false);
            } else if layout != Layout::Campaign {
                self.enter(entry, layout == Layout::Workspace);
            }
        }
        if layout == Layout::Campaign {
            return;
        }
        for entry in folder.files() {
            if names::is_note(entry.name(), |name| folder.contains(name))
                || afl::is_readme(entry, folder)
            {
                continue;
            }
            if layout == Layout::Plain || names::is_crash(entry.name()) {
                self.take(entry);
            } else {
                self.unnamed += 1;
            }
        }
    }

    /// Links wait until last, so that a folder is read under its own name if it has one.
    fn enter(&mut self, entry: &Entry, in_workspace: bool) {
        let path = entry.path.clone();
        let next = Pending { path, in_workspace };
        if entry.is_link {
            self.pending.push_back(next);
        } else {
            self.pending.push_front(next);
        }
    }

    fn take(&mut self, entry: &Entry) {
        match &entry.metadata {
            Ok(metadata) if metadata.is_file() => self.found.inputs.push(entry.path.clone()),
            Ok(_) => self.skip(&entry.path, "it is not a regular file"),
            Err(reason) if entry.is_link => {
                self.skip(&entry.path, format!("the link leads nowhere: {reason}"));
            }
            Err(reason) => self.skip(&entry.path, reason),
        }
    }

    fn skip(&mut self, path: &Path, reason: impl ToString) {
        self.found.skipped.push((path.into(), reason.to_string()));
    }

    fn warn_of_unnamed(&mut self, root: &Path) {
        let files = match self.unnamed {
            0 => return,
            1 => "1 file in it is".to_owned(),
            count => format!("{count} files in it are"),
        };
        let reason = format!(
            "{files} not named as the fuzzer names a crash; to triage such a file, name it directly"
        );
        self.skip(root, reason);
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}
