use crate::failure::Failure;
use crate::options::{self, StoreOption};
use crate::terminal;
use rootward_service::export::{self, Format};
use rootward_service::{IdPrefix, Service, TargetName};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The target, as `rootward target list` names it
    name: TargetName,
    /// What to write
    #[arg(long, value_enum)]
    format: Choice,
    /// Write only this bug; may be repeated
    #[arg(long, value_name = "ID")]
    bug: Vec<IdPrefix>,
    /// Name source files relative to this folder [default: the current one]
    #[arg(long, value_name = "DIR")]
    source_root: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    Sarif,
    Markdown,
    Json,
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    let service = Service::open(&store.path())?.for_others();
    let mut listing = service.bugs(&args.name)?;
    let mut wanted = Vec::new();
    for id in &args.bug {
        let bug = service.bug_named(id)?;
        if *bug.target() != args.name {
            let message = format!("{} is a bug of {}", bug.id, bug.target());
            return Err(Failure::wrong_call(message));
        }
        wanted.push(bug.id);
    }
    drop(service);
    let bugs = &mut listing.bugs;
    bugs.retain(|bug| wanted.is_empty() || wanted.contains(&bug.id));

    let root = options::current_folder()?.join(args.source_root.clone().unwrap_or_default());
    // The build may have been made on another machine, in a folder that is not here.
    let root = root.canonicalize().unwrap_or(root);
    let format = match args.format {
        Choice::Sarif => Format::Sarif,
        Choice::Markdown => Format::Markdown,
        Choice::Json => Format::Json,
    };
    terminal::print_text(&export::render(&listing, format, Some(&root)))
}
