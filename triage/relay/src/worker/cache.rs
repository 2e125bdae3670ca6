//! A worker's files and unpacked bundles, within a limit. What has gone unused for longest makes
//! room, and what is in use stays.

use super::Halt;
use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};
use parking_lot::Mutex;
use rootward_service::remote::{Bundle, Content, Digest};
use std::collections::{HashMap, HashSet};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// The folders of unpacked bundles, which last for one run, and of files by their hash.
const BUNDLES: &str = "parcels";
const FILES: &str = "files";

/// Fills an empty file with some content, and has checked its hash if it returns well.
pub type Fetch<'a> = &'a dyn Fn(Content, &mut File) -> Result<(), Halt>;

pub struct Cache {
    folder: PathBuf,
    limit: u64,
    entries: Mutex<HashMap<PathBuf, Entry>>,
    /// Held while anything is added, so that each thing is fetched once.
    filling: Mutex<()>,
    _claim: Flock<File>,
}

struct Entry {
    bytes: u64,
    used: SystemTime,
    pin: Arc<Pin>,
}

/// Keeps something in the cache.
pub struct Pin {
    pub path: PathBuf,
    /// The files that a folder was unpacked from.
    _links: Vec<Arc<Pin>>,
}

impl Cache {
    /// Takes the first folder in `root` that no other worker has.
    pub fn open(root: &Path, limit: u64) -> io::Result<Self> {
        if root.to_string_lossy().contains([':', ';', '$']) {
            return Err(io::Error::other(
                "the loader cannot take a path with any of `:;$`",
            ));
        }
        let (folder, _claim) = claim(root)?;
        let _ = fs::remove_dir_all(folder.join(BUNDLES));
        fs::create_dir_all(folder.join(BUNDLES))?;
        fs::create_dir_all(folder.join(FILES))?;
        let cache = Self {
            folder,
            limit,
            entries: Mutex::default(),
            filling: Mutex::default(),
            _claim,
        };
        for file in fs::read_dir(cache.folder.join(FILES))? {
            let (path, metadata) = file.and_then(|it| Ok((it.path(), it.metadata()?)))?;
            cache.add(path, Vec::new(), metadata.len(), metadata.modified()?);
        }
        cache.make_room(0);
        Ok(cache)
    }

    /// A file with this content.
    pub fn file(&self, content: Content, fetch: Fetch<'_>) -> Result<Arc<Pin>, Halt> {
        let _turn = self.filling.lock();
        self.fill(content, fetch)
    }

    /// A folder in which the bundle with this content is unpacked.
    pub fn bundle(&self, content: Content, fetch: Fetch<'_>) -> Result<Arc<Pin>, Halt> {
        let name = format!("{:.16}", content.digest.to_string());
        let path = self.folder.join(BUNDLES).join(name);
        if let Some(pin) = self.find(&path) {
            return Ok(pin);
        }
        let _turn = self.filling.lock();
        if let Some(pin) = self.find(&path) {
            return Ok(pin);
        }
        let json = fs::read(&self.fill(content, fetch)?.path)?;
        let bundle: Bundle = serde_json::from_slice(&json).map_err(io::Error::from)?;
        let contents: HashSet<_> = bundle.contents().collect();
        let sizes = contents.iter().map(|content| content.size);
        let needed = sizes.fold(bundle.unpacked_size(), u64::saturating_add);
        if needed > self.limit {
            return Err(self.no_room(needed));
        }
        let links = contents.into_iter().map(|it| self.fill(it, fetch));
        let links = links.collect::<Result<_, _>>()?;
        let bytes = bundle.unpacked_size();
        self.require_room(bytes)?;
        let _ = fs::remove_dir_all(&path);
        fs::create_dir(&path)?;
        bundle.unpack(&path, |digest| self.path_of(digest))?;
        Ok(self.add(path, links, bytes, SystemTime::now()))
    }

    fn fill(&self, content: Content, fetch: Fetch<'_>) -> Result<Arc<Pin>, Halt> {
        let path = self.path_of(content.digest);
        // Nothing here is flushed, so a power cut can have torn a file.
        if File::open(&path).and_then(Digest::of_reader).ok() == Some(content.digest)
            && let Some(pin) = self.find(&path)
        {
            return Ok(pin);
        }
        self.entries.lock().remove(&path);
        let _ = fs::remove_file(&path);
        self.require_room(content.size)?;
        let draft = self.folder.join("draft");
        let _ = fs::remove_file(&draft);
        let mut file = File::create_new(&draft)?;
        fetch(content, &mut file).inspect_err(|_| drop(fs::remove_file(&draft)))?;
        file.set_permissions(Permissions::from_mode(0o500))?;
        fs::rename(draft, &path)?;
        Ok(self.add(path, Vec::new(), content.size, SystemTime::now()))
    }

