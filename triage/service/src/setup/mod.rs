//! From a command line to a target: checks the program, and keeps a copy of its build.

mod arguments;
mod fuzzing;
mod libraries;
mod modules;
mod options_file;
mod program;
mod recorded;

pub use crate::target_error::TargetError;
pub(crate) use arguments::{named_files, paths_in_argument, paths_in_variable};
pub(crate) use libraries::{LIBRARY_PATH, list as list_libraries};
pub(crate) use modules::{Modules, names as module_names};
pub(crate) use options_file::SAN_OPTIONS;
pub use program::Program;

use crate::target_error::Problem;
use crate::{Clean, Error, Service, StoreError, Targets, read};
use rootward_store::{Build, Digest, KeptFile, OsText, RunOptions, Setup, Target, TargetName};
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// A program with its arguments.
#[derive(Clone, Debug)]
pub struct Command {
    /// The program.
    pub program: Program,
    /// Its arguments, with `@@` for the input's path.
    pub args: Vec<OsString>,
    /// The absolute folder that paths among them are relative to.
    pub folder: PathBuf,
}

/// What the user said about a target. What is left out stays as it was.
#[derive(Clone, Debug, Default)]
pub struct Definition {
    /// What to run.
    pub command: Option<Command>,
    /// The same program built with ASan.
    pub asan: Option<Program>,
    /// Inputs that pass. If there are any, they replace those that it had.
    pub clean: Clean,
    /// How to run it. Its paths are absolute.
    pub options: RunOptions,
}

