//! What the server keeps of a target that it has packed.

use super::bundle::Content;
use super::pack::{Packed, pack};
use crate::plan::{Stamp, is_in_place, stamp};
use crate::setup::Modules;
use rootward_store::{Digest, Store, Target};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::OnceLock;

pub struct SentTarget {
    pub target: Target,
    /// The bundle, as JSON.
    pub bundle: Content,
    /// Where the bundle is, and each of its contents.
    pub paths: HashMap<Digest, PathBuf>,
    pub stored_setup: Digest,
    pub modules: Modules,
    unkept: Vec<(PathBuf, Option<Stamp>)>,
    source_files: OnceLock<HashSet<String>>,
}

impl SentTarget {
    /// An error says why the target cannot travel.
    pub fn new(store: &Store, target: Target) -> Result<Self, String> {
        let Packed {
            bundle,
            mut paths,
            unkept,
        } = pack(store, &target.setup)?;
        let json = serde_json::to_vec(&bundle).map_err(|error| error.to_string())?;
        let keep = || Ok((store.put_file(&json)?, store.put_setup(&target.setup)?));
        let (digest, stored_setup) = keep().map_err(|error: crate::Error| error.to_string())?;
        paths.insert(digest, store.file_path(digest));
        let size = json.len() as u64;
        Ok(Self {
            bundle: Content { digest, size },
            paths,
            stored_setup,
            modules: Modules::of(&target.setup),
            unkept: Vec::from_iter(unkept.iter().map(|path| (path.clone(), stamp(path)))),
            source_files: OnceLock::new(),
            target,
        })
    }

    /// Whether it still is what `target` would be packed as. `compact` may have deleted its files.
    pub fn is_current(&self, store: &Store, target: &Target) -> bool {
        let is_stored = |digest: &Digest| store.file_path(*digest).is_file();
        self.target == *target
            && [self.bundle.digest, self.stored_setup]
                .iter()
                .all(is_stored)
            && self.unkept.iter().all(|(path, then)| stamp(path) == *then)
    }

    /// The source files that the target's debug info names. A result may name any other in vain.
    pub fn source_files(&self, store: &Store) -> Result<&HashSet<String>, crate::Error> {
        if let Some(files) = self.source_files.get() {
            return Ok(files);
        }
        let mut modules = Vec::new();
        for build in self.target.setup.builds() {
            let copy = (!is_in_place(build)).then(|| store.build_folder(build));
            let copy = copy.transpose()?;
            for file in std::iter::once(&build.program).chain(&build.libraries) {
                modules.push(match &copy {
                    Some(folder) => folder.join(file.name.path()),
                    None => file.path.path().to_owned(),
                });
            }
        }
        // The system's libraries, and any plugin that an argument names.
        modules.extend(self.unkept.iter().map(|(path, _)| path.clone()));
        let files = (modules.iter()).flat_map(|path| rootward_symbols::source_files(path));
        Ok(self.source_files.get_or_init(|| files.collect()))
    }
}
