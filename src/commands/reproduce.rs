use crate::engine::{self, Choice};
use crate::failure::Failure;
use crate::options::{self, RunArgs, StoreOption};
use crate::terminal::{self, life};
use clap::error::{ContextKind, ContextValue};
use rootward_service::{Error, IdPrefix, Plan, Program, Service, TargetError, Verdict};
use std::ffi::OsString;
use std::process::ExitCode;

const PASSES: u8 = 0;
const CRASHES: u8 = 1;
/// `git bisect run` skips a commit on this status.
const CANNOT_TELL: u8 = 125;
/// It stops on this one. It would take the usual 1 and 2 for a bad commit.
pub const FAILURE: u8 = 255;

#[derive(clap::Args)]
#[command(
    override_usage = "rootward reproduce [OPTIONS] ID [-- TARGET [ARG...]]",
    after_help = "Exit status:
    0  The input passes
    1  It crashes as this bug
  125  This build cannot tell: it is missing, does not start, or crashes in another way
  255  The call is wrong, or Rootward failed

Example:
  git bisect run sh -c 'make || exit 125; rootward reproduce b-3fa9 -- ./parser'",
    mut_arg("clean", |arg| arg.hide(true))
)]
pub struct Args {
    /// A bug, or one of its crashes
    id: IdPrefix,
    /// The build, and its arguments if they are not the crash's [default: the build that crashed]
    #[arg(last = true, value_name = "TARGET")]
    command: Vec<OsString>,
    /// What replays the crash
    #[arg(long, value_enum, default_value = "auto")]
    engine: Choice,
    #[command(flatten)]
    run: RunArgs,
}

/// Whether a command line that clap refused was meant for this command.
pub fn was_meant(error: &clap::Error) -> bool {
    let words = Vec::from_iter(std::env::args_os().take_while(|word| word != "--"));
    let is_command = |name: &OsString| {
        use clap::Subcommand;
        name.to_str().is_some_and(super::Command::has_subcommand)
    };
    let mut unnamed = words.windows(2).filter(|it| it[0] != "--store");
    let command = unnamed.find(|it| is_command(&it[1]));
    match error.get(ContextKind::SuggestedSubcommand) {
        Some(ContextValue::Strings(names)) => names.iter().any(|it| it == "reproduce"),
        _ => command.is_some_and(|it| it[1] == "reproduce"),
    }
}

pub fn run(args: Args, store: &StoreOption) -> Result<ExitCode, Failure> {
    let mut definition = args.run.define(&[])?;
    if definition.clean.count() > 0 {
        let message = "`reproduce` stores nothing, and uses the clean inputs that the crash had";
        return Err(Failure::wrong_call(message));
    }
    let service = Service::open(&store.path())?;
    let subject = service.lives().subject(&args.id)?;
    let cannot_start = |error: TargetError| {
        life::cannot_tell(error).print()?;
        Ok(CANNOT_TELL.into())
    };
    if let Some((name, args)) = args.command.split_first() {
        let program = match Program::find(name) {
            Ok(program) => program,
            Err(error) if name.as_encoded_bytes().contains(&b'/') => return cannot_start(error),
            // No commit puts its build on PATH.
            Err(error) => return Err(error.into()),
        };
        definition.command = Some(options::command(program, args)?);
    }
    let chosen = engine::choose(args.engine)?;
    chosen.warn_of_limits();
    let examine = |plan: &Plan, input: &[u8]| chosen.examine(plan, input);
    let done = match service.lives().reproduce(&subject, definition, &examine) {
        Err(Error::Target(error)) => return cannot_start(error),
        done => done?,
    };
    if let Some(file) = &done.newer_source {
        let file = terminal::near(file).display();
        terminal::warning(format_args!(
            "{file} is newer than the build; was it rebuilt?"
        ));
    }
    life::reproduced(&subject, &done).print()?;
    Ok(ExitCode::from(match done.verdict {
        Verdict::Fixed => PASSES,
        Verdict::StillCrashing | Verdict::Flaky => CRASHES,
        Verdict::Unchecked | Verdict::CrashingDifferently => CANNOT_TELL,
    }))
}