impl Targets<'_> {
    /// Declares a target. A name that only triage has used so far can be taken.
    pub fn add(&self, name: TargetName, definition: Definition) -> Result<Target, Error> {
        if self
            .service
            .store
            .target(&name)?
            .is_some_and(|old| old.declared)
        {
            return Err(Error::TargetExists(name));
        }
        self.save(name, true, self.set_up(None, definition)?)
    }

    /// Registers a target's new build or options. With `reset`, its old options are dropped.
    pub fn update(
        &self,
        name: TargetName,
        mut definition: Definition,
        reset: bool,
    ) -> Result<Target, Error> {
        let mut old = self.service.target(&name)?.setup;
        if reset {
            self.service.forget_corpus(&name)?;
            old.asan = None;
            old.options = RunOptions::default();
        }
        let program = match &definition.command {
            Some(_) => None,
            None => Some(Program::find(&old.build.program.path.0)?),
        };
        refresh_asan(&old, &mut definition)?;
        let mut setup = self.set_up(Some(old), definition)?;
        if let Some(program) = program {
            setup.build = self.keep_build(&program, &setup.options)?;
        }
        self.save(name, true, setup)
    }

    /// The target to triage under.
    ///
    /// A declared target is never changed: the definition is laid over it for this once. Any
    /// other is set up afresh by a definition that has a command.
    pub fn for_triage(
        &self,
        name: TargetName,
        mut definition: Definition,
    ) -> Result<Target, Error> {
        let has_command = definition.command.is_some();
        match self.service.store.target(&name)? {
            Some(old) if old.declared || !has_command => {
                if has_command {
                    refresh_asan(&old.setup, &mut definition)?;
                }
                let setup = self.set_up(Some(old.setup), definition)?;
                Ok(Target { setup, ..old })
            }
            _ => self.save(name, false, self.set_up(None, definition)?),
        }
    }

    /// A target with another program and arguments in place of its own, such as the build that a
    /// fuzzer runs. It has the target's options and no ASan build, and is not saved.
    pub fn running(&self, old: &Target, command: Command) -> Result<Target, Error> {
        let definition = Definition {
            command: Some(command),
            options: old.setup.options.clone(),
            ..Definition::default()
        };
        Ok(Target {
            setup: self.set_up(None, definition)?,
            ..old.clone()
        })
    }

    /// A target with a new build in place of its own, for this once.
    pub(crate) fn for_verify(&self, old: &Target, new: Definition) -> Result<Target, Error> {
        let keeps_args = new.command.as_ref().is_some_and(|it| it.args.is_empty());
        let has_asan = new.asan.is_some();
        let mut setup = self.set_up(Some(old.setup.clone()), new)?;
        if keeps_args {
            setup.args.clone_from(&old.setup.args);
            setup.args_folder.clone_from(&old.setup.args_folder);
        }
        // A build elsewhere has no `.options` beside it, and would pass for lack of them.
        let (now, before) = (&mut setup.build.fuzzing, &old.setup.build.fuzzing);
        if now.settings.origin.is_none() && before.settings.origin.is_some() {
            now.settings.clone_from(&before.settings);
        }
        // An ASan build that was not rebuilt with the program would still show the old bugs.
        if let Some(stale) = setup.asan.take_if(|_| !has_asan) {
            let program = Program::find(&stale.program.path.0).ok();
            let now = program
                .map(|it| self.keep_build(&it, &setup.options))
                .transpose()?;
            let is_same_build = setup.build.id() == old.setup.build.id();
            setup.asan = now.filter(|now| (now.id() == stale.id()) == is_same_build);
        }
        Ok(Target {
            setup,
            ..old.clone()
        })
    }

    /// Forgets a target with its crashes and bugs, and says how many those were.
    pub fn remove(&self, name: &TargetName) -> Result<Totals, Error> {
        let totals = self.service.totals(name)?;
        self.service.store.remove_target(name)?;
        Ok(totals)
    }

    fn save(&self, name: TargetName, declared: bool, setup: Setup) -> Result<Target, Error> {
        let target = Target {
            name,
            declared,
            updated: rootward_store::now(),
            setup,
        };
        self.service.store.put_target(&target)?;
        Ok(target)
    }

    fn set_up(&self, old: Option<Setup>, new: Definition) -> Result<Setup, Error> {
        let mut options = new.options;
        options.clean = new.clean.keep(&self.service.store)?.or(options.clean);
        let old_cwd = old.as_ref().and_then(|old| old.options.cwd.as_ref());
        if let (None, Ok(here)) = (options.cwd.as_ref().or(old_cwd), env::current_dir()) {
            let values = options.env.iter_mut().map(|(_, value)| &mut value.0);
            values.for_each(|value| arguments::anchor_list(value, &here));
        }
        if let Some(old) = &old {
            options = overlay(&old.options, options);
        }
        let input_name = options.input_name.as_ref();
        if input_name.is_some_and(|it| it.path().is_relative()) && options.cwd.is_some() {
            return Err(Error::InputNameInCwd);
        }
        let store = self.service.store.path();
        let mut writable = options.allow_write.iter().map(OsText::path);
        if let Some(path) = writable.find(|it| store.starts_with(it) || it.starts_with(store)) {
            return Err(Error::ExposesStore(path.to_owned()));
        }
        let asan = match &new.asan {
            Some(program) => Some(self.keep_build(program, &options)?),
            None => old.as_ref().and_then(|old| old.asan.clone()),
        };
        let Some(command) = new.command else {
            return Ok(Setup {
                asan,
                options,
                ..old.ok_or(Error::NoProgram)?
            });
        };
        let mut args = command.args;
        let needs_folder = options.cwd.is_none() && !arguments::anchor(&mut args, &command.folder);
        let args_folder = needs_folder.then(|| command.folder.into());
        let found = fuzzing::source_maps(&command.program, &options.source_maps);
        options.source_maps.extend(found);
        Ok(Setup {
            build: self.keep_build(&command.program, &options)?,
            asan,
            args: args.into_iter().map(OsText).collect(),
            args_folder,
            options,
        })
    }

    fn keep_build(&self, program: &Program, options: &RunOptions) -> Result<Build, Error> {
        let binary = program.binary();
        let found = libraries::find(program, options)?;
        let (system, own): (Vec<_>, Vec<_>) = found
            .libraries
            .into_iter()
            .partition(|library| library.is_system());
        let mut debug_files = binary
            .map(|binary| binary.debug_files.clone())
            .unwrap_or_default();
        for library in &own {
            let inspected = rootward_symbols::inspect(&library.path);
            debug_files.extend(inspected.into_iter().flat_map(|binary| binary.debug_files));
        }
        // The sandbox must let the kernel read it.
        let loader = binary.and_then(|it| it.interpreter.as_ref());
        let own_loader = loader.filter(|it| !crate::read::is_packaged(it));
        Ok(Build {
            program: self.keep_file(program.path(), None)?,
            libraries: (own.iter())
                .map(|library| self.keep_file(&library.path, Path::new(&library.name).file_name()))
                .collect::<Result<_, _>>()?,
            debug_files: (debug_files.iter())
                .map(|path| self.keep_file(path, None))
                .collect::<Result<_, _>>()?,
            system_libraries: system
                .iter()
                .map(|library| &library.path)
                .chain(own_loader)
                .map(Into::into)
                .collect(),
            library_path: found.library_path.map(OsText),
            script: binary.is_none(),
            libfuzzer: binary.is_some_and(|binary| binary.libfuzzer),
            shadow_memory: binary
                .is_some_and(|binary| binary.sanitizers.iter().any(|name| *name != "undefined")),
            has_lines: binary.is_some_and(|binary| {
                !matches!(binary.debug_info, rootward_symbols::DebugInfo::None)
            }),
            fuzzing: fuzzing::of(program)?,
        })
    }

    fn keep_file(&self, path: &Path, name: Option<&OsStr>) -> Result<KeptFile, Error> {
        let unreadable = |error| TargetError::new(path, Problem::Unreadable(error));
        let mut file = read::open_regular(path).map_err(unreadable)?;
        Ok(KeptFile {
            path: path.into(),
            name: name.or(path.file_name()).unwrap_or_default().into(),
            digest: match self.keeps_builds {
                true => self.service.store.copy_file(&mut file)?,
                false => Digest::of_reader(file).map_err(unreadable)?,
            },
        })
    }
}

