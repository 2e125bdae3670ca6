use crate::failure::Failure;
use crate::options::StoreOption;
use crate::terminal;
use rootward_service::{Service, TargetName, wire};

#[derive(clap::Args)]
pub struct Args {
    /// The target, as `rootward target list` names it
    name: TargetName,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    let listing = Service::open(&store.path())?.bugs(&args.name)?;
    match args.json {
        true => terminal::print_json(&wire::listing(&listing)),
        false => terminal::listing::overview(&listing, store).print(),
    }
}
