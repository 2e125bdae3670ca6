//! A file that is opened at the first question about it.

use crate::FileAddress;
use crate::module::Module;
use rootward_finding::Place;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) struct LazyModule {
    path: PathBuf,
    debug_root: Arc<Path>,
    module: OnceLock<Option<Module>>,
}

impl LazyModule {
    pub fn new(path: &Path, debug_root: Arc<Path>) -> Self {
        Self {
            path: path.into(),
            debug_root,
            module: OnceLock::new(),
        }
    }

    pub fn get(&self) -> Option<&Module> {
        let open = || Module::open(&self.path, self.debug_root.clone()).ok();
        self.module.get_or_init(open).as_ref()
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.module.get(), Some(None))
    }

    /// A place of which only the file and the offset are known.
    pub fn bare_place(&self, offset: u64) -> Place {
        let name = self.path.file_name().unwrap_or_default();
        Place {
            module: name.to_string_lossy().into_owned(),
            offset,
            ..Place::default()
        }
    }

    pub fn places(&self, address: FileAddress) -> Vec<Place> {
        match self.get() {
            Some(module) => module.places(address, || self.bare_place(address.0)),
            None => vec![self.bare_place(address.0)],
        }
    }
}
