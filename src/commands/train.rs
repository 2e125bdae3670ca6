use crate::failure::Failure;
use crate::options::{self, StoreOption};
use crate::terminal::{self, training};
use crate::{examples, interrupt};
use itertools::Itertools;
use rootward_feedback::training::{EventSet, Labels, MIN_EXAMPLES, Request, Trained, train};
use rootward_service::{Service, TargetName};
use serde_json::{Value, json};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(
    override_usage = "rootward train [OPTIONS] NAME [--crashes DIR] --clean DIR",
    after_help = "Examples:
  rootward train parser --clean afl-out/
  rootward train parser --crashes old-crashes/ --clean corpus/ --json"
)]
pub struct Args {
    /// The target, as `rootward target list` names it
    name: TargetName,
    /// Inputs that do not crash: a folder, or an AFL++ output folder for its queues
    #[arg(long, required = true, value_name = "DIR")]
    clean: Vec<PathBuf>,
    /// Inputs that crash: a folder, or a fuzzer's output folder [default: the target's triaged crashes]
    #[arg(long, value_name = "DIR")]
    crashes: Vec<PathBuf>,
    /// What to tell from other clean inputs: crashes, or the parents of each bug's first crashes
    #[arg(long, value_name = "WHICH", default_value = "crashes")]
    labels: Labels,
    /// Deal the labels out at random, to see what chance alone scores. The model is not stored
    #[arg(long)]
    shuffle: bool,
    /// Use no more than this many inputs of each kind
    #[arg(long, value_name = "N", default_value_t = Request::MOST_EXAMPLES, value_parser = sample, allow_negative_numbers = true)]
    sample: usize,
    /// Decides the folds and the first weights
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        allow_negative_numbers = true
    )]
    seed: u64,
    /// How many inputs to measure at once [default: one for each CPU]
    #[arg(short, long, value_name = "N", value_parser = options::jobs, allow_negative_numbers = true)]
    jobs: Option<NonZeroUsize>,
    /// Count even the events that hold most runs up by over 10 ms
    #[arg(long)]
    slow_events: bool,
    /// Measure inputs again although their profiles are stored
    #[arg(long)]
    fresh: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn sample(text: &str) -> Result<usize, String> {
    let number = text.parse().ok().filter(|number| *number >= MIN_EXAMPLES);
    number.ok_or_else(|| format!("give a whole number, {MIN_EXAMPLES} or more"))
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    interrupt::reassure_on_ctrl_c();
    let service = Service::open(&store.path())?;
    let target = service.target(&args.name)?;
    let plan = service.plan(&target)?;
    let mut request = Request::new(&service, &target, &plan.launch);
    let store = service.store_path();
    request.clean = from_each(&args.clean, |path| examples::clean(path, store))?;
    if !args.crashes.is_empty() {
        request.crashes = Some(from_each(&args.crashes, |path| {
            examples::inputs(path, store)
        })?);
    }
    request.parents = from_each(&[&*args.clean, &args.crashes].concat(), examples::parents)?;
    (request.most_crashes, request.most_clean) = (args.sample, args.sample);
    request.jobs = args.jobs.unwrap_or_else(options::cpus);
    request.keeps_slow_events = args.slow_events;
    (request.labels, request.shuffles) = (args.labels, args.shuffle);
    (request.fresh, request.seed) = (args.fresh, args.seed);

    terminal::advice::on_copy(&target, &plan);
    let mut narrator = training::Narrator::new(&target.name);
    let trained = train(&request, &mut |progress| narrator.hear(progress));
    narrator.finish();
    let trained = trained?;
    let is_stored = trained.model.is_usable() && !args.shuffle;
    if is_stored {
        trained.model.save(&service, &target.name)?;
    }
    drop(service);
    match args.shuffle {
        true => terminal::note(
            "the labels were shuffled, so this is what chance scores; nothing is stored",
        ),
        false => training::advise(&trained),
    }
    match args.json {
        true => terminal::print_json(&report(&target.name, &trained, is_stored)),
        false => training::report(&target.name, &trained.model).print(),
    }
}

fn from_each<T>(
    paths: &[PathBuf],
    find: impl Fn(&Path) -> Result<Vec<T>, Failure>,
) -> Result<Vec<T>, Failure> {
    paths.iter().map(|path| find(path)).flatten_ok().collect()
}

fn report(target: &TargetName, trained: &Trained, is_stored: bool) -> Value {
    let model = &trained.model;
    let left_out = (trained.left_out.iter())
        .map(|it| json!({"input": it.input.to_string_lossy(), "reason": it.reason}));
    json!({
        "schema": 1,
        "target": target,
        "stored": is_stored,
        "labels": model.labels,
        "build": model.build,
        "cpu": model.cpu,
        "seed": model.seed,
        "crashes": model.crashes,
        "clean": model.clean,
        "bugs": model.bugs,
        "reused": trained.reused,
        "sets": Vec::from_iter(model.sets.iter().map(set)),
        "single_event": model.single_event,
        "events": model.events,
        "dropped": model.dropped,
        "left_out": Vec::from_iter(left_out),
    })
}

fn set(set: &EventSet) -> Value {
    let (events, scores) = (set.events.each_ref(), &set.scores);
    json!({
        "events": events.map(|event| &event.name),
        "classes": events.map(|event| &event.class),
        "sources": events.map(|event| &event.source),
        "reasons": set.reasons,
        "usable": set.is_usable(),
        "precision": scores.mlp.precision,
        "recall": scores.mlp.recall,
        "f_measure": scores.mlp.f_measure,
        "tree": scores.tree,
        "bugs_held_out": scores.bugs_held_out,
        "parents": scores.parents,
    })
}
