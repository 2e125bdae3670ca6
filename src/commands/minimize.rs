use crate::engine::{self, Choice};
use crate::failure::Failure;
use crate::options::{self, Hidden, StoreOption};
use crate::terminal::{self, life};
use rootward_service::{IdPrefix, Plan, Service, wire};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    /// A crash, or a bug for the crash that its report shows
    id: IdPrefix,
    /// Also write the result to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Stop with the best so far after this long
    #[arg(long, value_name = "SECS", default_value = "60", value_parser = options::milliseconds, allow_negative_numbers = true)]
    time: u64,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// What a server keeps from its targets
    #[arg(long, hide = true)]
    hide: Vec<PathBuf>,
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    let service = Service::open(&store.path())?;
    let bug = service.bug_named(&args.id)?;
    let chosen = engine::choose(Choice::Auto)?;
    chosen.warn_of_limits();
    terminal::status("Minimizing", format_args!("an input of {}", bug.id));
    let paths = args.hide.clone();
    let hidden = Hidden { paths };
    let examine = |plan: &Plan, input: &[u8]| chosen.examine(&hidden.hide_from(plan), input);
    let done = service
        .lives()
        .minimize(&args.id, Duration::from_millis(args.time), &examine)?;
    drop(service);
    if !done.is_complete {
        terminal::note("time ran out; the result may shrink further, or give a longer --time");
    }
    let kept = terminal::near(&done.path);
    if let Some(path) = &args.output {
        fs::write(path, &done.input).map_err(|error| {
            let (path, kept) = (path.display(), kept.display());
            Failure::new(format!(
                "cannot write {path}: {error}; the result is in {kept}"
            ))
        })?;
    }
    if args.json {
        return terminal::print_json(&wire::minimized(&done));
    }
    life::minimized(&done, args.output.as_deref().unwrap_or(kept).display()).print()
}
