//! Keeps all that libFuzzer finds in an instance's `queue` and `crashes`, named as AFL++ would.
//!
//! libFuzzer itself works in a scratch corpus of copies, from which it deletes as it pleases.

use crate::listing::children;
use crate::names::{CRASHES, HANGS, QUEUE};
use crate::protocol;
use crate::queue::Queue;
use sha1::{Digest, Sha1};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

const DIGEST_DIGITS: usize = 40;
/// Keeps the listing of a large corpus to a small part of one CPU.
const PAUSE_PER_LOOK: u32 = 100;

/// What came of a round.
#[derive(Default)]
pub struct Filed {
    pub has_fault: bool,
    /// The fault was an entry itself, which is not loaded again.
    pub has_lost_entry: bool,
}

pub struct Kept {
    instance: PathBuf,
    started: Instant,
    /// How long earlier runs fuzzed, as far as their finds show.
    earlier: Duration,
    next_look: Instant,
    /// The entries that may be loaded.
    usable: BTreeMap<u32, PathBuf>,
    /// Every entry, by digest.
    ids: HashMap<String, u32>,
    next_id: u32,
    /// The digests of crashes and hangs.
    faults: HashSet<String>,
    /// So far in this round.
    filed: Filed,
}

impl Kept {
    pub fn open(instance: &Path) -> Self {
        let Queue { entries, crashes } = Queue::read(instance);
        let times = entries.iter().map(|entry| entry.found_after);
        let times = times.chain(crashes.iter().map(|crash| crash.found_after));
        let faults = [CRASHES, HANGS].map(|folder| children(&instance.join(folder)));
        let mut kept = Self {
            instance: instance.into(),
            started: Instant::now(),
            earlier: times.flatten().max().unwrap_or_default(),
            next_look: Instant::now(),
            usable: BTreeMap::new(),
            ids: HashMap::new(),
            next_id: entries.last().map_or(0, |entry| entry.id + 1),
            faults: faults.iter().flatten().map(|p| digest_in(p)).collect(),
            filed: Filed::default(),
        };
        for entry in entries {
            kept.note(entry.id, digest_in(&entry.path), entry.path);
        }
        kept
    }

    pub fn corpus(&self) -> PathBuf {
        protocol::folder(&self.instance).join("corpus")
    }

    pub fn artifacts(&self) -> PathBuf {
        protocol::folder(&self.instance).join("artifacts")
    }

    pub fn usable(&self) -> impl Iterator<Item = u32> {
        self.usable.keys().copied()
    }

    /// Takes in the seeds, and whatever a run that was killed left behind.
    pub fn stock(&mut self, seeds: &[PathBuf]) -> io::Result<()> {
        let own = [QUEUE, CRASHES, HANGS].map(|name| self.instance.join(name));
        for folder in own.into_iter().chain([self.corpus(), self.artifacts()]) {
            fs::create_dir_all(folder)?;
        }
        for content in seeds.iter().filter_map(|seed| fs::read(seed).ok()) {
            self.add(&content)?;
        }
        self.file_finds(None).map(drop)
    }

    /// Makes the corpus hold these entries and no others. All in it must have been filed.
    pub fn lay_out(&self, wanted: &[u32]) -> io::Result<()> {
        let entries = wanted.iter().filter_map(|id| self.usable.get(id));
        let mut lacking: HashMap<OsString, _> =
            entries.map(|path| (digest_in(path).into(), path)).collect();
        for present in children(&self.corpus()) {
            if lacking
                .remove(present.file_name().unwrap_or_default())
                .is_none()
            {
                fs::remove_file(present)?;
            }
        }
        for (name, path) in lacking {
            match fs::copy(path, self.corpus().join(name)) {
                Err(error) if path.exists() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Files what is new while libFuzzer runs, if a look is due. It outlives the crashes of its
    /// unguarded copies.
    pub fn keep_new_finds(&mut self, base_unit: Option<&str>) -> io::Result<()> {
        let started = Instant::now();
        if started >= self.next_look {
            self.file_entries()?;
            let mut artifacts = children(&self.artifacts());
            artifacts.retain(|it| fs::read(it).is_ok_and(|all| digest_of(&all) == digest_in(it)));
            self.file_faults(artifacts, base_unit)?;
            self.next_look = Instant::now() + started.elapsed() * PAUSE_PER_LOOK;
        }
        Ok(())
    }

    /// Files everything once libFuzzer has ended. `base_unit` is the digest of the fault's parent.
    pub fn file_finds(&mut self, base_unit: Option<&str>) -> io::Result<Filed> {
        self.file_entries()?;
        self.file_faults(children(&self.artifacts()), base_unit)?;
        Ok(std::mem::take(&mut self.filed))
    }

    fn file_faults(&mut self, artifacts: Vec<PathBuf>, base_unit: Option<&str>) -> io::Result<()> {
        for path in artifacts {
            let name = String::from_utf8_lossy(crate::listing::name(&path)).into_owned();
            let folder = match name.split('-').next() {
                Some("crash" | "leak" | "oom") => CRASHES,
                Some("timeout") => HANGS,
                _ => continue,
            };
            let digest = digest_in(&path);
            let entry = self.ids.get(&digest);
            self.filed.has_lost_entry |= entry.is_some_and(|id| self.usable.remove(id).is_some());
            self.filed.has_fault = true;
            let number = self.faults.len();
            if self.faults.insert(digest) {
                let parent = base_unit.and_then(|digest| self.ids.get(digest));
                let name = self.name(number, parent, &name);
                fs::rename(&path, self.instance.join(folder).join(name))?;
            } else {
                fs::remove_file(&path)?;
            }
        }
        Ok(())
    }

    fn file_entries(&mut self) -> io::Result<()> {
        for path in children(&self.corpus()) {
            let digest = digest_in(&path);
            // One that does not match its name is still being written.
            if !self.ids.contains_key(&digest)
                && let Ok(content) = fs::read(&path)
                && digest_of(&content) == digest
            {
                self.add(&content)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, content: &[u8]) -> io::Result<()> {
        let digest = digest_of(content);
        if !self.ids.contains_key(&digest) {
            let name = self.name(self.next_id as usize, None, &digest);
            let path = self.instance.join(QUEUE).join(name);
            protocol::replace(&path, content, |_| Ok(()))?;
            self.note(self.next_id, digest, path);
            self.next_id += 1;
        }
        Ok(())
    }

    fn note(&mut self, id: u32, digest: String, path: PathBuf) {
        if !self.faults.contains(&digest) {
            self.usable.insert(id, path);
        }
        self.ids.insert(digest, id);
    }

    fn name(&self, number: usize, parent: Option<&u32>, original: &str) -> String {
        let time = (self.earlier + self.started.elapsed()).as_millis();
        let source = parent.map(|id| format!(",src:{id:06}")).unwrap_or_default();
        format!("id:{number:06}{source},time:{time},orig:{original}")
    }
}

fn digest_of(content: &[u8]) -> String {
    format!("{:x}", Sha1::digest(content))
}

/// Every name here ends in the content's digest.
fn digest_in(path: &Path) -> String {
    let name = crate::listing::name(path);
    String::from_utf8_lossy(&name[name.len().saturating_sub(DIGEST_DIGITS)..]).into()
}
