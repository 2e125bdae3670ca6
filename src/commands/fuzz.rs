use super::serve::{MAX_QUEUED, worker};
use crate::engine::{self, Choice};
use crate::failure::Failure;
use crate::interrupt;
use crate::options::{self, StoreOption, SwitchArgs};
use crate::terminal::{self, campaign::Dashboard};
use rootward_feedback::campaign::Campaign;
use rootward_feedback::{KnownBugs, Strategy};
use rootward_fuzzer_bridge::{Fuzzers, Instance, Plan, StartError};
use rootward_service::{Command, Definition, Program, Queue, QueueOptions, Service, TargetName};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(50);
/// How long the last crashes wait for triage that is held up.
const PATIENCE: Duration = Duration::from_secs(30);
/// As `serve` has it by default.
const MIN_FREE: u64 = 256 << 20;

#[derive(clap::Args)]
#[command(
    override_usage = "rootward fuzz NAME -i SEEDS -o OUT [OPTIONS] -- INSTRUMENTED_TARGET [ARG...]",
    after_help = "Examples:
  rootward fuzz parser -i seeds -o out -- ./parser-afl @@
  rootward fuzz parser -i seeds -o out --strategy portfolio --duration 8h -- ./parser-afl @@
  rootward fuzz parser -i seeds -o out --afl-arg -x --afl-arg words.dict -- ./parser-afl @@"
)]
pub struct Args {
    /// The target whose build triages the crashes. A new one is made from INSTRUMENTED_TARGET
    name: TargetName,
    /// A folder of inputs to start from
    #[arg(short = 'i', long = "input", value_name = "SEEDS")]
    seeds: PathBuf,
    /// The fuzzer's output folder. A campaign that is there already is resumed
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Which entries to mutate: even, off, or by a model: 1-a, 2-a, 2-b, 3-a, 3-b, portfolio or shuffled
    #[arg(long, value_name = "S", default_value_t)]
    strategy: Strategy,
    /// When a known bug's guard holds: crash, skip the rest of the run, or pass on with a clean value
    #[arg(long, value_name = "WHAT", default_value_t)]
    known_bugs: KnownBugs,
    /// Stop fuzzing after this long, and finish triaging [default: go on until Ctrl-C]
    #[arg(long, value_name = "SECS", value_parser = options::long_time, allow_negative_numbers = true)]
    duration: Option<Duration>,
    #[command(flatten)]
    switching: SwitchArgs,
    /// How many instances of the fuzzer to run [default: 1, or 3 for portfolio]
    #[arg(short, long, value_name = "N", value_parser = options::jobs, allow_negative_numbers = true)]
    jobs: Option<NonZeroUsize>,
    /// One word for the fuzzer's own command line. May be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    afl_arg: Vec<OsString>,
    /// End with one line of JSON
    #[arg(long)]
    json: bool,
    /// The program, built for AFL++ or libFuzzer, and its arguments. `@@` is the input's path
    #[arg(last = true, required = true, value_name = "INSTRUMENTED_TARGET")]
    command: Vec<OsString>,
}

