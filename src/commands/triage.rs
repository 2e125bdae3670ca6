use crate::engine::{self, Choice, Chosen};
use crate::failure::Failure;
use crate::inputs::Inputs;
use crate::interrupt;
use crate::options::{self, RunArgs, StoreOption};

use crate::terminal::{self, Progress, advice, listing};
use rootward_service::{Batch, Listing, Plan, Service, Target, TargetName, wire};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(
    override_usage = "rootward triage [OPTIONS] INPUT... [-- TARGET [ARG...]]",
    after_help = "Examples:
  rootward triage crashes/ -- ./parser @@
  rootward triage afl-out/
  rootward triage fuzz/artifacts/parse/
  rootward triage --asan ./parser-asan --json crashes/ -- ./parser --strict @@"
)]
pub struct Args {
    /// Files, folders, fuzzers' output folders, or zip and tar archives of them
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The program and its arguments. `@@` is the input's path; without it the input goes to standard input
    #[arg(last = true, value_name = "TARGET")]
    command: Vec<OsString>,
    /// The name to keep results under; a known one needs no TARGET [default: the program's]
    #[arg(long, value_name = "NAME")]
    target: Option<TargetName>,
    /// What replays the crashes; auto turns to rr where the native engine fails, and for a trace of each bug
    #[arg(long, value_enum, default_value = "auto")]
    engine: Choice,
    /// How many inputs to examine at once [default: one for each CPU]
    #[arg(short, long, value_name = "N", value_parser = options::jobs, allow_negative_numbers = true)]
    jobs: Option<NonZeroUsize>,
    /// Run inputs again although their results are stored
    #[arg(long)]
    fresh: bool,
    /// Analyse every crash, even one that a known bug's guard shows to be a repeat
    #[arg(long)]
    whole: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunArgs,
}

/// How a batch is examined.
#[derive(Default)]
pub struct Manner<'a> {
    pub jobs: Option<NonZeroUsize>,
    pub fresh: bool,
    pub whole: bool,
    /// Gives the members of archives their names.
    pub origin: Option<&'a Inputs>,
}

pub fn run(args: Args, store: &StoreOption) -> Result<(), Failure> {
    interrupt::reassure_on_ctrl_c();
    let mut definition = args.run.define(&args.command)?;
    // A wrong call leaves no store behind, so a new one is made last.
    let existing = Service::open_if_present(&store.path())?;
    let inputs = Inputs::collect(&args.inputs, &store.path())?;
    let engine = engine::choose(args.engine)?;

    let known = match (&existing, &args.target) {
        (Some(service), Some(name)) if definition.command.is_none() => service.has_target(name)?,
        _ => false,
    };
    if !known {
        inputs.complete(&mut definition)?;
    }
    let name = match (args.target, &definition.command) {
        (Some(name), _) if known => name,
        (name, Some(command)) => name.unwrap_or_else(|| command.program.target_name()),
        (Some(name), None) => {
            return Err(Failure::wrong_call(format!(
                "there is no target named {name}; end the command with `-- TARGET [ARG...]`, \
                 or see `rootward target list`"
            )));
        }
        (None, None) => return Err(rootward_service::Error::NoProgram.into()),
    };
    let service = existing.map_or_else(|| Service::create(&store.path()), Ok)?;
    let target = service.targets().for_triage(name, definition)?;
    terminal::targets::taken_from_build(&target);
    if target.setup.options.clean.is_none() {
        service
            .intake()
            .use_corpus(&target.name, &inputs.corpus(), args.fresh)?;
        crate::clean::offer_seeds(&service, &target)?;
    }
    let examine = |plan: &Plan, input: &[u8]| engine.examine(plan, input);
    let paths = inputs.paths(Some(&|input| {
        Ok(service.intake().is_crash(&target, &examine, input)?)
    }))?;

    let manner = Manner {
        jobs: args.jobs,
        fresh: args.fresh,
        whole: args.whole,
        origin: Some(&inputs),
    };
    let mut listing = examine_all(&service, &target, &paths, &engine, manner)?;
    crate::persistent::replay(&service, &target, &engine, &mut listing)?;
    // A pager can keep this process waiting, and suspend it. It must not hold the store then.
    drop(service);
    let is_all_skipped = !paths.is_empty() && listing.skipped.len() == paths.len();
    listing.skipped.extend(inputs.skipped);
    advice::on_batch(&listing, &target);
    match args.json {
        true => terminal::print_json(&wire::listing(&listing))?,
        false => listing::report(&listing, store).print()?,
    }
    if is_all_skipped {
        return Err(Failure::new("no input could be examined"));
    }
    let jobs = args.jobs.unwrap_or_else(options::cpus);
    crate::traces::keep(store, &listing, &engine, jobs)
}

/// Triages `inputs` behind a progress bar.
pub fn examine_all(
    service: &Service,
    target: &Target,
    inputs: &[PathBuf],
    chosen: &Chosen,
    manner: Manner<'_>,
) -> Result<Listing, Failure> {
    advice::on_asan_build(target);
    chosen.warn_of_limits();
    let progress = Progress::of("Triaging", &target.name, inputs.len());
    let batch = Batch {
        inputs,
        jobs: manner.jobs.unwrap_or_else(options::cpus),
        fresh: manner.fresh,
        engine: &chosen.engine,
        examine: &|plan: &Plan, input: &[u8]| chosen.examine(plan, input),
        screen: (!manner.whole).then_some(chosen),
        on_done: &|| progress.advance(),
    };
    let name_of = |path: &Path| manner.origin.map_or(path.to_owned(), |it| it.name_of(path));
    Ok(service.intake().triage_as(target, &batch, &name_of)?)
}
