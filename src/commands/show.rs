use crate::failure::Failure;
use crate::options::StoreOption;
use crate::terminal;
use rootward_service::{IdPrefix, Service, wire};

#[derive(clap::Args)]
pub struct Args {
    /// A bug's or a crash's id, or enough of its start
    id: IdPrefix,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    let found = Service::open(&store.path())?.find(&args.id)?;
    match args.json {
        true => terminal::print_json(&wire::found(&found)),
        false => terminal::detail::page(&found).print(),
    }
}
