//! Crashes of AFL++'s persistent mode that need the inputs which ran before them.
//!
//! Such a crash gets a target of its own, whose arguments are those inputs. So every other command
//! runs it in the same way, and `verify` of the plain target cannot call it fixed.

use crate::commands::triage::examine_all;
use crate::engine::Chosen;
use crate::failure::Failure;
use crate::{options, terminal};
use rootward_fuzzer_bridge::records;
use rootward_report::count;
use rootward_service::{
    Command, Crash, Definition, Listing, Plan, Program, Service, Target, TargetName, read_input,
    shell,
};
use std::collections::{BTreeSet, HashMap};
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
    if !target.setup.build.fuzzing.afl_driver {
        if let Some((crash, earlier)) = waiting.last() {
            terminal::note(format!(
                "{} ran after the inputs recorded in {} and on, which only a build with AFL++'s \
                 libFuzzer driver can be given",
                crash.name,
                shell::quote(&earlier[0])
            ));
        }
        return Ok(());
    }
    while let Some((crash, earlier)) = waiting.pop() {
        let command = command_after(target, &earlier)?;
        let trial = service.target_running(target, command.clone())?;
        let examine = |plan: &Plan, input: &[u8]| engine.examine(plan, input);
        let crashes = |crash: &Crash| {
            let input = read_input(crash.name.path());
            input.is_ok_and(|input| service.is_crash(&trial, &examine, &input).unwrap_or(false))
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
            options: target.setup.options.clone(),
            ..Definition::default()
        };
        let name = TargetName::nearest(&format!("{:.70}.after.{}", target.name.as_str(), crash.id));
        let own = service.target_for_triage(name, definition)?;
        let found = examine_all(
            service,
            &own,
            (&inputs, &Path::to_owned),
            engine,
            None,
            false,
        )?;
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

/// The driver runs each file that it is given, in one process.
fn command_after(target: &Target, earlier: &[PathBuf]) -> Result<Command, Failure> {
    let files = earlier
        .iter()
        .map(|it| path::absolute(it).map(OsString::from));
    let mut args = Result::<Vec<_>, _>::from_iter(files).map_err(Failure::new)?;
    args.push("@@".into());
    Ok(Command {
        program: Program::find(&target.setup.build.program.path.0)?,
        args,
        folder: options::current_folder()?,
    })
}
