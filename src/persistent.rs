//! Crashes of AFL++'s persistent mode that need the inputs which ran before them.
//!
//! Such a crash gets a target of its own, which runs those inputs first. So every other command
//! runs it in the same way, and `verify` of the plain target cannot call it fixed.

use crate::commands::triage::{Manner, examine_all};
use crate::engine::Chosen;
use crate::failure::Failure;
use crate::terminal;
use rootward_fuzzer_bridge::{install_replay, records, replay_variables};
use rootward_report::count;
use rootward_runner::{PLACEHOLDER, PRELOAD, takes_path};
use rootward_service::{
    Command, Crash, Definition, Listing, OsText, Plan, Program, RunOptions, Service, Target,
    TargetName, read_input, shell,
};
use std::collections::{BTreeSet, HashMap};
use std::env;
use std::error::Error;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

/// Runs again, after their recorded inputs, those of a batch that did not crash alone.
pub fn replay(
    service: &Service,
    target: &Target,
    engine: &Chosen,
    listing: &mut Listing,
) -> Result<(), Failure> {
    // The store's copy of a build cannot be registered under another name.
    if !target.setup.build.fuzzing.persistent || listing.ran_copy {
        return Ok(());
    }
    let mut waiting = recorded(&listing.unreproduced);
    while let Some((crash, earlier)) = waiting.pop() {
        let (command, options) = match run_after(target, &earlier) {
            Ok(run) => run,
            Err(reason) => {
                terminal::note(format!(
                    "{} ran after the inputs recorded in {} and on, which cannot be replayed: {reason}",
                    crash.name,
                    shell::quote(&earlier[0])
                ));
                return Ok(());
            }
        };
        let mut trial = target.clone();
        trial.setup.options = options.clone();
        let trial = service.targets().running(&trial, command.clone())?;
        let examine = |plan: &Plan, input: &[u8]| engine.examine(plan, input);
        let crashes = |crash: &Crash| {
            let verdict = |input: Vec<u8>| service.intake().is_crash(&trial, &examine, &input);
            read_input(crash.name.path()).is_ok_and(|input| verdict(input).unwrap_or(false))
        };
        if !crashes(&crash) {
            continue;
        }
        // Crashes that one history explains share a target, so that they can be one bug.
        let others = waiting.extract_if(.., |(other, _)| crashes(other));
        let mut inputs = Vec::from_iter(others.map(|(other, _)| other.name.path().to_owned()));
        inputs.push(crash.name.path().to_owned());
        let definition = Definition {
            command: Some(command),
            options,
            ..Definition::default()
        };
        let name = TargetName::nearest(&format!("{:.70}.after.{}", target.name.as_str(), crash.id));
        let own = service.targets().for_triage(name, definition)?;
        let found = examine_all(service, &own, &inputs, engine, Manner::default())?;
        terminal::note(format!(
            "{} crashes only after {}, so it is kept under the target {}",
            crash.name,
            count(earlier.len() as u64, "recorded input"),
            own.name
        ));
        let placed = found.bugs.iter().flat_map(|bug| &bug.crashes);
        let placed = BTreeSet::from_iter(placed.map(|it| it.name.path()));
        listing
            .unreproduced
            .retain(|it| !placed.contains(it.name.path()));
        listing.unreproduced_count = listing.unreproduced.len() as u64;
        listing.bugs.extend(found.bugs);
    }
    Ok(())
}

/// The crashes that end a record in their folder, each with the inputs before it.
fn recorded(crashes: &[Crash]) -> Vec<(Crash, Vec<PathBuf>)> {
    let folders = BTreeSet::from_iter(crashes.iter().filter_map(|it| it.name.path().parent()));
    let mut by_last = HashMap::new();
    for mut record in folders
        .into_iter()
        .flat_map(|it| records(&Path::new(".").join(it)))
    {
        let last = record.pop().and_then(|it| read_input(&it).ok());
        // A link would open the sandbox to what it leads to.
        if let Some(last) = last
            && !record.is_empty()
            && !record.iter().any(|it| it.is_symlink() || !it.is_file())
        {
            by_last.entry(last).or_insert(record);
        }
    }
    let with_record = |crash: &Crash| {
        let earlier = by_last.get(&read_input(crash.name.path()).ok()?)?;
        Some((crash.clone(), earlier.clone()))
    };
    crashes.iter().rev().filter_map(with_record).collect()
}

/// How to run a target so that one process takes `earlier`, and then the input.
fn run_after(
    target: &Target,
    earlier: &[PathBuf],
) -> Result<(Command, RunOptions), Box<dyn Error>> {
    let (setup, mut options) = (&target.setup, target.setup.options.clone());
    let files = Result::<Vec<_>, _>::from_iter(earlier.iter().map(path::absolute))?;
    let args: Vec<_> = if setup.build.fuzzing.afl_driver {
        // It runs each file that it is given.
        let files = files.into_iter().map(OsString::from);
        files.chain([PLACEHOLDER.into()]).collect()
    } else {
        let args = Vec::from_iter(setup.args.iter().map(|it| it.0.clone()));
        preload_replay(&args, &files, &mut options)?;
        args
    };
    let folder = setup.args_folder.as_ref().map(|it| it.path().to_owned());
    let command = Command {
        program: Program::find(&setup.build.program.path.0)?,
        args,
        folder: folder.map_or_else(env::current_dir, Ok)?,
    };
    Ok((command, options))
}

fn preload_replay(
    args: &[OsString],
    files: &[PathBuf],
    options: &mut RunOptions,
) -> Result<(), Box<dyn Error>> {
    let argument = args.iter().position(|it| takes_path([it]));
    if options.input_name.is_some() || argument.is_some_and(|at| args[at] != PLACEHOLDER) {
        return Err("the program must take its input on standard input, or as a whole `@@`".into());
    }
    // A later `verify` needs it, and so does the command that reproduces the crash.
    let folder = rootward_runner::user_cache("rootward")
        .ok_or("there is no cache folder to write in; set XDG_CACHE_HOME or HOME")?;
    let mut preloaded = OsString::from(install_replay(&folder)?);
    for (_, others) in options.env.extract_if(.., |(name, _)| name.0 == PRELOAD) {
        preloaded.extend([":".into(), others.0]);
    }
    let last = files.last().ok_or("the record is empty")?;
    let variables = replay_variables(last, argument.map(|at| at + 1));
    for (name, value) in variables.into_iter().chain([(PRELOAD, preloaded)]) {
        options.env.push((OsText(name.into()), OsText(value)));
    }
    options.allow_read.extend(files.iter().map(Into::into));
    Ok(())
}
