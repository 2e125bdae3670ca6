//! The entries and crashes in an instance's folder, and what their names say of their descent.

use crate::folder::Folder;
use crate::listing::{children, name};
use crate::names::{CRASHES, QUEUE, number};
use crate::{Error, afl, names, protocol};
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// An input that the fuzzer keeps for mutation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its number in its instance, for one run.
    pub id: u32,
    /// Where it is. AFL++ may shorten the file later, keeping its coverage.
    pub path: PathBuf,
    /// Whether the user gave it.
    pub is_seed: bool,
    /// The number of the entry that it was mutated from.
    pub parent: Option<u32>,
    /// How long the instance had fuzzed when it was found.
    pub found_after: Option<Duration>,
}

/// An input that the fuzzer saw crash.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Crash {
    /// Where it is.
    pub path: PathBuf,
    /// The number of the entry that it was mutated from. Unknown for one from before a resume.
    pub parent: Option<u32>,
    /// How long the instance had fuzzed when it was found.
    pub found_after: Option<Duration>,
}

/// One instance's inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Queue {
    /// In the order of their numbers.
    pub entries: Vec<Entry>,
    /// Sorted by path.
    pub crashes: Vec<Crash>,
}

impl Queue {
    /// The entry with this number.
    pub fn entry(&self, id: u32) -> Option<&Entry> {
        let index = self.entries.binary_search_by_key(&id, |entry| entry.id);
        self.entries.get(index.ok()?)
    }

    /// What an instance's folder holds now. A folder that is missing holds nothing.
    pub(crate) fn read(instance: &Path) -> Self {
        let mut queue = Self {
            entries: entries(&instance.join(QUEUE)),
            crashes: Vec::new(),
        };
        for folder in children(instance) {
            if name(&folder).starts_with(CRASHES.as_bytes()) {
                queue.crashes.extend(crashes(&folder));
            }
        }
        queue.crashes.sort_by(|a, b| a.path.cmp(&b.path));
        queue
    }
}

/// Lists each instance in an AFL++ output folder, or the one that `path` is, or whose `queue` it is.
///
/// A folder of inputs that are named as AFL++ names them counts as a queue. Any other gives nothing.
pub fn queues(path: &Path) -> Result<Vec<Queue>, Error> {
    let unreadable = |reason| Error::Unreadable {
        path: path.into(),
        reason,
    };
    let folder = Folder::read(path, crate::listing::MAX_ENTRIES).map_err(unreadable)?;
    let real = fs::canonicalize(path).map_err(unreadable)?;
    let mut found = if path.join(QUEUE).is_dir() {
        vec![Queue::read(path)]
    } else if let Some(instance) = real.parent().filter(|_| real.ends_with(QUEUE)) {
        vec![Queue::read(instance)]
    } else if folder.has_file(names::is_afl_entry) {
        let (entries, crashes) = (entries(path), Vec::new());
        vec![Queue { entries, crashes }]
    } else {
        let instances = folder.folders().map(|instance| &instance.path);
        instances.map(|instance| Queue::read(instance)).collect()
    };
    found.retain(|queue| !queue.entries.is_empty());
    Ok(found)
}

/// The queues' entries of the AFL++ instances that these paths are, hold or lie in.
pub fn corpus(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut instances = BTreeSet::new();
    for path in paths {
        let near = children(path).into_iter().chain([path.clone()]);
        let near = near.filter(|folder| folder.is_dir() && afl::is_instance(folder));
        instances.extend(near.filter_map(|folder| fs::canonicalize(folder).ok()));
        instances.extend(afl::enclosing_instance(path));
    }
    let all = instances.iter().flat_map(|it| entries(&it.join(QUEUE)));
    all.map(|entry| entry.path).collect()
}

fn entries(folder: &Path) -> Vec<Entry> {
    let mut by_id = HashMap::new();
    // A report that a tool left beside an entry has a longer name, and sorts after it.
    for path in children(folder) {
        if let Some(id) = protocol::entry_number(name(&path)) {
            by_id.entry(id).or_insert_with(|| Entry {
                id,
                is_seed: is_seed(name(&path)),
                parent: parent(name(&path)),
                found_after: found_after(name(&path)),
                path,
            });
        }
    }
    let mut entries: Vec<_> = by_id.into_values().collect();
    entries.sort_by_key(|entry| entry.id);
    entries
}

fn crashes(folder: &Path) -> Vec<Crash> {
    // A resume sets the old crashes aside under a date, and numbers the queue afresh.
    let is_current = name(folder) == CRASHES.as_bytes();
    let paths = children(folder);
    let exists = |wanted: &[u8]| paths.binary_search_by(|p| name(p).cmp(wanted)).is_ok();
    let inputs = paths.iter().filter(|path| {
        let name = name(path);
        (names::is_afl_entry(name) || names::is_sha1(name)) && !names::is_note(name, exists)
    });
    let crash = |path: &PathBuf| Crash {
        parent: parent(name(path)).filter(|_| is_current),
        found_after: found_after(name(path)),
        path: path.clone(),
    };
    inputs.map(crash).collect()
}

/// After `orig:` comes a former name, whose fields are not this input's.
fn field<'a>(name: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    let fields = name.split(|&byte| byte == b',');
    let mut own = fields.take_while(|field| !field.starts_with(b"orig"));
    own.find_map(|field| field.strip_prefix(key)?.get(1..))
}

/// Of two spliced entries, the first had the turn. A synced input's `src` is in another queue.
fn parent(name: &[u8]) -> Option<u32> {
    let sources = field(name, b"src").filter(|_| field(name, b"sync").is_none())?;
    number(sources.split(|&byte| byte == b'+').next()?)
}

/// A resume marks what the fuzzer had found with `orig:` too, but keeps its source.
fn is_seed(name: &[u8]) -> bool {
    let has = |key: &[u8]| name.split(|&it| it == b',').any(|it| it.starts_with(key));
    has(b"orig") && !has(b"src")
}

fn found_after(name: &[u8]) -> Option<Duration> {
    number(field(name, b"time")?).map(Duration::from_millis)
}
