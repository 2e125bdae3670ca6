use crate::engine::{self, Choice};
use crate::failure::Failure;
use crate::options::{self, RunArgs, StoreOption};
use crate::terminal::{self, life};
use rootward_service::{Candidate, Plan, Service, State, TargetName, Verdict, Verified, wire};
use std::ffi::OsString;
use std::num::NonZeroUsize;

#[derive(clap::Args)]
#[command(override_usage = "rootward verify [OPTIONS] NAME -- NEW_TARGET [ARG...]")]
pub struct Args {
    /// The target, as `rootward target list` names it
    name: TargetName,
    /// The new build, and its arguments if they are not the target's
    #[arg(last = true, required = true, value_name = "NEW_TARGET")]
    command: Vec<OsString>,
    /// Exit with 1 if a bug is like this
    #[arg(long, value_enum, value_name = "WHAT")]
    fail_on: Option<Gate>,
    /// What replays the crashes
    #[arg(long, value_enum, default_value = "auto")]
    engine: Choice,
    /// How many inputs to examine at once [default: one for each CPU]
    #[arg(short, long, value_name = "N", value_parser = options::jobs, allow_negative_numbers = true)]
    jobs: Option<NonZeroUsize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Gate {
    /// It is not ignored, and this build is not shown to fix it
    Unfixed,
    /// The same, among the bugs that were once fixed
    Regressed,
}

impl Gate {
    fn stops(self, verified: &Verified) -> bool {
        let was_fixed = matches!(verified.state, State::Fixed | State::Regressed);
        verified.verdict != Verdict::Fixed && (was_fixed || matches!(self, Self::Unfixed))
    }
}

pub fn run(args: Args, store: &StoreOption) -> Result<(), Failure> {
    let definition = args.run.define(&args.command)?;
    let service = Service::open(&store.path())?;
    let chosen = engine::choose(args.engine)?;
    chosen.warn_of_limits();
    terminal::status("Verifying", format_args!("the bugs of {}", args.name));
    let candidate = Candidate {
        definition,
        jobs: args.jobs.unwrap_or_else(options::cpus),
        examine: &|plan: &Plan, input: &[u8]| chosen.examine(plan, input),
    };
    let all = service.lives().verify(&args.name, candidate)?;
    drop(service);
    match args.json {
        true => terminal::print_json(&wire::verification(&args.name, &all))?,
        false => life::verification(&args.name, &all).print()?,
    }
    let stops = |verified: &&Verified| args.fail_on.is_some_and(|gate| gate.stops(verified));
    match all.iter().filter(stops).count() {
        0 => Ok(()),
        1 => Err(Failure::new("1 bug is not fixed in this build")),
        count => Err(Failure::new(format!(
            "{count} bugs are not fixed in this build"
        ))),
    }
}
