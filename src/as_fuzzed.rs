//! Fills in from a fuzzer's folder or project what the user left out.

use crate::failure::Failure;
use crate::{options, terminal};
use rootward_fuzzer_bridge::{FuzzerCommand, Harness, harnesses};
use rootward_runner::{Launch, PRELOAD, takes_path};
use rootward_service::{Command, Definition, Program, shell};
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// From what AFL++ recorded.
pub fn by_afl(fuzzer: &FuzzerCommand, definition: &mut Definition) -> Result<(), Failure> {
    let given = definition.options.clone();
    let options = &mut definition.options;
    options.address_space = options.address_space.or(fuzzer.address_space);
    if !fuzzer.input_suffix.is_empty() {
        (options.suffix).get_or_insert_with(|| fuzzer.input_suffix.clone());
    }
    let has_command = definition.command.is_some();
    let is_told = takes_path(definition.command.iter().flat_map(|it| &it.args));
    if let Some(name) = fuzzer.input_name.as_ref().filter(|_| !is_told) {
        take_input_name(name, definition);
    }
    if !has_command {
        take_command(fuzzer, definition)?;
    }
    take_variables(fuzzer, definition);
    if let Some(command) = &definition.command
        && (!has_command || definition.options != given)
    {
        // The user's own variables may be secret, and this may be a CI log.
        let mut shown = definition.options.clone();
        (shown.env).retain(|(name, _)| given.env.iter().all(|own| own.0 != *name));
        terminal::targets::taken_from_fuzzer(command, &shown);
    }
    Ok(())
}

/// The file that `-f` names is never written, for it is the user's.
pub fn take_input_name(name: &Path, definition: &mut Definition) {
    let options = &mut definition.options;
    if options.input_name.is_some() {
        return;
    }
    let inside = options::input_name(name.into()).ok();
    if let Some(absolute) = inside.as_ref().filter(|_| name.is_absolute()) {
        let mut trial = Launch::new("/bin/true");
        trial.input_name = Some(name.into());
        trial.access.unconfined = options.no_sandbox;
        trial.access.write = (options.allow_write.iter().map(|it| it.path().into())).collect();
        if rootward_runner::run(&trial, &[]).is_ok() {
            options.input_name = Some(absolute.clone());
            return;
        }
    }
    let inside = inside.filter(|_| name.is_relative());
    if inside.is_none() || options.cwd.is_some() {
        terminal::warning(format!(
            "the fuzzer put each input in {}, but here a run gets its input only in its own scratch \
             folder; have the target open a relative name there, or take `@@`",
            shell::quote(name)
        ));
    }
    if options.cwd.is_none() {
        options.input_name = inside.or(name.file_name().map(Into::into));
    }
}

fn take_command(fuzzer: &FuzzerCommand, definition: &mut Definition) -> Result<(), Failure> {
    // The time limit suits only the fuzzer's own build.
    let limit = fuzzer.time_limit.map(|it| it.as_millis() as u64);
    definition.options.timeout_ms = definition.options.timeout_ms.or(limit);
    let program = Program::find(fuzzer.program.as_os_str()).map_err(|error| {
        Failure::wrong_call(format!(
            "{error} (the fuzzer's folder names it; `-- TARGET [ARG...]` names another)"
        ))
    })?;
    let command = Command {
        program,
        args: fuzzer.args.clone(),
        folder: (fuzzer.cwd.clone()).map_or_else(options::current_folder, Ok)?,
    };
    definition.take_command(command).map_err(|path| {
        let words = fuzzer.args.iter().map(AsRef::as_ref);
        Failure::wrong_call(format!(
            "the command in the fuzzer's folder would let the target read {}; if that is right, \
             add --allow-read for it, or end your own command with `-- {}`",
            shell::quote(path),
            shell::join([fuzzer.program.as_os_str()].into_iter().chain(words))
        ))
    })
}

fn take_variables(fuzzer: &FuzzerCommand, definition: &mut Definition) {
    let real = |path: &Path| path.canonicalize().ok();
    let is_its_build = (definition.command.as_ref())
        .is_some_and(|it| real(it.program.path()) == real(&fuzzer.program));
    for (name, value) in &fuzzer.env {
        let setting = shell::quote([&**name, &**value].join(OsStr::new("=")));
        let is_missing = |it: &PathBuf| it.components().count() > 1 && !it.is_file();
        let mut preloaded = env::split_paths(value).filter(|_| name == PRELOAD);
        let why = if let Some(library) = preloaded.find(is_missing) {
            format!("there is no {}", shell::quote(library))
        } else if name == PRELOAD && !is_its_build {
            // An allocator such as libdislocator would take the place of ASan's.
            "it was for another build".to_owned()
        } else if let Err(path) = definition.take_variable(name, value.clone()) {
            format!("it would let the target read {}", shell::quote(path))
        } else {
            continue;
        };
        if definition.options.env.iter().all(|own| own.0.0 != *name) {
            terminal::warning(format!(
                "left out the fuzzer's {}, because {why}; --env {setting} sets it",
                name.display()
            ));
        }
    }
}

/// From where the inputs lie in a cargo-fuzz project, or in OSS-Fuzz's `/out`.
pub fn by_project(inputs: &[PathBuf], definition: &mut Definition) -> Result<(), Failure> {
    let program = match harnesses(inputs).as_slice() {
        [] => return Ok(()),
        [Harness::Built(path)] => Program::find(path.as_os_str())?,
        [Harness::Unbuilt(name)] => {
            return Err(Failure::wrong_call(format!(
                "the project has no build of {name}; run `cargo fuzz build {}`, or end the \
                 command with `-- TARGET`",
                shell::quote(name)
            )));
        }
        several => {
            let names = several.iter().map(|harness| match harness {
                Harness::Built(path) => shell::quote(terminal::near(path)),
                Harness::Unbuilt(name) => shell::quote(name),
            });
            return Err(Failure::wrong_call(format!(
                "the inputs may be crashes of {}; name the crashes of one, or end the command \
                 with `-- TARGET`",
                Vec::from_iter(names).join(" or ")
            )));
        }
    };
    terminal::note(format!(
        "running {}",
        shell::quote(terminal::near(program.path()))
    ));
    definition.command = Some(options::command(program, &[])?);
    Ok(())
}
