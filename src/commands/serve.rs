use super::{spawn, this_program};
use crate::engine::{self, Choice, Chosen};
use crate::failure::Failure;
use crate::follow::{Follower, Setback};
use crate::options::{self, Hidden, NatsArgs, StoreOption, SwitchArgs};
use crate::terminal;
use clap::builder::{OsStringValueParser, TypedValueParser};
use rootward_feedback::campaign::{self, Settings};
use rootward_service::{
    Error, Input, Plan, Queue, QueueOptions, Refusal, Screen, Screens, Service, StoreError,
    TargetName,
};
use rootward_web::{HostName, Options, Server, Url};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

const WEBHOOK_VARIABLE: &str = "ROOTWARD_WEBHOOK";
pub(super) const MAX_QUEUED: u64 = 100_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootward serve --watch parser=afl-out
  rootward serve --listen 0.0.0.0:7878
  rootward serve --nats nats://127.0.0.1:4222 --jobs 0")]
pub struct Args {
    /// The address and port. Any but loopback needs tokens; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878", value_parser = options::address)]
    listen: SocketAddr,
    /// Take in the crashes that appear in a fuzzer's folder, for the target NAME
    #[arg(long, value_name = "NAME=DIR", value_parser = OsStringValueParser::new().try_map(options::watch))]
    watch: Vec<(TargetName, PathBuf)>,
    /// How many inputs to examine at once on this machine; 0 leaves them to workers [default: one for each CPU]
    #[arg(short, long, value_name = "N", value_parser = options::jobs_or_none, allow_negative_numbers = true)]
    jobs: Option<usize>,
    /// What replays the crashes
    #[arg(long, value_enum, default_value = "auto")]
    engine: Choice,
    /// Also answer to this name, such as a proxy's. Needs tokens
    #[arg(long, value_name = "NAME")]
    host: Vec<HostName>,
    /// Announce new and regressed bugs to this URL
    #[arg(long, value_name = "URL", env = WEBHOOK_VARIABLE, hide_env_values = true)]
    webhook: Option<Url>,
    /// How many inputs of one target may wait
    #[arg(long, value_name = "N", default_value_t = MAX_QUEUED, value_parser = clap::value_parser!(u64).range(1..))]
    max_queue: u64,
    /// Refuse inputs that would leave the store's disk less than this
    #[arg(long, value_name = "SIZE", default_value = "256M", value_parser = options::disk_space)]
    min_free: u64,
    #[command(flatten)]
    switching: SwitchArgs,
    #[command(flatten)]
    nats: NatsArgs,
}

pub fn run(args: Args, store: &StoreOption) -> Result<(), Failure> {
    serve(args, store, |_| {})
}

/// Serves with the default of every option but the address. `on_ready` gets the browser's URL.
pub fn with_defaults(
    listen: Option<SocketAddr>,
    store: &StoreOption,
    on_ready: fn(&str),
) -> Result<(), Failure> {
    #[derive(clap::Parser)]
    struct Defaults {
        #[command(flatten)]
        args: Args,
    }
    let Defaults { mut args } = clap::Parser::parse_from(["serve"]);
    args.listen = listen.unwrap_or(args.listen);
    serve(args, store, on_ready)
}