    fn path_of(&self, digest: Digest) -> PathBuf {
        self.folder.join(format!("{FILES}/{digest}"))
    }

    fn find(&self, path: &Path) -> Option<Arc<Pin>> {
        let mut entries = self.entries.lock();
        let entry = entries.get_mut(path).filter(|_| path.exists())?;
        entry.used = SystemTime::now();
        Some(Arc::clone(&entry.pin))
    }

    fn add(&self, path: PathBuf, _links: Vec<Arc<Pin>>, bytes: u64, used: SystemTime) -> Arc<Pin> {
        let pin = Arc::new(Pin { path, _links });
        let entry = Entry {
            bytes,
            used,
            pin: Arc::clone(&pin),
        };
        self.entries.lock().insert(pin.path.clone(), entry);
        pin
    }

    fn require_room(&self, bytes: u64) -> Result<(), Halt> {
        match bytes <= self.limit && self.make_room(bytes) {
            true => Ok(()),
            false => Err(self.no_room(bytes)),
        }
    }

    fn make_room(&self, bytes: u64) -> bool {
        let mut entries = self.entries.lock();
        while entries.values().map(|it| it.bytes).sum::<u64>() + bytes > self.limit {
            let unused = (entries.iter()).filter(|(_, it)| Arc::strong_count(&it.pin) == 1);
            let Some(path) = unused.min_by_key(|(_, it)| it.used).map(|it| it.0.clone()) else {
                return false;
            };
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
            entries.remove(&path);
        }
        true
    }

    fn no_room(&self, bytes: u64) -> Halt {
        let (needed, limit) = (bytes.div_ceil(1 << 20), self.limit >> 20);
        Halt::Unfit(format!(
            "{needed} MiB do not fit in its cache of {limit} MiB; raise its --cache-size"
        ))
    }
}

fn claim(root: &Path) -> io::Result<(PathBuf, Flock<File>)> {
    let mut number = 0;
    loop {
        let folder = root.join(format!("worker-{number}"));
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        match Flock::lock(File::open(&folder)?, FlockArg::LockExclusiveNonblock) {
            Ok(claim) => return Ok((folder.canonicalize()?, claim)),
            Err((_, Errno::EWOULDBLOCK)) => number += 1,
            Err((_, errno)) => return Err(errno.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;
    use std::io::Write;

    /// Gets a file of 100 such bytes, and says whether it had to be fetched.
    fn get(cache: &Cache, byte: u8) -> Option<(Arc<Pin>, bool)> {
        let (bytes, is_fetched) = ([byte; 100], Cell::new(false));
        let content = Content {
            digest: Digest::of(&bytes),
            size: 100,
        };
        let fetch = |_, file: &mut File| {
            is_fetched.set(true);
            Ok(file.write_all(&bytes)?)
        };
        let pin = cache.file(content, &fetch).ok()?;
        assert_eq!(fs::read(&pin.path).unwrap(), bytes);
        Some((pin, is_fetched.get()))
    }

    #[test]
    fn the_longest_unused_makes_room_and_what_is_in_use_stays() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open(root.path(), 250).unwrap();
        let fetched = [1, 2, 1, 3, 1, 2].map(|byte| get(&cache, byte).unwrap().1);
        assert_eq!(fetched, [true, true, false, true, false, true]);
        assert_eq!(fs::read_dir(cache.folder.join("files")).unwrap().count(), 2);

        let in_use = [get(&cache, 1), get(&cache, 2)];
        assert!(get(&cache, 3).is_none());
        drop(in_use);
        assert!(get(&cache, 3).is_some());
    }

    #[test]
    fn files_outlast_the_worker_unless_they_are_damaged() {
        let root = tempfile::tempdir().unwrap();
        let first = Cache::open(root.path(), 250).unwrap();
        let [_, torn] = [1, 2].map(|byte| get(&first, byte).unwrap().0.path.clone());
        assert_ne!(Cache::open(root.path(), 250).unwrap().folder, first.folder);
        drop(first);
        fs::remove_file(&torn).unwrap();
        fs::write(&torn, [0; 100]).unwrap();

        let second = Cache::open(root.path(), 250).unwrap();
        assert_eq!(
            [1, 2].map(|byte| get(&second, byte).unwrap().1),
            [false, true]
        );
    }
}