pub fn run(args: Args, store: &StoreOption) -> Result<(), Failure> {
    interrupt::ask_to_stop_on_signal();
    let (program, words) =
        (args.command.split_first()).ok_or(rootward_service::Error::NoProgram)?;
    let program = Program::find(program)?;
    let mut settings = args.switching.settings();
    settings.strategy = args.strategy;
    let mut plan = Plan::new(&args.seeds, &args.output, program.path(), words);
    plan.instances = args.jobs.map_or(args.strategy.instances(), usize::from);
    plan.options = args.afl_arg;
    plan.has_short_turns = args.strategy != Strategy::Off;
    let wants_guards = args.known_bugs != KnownBugs::Crash;
    let bar = wants_guards.then(|| plan.bar_to_guards()).flatten();
    plan.has_guards = wants_guards && bar.is_none();
    if plan.has_guards {
        settings.known_bugs = args.known_bugs;
    }
    let cpus = options::cpus().get();
    settings.lacks_free_core = plan.instances >= cpus;
    let command = options::command(program, &plan.args_with_placeholder())?;

    // A fuzzer that refuses its target leaves no store behind, so a new one is made last.
    let existing = Service::open_if_present(&store.path())?;
    let engine = engine::choose(Choice::Auto)?;
    let deadline = args.duration.map(|duration| Instant::now() + duration);
    let is_to_stop =
        move || interrupt::is_asked() || deadline.is_some_and(|at| at <= Instant::now());
    let mut fuzzers = Fuzzers::start(&plan)?;
    let instances = fuzzers.instances();
    while !instances.iter().any(Instance::is_alive) && !is_to_stop() && fuzzers.poll()? {
        thread::sleep(PAUSE);
    }
    engine.warn_of_limits();
    if let Some(bar) = bar {
        terminal::note(format!("known bugs are left to crash the target: {bar}"));
    }

    // The fuzzers have a thread of their own, so that they stop on time even if the store stalls.
    let (ending, ended) = mpsc::channel();
    let keeper = move || drop(ending.send(keep(fuzzers, is_to_stop)));
    super::spawn("thread", keeper)?;

    let service = existing.map_or_else(|| Service::create(&store.path()), Ok)?;
    register(&service, &args.name, &command, &plan)?;
    let queue = start_queue(service, plan.instances.min(cpus))?;
    let shared = Arc::clone(&queue);
    let mut campaign = Campaign::open(shared, &args.name, &args.output, Some(command), settings)?;
    for instance in instances {
        campaign.add(instance);
    }
    let mut dashboard = Dashboard::open(campaign.status(), args.duration);
    let fuzzed = loop {
        let notices = campaign.step();
        dashboard.show(campaign.status(), &notices);
        match ended.recv_timeout(campaign.pause()) {
            Err(RecvTimeoutError::Timeout) => {}
            ending => break ending.unwrap_or(Ok(())),
        }
    };
    let triaged = finish(&mut campaign, &mut dashboard);
    drop(dashboard);
    let status = campaign.close()?;
    let hidden = queue.service().hidden(&args.name)?;
    match args.json {
        true => terminal::campaign::print_json(&status, &hidden)?,
        false => terminal::campaign::report(&status, &hidden, store).print()?,
    }
    terminal::campaign::advise(&status, interrupt::is_asked(), store);
    fuzzed.map_err(Failure::from).and(triaged)
}

/// Returns once they have all ended. The failure of one ends the others.
fn keep(mut fuzzers: Fuzzers, is_to_stop: impl Fn() -> bool) -> Result<(), StartError> {
    while fuzzers.poll()? && !is_to_stop() {
        thread::sleep(PAUSE);
    }
    Ok(())
}

/// A target that was only ever made from this program follows its rebuilds.
fn register(
    service: &Service,
    name: &TargetName,
    command: &Command,
    plan: &Plan,
) -> Result<(), Failure> {
    let mut definition = Definition {
        command: Some(command.clone()),
        ..Definition::default()
    };
    if service.has_target(name)? {
        let known = service.target(name)?;
        if known.declared || known.setup.build.program.path.path() != command.program.path() {
            return Ok(());
        }
        definition.options = known.setup.options;
        let asan = known.setup.asan.map(|it| Program::find(&it.program.path.0));
        definition.asan = asan.transpose()?;
    }
    definition.options.suffix = plan.input_suffix().or(definition.options.suffix);
    if let Some(name) = plan.input_name() {
        crate::as_fuzzed::take_input_name(&name, &mut definition);
    }
    service.targets().for_triage(name.clone(), definition)?;
    Ok(())
}

/// While a server works the store's queue, this one only adds to it.
fn start_queue(service: Service, jobs: usize) -> Result<Arc<Queue>, Failure> {
    let path = service.store_path().to_owned();
    let options = QueueOptions {
        jobs,
        max_queued: MAX_QUEUED,
        min_free: MIN_FREE,
        worker: Box::new(move || worker(&path, Choice::Auto)),
    };
    Ok(Arc::new(Queue::start(Arc::new(service), options, |_| {})?))
}

/// Waits for the last crashes to be triaged, unless the user will not.
fn finish(campaign: &mut Campaign, dashboard: &mut Dashboard) -> Result<(), Failure> {
    campaign.wind_down();
    let mut last_well = Instant::now();
    while !interrupt::is_asked() {
        let notices = campaign.step();
        let status = campaign.status();
        dashboard.show(status, &notices);
        match &status.problem {
            None if status.counts.pending == 0 => break,
            None => last_well = Instant::now(),
            Some(problem) if last_well.elapsed() > PATIENCE => return Err(Failure::new(problem)),
            Some(_) => {}
        }
        thread::sleep(campaign.pause());
    }
    Ok(())
}
