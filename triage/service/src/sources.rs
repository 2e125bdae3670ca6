//! Source files, as they were when a build was first triaged.

use crate::setup::Modules;
use crate::{Error, read};
use parking_lot::Mutex;
use rootward_finding::{Finding, Place};
use rootward_store::{Build, Digest, SourceMap, Store, Target};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_FILES_PER_CRASH: usize = 32;

/// The text of one source file.
#[derive(Debug)]
pub struct Source(String);

impl Source {
    pub fn new(content: &[u8]) -> Self {
        let text = String::from_utf8_lossy(content);
        let text = text.trim_start_matches('\u{feff}');
        // Compilers take a carriage return by itself as the end of a line too.
        Self(text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// The lines from number `first` on, counting from 1.
    pub fn lines_from(&self, first: u32) -> impl Iterator<Item = &str> {
        self.0.lines().skip((first as usize).saturating_sub(1))
    }

    pub fn line(&self, number: u32) -> Option<&str> {
        self.lines_from(number).next().filter(|_| number > 0)
    }
}

/// Reads kept source files, each once.
pub struct Collection<'a> {
    store: &'a Store,
    read: Mutex<HashMap<Digest, Arc<Source>>>,
}

impl<'a> Collection<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            read: Mutex::default(),
        }
    }

    pub fn get(&self, digest: Digest) -> Result<Arc<Source>, Error> {
        let mut read = self.read.lock();
        if let Some(source) = read.get(&digest) {
            return Ok(Arc::clone(source));
        }
        let source = Arc::new(Source::new(&self.store.read_file(digest)?));
        read.insert(digest, Arc::clone(&source));
        Ok(source)
    }

    /// Takes a file that is not in the store, for as long as this collection lasts.
    fn hold(&self, content: &[u8]) -> Digest {
        let digest = Digest::of(content);
        let source = Arc::new(Source::new(content));
        self.read.lock().insert(digest, source);
        digest
    }
}

/// Copies into the store the source files that a build's findings point at.
pub struct Keeper<'a> {
    store: &'a Store,
    target: &'a Target,
    /// Whether the build has been replaced, so that source edited since is not its source.
    superseded: bool,
    /// When the last of the build's files was written.
    built: Option<SystemTime>,
    seen: Mutex<HashMap<String, Option<Digest>>>,
    newer: Mutex<BTreeSet<PathBuf>>,
    pub modules: Modules,
    /// Gets the copies in place of the store.
    pub loan: Option<Arc<Collection<'a>>>,
}

impl<'a> Keeper<'a> {
    pub fn new(store: &'a Store, target: &'a Target, superseded: bool) -> Self {
        let files = target.setup.build.files();
        let written = files.filter_map(|file| read::modified(file.path.path()));
        Self {
            store,
            target,
            superseded,
            built: written.max(),
            seen: Mutex::default(),
            newer: Mutex::default(),
            modules: Modules::of(&target.setup),
            loan: None,
        }
    }

    /// The files kept so far that were written after the build. A fresh checkout looks so too.
    pub fn newer_than_build(&self) -> Vec<PathBuf> {
        self.newer.lock().iter().cloned().collect()
    }

    /// The copies for a finding, by the names that it gives the files.
    pub fn keep(&self, finding: &Finding) -> Result<BTreeMap<String, Digest>, Error> {
        self.keep_only(finding, |_| true)
    }

    /// As [`Self::keep`], but a file that `may_read` refuses is not touched.
    pub fn keep_only(
        &self,
        finding: &Finding,
        may_read: impl Fn(&str) -> bool,
    ) -> Result<BTreeMap<String, Digest>, Error> {
        let ends = [&finding.cause.place, &finding.ending.site];
        let steps = finding.steps.iter().map(|step| &step.place);
        let others = finding.other_causes.iter().map(|other| &other.place);
        let guard = finding.guard.iter().map(|guard| &guard.place);
        let mut kept = BTreeMap::new();
        let mut seen = self.seen.lock();
        for place in ends.into_iter().chain(others).chain(guard).chain(steps) {
            let Some(file) = file_in_debug_info(place).filter(|file| may_read(file)) else {
                continue;
            };
            let digest = match seen.get(file) {
                Some(digest) => *digest,
                None => self.keep_file(file, self.modules.is_kept(place))?,
            };
            seen.insert(file.clone(), digest);
            kept.extend(digest.map(|digest| (file.clone(), digest)));
            if kept.len() == MAX_FILES_PER_CRASH {
                break;
            }
        }
        Ok(kept)
    }

    /// Code that is not `in_build` may have been rebuilt unnoticed, so its source is read afresh.
    fn keep_file(&self, file: &str, in_build: bool) -> Result<Option<Digest>, Error> {
        let Target { name, setup, .. } = self.target;
        let path = remap(Path::new(file), &setup.options.source_maps);
        let key = path.to_string_lossy();
        let builds = Digest::of_parts(setup.builds().map(Build::id));
        if let Some(kept) = self.store.source(name, builds, &key)?.filter(|_| in_build) {
            return Ok(Some(kept));
        }
        let Some((found, content)) = self.read(&path) else {
            return Ok(None);
        };
        if in_build && !self.is_current(&found) {
            return Ok(None);
        }
        if let Some(collection) = &self.loan {
            return Ok(Some(collection.hold(&content)));
        }
        if !in_build {
            return Ok(Some(self.store.put_file(&content)?));
        }
        if self.built.is_some() && read::modified(&found) > self.built {
            self.newer.lock().insert(found);
        }
        Ok(Some(self.store.keep_source(name, builds, &key, &content)?))
    }

    /// A relative name is tried from the program's folder outwards, then from here.
    fn read(&self, path: &Path) -> Option<(PathBuf, Vec<u8>)> {
        let program = self.target.setup.build.program.path.path();
        let folders = program.ancestors().skip(1).chain([Path::new(".")]);
        let found = folders
            .map(|folder| respell(&folder.join(path)))
            .find(|path| path.is_file())?;
        let content = read::bounded(&found, MAX_FILE_BYTES).ok()?;
        Some((found, content))
    }

    fn is_current(&self, path: &Path) -> bool {
        let registered = UNIX_EPOCH + Duration::from_secs(self.target.updated + 1);
        !self.superseded || read::modified(path).is_some_and(|edited| edited < registered)
    }
}

/// Debug info gives bytes that are not UTF-8 as U+FFFD. Each folder knows their true spelling.
pub fn respell(path: &Path) -> PathBuf {
    path.iter().fold(PathBuf::new(), |folder, part| {
        let lossy = part
            .to_str()
            .filter(|part| part.contains(char::REPLACEMENT_CHARACTER));
        let entry = lossy.and_then(|lossy| {
            let mut entries = folder.read_dir().ok()?.flatten();
            entries.find(|entry| entry.file_name().to_string_lossy() == lossy)
        });
        entry.map_or_else(|| folder.join(part), |entry| entry.path())
    })
}

/// A place outside any module can only have come from what the target printed, and the target
/// does not get to choose files to read.
fn file_in_debug_info(place: &Place) -> Option<&String> {
    place.file.as_ref().filter(|_| !place.module.is_empty())
}

/// Applies the mapping with the longest matching folder.
pub fn remap(path: &Path, maps: &[SourceMap]) -> PathBuf {
    maps.iter()
        .filter_map(|map| Some((map, path.strip_prefix(map.from.path()).ok()?)))
        .max_by_key(|(map, _)| map.from.0.len())
        .map_or_else(|| path.to_owned(), |(map, rest)| map.to.path().join(rest))
}