fn serve(args: Args, store: &StoreOption, on_ready: fn(&str)) -> Result<(), Failure> {
    let nats = args.nats.endpoint()?;
    let hidden = Hidden::secrets_of(nats.as_ref());
    if args.jobs != Some(0) {
        engine::choose(args.engine)?.warn_of_limits();
    }
    let service = match Service::open_if_present(&store.path())? {
        Some(service) => service,
        None if args.watch.is_empty() => {
            let service = Service::create(&store.path())?;
            let path = service.store_path().display();
            terminal::note(format!("made a new store at {path}, which has no tokens"));
            service
        }
        None => return Err(Error::from(StoreError::Missing(store.path())).into()),
    };
    for (name, _) in &args.watch {
        service.target(name)?;
    }
    if service.target_names()?.is_empty() {
        let add = store.suggest("target add NAME");
        terminal::note(format!(
            "there are no targets yet; `{add} -- TARGET` makes one"
        ));
    }
    let path = service.store_path().to_owned();
    let minimizer = {
        let (path, hidden) = (path.clone(), hidden.clone());
        move || hidden.pass_to(own_command(&["minimize", "--json"], &path))
    };
    let options = Options {
        listen: args.listen,
        hosts: args.host,
        webhook: args.webhook,
        queue: QueueOptions {
            jobs: args.jobs.unwrap_or_else(|| options::cpus().get()),
            max_queued: args.max_queue,
            min_free: args.min_free,
            worker: Box::new(move || hidden.pass_to(worker(&path, args.engine))),
        },
    };
    let server = Server::start(service, options)?;
    if let Some(nats) = &nats {
        let engine = (args.engine != Choice::Auto).then(|| args.engine.word());
        rootward_relay::coordinate(nats, server.queue().dispatcher(), engine)?;
    }
    for (name, folder) in args.watch {
        watch(server.queue(), name, &folder)?;
    }
    steer(server.queue(), args.switching.settings())?;
    server.minimize_with(minimizer);
    let url = format!("http://{}", server.address());
    terminal::print_line(format!("Listening on {url}"))?;
    on_ready(&url);
    server.run();
    Ok(())
}

pub(super) fn worker(store: &Path, engine: Choice) -> Command {
    let mut command = own_command(&["serve-worker"], store);
    command.arg(engine.word());
    command
}

/// The server's secrets are not passed on to it.
fn own_command(words: &[&str], store: &Path) -> Command {
    let mut command = this_program(words);
    command.arg("--store").arg(store);
    command.env_remove(WEBHOOK_VARIABLE);
    command.env_remove(super::upload::TOKEN_VARIABLE);
    command
}

/// How long a watched folder's queue is left unlisted, however many crashes come.
const CORPUS_PAUSE: Duration = Duration::from_secs(10);

fn watch(queue: Arc<Queue>, target: TargetName, folder: &Path) -> Result<(), Failure> {
    let follower = Follower::new(folder, queue.service().store_path());
    let (folders, mut listed) = ([folder.to_owned()], None::<Instant>);
    let submit = move |path: &Path, content: &[u8]| {
        if listed.is_none_or(|then| then.elapsed() > CORPUS_PAUSE) {
            let corpus = rootward_fuzzer_bridge::corpus(&folders);
            let offered = queue.service().intake().offer_corpus(&target, &corpus);
            offered.map_err(|error| Setback::Later(error.to_string()))?;
            listed = Some(Instant::now());
        }
        let name = path.into();
        match queue.submit_files(&target, &[Input { name, content }]) {
            Ok(_) => Ok(()),
            Err(refusal @ Refusal::TooLarge) => Err(Setback::Never(refusal.to_string())),
            Err(refusal) => Err(Setback::Later(refusal.to_string())),
        }
    };
    spawn("watcher", move || drop(follower.run(submit)))
}

/// Gives a campaign to each fuzzer that attaches.
fn steer(queue: Arc<Queue>, settings: Settings) -> Result<(), Failure> {
    let folder = campaign::announcement_folder(queue.service().store_path())?;
    let host = move || campaign::host(queue, folder, settings, terminal::campaign::log);
    spawn("thread", host)
}

#[derive(clap::Args)]
pub struct WorkerArgs {
    #[arg(value_enum)]
    engine: Choice,
    #[command(flatten)]
    hidden: Hidden,
}

pub fn work(args: &WorkerArgs, store: &StoreOption) -> Result<(), Failure> {
    let chosen = engine::choose(args.engine)?;
    let service = Service::open(&store.path())?;
    let examine = |plan: &Plan, input: &[u8]| chosen.examine(&args.hidden.hide_from(plan), input);
    let screens = Hiding(&chosen, &args.hidden);
    Ok(service.intake().work(&chosen.engine, &examine, &screens)?)
}

/// Keeps the server's secrets from a screen's runs too.
struct Hiding<'a>(&'a Chosen, &'a Hidden);

impl Screens for Hiding<'_> {
    fn screen(&self, plan: &Plan) -> Box<dyn Screen + '_> {
        self.0.screen(&self.1.hide_from(plan))
    }
}
