use super::this_program;
use crate::engine::{self, Choice, Chosen};
use crate::failure::Failure;
use crate::options::{self, Hidden, NatsArgs};
use crate::terminal;
use rootward_relay::{Worker, WorkerOptions};
use rootward_runner::SharedFolder;
use rootward_service::remote::AnalysisProcess;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

#[derive(clap::Args)]
#[command(
    after_help = "Whoever can publish jobs on that NATS can run any program here, with your rights.

Examples:
  rootward worker --nats nats://127.0.0.1:4222
  rootward worker --nats tls://nats.example.org --nats-creds worker.creds"
)]
pub struct Args {
    /// How many inputs to examine at once [default: one for each CPU]
    #[arg(short, long, value_name = "N", value_parser = options::jobs, allow_negative_numbers = true)]
    jobs: Option<NonZeroUsize>,
    /// What replays the crashes
    #[arg(long, value_enum, default_value = "auto")]
    engine: Choice,
    /// What servers show it as [default: the machine's name]
    #[arg(long)]
    name: Option<String>,
    /// Where to keep builds [default: ~/.cache/rootward]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// How much to keep there
    #[arg(long, value_name = "SIZE", default_value = "10G", value_parser = options::bytes)]
    cache_size: u64,
    #[command(flatten)]
    nats: NatsArgs,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let endpoint = args
        .nats
        .endpoint()?
        .ok_or_else(|| Failure::wrong_call("a worker takes its jobs from NATS; give --nats URL"))?;
    let chosen = engine::choose(args.engine)?;
    if !chosen.engine.has_watchpoints {
        return Err(Failure::new(
            "no crash can be run backwards here, so this worker would only send guesses; \
             `rootward doctor` says why",
        ));
    }
    chosen.warn_of_limits();
    let (cache, _temporary) = match args.cache.or_else(usual_cache) {
        Some(folder) => (std::path::absolute(folder).map_err(Failure::new)?, None),
        None => {
            let folder = SharedFolder::new().map_err(Failure::new)?;
            (folder.path().to_owned(), Some(folder))
        }
    };
    let mut hidden = Hidden::secrets_of(Some(&endpoint));
    hidden.paths.push(cache.clone());
    let mut options = WorkerOptions::new(args.name.unwrap_or_else(machine_name), cache);
    options.engine = chosen.engine.name.to_owned();
    options.jobs =
        (args.jobs.or_else(|| thread::available_parallelism().ok())).unwrap_or(options.jobs);
    options.cache_size = args.cache_size;
    let worker = Worker::start(&endpoint, options, move || {
        let hidden = hidden.clone();
        AnalysisProcess::new(move || hidden.pass_to(analysis_process(args.engine)))
    })?;
    Ok(worker.run(|| drop(terminal::print_line(format!("Taking jobs from {endpoint}"))))?)
}

/// `None` for an account that has no home to write in.
fn usual_cache() -> Option<PathBuf> {
    let cache = rootward_runner::user_cache("rootward")?;
    nix::unistd::access(&cache, nix::unistd::AccessFlags::W_OK).ok()?;
    Some(cache)
}

fn machine_name() -> String {
    let name = fs::read_to_string("/proc/sys/kernel/hostname");
    name.map_or_else(|_| "worker".to_owned(), |name| name.trim().to_owned())
}

/// The sanitizers' options come with each target, from its server.
fn analysis_process(engine: Choice) -> Command {
    let mut command = this_program(&["worker-analysis", engine.word()]);
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().ends_with(b"SAN_OPTIONS") {
            command.env_remove(name);
        }
    }
    command
}

#[derive(clap::Args)]
pub struct AnalysisArgs {
    #[arg(value_enum)]
    engine: Choice,
    #[command(flatten)]
    hidden: Hidden,
}

pub fn analyse(args: &AnalysisArgs) -> Result<(), Failure> {
    let chosen = engine::choose(args.engine)?;
    let first = chosen.without_second();
    let by =
        |engine: &Chosen, plan: &_, input: &_| engine.examine(&args.hidden.hide_from(plan), input);
    Ok(AnalysisProcess::work(
        &|plan, input| by(&chosen, plan, input),
        &|plan, input| by(&first, plan, input),
    )?)
}
