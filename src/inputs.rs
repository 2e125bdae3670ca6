//! From the INPUT arguments to files, and to what a fuzzer's folder says about its target.

use crate::failure::Failure;
use crate::{options, terminal};
use rootward_fuzzer_bridge::{FuzzerCommand, args_for_one_input, collect};
use rootward_service::{Command, Definition, Program, Skipped, shell};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub struct Inputs {
    /// Each once, under the name that the user gave.
    pub paths: Vec<PathBuf>,
    pub skipped: Vec<Skipped>,
    /// The commands that fuzzers' folders record, each with its number of inputs.
    commands: Vec<(FuzzerCommand, usize)>,
}

impl Inputs {
    pub fn collect(given: &[PathBuf], store: &Path) -> Result<Self, Failure> {
        if given
            .iter()
            .any(|path| path.as_os_str() == "@@" && !path.exists())
        {
            return Err(Failure::wrong_call(
                "`@@` belongs to the target; put `--` before the program, as in \
                 `rootward triage crashes/ -- ./program @@`",
            ));
        }
        let (mut paths, mut skipped, mut commands) = (Vec::new(), Vec::new(), Vec::new());
        for path in given {
            let mut found = collect(path)?;
            if let Some(store) = store_inside(path, store) {
                found.inputs.retain(|input| !input.starts_with(&store));
                found
                    .skipped
                    .retain(|(input, _)| !input.starts_with(&store));
            }
            if found.inputs.is_empty() {
                terminal::warning(format!("{} holds no crashing inputs", shell::quote(path)));
            }
            commands.extend(found.command.map(|command| (command, found.inputs.len())));
            paths.append(&mut found.inputs);
            skipped.append(&mut found.skipped);
        }
        let mut seen = HashSet::new();
        paths.retain(|path| seen.insert(path.as_os_str().to_owned()));
        skipped.sort();
        skipped.dedup();
        let skipped = skipped.into_iter().map(|(path, reason)| Skipped {
            input: path.into(),
            reason,
        });
        Ok(Self {
            paths,
            skipped: skipped.collect(),
            commands,
        })
    }

    /// Fills in from the fuzzer's folder what the user left out.
    pub fn complete(&self, definition: &mut Definition) -> Result<(), Failure> {
        let Some((fuzzer, _)) = self.commands.iter().max_by_key(|(_, inputs)| inputs) else {
            return Ok(());
        };
        let options = &mut definition.options;
        options.address_space = options.address_space.or(fuzzer.address_space);
        if !fuzzer.input_suffix.is_empty() {
            options
                .suffix
                .get_or_insert_with(|| fuzzer.input_suffix.clone());
        }
        // The time limit suits only the fuzzer's own build.
        if definition.command.is_some() {
            return Ok(());
        }
        let time_limit = fuzzer
            .time_limit
            .and_then(|limit| limit.as_millis().try_into().ok());
        options.timeout_ms = options.timeout_ms.or(time_limit);
        let program = Program::find(fuzzer.program.as_os_str()).map_err(|error| {
            Failure::wrong_call(format!(
                "{error} (the fuzzer's folder names it; `-- TARGET [ARG...]` names another)"
            ))
        })?;
        let command = Command {
            args: args_for_one_input(program.path(), &fuzzer.args),
            program,
            folder: fuzzer
                .cwd
                .clone()
                .map_or_else(options::current_folder, Ok)?,
        };
        terminal::targets::taken_from_fuzzer(&command, options);
        let differs = |other: &FuzzerCommand| other.program != fuzzer.program;
        if self.commands.iter().any(|(other, _)| differs(other)) {
            terminal::warning("other folders name other programs; to use those, triage each apart");
        }
        definition.command = Some(command);
        Ok(())
    }
}

/// The store's path as a walk of `folder` spells it, if the walk would enter it.
pub fn store_inside(folder: &Path, store: &Path) -> Option<PathBuf> {
    let store = store.canonicalize().ok()?;
    let below = store.strip_prefix(folder.canonicalize().ok()?).ok()?;
    Some(folder.join(below))
}