impl Service {
    /// The target of this name.
    pub fn target(&self, name: &TargetName) -> Result<Target, Error> {
        let target = self.store.target(name)?;
        Ok(target.ok_or_else(|| StoreError::UnknownTarget(name.clone()))?)
    }

    /// Whether there is a target of this name.
    pub fn has_target(&self, name: &TargetName) -> Result<bool, Error> {
        Ok(self.store.target(name)?.is_some())
    }

    /// Every target by name, with how much it has.
    pub fn all_targets(&self) -> Result<Vec<(Target, Totals)>, Error> {
        let count = |target: Target| self.totals(&target.name).map(|totals| (target, totals));
        self.store.targets()?.into_iter().map(count).collect()
    }
}

/// A new build must not be paired with the copy of an old ASan build.
fn refresh_asan(old: &Setup, definition: &mut Definition) -> Result<(), TargetError> {
    if let (None, Some(asan)) = (&definition.asan, &old.asan) {
        definition.asan = Some(Program::find(&asan.program.path.0)?);
    }
    Ok(())
}

fn overlay(old: &RunOptions, new: RunOptions) -> RunOptions {
    /// The old items that no new one replaces, then the new ones.
    fn merge<T: Clone>(old: &[T], new: Vec<T>, same: impl Fn(&T, &T) -> bool) -> Vec<T> {
        let mut items = old.to_vec();
        items.retain(|item| !new.iter().any(|other| same(item, other)));
        items.extend(new);
        items
    }
    RunOptions {
        timeout_ms: new.timeout_ms.or(old.timeout_ms),
        memory: new.memory.or(old.memory),
        disk: new.disk.or(old.disk),
        processes: new.processes.or(old.processes),
        address_space: new.address_space.or(old.address_space),
        budget_ms: new.budget_ms.or(old.budget_ms),
        env: merge(&old.env, new.env, |a, b| a.0 == b.0),
        cwd: new.cwd.or_else(|| old.cwd.clone()),
        suffix: new.suffix.or_else(|| old.suffix.clone()),
        input_name: new.input_name.or_else(|| old.input_name.clone()),
        source_maps: merge(&old.source_maps, new.source_maps, |a, b| a.from == b.from),
        ignore: merge(&old.ignore, new.ignore, |a, b| a == b),
        allow_read: merge(&old.allow_read, new.allow_read, |a, b| a == b),
        allow_write: merge(&old.allow_write, new.allow_write, |a, b| a == b),
        allow_network: new.allow_network || old.allow_network,
        no_sandbox: new.no_sandbox || old.no_sandbox,
        clean: new.clean.or(old.clean),
    }
}

/// How much a target has.
#[derive(Clone, Copy, Debug)]
pub struct Totals {
    /// Its bugs.
    pub bugs: u64,
    /// The crashes in them.
    pub crashes: u64,
}
