use crate::engine::{self, Choice};
use crate::failure::Failure;
use crate::options::StoreOption;
use crate::terminal;
use rootward_service::{Crash, Found, IdPrefix, Plan, Service, wire};

#[derive(clap::Args)]
pub struct Args {
    /// A bug's or a crash's id, or enough of its start
    id: IdPrefix,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    let service = Service::open(&store.path())?;
    let mut found = service.find(&args.id)?;
    if let Found::Crash(repeat, _) = &found
        && repeat.finding.precedent.is_some()
    {
        match analyse(&service, &repeat.crash) {
            Ok(()) => found = service.find(&args.id)?,
            Err(why) => terminal::warning(format!("its own steps cannot be worked out: {why}")),
        }
    }
    drop(service);
    match args.json {
        true => terminal::print_json(&wire::found(&found)),
        false => terminal::detail::page(&found).print(),
    }
}

fn analyse(service: &Service, crash: &Crash) -> Result<(), Failure> {
    let chosen = engine::choose(Choice::Auto)?;
    let examine = |plan: &Plan, input: &[u8]| chosen.examine(plan, input);
    Ok(service
        .intake()
        .analyse_repeat(crash, &chosen.engine, &examine)?)
}
