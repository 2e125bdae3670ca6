//! Gathers what a target needs on another machine, or says why it cannot run there.

use super::bundle::{Bundle, CLEAN_FILE, Content, Item, Section};
use crate::read;
use crate::setup::{LIBRARY_PATH, SAN_OPTIONS, paths_in_argument, paths_in_variable};
use rootward_store::{Build, Digest, KeptFile, OsText, Setup, Store};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Read;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];
/// Every machine has these folders, and none relies on what another has in them.
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// What is below these belongs to the machine on which the target runs.
const KERNEL: [&str; 3] = ["/dev", "/proc", "/sys"];

pub struct Packed {
    pub bundle: Bundle,
    /// Where the server has each of its contents.
    pub paths: HashMap<Digest, PathBuf>,
    /// Those files of which the store has no copy, so that they can change.
    pub unkept: Vec<PathBuf>,
}

pub fn pack(store: &Store, setup: &Setup) -> Result<Packed, String> {
    if let Some(reason) = tie_to_this_machine(setup) {
        return Err(reason);
    }
    let mut packed = Packed {
        bundle: Bundle {
            setup: with_inherited_options(setup),
            items: Vec::new(),
        },
        paths: HashMap::new(),
        unkept: Vec::new(),
    };
    for (number, build) in setup.builds().enumerate() {
        packed.add_build(store, number, build)?;
    }
    for (number, path) in named_files(&packed.bundle.setup)?.iter().enumerate() {
        packed.add_unkept(Section::Named(number), path)?;
    }
    if let Some(clean) = setup.options.clean {
        packed.add_clean(store, clean.digest)?;
    }
    Ok(packed)
}

fn tie_to_this_machine(setup: &Setup) -> Option<String> {
    let options = &setup.options;
    let written = options.allow_write.iter();
    let mut opened =
        (options.allow_read.iter()).chain(written.filter(|it| !is_temporary(it.path())));
    let is_shell = |build: &Build| {
        SHELLS
            .iter()
            .any(|it| build.program.path.path().ends_with(it))
    };
    if setup.builds().any(|build| build.script || is_shell(build)) {
        Some("it is a script, which may start any program; name the program itself".to_owned())
    } else if let Some(folder) = &options.cwd {
        Some(format!("it runs in the folder {folder}"))
    } else if let Some(folder) = &setup.args_folder {
        Some(format!("its arguments may be relative to {folder}"))
    } else {
        (opened.next()).map(|path| format!("its sandbox is opened to {path}"))
    }
}

fn is_program(path: &Path) -> bool {
    let mut start = [0; 2];
    let read = |mut file: fs::File| file.read_exact(&mut start);
    (path.is_file() && fs::File::open(path).and_then(read).is_ok() && start == *b"#!")
        || rootward_symbols::inspect(path).is_ok_and(|binary| binary.interpreter.is_some())
}

fn is_temporary(path: &Path) -> bool {
    TEMPORARY.iter().any(|folder| path == Path::new(folder))
}

/// The sanitizers' options in the server's environment count wherever the target runs.
fn with_inherited_options(setup: &Setup) -> Setup {
    let mut setup = setup.clone();
    let variables = &mut setup.options.env;
    let inherited =
        env::vars_os().filter(|(name, _)| name.as_bytes().ends_with(SAN_OPTIONS.as_bytes()));
    for (name, value) in inherited {
        match variables.iter_mut().rfind(|(given, _)| given.0 == name) {
            Some((_, given)) => given.0 = [&*value, &*given.0].join(OsStr::new(":")),
            None => variables.push((name.into(), value.into())),
        }
    }
    setup
}

fn named_files(setup: &Setup) -> Result<Vec<PathBuf>, String> {
    let paths = |word: &OsText, find: fn(&OsStr) -> Vec<Range<usize>>| {
        let path = |range| PathBuf::from(OsStr::from_bytes(&word.0.as_bytes()[range]));
        let mut paths: Vec<_> = find(&word.0).into_iter().map(path).collect();
        paths.retain(|it| !is_temporary(it) && !KERNEL.iter().any(|tree| it.starts_with(tree)));
        paths
    };
    let mut files = Vec::new();
    for path in (setup.args.iter()).flat_map(|arg| paths(arg, paths_in_argument)) {
        if path.is_dir() {
            return Err(format!("an argument names the folder {}", path.display()));
        }
        if is_program(&path) {
            return Err(format!("it may start {}", path.display()));
        }
        files.push(path);
    }
    for (name, value) in &setup.options.env {
        // The libraries travel themselves, and programs are looked for where the target runs.
        if name.0 == LIBRARY_PATH || name.0 == "PATH" {
            continue;
        }
        for path in paths(value, paths_in_variable) {
            if path.is_dir() {
                return Err(format!("{name} names the folder {}", path.display()));
            }
            files.push(path);
        }
    }
    files.retain(|path| path.is_file());
    Ok(files)
}

impl Packed {
    fn add_build(&mut self, store: &Store, number: usize, build: &Build) -> Result<(), String> {
        let program = rootward_symbols::inspect(&store.file_path(build.program.digest));
        let loader = program.map_err(|error| error.to_string())?.interpreter;
        let loader_name = loader.as_deref().and_then(Path::file_name).map(Into::into);
        self.add_kept(store, number, &build.program, loader_name)?;
        for file in build.files().skip(1) {
            self.add_kept(store, number, file, None)?;
        }
        let system = build.system_libraries.iter().map(OsText::path);
        (system.chain(loader.as_deref()))
            .try_for_each(|path| self.add_unkept(Section::System(number), path))
    }

    fn add_kept(
        &mut self,
        store: &Store,
        number: usize,
        file: &KeptFile,
        loader: Option<OsText>,
    ) -> Result<(), String> {
        let content = self.add_stored(store, file.digest)?;
        self.bundle.items.push(Item {
            content,
            section: Section::Build(number),
            name: real_name(file.path.path()).unwrap_or_else(|| file.name.clone()),
            alias: file.name.clone(),
            origin: file.path.clone(),
            loader,
        });
        Ok(())
    }

    fn add_clean(&mut self, store: &Store, digest: Digest) -> Result<(), String> {
        let content = self.add_stored(store, digest)?;
        let name = OsText::from(OsStr::new(CLEAN_FILE));
        self.bundle.items.push(Item {
            content,
            section: Section::Clean,
            alias: name.clone(),
            name,
            origin: store.file_path(digest).into(),
            loader: None,
        });
        Ok(())
    }

    fn add_stored(&mut self, store: &Store, digest: Digest) -> Result<Content, String> {
        let path = store.file_path(digest);
        let size = size(&path)?;
        self.paths.insert(digest, path);
        Ok(Content { digest, size })
    }

    fn add_unkept(&mut self, section: Section, path: &Path) -> Result<(), String> {
        let size = size(path)?;
        let unreadable = || format!("cannot read {}", path.display());
        let digest = read::digest(path).ok_or_else(unreadable)?;
        self.paths.entry(digest).or_insert_with(|| path.to_owned());
        self.unkept.push(path.to_owned());
        self.bundle.items.push(Item {
            content: Content { digest, size },
            section,
            name: real_name(path).ok_or_else(unreadable)?,
            alias: path.file_name().unwrap_or_default().into(),
            origin: path.into(),
            loader: None,
        });
        Ok(())
    }
}

fn size(path: &Path) -> Result<u64, String> {
    let file = fs::metadata(path);
    (file.map(|file| file.len()))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn real_name(path: &Path) -> Option<OsText> {
    Some(path.canonicalize().ok()?.file_name()?.into())
}
